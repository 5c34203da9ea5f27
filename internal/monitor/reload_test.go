package monitor_test

import (
	"strings"
	"testing"
	"time"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/load"
	"dxp/internal/nettest"
	"dxp/internal/nodetest"
	"dxp/message"
)

func TestAReloadIsTracedAndFillsTheMendedRowsCells(t *testing.T) {
	var c clock
	hub := nodetest.Start(t, network, c.use)
	east := hub.StartGateway(t, "east", hub, nettest.Link{}, c.use)
	c.set(122 * time.Minute)
	const rows = "station,time,temp\nS,2030-03-01 01:00,n/a\nS,2030-03-01 02:00,5\n"
	files := []message.ID{
		send(t, east.Node.Node, "s1", "surface", "a.csv", strings.ReplaceAll(rows, "S", "s1")),
		send(t, hub.Node, "s2", "surface", "b.csv", strings.ReplaceAll(rows, "S", "s2")),
	}
	const first = "accepted, delivered, loaded obs, acknowledged"
	for _, id := range files {
		nodetest.Await(t, "the file is kept", func() bool { return story(await(t, hub.Node, id, "loaded"), "hub") == first })
	}
	mended := config.Source{Path: hub.Options.Apply.Path, Text: []byte(strings.Replace(network, "type: csv,", "type: csv, missing: [n/a],", 1))}
	_, err := hub.Exchange.System().Apply(t.Context(), mended, exchange.ApplyOptions{})
	must(t, err)

	_, err = hub.Loads.Reload(t.Context(), load.ReloadRequest{Queue: "surface", DryRun: true})
	must(t, err)
	equal(t, cells(t, hub.Node, "hourly"), "s1: missing on_time s2: missing on_time")

	_, err = hub.Loads.Reload(t.Context(), load.ReloadRequest{Queue: "surface"})
	must(t, err)
	equal(t, cells(t, hub.Node, "hourly"), "s1: late on_time s2: late on_time")
	for _, id := range files {
		timeline := await(t, hub.Node, id, "loaded")
		equal(t, story(timeline, "hub"), first+", loaded obs")
		last := timeline.Steps[len(timeline.Steps)-1]
		equal(t, [2]int64{last.Rows, last.Rejects}, [2]int64{2, 0})
	}
}

func TestAReloadThatLeavesAFileNoRowEmptiesItsCells(t *testing.T) {
	var c clock
	hub := nodetest.Start(t, network, c.use)
	c.set(122 * time.Minute)
	for _, id := range []message.ID{
		send(t, hub.Node, "s1", "surface", "a.csv", "station,time,temp\ntest,2030-03-01 02:00,5\n"),
		send(t, hub.Node, "s2", "surface", "b.csv", "station,time,temp\ns2,2030-03-01 02:00,5\n"),
	} {
		nodetest.Await(t, "the file is kept", func() bool { return strings.HasSuffix(story(await(t, hub.Node, id, "loaded"), "hub"), "acknowledged") })
	}
	equal(t, cells(t, hub.Node, "hourly"), "s1: missing on_time s2: missing on_time")

	mended := config.Source{Path: hub.Options.Apply.Path, Text: []byte(strings.Replace(network, "type: csv,", "type: csv, comment: test,", 1))}
	_, err := hub.Exchange.System().Apply(t.Context(), mended, exchange.ApplyOptions{})
	must(t, err)
	_, err = hub.Loads.Reload(t.Context(), load.ReloadRequest{Queue: "surface"})
	must(t, err)
	equal(t, cells(t, hub.Node, "hourly"), "s1: missing not_due s2: missing on_time")
}
