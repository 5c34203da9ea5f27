package monitor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/monitor/tracestore"
	"dxp/internal/trace"
)

const (
	defaultLimit = 50
	maxLimit     = 1000
	// sifted is how many events a page looks at, to find those of one sender among them.
	sifted       = 200
	cursorLayout = "%x.%x.%x"
)

// kinds are in the order of Kinds.
var kinds = []trace.Kind{
	trace.Accepted, tracestore.Forwarded, trace.Delivered, trace.Acknowledged, trace.Returned, trace.Failed,
	trace.Retried, trace.Removed, trace.Moved, trace.Loaded, trace.Published, trace.Answered,
}

func nameOf(kind trace.Kind) string { return Kinds()[slices.Index(kinds, kind)] }

// describesItself reports whether events of a kind have their message's id, sender and name.
func describesItself(kind trace.Kind) bool {
	return kind == trace.Accepted || kind == trace.Loaded || kind == trace.Published
}

func hasApp(kind trace.Kind) bool {
	return describesItself(kind) || kind == trace.Delivered || kind == trace.Returned || kind == trace.Answered
}

// senderFor returns the name that a session's queries are confined to, or "" for a user's.
func senderFor(s *exchange.Session) (string, error) {
	if _, isUser := s.User(); isUser {
		return "", s.Require(exchange.View)
	}
	return s.Name(), s.Valid()
}

func (m *Monitor) stepOf(e *tracestore.Entry) Step {
	kind := tracestore.KindOf(&e.Event)
	step := Step{At: e.At.Time(), Kind: nameOf(kind), Node: e.Node, Queue: e.Queue, App: e.App, Detail: e.Detail, Rows: e.Rows, Rejects: e.Rejects}
	if kind == tracestore.Forwarded {
		if step.Detail = tracestore.LinkOf(e.Queue); step.Detail == config.Parent {
			step.Detail = m.x.WholeConfig().ParentOf(e.Node)
		}
	}
	return step
}

// screen leaves of a failure's reason what the account may read.
func (step *Step) screen(s *exchange.Session) {
	if step.Kind == nameOf(trace.Failed) || step.Kind == nameOf(trace.Returned) {
		step.Detail = s.Reason(step.Detail)
	}
}

func screen(timelines []Timeline, s *exchange.Session) {
	for _, t := range timelines {
		for i := range t.Steps {
			t.Steps[i].screen(s)
		}
		screen(t.Replies, s)
	}
}

// eventOf takes what an entry lacks from the one in which its first message was accepted, if that is known.
func (m *Monitor) eventOf(e, accepted *tracestore.Entry) Event {
	event := Event{Step: m.stepOf(e), Count: e.Count, Size: e.Size}
	if describesItself(e.Kind) {
		accepted = e
	}
	if accepted != nil {
		event.ID, event.Sender, event.Name = accepted.IDAt(e.Seq), accepted.App, accepted.Name
	}
	return event
}

// acceptances returns for each entry that needs it where its messages, or only the first, were accepted on its node.
func acceptances(ctx context.Context, view *tracestore.View, entries []tracestore.Entry, onlyFirst bool) ([][]tracestore.Entry, error) {
	var runs []tracestore.Run
	var owners []int
	for i, e := range entries {
		if onlyFirst {
			e.Count = 1
		}
		if !describesItself(e.Kind) {
			runs, owners = append(runs, tracestore.Run{Node: e.Node, Seq: e.Seq, Count: e.Count}), append(owners, i)
		}
	}
	accepted := make([][]tracestore.Entry, len(entries))
	return accepted, view.Of(ctx, runs, func(i int, e tracestore.Entry) {
		if e.Kind == trace.Accepted {
			accepted[owners[i]] = append(accepted[owners[i]], e)
		}
	})
}

func (s Search) filter() (f tracestore.Filter, before tracestore.Cursor, err error) {
	f = tracestore.Filter{
		App: s.App, Queue: strings.TrimPrefix(s.Queue, "queue/"), Node: s.Node, Name: s.Name, Wild: strings.Contains(s.Name, "*"),
		From: trace.MicrosOf(s.From), Until: trace.MicrosOf(s.Until),
	}
	if i := slices.Index(Kinds(), s.Kind); i >= 0 {
		f.Kind = kinds[i]
	} else if s.Kind != "" {
		return f, before, fault.New(fault.Invalid, "%.50q is no kind of event: use one of %s", s.Kind, strings.Join(Kinds(), ", "))
	}
	if s.Limit < 0 || s.Limit > maxLimit {
		return f, before, fault.New(fault.Invalid, "a page has from 1 to %d events", maxLimit)
	}
	if _, err := fmt.Sscanf(s.Page, cursorLayout, &before.At, &before.Seq, &before.Tie); err != nil && s.Page != "" {
		return f, before, fault.New(fault.Invalid, "%.100q is not a page: give the one that the page before names as next", s.Page)
	}
	return f, before, nil
}

// Search returns a page of events. An app gets only its own.
func (m *Monitor) Search(ctx context.Context, s *exchange.Session, search Search) (*Found, error) {
	own, err := senderFor(s)
	if err != nil {
		return nil, err
	} else if own != "" && search.App != "" && search.App != own {
		return nil, fault.New(fault.Forbidden, "%s may search only for its own messages", own)
	}
	search.App = cmp.Or(own, search.App)
	f, before, err := search.filter()
	if err = cmp.Or(err, m.catchUp(ctx)); err != nil {
		return nil, err
	}
	limit := cmp.Or(search.Limit, defaultLimit)
	// These events do not say whose message they are about, so that is looked up for each.
	wanted, sift := limit, f.Kind != 0 && (f.App != "" && !hasApp(f.Kind) || f.Name != "" && !describesItself(f.Kind))
	narrow := f
	if sift {
		if wanted, f.Name = max(limit, sifted), ""; !hasApp(f.Kind) {
			f.App = ""
		}
	}
	view := m.store.View()
	defer view.Close()
	entries, next, err := view.Search(ctx, f, before, wanted)
	if err != nil {
		return nil, err
	}
	accepted, err := acceptances(ctx, view, entries, true)
	found := &Found{Events: []Event{}}
	for i := 0; i < len(entries) && err == nil; i++ {
		if len(found.Events) == limit {
			next = entries[i-1].Cursor()
			break
		}
		var first *tracestore.Entry
		if len(accepted[i]) > 0 {
			first = &accepted[i][0]
		}
		if event := m.eventOf(&entries[i], first); narrow.MatchesName(event.Name) && (f.App == narrow.App || event.Sender == narrow.App) {
			event.screen(s)
			found.Events = append(found.Events, event)
		}
	}
	if next != (tracestore.Cursor{}) {
		found.Next = fmt.Sprintf(cursorLayout, next.At, next.Seq, next.Tie)
	}
	return found, err
}
