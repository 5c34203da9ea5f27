package test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// sharedQueue feeds two databases from one queue. temp's settings are the first argument.
const sharedQueue = `
queues: {in: {}}
apps: {station-1: {send: [in]}, station-2: {send: [in]}}
databases: {one: %[2]q, two: %[3]q}
formats:
  temps: {fields: {n: {type: int}, temp: {type: int, %[1]s}}}
  winds: {fields: {n: {type: int}, wind: {type: int}}}
loads:
  temps: {queue: in, files: ["*.csv"], format: temps, database: one, table: temps, append: true}
  winds: {queue: in, files: ["*.csv", "*.wnd"], format: winds, database: two, table: winds, append: true}
`

func TestRejectsAreExportedAndFilesReloaded(t *testing.T) {
	one, two := newSQLite(t), newSQLite(t)
	h := startHub(t, fmt.Sprintf(sharedQueue, "", one.url, two.url))
	for i, body := range []string{"n,temp,wind\n1,5,1\n2, M ,1\n", "n,temp,wind\n3,5,1\n4,\"M\",1\n"} {
		h.dxp("put", "in", h.write("a.csv", body), "--profile", h.key(fmt.Sprint("station-", i+1))).ok()
	}
	h.awaitEmptyQueues()
	equal(t, h.dxp("rejects", "--export", "--queue", "in", "--reason", "TEMP", "--since", "1h").ok(), "2, M ,1\n4,\"M\",1\n")
	equal(t, h.dxp("rejects", "--export", "--until", "2020-01-01").ok(), "")
	equal(t, h.asAdmin(http.MethodGet, "/v1/rejects/export?sender=station-2"), "4,\"M\",1\n")

	h.dxp("apply", h.write("dxp.yaml", fmt.Sprintf(sharedQueue, "missing: M", one.url, two.url))).ok()
	contains(t, h.dxp("reload", "--load", "temps", "--dry-run", "--json").ok(), `"files":2,"removed":2,"rejected_before":2,"inserted":4`)
	equal(t, one.number("SELECT count(*) FROM temps"), 2)
	contains(t, h.dxp("reload", "--queue", "in", "--sender", "station-1").ok(), "temps", "winds")
	equal(t, one.number("SELECT sum(n) FROM temps"), 6)
	contains(t, h.asAdmin(http.MethodPost, "/v1/reload?load=temps"), `"files":2,"removed":3,"rejected_before":1,"inserted":4`)
	equal(t, one.number("SELECT sum(n) FROM temps"), 10)
	equal(t, two.number("SELECT sum(n) FROM winds"), 10)
	equal(t, h.dxp("rejects", "--json").ok(), "[]\n")

	h.dxp("apply", h.write("dxp.yaml", fmt.Sprintf(sharedQueue, "from: TT", one.url, two.url))).ok()
	_, complaint := h.dxp("reload", "a.csv", "--load", "temps").exits(1)
	contains(t, complaint, "a.csv", "TT", "2 of 2 files could not be loaded")
	h.dxp("reload", "--queue", "in", "--profile", h.key("station-1")).fails("may not administer")
	h.dxp("reload").exits(2)
	equal(t, one.number("SELECT sum(n) FROM temps"), 10)
}

func (h *hub) asAdmin(method, path string) string {
	h.t.Helper()
	request, err := http.NewRequestWithContext(h.context(), method, h.Admin.URLs[0]+path, nil)
	must(h.t, err)
	request.SetBasicAuth(h.Admin.Name, h.Admin.Secret)
	response, err := http.DefaultClient.Do(request)
	must(h.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	must(h.t, err)
	return string(body)
}

// A lock on the second database holds the node between its two commits, and later in the middle of a reload.
func TestKillsBetweenTwoDatabasesLoadEachRowOnce(t *testing.T) {
	one, two := newSQLite(t), newSQLite(t)
	h := startHub(t, fmt.Sprintf(sharedQueue, "", one.url, two.url))
	h.dxp("put", "in", h.write("first.csv", "n,temp,wind\n1,1,1\n")).ok()
	h.awaitEmptyQueues()
	killOnce := func(act func(), sum int) {
		lock, err := two.BeginTx(t.Context(), nil)
		must(t, err)
		_, err = lock.Exec("UPDATE dxp_loads SET files = files")
		must(t, err)
		act()
		h.await("the first database has committed", func() bool { return one.number("SELECT sum(temp) FROM temps") == sum })
		h.Kill()
		must(t, lock.Rollback())
		h.restart()
	}
	killOnce(func() { h.dxp("put", "in", h.write("a.csv", "n,temp,wind\n"+strings.Repeat("2,1,1\n", 9))).ok() }, 10)
	h.awaitEmptyQueues()
	equal(t, one.number("SELECT sum(temp) FROM temps"), 10)
	equal(t, two.number("SELECT sum(wind) FROM winds"), 10)

	mended := strings.Replace(fmt.Sprintf(sharedQueue, "scale: 2", one.url, two.url), "wind: {type: int", "wind: {scale: 3, type: int", 1)
	h.dxp("apply", h.write("dxp.yaml", mended)).ok()
	h.dxp("reload", "--queue", "in", "--dry-run").ok() // so that both loads have connected
	killOnce(func() { h.dxp("reload", "--queue", "in").start() }, 20)
	h.await("the reload has gone on", func() bool { return two.number("SELECT sum(wind) FROM winds") == 30 })
	equal(t, one.number("SELECT sum(temp) FROM temps"), 20)
}
