package alert

import (
	"context"
	"encoding/json"
	"maps"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"dxp/internal/adapter"
	"dxp/internal/bridge"
	"dxp/internal/config"
	"dxp/internal/disk"
	"dxp/internal/exchange"
	"dxp/internal/link"
	"dxp/internal/load"
	"dxp/internal/overview"
	"dxp/internal/supervise"
	"dxp/message"
)

// Sources are the parts of a node that are watched.
type Sources struct {
	overview.Parts
	Links *link.Manager
	// Members returns those of the node's cluster, if it is one.
	Members func() []Member
	// Certificates returns those that the node answers for, by HOLDER/KIND.
	Certificates func() map[string]Term
}

// Term is how long a certificate lasts.
type Term struct {
	Ends time.Time `json:"ends"`
	// Due says that it should have been renewed by now.
	Due bool `json:"due,omitempty"`
}

// Member is one of a cluster's.
type Member struct {
	Name string `json:"name"`
	Role string `json:"role"`
	// Standby says that it can take over, and Sound that it at least has the whole journal.
	Standby bool   `json:"standby,omitempty"`
	Sound   bool   `json:"sound,omitempty"`
	Behind  uint64 `json:"behind,omitempty"` // records
	Trouble string `json:"trouble,omitempty"`
}

// reading is what a node knows of itself. It holds no verdict, so a gateway needs none of the hub's
// rules, and it leaves out what is empty or well, so it is small on a slow link.
type reading struct {
	Free         int64            `json:"free"`
	Size         int64            `json:"size"`
	Full         bool             `json:"full,omitempty"`
	Queues       []queueReading   `json:"queues,omitempty"`
	Overdue      map[string]int   `json:"overdue,omitempty"`  // by type
	Rejected     map[string]int64 `json:"rejected,omitempty"` // by load, in its whole life
	Workers      []worker         `json:"workers,omitempty"`
	Members      []Member         `json:"members,omitempty"`
	Certificates map[string]Term  `json:"certificates,omitempty"`
}

type queueReading struct {
	Name     string        `json:"name"`
	Messages int           `json:"messages,omitempty"`
	Age      time.Duration `json:"age,omitempty"`
	Dead     int           `json:"dead,omitempty"`
}

// worker is one that fails or, without an Error, one that has not yet shown that it works.
type worker struct {
	Kind    Kind   `json:"kind"`
	Subject string `json:"subject"`
	Error   string `json:"error,omitempty"`
	// Reads is the queue that waits for it, and Answers the type. One that only writes has neither.
	Reads   string `json:"reads,omitempty"`
	Answers string `json:"answers,omitempty"`
}

// warmUp is how long after a start a worker that has done nothing may just not have failed yet.
const warmUp = 2 * time.Minute

// reader takes the readings of its own node.
type reader struct {
	Sources
	started time.Time

	mu sync.Mutex
	// Counting overdue requests takes long where many are open, so it is done only when it may tell something.
	overdue     map[string]int
	fallenDue   int64
	nextCounted time.Time
}

func (r *reader) read() (*reading, error) {
	x := r.Exchange
	status, err := x.System().Status()
	if err != nil {
		return nil, err
	}
	got := &reading{Full: status.DiskFull, Overdue: r.countOverdue(status.Types), Members: r.Members(), Certificates: r.Certificates()}
	if got.Free, got.Size, err = disk.Space(x.Dir); err != nil {
		return nil, err
	}
	doc, _ := x.Config()
	got.readQueues(doc, status.Queues)
	r.readWorkers(doc, got)
	return got, nil
}

func (got *reading) readQueues(doc *config.Document, queues []exchange.QueueStatus) {
	scheduled := map[string]bool{}
	for name, p := range doc.Publications {
		if source, _ := p.Source(name); p.Schedule != "" {
			scheduled[source] = true
		}
	}
	for _, q := range queues {
		seen := queueReading{Name: q.Name, Dead: q.Dead}
		if !q.ForLink() && !q.ForReplies() { // a link has its own rule, and notices need not be read
			seen.Messages = q.Ready + q.Held + q.Waiting
			if q.Ready+q.Held > 0 && !scheduled[q.Name] {
				seen.Age = q.OldestAge
			}
		}
		if seen.Messages+seen.Dead > 0 && !q.Fleeting() {
			got.Queues = append(got.Queues, seen)
		}
	}
}

