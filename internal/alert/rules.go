package alert

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"dxp/internal/config"
)

// rule is what holds for one kind of alert and one subject.
type rule struct {
	off      bool
	severity Severity
	// after is how long trouble must last to be an alert, and linger how long it must be gone.
	after, linger time.Duration

	depth, count       int
	age, quiet, before time.Duration
	free               int64 // 0 goes by the size of the disk
}

const (
	day = 24 * time.Hour
	// flutter is the linger of what may come and go, such as a link on a bad line.
	flutter = 10 * time.Second
)

var builtIn = map[Kind]rule{
	Missing:        {severity: Critical, count: 1},
	Late:           {severity: Warning},
	Overdue:        {severity: Warning, count: 1},
	Backlog:        {severity: Warning, after: time.Minute, linger: flutter, depth: 100_000, age: time.Hour},
	LinkBacklog:    {severity: Warning, after: 5 * time.Minute, linger: flutter, depth: 100_000, age: time.Hour},
	DeadLetters:    {severity: Warning, count: 1},
	Rejects:        {severity: Warning, count: 1, quiet: time.Hour},
	GatewayOffline: {severity: Critical, after: time.Minute, linger: flutter},
	AgentOffline:   {severity: Warning, after: 5 * time.Minute},
	AgentFailing:   {severity: Warning, after: 5 * time.Minute, linger: flutter},
	LoadFailing:    {severity: Critical, after: 30 * time.Second, linger: flutter},
	TargetFailing:  {severity: Warning, after: time.Minute, linger: flutter},
	AdapterFailing: {severity: Warning, after: time.Minute, linger: flutter},
	BridgeFailing:  {severity: Warning, after: time.Minute, linger: flutter},
	BackupFailing:  {severity: Critical},
	ArchiveFailing: {severity: Warning, after: time.Minute, linger: flutter},
	ChannelFailing: {severity: Warning, after: 5 * time.Minute},
	DiskLow:        {severity: Warning, after: time.Minute, linger: flutter},
	DiskFull:       {severity: Critical, linger: flutter},
	Certificate:    {severity: Warning},
	NoStandby:      {severity: Critical, after: time.Minute, linger: flutter},
	MemberAway:     {severity: Warning, after: 5 * time.Minute, linger: flutter},
}

// lowDisk returns the free space below which a disk is low.
func (r rule) lowDisk(size int64) int64 { return cmp.Or(r.free, min(size/10, 10<<30)) }

func (r rule) backedUp(messages int, age time.Duration) bool {
	return r.depth > 0 && messages > r.depth || r.age > 0 && age > r.age
}

func (r rule) with(a config.Alert) rule {
	if a.Enabled != nil {
		r.off = !*a.Enabled
	} else if len(a.For) > 0 {
		r.off = false // a rule for some subjects holds even where that for all is off
	}
	override(&r.after, (*time.Duration)(a.After))
	override(&r.age, (*time.Duration)(a.Age))
	override(&r.depth, a.Depth)
	override(&r.count, a.Count)
	r.severity, r.free = cmp.Or(Severity(a.Severity), r.severity), cmp.Or(int64(a.Free), r.free)
	r.quiet, r.before = cmp.Or(time.Duration(a.Quiet), r.quiet), cmp.Or(time.Duration(a.Before), r.before)
	return r
}

func override[T any](setting, given *T) {
	if given != nil {
		*setting = *given
	}
}

// rules are the built-in ones as a configuration adjusts them.
type rules struct {
	general map[Kind]rule
	narrow  map[Kind][]config.Alert // later ones prevail
}

func rulesOf(doc *config.Document) rules {
	all := rules{maps.Clone(builtIn), map[Kind][]config.Alert{}}
	for _, name := range slices.Sorted(maps.Keys(doc.Alerts)) {
		a := doc.Alerts[name]
		if kind := Kind(cmp.Or(a.Kind, name)); len(a.For) == 0 {
			all.general[kind] = all.general[kind].with(a)
		} else {
			all.narrow[kind] = append(all.narrow[kind], a)
		}
	}
	exact := func(a config.Alert) int { return rank(!strings.Contains(strings.Join(a.For, ""), "*")) }
	for _, list := range all.narrow {
		slices.SortStableFunc(list, func(a, b config.Alert) int { return exact(a) - exact(b) })
	}
	return all
}

// rank sorts false before true.
func rank(is bool) int {
	if is {
		return 1
	}
	return 0
}

func (all rules) of(kind Kind, subject string) rule {
	r := all.general[kind]
	for _, a := range all.narrow[kind] {
		if a.Covers(subject) {
			r = r.with(a)
		}
	}
	return r
}

// key tells one alert from another.
type key struct {
	Kind    Kind   `json:"kind"`
	Subject string `json:"subject"`
	Node    string `json:"node"`
}

func atHub(kind Kind, subject string) key { return key{kind, subject, config.Hub} }

// ofNode is for what is wrong with a node as a whole.
func ofNode(kind Kind, node string) key { return key{kind, node, node} }

func (k key) onGateway() bool { return k.Node != config.Hub && k.Node != k.Subject }

func (k key) name() string {
	if k.onGateway() {
		return string(k.Kind) + "/" + k.Subject + "@" + k.Node
	}
	return string(k.Kind) + "/" + k.Subject
}

// matches takes a pattern as Query.Pattern has it.
func (e *entry) matches(pattern string) bool {
	return pattern == string(e.Kind) || config.Matches(pattern, e.name) || pattern == strconv.FormatUint(e.ID, 10)
}

// wantedBy reports whether a channel's filters let the alert through.
func (e *entry) wantedBy(name string, ch config.Channel) bool {
	return (len(ch.Alerts) == 0 || slices.ContainsFunc(ch.Alerts, e.matches)) &&
		(Severity(ch.Severity) != Critical || e.Severity == Critical) && e.key != atHub(ChannelFailing, name)
}
