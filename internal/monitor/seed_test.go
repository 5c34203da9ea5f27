package monitor_test

import (
	"testing"
	"time"

	"dxp/internal/node"
	"dxp/internal/nodetest"
)

func TestASingleNodesTraceAndBoardOutliveItInACluster(t *testing.T) {
	var c clock
	alone := nodetest.Start(t, single, c.use)
	c.set(61 * time.Minute)
	id := send(t, alone.Node, "a", "q", "a.csv", "1")
	seal(t, alone.Node, "apps: {c: {send: [q]}}")
	alone.Stop()

	cluster := nodetest.StartCluster(t, "{}", func(i int, options *node.Options) {
		if c.use(options); i == 0 {
			options.Dir = alone.Options.Dir
		}
	})
	cluster.Members[0].Stop()
	_, n := cluster.Active()
	equal(t, await(t, n, "a.csv", "waiting").ID, id)
	equal(t, cells(t, n, ""), "a: on_time b: not_due c: exempt")
}
