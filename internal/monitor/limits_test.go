package monitor_test

import (
	"testing"

	"dxp/fault"
	"dxp/internal/monitor"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/message"
)

func TestSearchesAndTimelinesAreLimited(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, "queues: {q: {max_deliveries: 0}}", func(o *node.Options) { o.Trace = true })
	admin := n.Exchange.System()
	_, err := n.Monitor.Search(t.Context(), admin, monitor.Search{Limit: 1001})
	equal(t, fault.CodeOf(err), fault.Invalid)

	id, err := admin.Send(t.Context(), "q", &message.Message{NonPersistent: true})
	must(t, err)
	c, err := admin.Consume("q")
	must(t, err)
	for i := 1100; i >= 0; i-- {
		c.Grant(1)
		deliveries, err := c.Next(t.Context())
		if must(t, err); i > 0 {
			c.Release(deliveries[0].Tag)
		} else {
			c.Reject("enough", deliveries[0].Tag)
		}
	}
	equal(t, len(await(t, n.Node, id, "failed").Steps), 1000)
}
