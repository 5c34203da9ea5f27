package presence

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/wait"
)

// maxOpen bounds the resends that wait for one app's agents.
const maxOpen = 100

// Period chooses files by their modification time, and perhaps by name.
type Period struct {
	From    time.Time `json:"from"`
	Until   time.Time `json:"until"`
	Pattern string    `json:"pattern,omitempty"`
}

// Resend asks an app's agents to send the files of a period again.
type Resend struct {
	ID  string `json:"id"`
	App string `json:"app"`
	Period
	Asked    time.Time `json:"asked"`
	Finished time.Time `json:"finished,omitzero" doc:"Set once every agent of the app has done it"`
	Files    int64     `json:"files" doc:"How many were sent, once it is finished"`
}

func (r Resend) open() bool { return r.Finished.IsZero() }

func olderFirst(a, b Resend) int { return cmp.Or(a.Asked.Compare(b.Asked), cmp.Compare(a.ID, b.ID)) }

// Resends lists those that are open or have finished lately, oldest first.
func (r *Registry) Resends() []Resend {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := append([]Resend{}, slices.Concat(slices.Collect(maps.Values(r.resends))...)...)
	slices.SortFunc(all, olderFirst)
	return all
}

// AskResend returns once the request is on disk. Each of the app's agents does it once, when it is next reached.
func (r *Registry) AskResend(ctx context.Context, session *exchange.Session, app string, period Period) (_ Resend, err error) {
	defer session.Record(&err, "agent.resend", app, "from", period.From, "until", period.Until, "pattern", period.Pattern)
	if err := cmp.Or(r.checkOrder(session, app), period.check()); err != nil {
		return Resend{}, err
	}
	period.From, period.Until = period.From.UTC(), period.Until.UTC()
	resend := Resend{ID: strings.ToLower(rand.Text()[:12]), App: app, Period: period, Asked: r.x.Now().UTC()}
	r.mu.Lock()
	if len(r.openResends(app)) >= maxOpen {
		r.mu.Unlock()
		return Resend{}, fault.New(fault.TooLarge, "%d resends wait for the agents of %s, which is the limit: start those that are offline, or run 'dxp agents forget %[2]s'", maxOpen, app)
	}
	r.setResends(app, append(slices.Clone(r.resends[app]), resend))
	r.mu.Unlock()
	return resend, r.save(ctx)
}

func (p Period) check() error {
	switch {
	case p.From.IsZero() || !p.From.Before(p.Until) || p.From.UTC().Year() < 1 || p.Until.UTC().Year() > 9999:
		return fault.New(fault.Invalid, "a period has a start, and an end after that: give from and until")
	case p.Pattern != "" && (len(p.Pattern) > maxText || !config.IsFilePattern(p.Pattern)):
		return fault.New(fault.Invalid, "%.100q is not a file pattern such as *.csv or logs/**", p.Pattern)
	}
	return nil
}

func (r *Registry) checkOrder(session *exchange.Session, app string) error {
	if err := session.RequireOnHub(exchange.Operate, "orders for agents"); err != nil {
		return err
	}
	if doc, _ := r.x.Config(); !isAccount(doc, app) {
		return fault.New(fault.NotFound, "there is no app %.200q: 'dxp agents' lists those that have agents", app)
	}
	return nil
}

// All below is called with r.mu held.

func (r *Registry) openResends(app string) (open []Resend) {
	for _, resend := range r.resends[app] {
		if resend.open() {
			open = append(open, resend)
		}
	}
	return open
}

// setResends replaces an app's, and tells whoever must know.
func (r *Registry) setResends(app string, resends []Resend) {
	if slices.Equal(resends, r.resends[app]) {
		return
	}
	for _, old := range r.resends[app] {
		if !slices.Contains(resends, old) {
			r.unsaved[resendPrefix+old.ID] = nil
		}
	}
	for _, resend := range resends {
		if !slices.Contains(r.resends[app], resend) {
			r.unsaved[resendPrefix+resend.ID] = resend
		}
	}
	if r.resends[app] = resends; len(resends) == 0 {
		delete(r.resends, app)
	}
	close(r.ordered)
	r.ordered = make(chan struct{})
	wait.Raise(r.saveDue)
	wait.Raise(r.downDue)
}

// finishResends closes those that each of an app's agents has done. Only the hub knows them all.
func (r *Registry) finishResends(app string) {
	if r.x.Gateway != "" {
		return
	}
	resends := slices.Clone(r.resends[app])
	for i := range resends {
		if !resends[i].open() {
			continue
		}
		var files int64
		var some, missing bool
		for _, rec := range r.agents[app] {
			sent, done := rec.Resent[resends[i].ID]
			files, some, missing = files+sent, some || done, missing || !done && !rec.Forgotten
		}
		if some && !missing {
			resends[i].Finished, resends[i].Files = r.x.Now().UTC(), files
		}
	}
	r.setResends(app, resends)
}
