package monitor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/internal/monitor/tracestore"
	"dxp/internal/trace"
	"dxp/message"
)

// Limits on what Trace returns.
const (
	maxFiles   = 20
	maxReplies = 100
	maxSteps   = 1000 // of one message; the first and the last ones stay
)

// Trace returns the timeline of the message with an id, or those of the newest files with a name.
// An app gets only what it has sent. If there is nothing, it fails with fault.NotFound.
func (m *Monitor) Trace(ctx context.Context, s *exchange.Session, idOrName string) ([]Timeline, error) {
	sender, err := senderFor(s)
	if idOrName == "" {
		err = cmp.Or(err, fault.New(fault.Invalid, "give a message's id or a file's name"))
	}
	if err = cmp.Or(err, m.catchUp(ctx)); err != nil {
		return nil, err
	}
	view := m.store.View()
	defer view.Close()
	id, err := message.ParseID(strings.TrimPrefix(idOrName, message.JMSPrefix))
	ids := []message.ID{id}
	if err != nil {
		if ids, err = filesNamed(ctx, view, idOrName, sender); err != nil {
			return nil, err
		}
	}
	timelines, err := m.timelines(ctx, view, ids, true)
	timelines = slices.DeleteFunc(timelines, func(t Timeline) bool { return sender != "" && t.Sender != sender })
	if err == nil && len(timelines) == 0 {
		err = fault.New(fault.NotFound, "the trace has no message or file %.300q: it has not reached this node, is another app's, or is older than the trace is kept", idOrName)
	}
	screen(timelines, s)
	return timelines, err
}

