package monitor_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"dxp/internal/exchange"
	"dxp/internal/expect"
	"dxp/internal/monitor"
	"dxp/internal/monitor/board"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/message"
)

var epoch = time.Date(2030, 3, 1, 0, 0, 0, 0, time.UTC)

// clock moves only when it is set, and by a microsecond at each reading, so that events have an order.
type clock struct{ micros atomic.Int64 }

func (c *clock) set(since time.Duration) { c.micros.Store(since.Microseconds()) }

func (c *clock) use(options *node.Options) {
	options.Now = func() time.Time { return epoch.Add(time.Duration(c.micros.Add(1)) * time.Microsecond) }
}

var must = expect.NoError

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func send(t *testing.T, n *node.Node, app, destination, name, body string) message.ID {
	t.Helper()
	m := &message.Message{Body: []byte(body)}
	if name != "" {
		m.File = &message.File{Name: name, Size: int64(len(body)), Modified: epoch.Add(-time.Hour)}
	}
	id, err := n.Exchange.As(app).Send(t.Context(), destination, m)
	must(t, err)
	return id
}

// take consumes one message, and settles it once work has seen it.
func take(t *testing.T, n *node.Node, app, source string, outcome exchange.Outcome, work ...func(*message.Message)) {
	t.Helper()
	c, err := n.Exchange.As(app).Open(t.Context(), exchange.Source{Destination: source})
	must(t, err)
	defer c.Close()
	c.Grant(1)
	got, err := c.Next(t.Context())
	must(t, err)
	for _, f := range work {
		f(&got[0].Message)
	}
	c.Settle(outcome, "bad", []uint64{got[0].Tag})
	must(t, c.Flush(t.Context()))
}

// story is a timeline's steps on one node.
func story(timeline monitor.Timeline, node string) string {
	var steps []string
	for _, s := range timeline.Steps {
		if s.Node == node {
			steps = append(steps, strings.TrimSpace(s.Kind+" "+s.Detail))
		}
	}
	return strings.Join(steps, ", ")
}

// await returns a timeline once it has reached a state.
func await(t *testing.T, n *node.Node, idOrName any, state string) (timeline monitor.Timeline) {
	t.Helper()
	nodetest.Await(t, fmt.Sprint(idOrName, " is ", state), func() bool {
		if found, err := n.Monitor.Trace(t.Context(), n.Exchange.System(), fmt.Sprint(idOrName)); err == nil {
			timeline = found[0]
		}
		return timeline.State == state
	})
	return timeline
}

func search(t *testing.T, n *node.Node, s monitor.Search) []monitor.Event {
	t.Helper()
	found, err := n.Monitor.Search(t.Context(), n.Exchange.System(), s)
	must(t, err)
	return found.Events
}

func cells(t *testing.T, n *node.Node, expectation string) string {
	t.Helper()
	page, err := n.Monitor.Board(t.Context(), board.Query{Expectation: expectation, From: epoch.Add(time.Minute)})
	must(t, err)
	var rows []string
	for _, row := range page.Rows {
		rows = append(rows, row.Station+":")
		for _, c := range row.Cells {
			rows = append(rows, string(c.State))
		}
	}
	return strings.Join(rows, " ")
}
