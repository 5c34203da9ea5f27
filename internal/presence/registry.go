// Package presence knows the agents of a node and of the gateways below it: which are there, how
// they fare, and what they have been asked to send again.
package presence

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/link"
	"dxp/internal/supervise"
	"dxp/internal/wait"
)

const (
	// silence is how long an agent counts as online without a report. It sends one every 30 seconds.
	silence = 100 * time.Second
	// memory is how long an agent that is away, or a finished resend, stays listed.
	memory = 90 * 24 * time.Hour
	// News is stored within savePause, and a mere sign of life within saveInterval.
	savePause    = time.Second
	saveInterval = 2 * time.Minute

	agentPrefix  = "agent/"
	resendPrefix = "resend/"
)

// State says whether an agent is there.
type State string

// The states of an agent.
const (
	Online  State = "online"
	Offline State = "offline"
	// Unknown is the state of one whose gateway cannot be reached.
	Unknown State = "unknown"
)

// Report is what an agent says of itself.
type Report struct {
	ID      string `json:"id" doc:"Tells an app's agents apart"`
	Host    string `json:"host"`
	Folder  string `json:"folder" doc:"The watched folder, or a managed agent's root"`
	Version string `json:"version"`
	Managed bool   `json:"managed"`
	Once    bool   `json:"once,omitempty" doc:"It ends by itself, so its absence is no alert"`
	Backlog int64  `json:"backlog" doc:"Files that wait to be shipped"`
	Trouble string `json:"trouble,omitempty"`
}

// Agent is an agent as it was last seen.
type Agent struct {
	App string `json:"app"`
	Report
	Node        string    `json:"node" doc:"The node that it connects to"`
	Address     string    `json:"address"`
	State       State     `json:"state" enum:"online,offline,unknown" doc:"Unknown while its gateway cannot be reached"`
	LastSeen    time.Time `json:"last_seen"`
	SkewSeconds float64   `json:"skew_seconds" doc:"How far its clock is ahead of this node's"`
}

// record is an agent as it is stored, and as a gateway passes it up. Its Resent never changes.
type record struct {
	Agent
	Resent    map[string]int64 `json:"resent,omitempty"`
	Forgotten bool             `json:"forgotten,omitempty"` // it stays, so that its gateway does not bring it back

	visit *Visit // while it is connected to this node
}

type agentKey struct{ app, id string }

func (k agentKey) stored() string { return agentPrefix + k.app + "/" + k.id }

// Registry is a node's list of agents. It is safe for concurrent use.
type Registry struct {
	x     *exchange.Exchange
	links *link.Manager
	log   *slog.Logger
	run   string // by which a gateway sees that its parent has started anew
	stops []func()

	saveDue, upDue, downDue chan struct{}
	saving                  sync.Mutex // keeps writes in order

	mu      sync.Mutex
	agents  map[string]map[string]*record // by app and id
	resends map[string][]Resend           // by app, oldest first
	ordered chan struct{}                 // closed when the open resends change
	unsaved map[string]any                // by the name that it is stored under; nil removes
	unsent  map[agentKey]bool             // to the parent
}

// Start reads what the node knew of its agents, and keeps that up to date until Stop.
func Start(x *exchange.Exchange, links *link.Manager, log *slog.Logger) *Registry {
	r := &Registry{
		x: x, links: links, log: log, run: rand.Text(),
		saveDue: make(chan struct{}, 1), upDue: make(chan struct{}, 1), downDue: make(chan struct{}, 1),
		agents: map[string]map[string]*record{}, resends: map[string][]Resend{}, ordered: make(chan struct{}),
		unsaved: map[string]any{}, unsent: map[agentKey]bool{},
	}
	for _, text := range x.StoredUnder(agentPrefix) {
		if rec := new(record); json.Unmarshal(text, rec) == nil {
			rec.State = Offline
			r.agentsOf(rec.App)[rec.ID] = rec
		}
	}
	for _, text := range x.StoredUnder(resendPrefix) {
		var resend Resend
		if json.Unmarshal(text, &resend) == nil {
			r.resends[resend.App] = append(r.resends[resend.App], resend)
		}
	}
	for _, resends := range r.resends {
		slices.SortFunc(resends, olderFirst)
	}
	links.HandleFromBelow(askNews, r.hearNews)
	links.HandleFromAbove(askToAsk, func(context.Context, string, []byte) ([]byte, error) {
		wait.Raise(r.upDue)
		return nil, nil
	})
	r.stops = []func(){supervise.Go(r.keep), supervise.Go(r.alertGateways)}
	if x.Gateway != "" {
		r.stops = append(r.stops, supervise.Go(r.passUp))
	}
	return r
}

// Stop stores what is new. Call it before the exchange is closed.
func (r *Registry) Stop() {
	for _, stop := range slices.Backward(r.stops) {
		stop()
	}
}

// Agents lists the agents of this node and of the gateways below it, by app, host and folder.
func (r *Registry) Agents() []Agent {
	reachable := map[string]bool{}
	for _, route := range r.links.Routes() {
		reachable[route.GetNode()] = route.GetOnline() || route.GetNode() == r.x.Name()
	}
	doc, _ := r.x.Config()
	now, all := r.x.Now(), []Agent{}
	r.mu.Lock()
	for app, records := range r.agents {
		for _, rec := range records {
			if rec.Forgotten || !isAccount(doc, app) {
				continue
			}
			a := rec.Agent
			if reached, known := reachable[a.Node]; known && !reached {
				a.State = Unknown
			} else if !rec.online(now) {
				a.State = Offline
			}
			all = append(all, a)
		}
	}
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b Agent) int {
		return cmp.Or(cmp.Compare(a.App, b.App), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Folder, b.Folder), cmp.Compare(a.ID, b.ID))
	})
	return all
}

