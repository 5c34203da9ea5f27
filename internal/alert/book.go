package alert

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"dxp/internal/config"
)

const (
	// maxHistory is how many resolved alerts are kept.
	maxHistory = 5000
	// aftermath is how long a symptom stays hidden once its cause is gone, so that it can clear too.
	aftermath = 2 * time.Minute
	// proof is how long trouble must last to fire early, because something else would be blamed for it.
	proof = 30 * time.Second
)

// entry is an alert as it is stored. Until it has fired it has no ID, and is only in memory.
type entry struct {
	ID uint64 `json:"id"`
	key
	Severity Severity  `json:"severity"`
	Facts    facts     `json:"facts"`
	Since    time.Time `json:"since"`
	Resolved time.Time `json:"resolved,omitzero"`
	Cause    key       `json:"cause,omitzero"`

	AcknowledgedBy string    `json:"acknowledged_by,omitempty"`
	AcknowledgedAt time.Time `json:"acknowledged_at,omitzero"`
	Note           string    `json:"note,omitempty"`

	// Told are the channels that know that it has begun, and Owed those yet to hear that it is over.
	Told []string `json:"told,omitempty"`
	Owed []string `json:"owed,omitempty"`
	// Quiet is set for late data whose absence was an alert: the end of that one says it all.
	Quiet bool `json:"quiet,omitempty"`

	name              string
	silence           uint64
	seen, hiddenUntil time.Time
}

func (e *entry) fired() bool { return e.ID != 0 }

func (e *entry) state() State {
	switch {
	case !e.Resolved.IsZero():
		return Resolved
	case e.Cause != key{}:
		return Hidden
	case e.silence != 0:
		return Silenced
	case e.AcknowledgedBy != "":
		return Acknowledged
	}
	return Firing
}

// news reports whether a channel that does not know of the alert should be told.
func (e *entry) news(name string, ch config.Channel) bool {
	return e.fired() && e.state() == Firing && !e.Quiet && e.wantedBy(name, ch)
}

// book is the state of all alerts. It has no clock, lock or I/O.
type book struct {
	open     map[key]*entry
	history  []*entry // oldest first
	silences []Silence
	marks    map[key]mark
	lastID   uint64
	unsaved  map[string]any // by the name that it is stored under; nil removes
}

func (b *book) nextID() uint64 {
	b.lastID++
	b.unsaved[lastName] = b.lastID
	return b.lastID
}

// advance takes in a scene, and returns the alerts that have begun and ended.
func (b *book) advance(sc scene) (begun, ended []*entry) {
	s := surveyOf(sc)
	s.rejects(b.marks, b.keepMark)
	b.forgetChannels(s.doc)
	for k, f := range s.found {
		e := b.open[k]
		if e == nil {
			e = &entry{key: k, name: k.name(), Since: s.now}
			b.open[k] = e
		}
		if e.Facts, e.seen = f.facts, s.now; e.Severity != f.rule.severity {
			e.Severity = f.rule.severity
			b.keep(e)
		}
	}
	ended = b.resolve(s)

	before := b.lastID
	open := slices.SortedFunc(maps.Values(b.open), func(a, b *entry) int { return cmp.Compare(a.name, b.name) })
	for _, e := range open {
		if f, found := s.found[e.key]; found && !e.fired() && s.now.Sub(e.Since) >= f.rule.after {
			b.fire(s, e)
		}
	}
	for _, e := range open {
		if b.hide(s, e); e.ID > before {
			begun = append(begun, e)
		}
	}
	b.applySilences(s.now)
	return begun, ended
}

func (b *book) resolve(s *survey) (ended []*entry) {
	for k, e := range b.open {
		if _, found := s.found[k]; found {
			continue
		} else if s.cannotTell(k) {
			e.seen = s.now
		} else if !e.fired() {
			delete(b.open, k)
		} else if r := s.rule(k); r.off || s.now.Sub(e.seen) >= r.linger {
			ended = append(ended, e)
		}
	}
	slices.SortFunc(ended, func(a, b *entry) int { return cmp.Compare(a.ID, b.ID) })
	for _, e := range ended {
		for name, ch := range s.doc.Channels {
			if slices.Contains(e.Told, name) || e.news(name, ch) {
				e.Owed = append(e.Owed, name)
			}
		}
		if late := b.open[atHub(Late, e.Subject)]; late != nil && e.Kind == Missing {
			late.Quiet = true
		}
		e.Resolved = s.now
		delete(b.open, e.key)
		b.keep(e)
	}
	b.history = append(b.history, ended...)
	excess := max(len(b.history)-maxHistory, 0)
	for _, e := range b.history[:excess] {
		b.unsaved[entryName(e)] = nil
	}
	b.history = slices.Delete(b.history, 0, excess)
	return ended
}

// causeOf returns the open alert that explains another, and prefers one that has fired.
func (b *book) causeOf(s *survey, e *entry) (cause *entry) {
	f, found := s.found[e.key]
	if !found {
		f.causes = []key{e.Cause}
	}
	for _, k := range append(s.wayTo(e.Node), f.causes...) {
		if other := b.open[k]; other != nil && other.fired() {
			return other
		} else if _, present := s.found[k]; present && cause == nil {
			cause = other
		}
	}
	return cause
}