func (r *reader) countOverdue(types []exchange.TypeStatus) map[string]int {
	var fallenDue int64
	for _, t := range types {
		fallenDue += t.Overdue
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if began := time.Now(); (r.overdue == nil || len(r.overdue) > 0 || fallenDue != r.fallenDue) && !began.Before(r.nextCounted) {
		r.overdue, r.fallenDue = r.Exchange.Overdue(), fallenDue
		r.nextCounted = began.Add(min(200*time.Since(began), time.Minute))
	}
	return r.overdue
}

func (r *reader) readWorkers(doc *config.Document, got *reading) {
	young := r.Exchange.Now().Sub(r.started) < warmUp
	add := func(w worker, failing, unproven bool) {
		if !failing {
			w.Error = ""
		}
		if failing || unproven {
			got.Workers = append(got.Workers, w)
		}
	}
	got.Rejected = map[string]int64{}
	for _, l := range r.Loads.Status() {
		add(worker{Kind: LoadFailing, Subject: l.Name, Error: l.Error, Reads: l.Queue}, l.State == load.Waiting, l.State == load.Starting)
		if l.Files > 0 { // or else its ledger may not have been read
			got.Rejected[l.Name] = l.Rejected
		}
	}
	for _, t := range r.Publications.Status() {
		subject := t.Queue
		if t.Kind != "publication" {
			subject = t.Kind + ":" + t.Name
		}
		add(worker{Kind: TargetFailing, Subject: subject, Error: t.Error, Reads: t.Queue}, t.State == supervise.Waiting, young && t.Done == 0)
	}
	for _, t := range r.Collections.Status() {
		add(worker{Kind: TargetFailing, Subject: t.Kind + ":" + t.Name, Error: t.Error}, t.State == supervise.Waiting, young && t.Done == 0)
	}
	for _, a := range r.Adapters.Status() {
		add(adapterWorker(doc, a), a.State == adapter.Waiting, young && a.Done == 0)
	}
	for _, b := range r.Bridges.Status() {
		reads := strings.TrimPrefix(doc.Bridges[b.Name].From, string(message.Queue)+"/")
		add(worker{Kind: BridgeFailing, Subject: b.Name, Error: b.Error, Reads: reads}, b.State == bridge.Waiting, b.State == bridge.Connecting)
	}
	for _, b := range r.Backups.Status() {
		add(worker{Kind: BackupFailing, Subject: b.Name, Error: b.Trouble}, b.Trouble != "", b.Last.Before(r.started.Truncate(time.Second)))
	}
	for _, k := range r.Archive.Status() {
		if k.Trouble != nil {
			add(worker{Kind: ArchiveFailing, Subject: k.Queue, Error: supervise.OneLine(k.Trouble.Error())}, true, false)
		}
	}
}

func adapterWorker(doc *config.Document, a adapter.Status) worker {
	w := worker{Kind: AdapterFailing, Subject: a.Name, Error: a.Error}
	if a.Kind != adapter.Adapter {
		w.Subject = string(a.Kind) + ":" + a.Name
	} else if from, _ := message.ParseDestination(doc.Adapters[a.Name].From); from.Kind == message.Type {
		w.Reads, w.Answers = exchange.RequestQueue(doc.Adapters[a.Name].App, from.Name), from.Name
	} else {
		w.Reads = from.Name
	}
	return w
}

const (
	askReading = "reading"
	// The hub asks each gateway this often, and askedAtOnce of them at a time.
	askInterval = 10 * time.Second
	askedAtOnce = 32
)

func (r *reader) answer(context.Context, string, []byte) ([]byte, error) {
	got, err := r.read()
	if err != nil {
		return nil, err
	}
	return json.Marshal(got)
}

// askGateways renews the readings of the gateways. One that cannot be asked has none.
func (m *Manager) askGateways(ctx context.Context) {
	doc, _ := m.x.Config()
	var asking errgroup.Group
	asking.SetLimit(askedAtOnce)
	for name := range doc.Gateways {
		asking.Go(func() error {
			got := &reading{}
			if text, err := m.reader.Links.Ask(ctx, name, askReading, nil); err != nil || json.Unmarshal(text, got) != nil {
				got = nil
			}
			m.mu.Lock()
			defer m.mu.Unlock()
			m.gateways[name] = got
			return nil
		})
	}
	_ = asking.Wait() // none fails
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.gateways, func(name string, got *reading) bool {
		_, exists := doc.Gateways[name]
		return !exists || got == nil
	})
}
