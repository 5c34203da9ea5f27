package test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
)

func TestTraceAndBoardCommands(t *testing.T) {
	h := newSite(t)
	hub := h.serve(`
queues: {q: {}}
apps: {station-1: {send: [q]}, station-2: {send: [q]}}
publications: {out: {from: queue/q, to: ["file:///` + strings.TrimPrefix(filepath.ToSlash(h.path("out")), "/") + `"]}}
expectations: {often: {queue: q, schedule: "@every 1s", within: 500ms}}
`)
	shows := func(want string, args ...string) {
		t.Helper()
		hub.await("dxp "+args[0]+" shows "+want, func() bool { return strings.Contains(hub.dxp(args...).ok(), want) })
	}
	station := hub.key("station-1")
	hub.dxp("put", "q", hub.write("a.csv", "1"), "--profile", station).ok()
	shows("from station-1 to queue/q: published", "trace", "a.csv")
	var timelines []struct{ ID string }
	if err := json.Unmarshal([]byte(hub.dxp("trace", "a.csv", "--json", "--profile", station).ok()), &timelines); err != nil {
		t.Fatal(err)
	}
	id := timelines[0].ID
	shows("written", "trace", id)
	shows(id, "trace", "--kind", "published", "--app", "station-1")
	hub.dxp("trace", "b.csv").fails("has no message or file")
	hub.dxp("trace", "a.csv", "--app", "x").exits(2)

	shows(id, "board", "--json", "--slots", "600")
	shows("station-2,missing", "board", "often", "--csv")
	shows("X", "board", "--trouble", "--station", "*-2")
	shows("(all)", "board", "--by", "month")
	hub.dxp("board", "--profile", station).fails("station-1 may not")
}
