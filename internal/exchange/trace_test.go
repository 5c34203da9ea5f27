package exchange

import (
	"fmt"
	"strings"
	"testing"

	"dxp/internal/trace"
)

// traced returns the events since the last call, each with the count of its messages.
func (f *fixture) traced() string {
	f.must(f.x.FlushTrace(f.t.Context()))
	c, err := f.x.ConsumeTrace()
	f.must(err)
	defer c.Close()
	c.Grant(100)
	var events []string
	for c.Backlog() > 0 {
		chunks, err := c.Next(f.t.Context())
		f.must(err)
		for _, chunk := range chunks {
			f.must(trace.Decode(chunk.Message.Body, func(e *trace.Event) bool {
				events = append(events, strings.TrimSpace(fmt.Sprintf("%d %s×%d %s %s", e.Kind, e.Queue, e.Count, e.App, e.Detail)))
				return true
			}))
			c.Ack(chunk.Tag)
		}
	}
	f.must(c.Flush(f.t.Context()))
	return strings.Join(events, "; ")
}

func TestTheTraceHasEachEventOnce(t *testing.T) {
	f := start(t, twoQueues)
	f.options.Trace = true
	f.restart()
	f.send("q", "a", "b", "c")
	c := f.consume("q", 3)
	got := f.take(c, 3)
	c.Note(&got[0], trace.Event{Kind: trace.Loaded, Detail: "table"})
	c.Ack(got[0].Tag, got[1].Tag)
	c.Reject("bad", got[2].Tag)
	f.must(c.Flush(t.Context()))
	f.restart()
	events := f.traced()
	for _, want := range []string{"1 q×3 admin", "2 q×3 admin", "9 q×1 admin table", "3 q×2", "5 q×1  bad"} {
		if strings.Count(events, want) != 1 {
			t.Errorf("%q is not once in %q", want, events)
		}
	}
	f.restart()
	f.equal(f.traced(), "")
}

func TestReplayFindsTheEventsThatNoChunkHolds(t *testing.T) {
	f := start(t, twoQueues)
	f.send("q", "a", "b")
	f.drain("q")
	f.options.Trace = true
	f.restart()
	f.equal(f.traced(), "1 q×2 admin; 3 q×2")
}