// filesNamed returns the ids of the newest files with a name.
func filesNamed(ctx context.Context, view *tracestore.View, name, sender string) (ids []message.ID, err error) {
	const acceptancesOfEach = 3
	filter := tracestore.Filter{Name: name, App: sender, Kind: trace.Accepted}
	for next, more := (tracestore.Cursor{}), true; more && len(ids) < maxFiles && err == nil; more = next != (tracestore.Cursor{}) {
		var entries []tracestore.Entry
		entries, next, err = view.Search(ctx, filter, next, maxFiles*acceptancesOfEach)
		for _, e := range entries {
			if id := e.IDAt(e.Seq); len(ids) < maxFiles && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids, err
}

// story is a message's events, as they are found.
type story struct {
	id      message.ID
	first   string // its first node, if that is known
	entries []tracestore.Entry
	alias   bool // the id is only another node's number for some message
}

// timelines leaves out the messages of which nothing is known.
func (m *Monitor) timelines(ctx context.Context, view *tracestore.View, ids []message.ID, withReplies bool) (all []Timeline, err error) {
	stories := make([]story, len(ids))
	var runs []tracestore.Run
	var owners []*story
	for i, id := range ids {
		stories[i] = story{id: id, first: m.sources.nodeOf(id.Node)}
		runs, owners = append(runs, tracestore.Run{Node: stories[i].first, Seq: id.Seq, Count: 1}), append(owners, &stories[i])
	}
	err = view.Arrivals(ctx, ids, func(i int, e tracestore.Entry) {
		if run := (tracestore.Run{Node: e.Node, Seq: e.Seq + ids[i].Seq - e.Origin.Seq, Count: 1}); !slices.Contains(runs, run) {
			runs, owners = append(runs, run), append(owners, &stories[i])
		}
	})
	if err != nil {
		return nil, err
	}
	// A reload's event has the sequence in the id, which on a later node may be another message's too.
	accepted := len(runs)
	for i := len(ids); i < accepted; i++ {
		if run := (tracestore.Run{Node: runs[i].Node, Seq: owners[i].id.Seq, Count: 1}); !slices.Contains(runs, run) {
			runs, owners = append(runs, run), append(owners, owners[i])
		}
	}
	err = view.Of(ctx, runs, func(i int, e tracestore.Entry) {
		s := owners[i]
		if named := e.Kind == trace.Loaded && !e.Origin.IsZero(); named && e.Origin != s.id || !named && i >= accepted {
			return
		}
		if s.alias = s.alias || e.Kind == trace.Accepted && e.IDAt(runs[i].Seq) != s.id; len(s.entries) == maxSteps {
			s.entries = slices.Delete(s.entries, maxSteps/2, maxSteps/2+1)
		}
		s.entries = append(s.entries, e)
	})
	answers := make([][]message.ID, len(ids))
	if err == nil && withReplies {
		err = view.Answers(ctx, runs[:len(ids)], func(i int, e tracestore.Entry) {
			if id := e.IDAt(e.Seq); len(answers[i]) < maxReplies && !slices.Contains(answers[i], id) {
				answers[i] = append(answers[i], id)
			}
		})
	}
	for i := 0; i < len(stories) && err == nil; i++ {
		if s := &stories[i]; len(s.entries) > 0 && !s.alias {
			t := m.tell(s)
			if len(answers[i]) > 0 {
				t.Replies, err = m.timelines(ctx, view, answers[i], false)
			}
			all = append(all, t)
		}
	}
	return all, err
}

func (m *Monitor) tell(s *story) Timeline {
	t := Timeline{ID: s.id, State: stateOf(s.entries)}
	later := func(e tracestore.Entry) int {
		if e.Node == s.first {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(s.entries, func(a, b tracestore.Entry) int { return cmp.Or(cmp.Compare(a.At, b.At), later(a)-later(b)) })
	var written trace.Micros
	var queue string
	for _, e := range s.entries {
		if t.Steps = append(t.Steps, m.stepOf(&e)); !describesItself(e.Kind) {
			continue
		}
		t.Sender, t.Name, t.Destination, written = cmp.Or(t.Sender, e.App), cmp.Or(t.Name, e.Name), cmp.Or(t.Destination, e.Destination), cmp.Or(written, e.Modified)
		if e.Kind == trace.Accepted && e.Count == 1 {
			t.Size = e.Size
		}
		if e.About != 0 {
			t.About = message.ID{Node: e.Incarnation, Seq: e.About}
		}
		if queue == "" && e.Queue != "" && !strings.Contains(e.Queue, ":") {
			queue = message.Destination{Kind: message.Queue, Name: e.Queue}.String()
		}
	}
	if t.Destination = cmp.Or(t.Destination, queue); !t.About.IsZero() {
		t.Destination = message.ReplyDestination(t.About)
	}
	if at := written.Time(); written != 0 && at.Year() >= 0 && at.Year() <= 9999 {
		t.Steps = slices.Insert(t.Steps, 0, Step{At: at, Kind: "written", App: t.Sender})
	}
	return t
}

// states are in the order in which they matter, for a message that has one in each of its queues.
var states = []string{"failed", "waiting", "delivered", "loaded", "published", "answered", "acknowledged", "removed", "forwarded", "dropped", "moved"}

// stateOf takes each node's entries in the order in which they have happened.
func stateOf(entries []tracestore.Entry) string {
	inQueue := map[[2]string]string{}
	for _, e := range entries {
		place := [2]string{e.Node, e.Queue}
		state := nameOf(tracestore.KindOf(&e.Event))
		switch was := inQueue[place]; {
		case e.Kind == trace.Accepted && e.Queue == "":
			state = "dropped"
		case e.Kind == trace.Accepted || e.Kind == trace.Returned || e.Kind == trace.Retried:
			state = "waiting"
		case e.Kind == trace.Acknowledged && (was == "loaded" || was == "published"),
			e.Kind == trace.Loaded && was == "failed": // a reload leaves another load's dead letter as it is
			state = was
		case e.Kind == trace.Moved && e.Detail != trace.NewHome:
			for queue := range strings.SplitSeq(e.Detail, ", ") {
				inQueue[[2]string{e.Node, queue}] = "waiting"
			}
		}
		inQueue[place] = state
	}
	most := len(states) - 1
	for _, state := range inQueue {
		most = min(most, slices.Index(states, state))
	}
	return states[most]
}