// fire gives an entry its ID, unless it must wait to see whether its cause lasts.
func (b *book) fire(s *survey, e *entry) {
	if cause := b.causeOf(s, e); cause != nil && !cause.fired() {
		if s.now.Sub(cause.Since) >= min(s.found[cause.key].rule.after, proof) {
			b.fire(s, cause)
		}
		if !cause.fired() {
			return
		}
	}
	e.ID = b.nextID()
	b.keep(e)
}

func (b *book) hide(s *survey, e *entry) {
	was := e.Cause
	if cause := b.causeOf(s, e); cause != nil && cause.fired() {
		e.Cause, e.hiddenUntil = cause.key, s.now.Add(aftermath)
	} else if !s.now.Before(e.hiddenUntil) {
		e.Cause = key{}
	}
	if e.Cause != was {
		b.keep(e)
	}
}

// root returns the first cause of a hidden alert.
func (b *book) root(e *entry) key {
	cause := e.Cause
	for range 2 * config.MaxDepth { // gateways that have changed places hide each other for a while
		if above := b.open[cause]; above != nil && above.Cause != (key{}) {
			cause = above.Cause
		}
	}
	return cause
}

// symptoms counts the alerts that each one hides.
func (b *book) symptoms() map[key]int {
	counts := map[key]int{}
	for _, e := range b.open {
		if e.fired() && e.state() == Hidden {
			counts[b.root(e)]++
		}
	}
	return counts
}

// applySilences drops those that are over, and marks the alerts that the others match.
func (b *book) applySilences(now time.Time) {
	b.silences = slices.DeleteFunc(b.silences, func(s Silence) bool {
		if now.Before(s.Until) {
			return false
		}
		b.unsaved[silenceName(s)] = nil
		return true
	})
	for _, e := range b.open {
		e.silence = 0
	}
	for i := range b.silences {
		s := &b.silences[i]
		s.Matches = 0
		for _, e := range b.open {
			if e.fired() && e.matches(s.Pattern) {
				e.silence, s.Matches = s.ID, s.Matches+1
			}
		}
	}
}

// forgetChannels drops those that have left the configuration, so that one of the same name starts anew.
func (b *book) forgetChannels(doc *config.Document) {
	gone := func(name string) bool {
		_, exists := doc.Channels[name]
		return !exists
	}
	for _, e := range slices.AppendSeq(slices.Clone(b.history), maps.Values(b.open)) {
		if slices.ContainsFunc(e.Told, gone) || slices.ContainsFunc(e.Owed, gone) {
			e.Told, e.Owed = slices.DeleteFunc(e.Told, gone), slices.DeleteFunc(e.Owed, gone)
			b.keep(e)
		}
	}
}

// untold returns the alerts of whose beginning, and of whose end, a channel is yet to hear.
func (b *book) untold(name string, ch config.Channel) (begun, ended []*entry) {
	for _, e := range b.open {
		if e.news(name, ch) && !slices.Contains(e.Told, name) {
			begun = append(begun, e)
		}
	}
	for _, e := range b.history {
		if slices.Contains(e.Owed, name) {
			ended = append(ended, e)
		}
	}
	slices.SortFunc(begun, urgentFirst)
	slices.SortFunc(ended, urgentFirst)
	return begun, ended
}

// told notes that a channel has taken what untold gave, some of which may have ended meanwhile.
func (b *book) told(name string, begun, ended []*entry) {
	for _, e := range begun {
		if e.Told = append(e.Told, name); e.state() == Resolved && !slices.Contains(e.Owed, name) {
			e.Owed = append(e.Owed, name)
		}
	}
	for _, e := range ended {
		e.Owed = slices.DeleteFunc(e.Owed, func(other string) bool { return other == name })
	}
	kept := map[*entry]bool{}
	for _, e := range b.history {
		kept[e] = true
	}
	for _, e := range slices.Concat(begun, ended) {
		if e.state() != Resolved || kept[e] {
			b.keep(e)
		}
	}
}

var stateOrder = []State{Firing, Acknowledged, Silenced, Hidden, Resolved}

func urgentFirst(a, b *entry) int {
	return cmp.Or(
		slices.Index(stateOrder, a.state())-slices.Index(stateOrder, b.state()),
		rank(b.Severity == Critical)-rank(a.Severity == Critical),
		cmp.Compare(a.name, b.name), cmp.Compare(a.ID, b.ID))
}

// show returns an entry as callers see it.
func (b *book) show(e *entry, symptoms map[key]int, language Language) Alert {
	a := Alert{
		ID: e.ID, Name: e.name, Kind: e.Kind, Subject: e.Subject, Node: e.Node, Severity: e.Severity, State: e.state(), Since: e.Since, Resolved: e.Resolved,
		AcknowledgedBy: e.AcknowledgedBy, AcknowledgedAt: e.AcknowledgedAt, Note: e.Note,
	}
	a.Summary, a.Advice = e.describe(language)
	if a.State != Resolved {
		a.Symptoms, a.Silence = symptoms[e.key], e.silence
	}
	if a.State == Hidden {
		a.Cause = b.root(e).name()
	} else if e.Cause != (key{}) {
		a.Cause = e.Cause.name()
	}
	return a
}