func (rec *record) online(now time.Time) bool {
	return rec.State == Online && now.Sub(rec.LastSeen) < silence
}

// isAccount counts a gateway too, under whose name its administrator's agents go.
func isAccount(doc *config.Document, name string) bool {
	_, isApp := doc.Apps[name]
	_, isGateway := doc.Gateways[name]
	return isApp || isGateway || name == config.Admin
}

// Forget takes those of an app's agents that are not online off the list, and returns how many.
// With the last of them go the resends that wait.
func (r *Registry) Forget(ctx context.Context, session *exchange.Session, app string) (count int, err error) {
	defer session.Record(&err, "agent.forget", app, "agents", &count)
	if err := r.checkOrder(session, app); err != nil {
		return 0, err
	}
	r.mu.Lock()
	left := false
	for id, rec := range r.agents[app] {
		if rec.online(r.x.Now()) {
			left = true
		} else if !rec.Forgotten {
			rec.Forgotten = true
			r.unsaved[agentKey{app, id}.stored()] = *rec
			count++
		}
	}
	if r.finishResends(app); !left {
		r.setResends(app, slices.DeleteFunc(slices.Clone(r.resends[app]), Resend.open))
	}
	r.mu.Unlock()
	return count, r.save(ctx)
}

// The methods from here to keep are called with r.mu held.

func (r *Registry) agentsOf(app string) map[string]*record {
	if r.agents[app] == nil {
		r.agents[app] = map[string]*record{}
	}
	return r.agents[app]
}

// maxPerApp bounds the agents of one app. At the limit, the one that has been away longest makes room.
const maxPerApp = 1000

// note takes in the latest on an agent, and reports whether there was room for it.
func (r *Registry) note(rec record) bool {
	records, key := r.agentsOf(rec.App), agentKey{rec.App, rec.ID}
	old := records[rec.ID]
	if old == nil && len(records) >= maxPerApp {
		oldest := slices.MinFunc(slices.Collect(maps.Values(records)), func(a, b *record) int { return a.LastSeen.Compare(b.LastSeen) })
		if oldest.online(r.x.Now()) {
			return false
		}
		r.remove(agentKey{rec.App, oldest.ID})
	}
	records[rec.ID], r.unsaved[key.stored()] = &rec, rec
	if r.x.Gateway != "" {
		r.unsent[key] = true
	}
	if old == nil || old.State != rec.State || old.Trouble != rec.Trouble || !maps.Equal(old.Resent, rec.Resent) {
		r.finishResends(rec.App)
		wait.Raise(r.saveDue)
		wait.Raise(r.upDue)
	}
	return true
}

func (r *Registry) remove(key agentKey) {
	if delete(r.agents[key.app], key.id); len(r.agents[key.app]) == 0 {
		delete(r.agents, key.app)
	}
	r.unsaved[key.stored()] = nil
	delete(r.unsent, key)
}

// expire drops what is long past, and what belongs to an app that is no more.
func (r *Registry) expire() {
	doc, _ := r.x.Config()
	past := r.x.Now().Add(-memory)
	for app, records := range r.agents {
		for id, rec := range records {
			if rec.LastSeen.Before(past) || !isAccount(doc, app) {
				r.remove(agentKey{app, id})
			}
		}
	}
	for app, resends := range r.resends {
		r.setResends(app, slices.DeleteFunc(slices.Clone(resends), func(resend Resend) bool {
			return !resend.open() && resend.Finished.Before(past) || !isAccount(doc, app)
		}))
		r.finishResends(app)
	}
}

// keep writes to the journal seldom, since thousands of agents report all the time.
func (r *Registry) keep(ctx context.Context) {
	tick := time.NewTicker(saveInterval)
	defer tick.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-r.saveDue:
			wait.Pause(ctx, savePause)
		case <-tick.C:
			r.mu.Lock()
			r.expire()
			r.mu.Unlock()
		}
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), savePause)
		if err := r.save(limited); err != nil && ctx.Err() == nil {
			r.log.Warn("cannot store the list of agents; trying again later", "error", err)
		}
		cancel()
	}
}

// savePage is how many entries share a transaction.
const savePage = 500

// save returns once all changes so far are on disk.
func (r *Registry) save(ctx context.Context) (err error) {
	r.saving.Lock()
	defer r.saving.Unlock()
	r.mu.Lock()
	changes := r.unsaved
	r.unsaved = map[string]any{}
	r.mu.Unlock()
	for names := range slices.Chunk(slices.Collect(maps.Keys(changes)), savePage) {
		tx := r.x.System().Begin()
		for _, name := range names {
			var text []byte
			if changes[name] != nil {
				text, _ = json.Marshal(changes[name]) // its times have been checked
			}
			tx.Store(name, text)
		}
		if err = tx.Finish(ctx); err != nil {
			r.mu.Lock()
			maps.Copy(changes, r.unsaved)
			r.unsaved = changes
			r.mu.Unlock()
			break
		}
	}
	return err
}
