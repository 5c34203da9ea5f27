package presence

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/wait"
)

// A gateway tells its parent what is new of its agents, and the answer holds their open resends.
// So both pass one link at a time, and wait on disk wherever a link is down.
const (
	askNews  = "agents"
	askToAsk = "agents-changed"

	// A gateway tells its parent this often, and at most once in newsPause.
	newsInterval = 10 * time.Second
	newsPause    = 200 * time.Millisecond
	// newsPage keeps a question within link.MaxAsk, however much each agent has to say.
	newsPage = 200
	// resendsPage does so for an answer. The rest follow as those finish.
	resendsPage = 1000
)

type news struct {
	Clock   time.Time `json:"clock"`
	Agents  []record  `json:"agents,omitempty"`
	Resends []byte    `json:"resends"` // the sum of those that it has
}

type answer struct {
	Run     string   `json:"run"`
	Sum     []byte   `json:"sum,omitempty"` // set if the resends have changed
	Resends []Resend `json:"resends,omitempty"`
}

func (r *Registry) passUp(ctx context.Context) {
	var last answer
	for ctx.Err() == nil {
		more, err := r.tellParent(ctx, &last)
		if err != nil {
			r.log.Debug("cannot tell the parent of the agents; trying again", "error", err)
			last.Run = "" // it may have missed anything
			wait.Pause(ctx, 2*newsPause)
		} else if !more && wait.Pause(ctx, newsPause) {
			wait.PauseOr(ctx, newsInterval, r.upDue)
		}
	}
}

// tellParent reports whether more is waiting to be told.
func (r *Registry) tellParent(ctx context.Context, last *answer) (more bool, err error) {
	path := r.x.Path()
	if len(path) < 2 {
		return false, fault.New(fault.Unavailable, "the gateway has not reached its parent yet")
	}
	told := news{Clock: r.x.Now(), Resends: last.Sum}
	if last.Run != "" {
		told.Agents = r.takeUnsent()
	}
	text, err := json.Marshal(told)
	if err == nil {
		text, err = r.links.Ask(ctx, path[len(path)-2], askNews, text)
	}
	var got answer
	if err == nil {
		err = json.Unmarshal(text, &got)
	}
	if err != nil {
		return false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if got.Sum != nil {
		last.Sum = got.Sum
		r.replaceResends(got.Resends)
	}
	if got.Run != last.Run {
		last.Run = got.Run
		for app, records := range r.agents {
			for id := range records {
				r.unsent[agentKey{app, id}] = true
			}
		}
	}
	return len(r.unsent) > 0 && len(told.Agents)%newsPage == 0, nil
}

func (r *Registry) takeUnsent() (records []record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key := range r.unsent {
		delete(r.unsent, key)
		rec := *r.agents[key.app][key.id]
		if rec.App == config.Admin {
			rec.App = r.x.Gateway // only the hub has the administrator
		}
		if records = append(records, rec); len(records) == newsPage {
			break
		}
	}
	return records
}

// replaceResends is called with r.mu held.
func (r *Registry) replaceResends(resends []Resend) {
	byApp := map[string][]Resend{}
	for app := range r.resends {
		byApp[app] = nil
	}
	for _, resend := range resends {
		if resend.App == r.x.Gateway {
			resend.App = config.Admin
		}
		byApp[resend.App] = append(byApp[resend.App], resend)
	}
	for app, resends := range byApp {
		r.setResends(app, resends)
	}
}

// hearNews takes a gateway's word only for the apps that list it, or a gateway behind it.
func (r *Registry) hearNews(_ context.Context, from string, text []byte) ([]byte, error) {
	var heard news
	if err := json.Unmarshal(text, &heard); err != nil {
		return nil, fault.New(fault.Invalid, "the gateway's list of agents cannot be read")
	}
	doc, _ := r.x.Config()
	now, way := r.x.Now().UTC(), r.x.WayTo(from)
	behind := func(node string) bool { return r.x.WayTo(node) == way }
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, rec := range heard.Agents {
		if !behind(rec.Node) || rec.App != rec.Node && !slices.Contains(doc.Apps[rec.App].Gateways, rec.Node) {
			continue
		}
		rec.LastSeen = now.Add(-min(max(heard.Clock.Sub(rec.LastSeen), 0), memory))
		rec.SkewSeconds = min(max(rec.SkewSeconds+heard.Clock.Sub(now).Seconds(), -maxSkew), maxSkew)
		if rec.State != Online {
			rec.State = Offline
		}
		old := r.agents[rec.App][rec.ID]
		rec.Forgotten = old != nil && old.Forgotten && rec.State == Offline
		if r.tidy(&rec) && (old == nil || old.Node == rec.Node || old.LastSeen.Before(rec.LastSeen)) {
			r.note(rec)
		}
	}
	var resends []Resend
	for app := range r.resends {
		if behind(app) || slices.ContainsFunc(doc.Apps[app].Gateways, behind) {
			resends = append(resends, r.openResends(app)...)
		}
	}
	slices.SortFunc(resends, olderFirst)
	resends = resends[:min(len(resends), resendsPage)]
	sum := sha256.New()
	for _, resend := range resends {
		sum.Write([]byte(resend.ID))
	}
	if a := (answer{r.run, sum.Sum(nil)[:8], resends}); !slices.Equal(a.Sum, heard.Resends) {
		return json.Marshal(a)
	}
	return json.Marshal(answer{Run: r.run})
}

// maxSkew is in seconds, and beyond any difference of two clocks.
const maxSkew = 1e12

// alertGateways spares a new resend the wait until each gateway next asks.
func (r *Registry) alertGateways(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.downDue:
		}
		doc, _ := r.x.Config()
		brief, cancel := context.WithTimeout(ctx, time.Second)
		var asking sync.WaitGroup
		for name := range doc.Gateways {
			if r.x.WayTo(name) == name {
				asking.Go(func() { _, _ = r.links.Ask(brief, name, askToAsk, nil) }) // one that misses it asks soon anyway
			}
		}
		asking.Wait()
		cancel()
		wait.Pause(ctx, newsPause)
	}
}
