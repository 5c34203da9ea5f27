package monitor_test

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/ncruces/go-sqlite3/driver" // for database/sql

	"dxp/fault"
	"dxp/internal/backup"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/monitor"
	"dxp/internal/monitor/shelf"
	"dxp/internal/monitor/tracestore"
	"dxp/internal/nettest"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/internal/trace"
	"dxp/internal/vault"
	"dxp/message"
)

const network = `
gateways: {east: {}, west: {}}
queues: {surface: {}, orders: {home: west}}
apps:
  s1: {send: [surface, orders, type/t], gateways: [east]}
  s2: {send: [surface]}
  stock: {receive: [orders, type/t], gateways: [west]}
databases: {main: "sqlite:main.db"}
formats:
  obs: {type: csv, fields: {station: {}, time: {type: time, zone: UTC}, temp: {type: int}}}
loads:
  surface: {queue: surface, format: obs, database: main, table: obs, key: [station, time]}
expectations:
  hourly: {queue: surface, from: [s1, s2], schedule: "0 * * * *", within: 10m}
  orders: {queue: orders, schedule: "0 * * * *", within: 10m}
`

func TestAHubWithTwoGateways(t *testing.T) {
	var c clock
	hub := nodetest.Start(t, network, c.use)
	east, west := hub.StartGateway(t, "east", hub, nettest.Link{}, c.use), hub.StartGateway(t, "west", hub, nettest.Link{}, c.use)

	c.set(62 * time.Minute)
	file := send(t, east.Node.Node, "s1", "surface", "in/a.csv", "station,time,temp\ns1,2030-03-01 01:00,5\ns1,2030-03-01 01:10,warm\n")
	bad := send(t, hub.Node, "s2", "surface", "b.csv", "station,time,temp\ns2,2030-03-01 01:00,warm\n")
	order := send(t, east.Node.Node, "s1", "orders", "", "x")
	request := send(t, east.Node.Node, "s1", "type/t", "", "?")
	take(t, west.Node.Node, "stock", "orders", exchange.Ack)
	take(t, west.Node.Node, "stock", "type/t", exchange.Ack, func(m *message.Message) {
		send(t, west.Node.Node, "stock", message.ReplyDestination(m.ID), "", "!")
	})
	take(t, east.Node.Node, "s1", message.ReplyDestination(request), exchange.Ack)
	nodetest.Await(t, "all is acknowledged", func() bool {
		return len(search(t, hub.Node, monitor.Search{Kind: "acknowledged"})) == 4 && len(search(t, hub.Node, monitor.Search{Kind: "forwarded"})) == 7
	})

	loaded := await(t, hub.Node, "a.csv", "loaded")
	equal(t, fmt.Sprint(loaded.ID, loaded.Sender, loaded.Destination, loaded.Steps[0].At), fmt.Sprint(file, "s1", "queue/surface", epoch.Add(-time.Hour)))
	equal(t, story(loaded, "")+"; "+story(loaded, "east")+"; "+story(loaded, "hub"), "written; accepted, forwarded hub; accepted, delivered, loaded obs, acknowledged")
	rows := search(t, hub.Node, monitor.Search{Kind: "loaded"})[0]
	equal(t, [2]int64{rows.Rows, rows.Rejects}, [2]int64{1, 1})
	await(t, hub.Node, bad, "failed")
	equal(t, search(t, hub.Node, monitor.Search{Kind: "failed", App: "s2"})[0].Name, "b.csv")
	equal(t, len(search(t, hub.Node, monitor.Search{Kind: "failed", App: "s1"})), 0)
	equal(t, story(await(t, hub.Node, order, "acknowledged"), "west"), "accepted, delivered, acknowledged")
	reply := await(t, hub.Node, request, "acknowledged").Replies[0]
	equal(t, fmt.Sprint(reply.About, story(reply, "west"), reply.State), fmt.Sprint(request, "accepted, forwarded hub", "acknowledged"))

	c.set(130 * time.Minute)
	east.Line.Cut()
	waiting := send(t, east.Node.Node, "s1", "surface", "c.csv", "station,time,temp\ns1,2030-03-01 02:00,5\n")
	await(t, east.Node.Node, waiting, "waiting")
	east.Restart(t)
	hub.Restart(t)
	c.set(185 * time.Minute)
	east.Line.Mend()
	nodetest.Await(t, "the load has acknowledged, and east has told", func() bool {
		loaded := await(t, hub.Node, waiting, "loaded")
		return story(loaded, "east")+"; "+story(loaded, "hub") == "accepted, forwarded hub; accepted, delivered, loaded obs, acknowledged"
	})
	equal(t, story(await(t, hub.Node, file, "loaded"), "east"), "accepted, forwarded hub")
	equal(t, cells(t, hub.Node, "hourly"), "s1: on_time late not_due s2: missing missing not_due")
	equal(t, cells(t, hub.Node, "orders"), "s1: on_time missing not_due")
	standings, err := hub.Monitor.Standings(t.Context())
	must(t, err)
	equal(t, fmt.Sprint(standings[0].Tally, standings[0].Behind[1].Slots), "{0 1 1} 2")

	// What one gateway says in another's name does not count.
	forged := tracestore.Chunk{Node: "east", Incarnation: file.Node, Position: 1 << 62, Events: new(trace.Encoder).Append(nil, &trace.Event{Kind: trace.Removed, Seq: file.Seq, Count: 1})}
	packed, _ := shelf.Pack(nil, forged.Append(nil))
	nodetest.Await(t, "west is linked again", func() bool {
		_, err := west.Links.Ask(t.Context(), config.Hub, "trace", packed)
		return err == nil
	})
	equal(t, len(search(t, hub.Node, monitor.Search{Kind: "removed"})), 0)
	_, err = west.Links.Ask(t.Context(), config.Hub, "trace", packed[1:])
	equal(t, fault.CodeOf(err), fault.Invalid)
}

const single = `
queues: {q: {}}
apps: {a: {send: [q]}, b: {send: [q], receive: [q]}}
expectations: {e: {queue: q, schedule: "0 * * * *", within: 10m}}
`

// seal has the trace sealed, as any change of the expectations does, and waits for that.
func seal(t *testing.T, n *node.Node, yaml string) {
	t.Helper()
	search(t, n, monitor.Search{})
	before := n.Exchange.Stored("monitor")
	_, err := n.Exchange.System().Apply(t.Context(), config.Source{Path: "/more.yaml", Text: []byte(yaml)}, exchange.ApplyOptions{})
	must(t, err)
	nodetest.Await(t, "the trace is sealed", func() bool {
		return !bytes.Equal(before, n.Exchange.Stored("monitor")) && n.Exchange.TraceBacklog() == 0
	})
}

func TestRestartsBackupsAndRetention(t *testing.T) {
	var c clock
	n := nodetest.Start(t, single, c.use, func(options *node.Options) { options.Vault = vault.New([vault.KeySize]byte{1}) })
	c.set(61 * time.Minute)
	sealed := send(t, n.Node, "a", "q", "secret-name", "12345")
	seal(t, n.Node, "apps: {c: {send: [q]}}")
	take(t, n.Node, "b", "q", exchange.Ack)
	send(t, n.Node, "b", "q", "", "123")
	take(t, n.Node, "b", "q", exchange.Reject)
	check := func() {
		t.Helper()
		equal(t, story(await(t, n.Node, sealed, "acknowledged"), "hub"), "accepted, delivered, acknowledged")
		equal(t, cells(t, n.Node, ""), "a: on_time b: on_time c: exempt")
		nodetest.Await(t, "the chart is whole", func() bool { return n.Monitor.Throughput(monitor.Chart{})[59].Failed > 0 })
		want := monitor.Point{At: epoch.Add(61 * time.Minute), In: 2, Out: 1, Failed: 1, InBytes: 8, OutBytes: 5, FailedBytes: 3}
		equal(t, n.Monitor.Throughput(monitor.Chart{Queue: "q"})[59], want)
	}
	check()
	n.Restart(t)
	check()

	var copied bytes.Buffer
	must(t, n.Backup.Write(t.Context(), &copied))
	n.Stop()
	must(t, os.RemoveAll(n.Options.Dir))
	_, err := backup.Restore(t.Context(), &copied, n.Options.Vault, backup.Target{Dir: n.Options.Dir, Vault: n.Options.Vault})
	must(t, err)
	n.Restart(t)
	check()

	seal(t, n.Node, "apps: {d: {send: [q]}}\ntrace: {keep: 2d}")
	c.set(3 * 24 * time.Hour)
	seal(t, n.Node, "apps: {e: {send: [q]}}\ntrace: {keep: 2d}")
	_, err = n.Monitor.Trace(t.Context(), n.Exchange.System(), sealed.String())
	equal(t, fault.CodeOf(err), fault.NotFound)
	equal(t, cells(t, n.Node, "")[:19], "a: on_time missing ")
	nodetest.Await(t, "only the board's files are left", func() bool {
		left, _ := os.ReadDir(filepath.Join(n.Options.Dir, monitor.Folder))
		return len(left) == 2
	})
}

func TestATakeover(t *testing.T) {
	var c clock
	cluster := nodetest.StartCluster(t, single, func(_ int, options *node.Options) { c.use(options) })
	first, n := cluster.Active()
	c.set(61 * time.Minute)
	sealed := send(t, n, "a", "q", "a.csv", "1")
	seal(t, n, "apps: {c: {send: [q]}}")
	unsealed := send(t, n, "b", "q", "b.csv", "1")
	first.Stop()
	_, n = cluster.Active()
	for _, id := range []message.ID{sealed, unsealed} {
		equal(t, story(await(t, n, id, "waiting"), "hub"), "accepted")
	}
	equal(t, cells(t, n, ""), "a: on_time b: on_time c: exempt")
}

func TestAnAppTracesOnlyItsOwn(t *testing.T) {
	n := nodetest.Start(t, single)
	id := send(t, n.Node, "a", "q", "same.csv", "1")
	send(t, n.Node, "b", "q", "same.csv", "2")
	profiles := map[string][2]string{"admin": {n.Admin.Name, n.Admin.Secret}, "a": {"a", n.Profile(t, "a").Secret}, "b": {"b", n.Profile(t, "b").Secret}}
	for _, c := range []struct {
		account, path string
		status, items int
	}{
		{"admin", "trace?of=same.csv", 200, 2}, {"a", "trace?of=same.csv", 200, 1}, {"a", "trace?of=" + id.String(), 200, 1}, {"b", "trace?of=" + id.String(), 404, 0},
		{"admin", "trace/search", 200, 2}, {"a", "trace/search?name=s*", 200, 1}, {"a", "trace/search?app=b", 403, 0},
		{"admin", "trace/search?kind=lost", 400, 0}, {"admin", "trace/search?page=x", 400, 0}, {"admin", "trace", 400, 0},
		{"admin", "board", 200, 2}, {"admin", "board/rates?by=month", 200, 2}, {"admin", "board/rates?by=week", 400, 0}, {"admin", "board?expectation=x", 404, 0},
		{"admin", "board/export", 200, 0}, {"a", "board", 403, 0}, {"a", "board/export", 403, 0}, {"a", "throughput", 403, 0}, {"a", "expectations", 403, 0},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, n.Admin.URLs[0]+"/v1/"+c.path, nil)
		must(t, err)
		request.SetBasicAuth(profiles[c.account][0], profiles[c.account][1])
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		var answer struct{ Timelines, Events, Rows []any }
		_ = json.NewDecoder(response.Body).Decode(&answer) // an export is not JSON
		must(t, response.Body.Close())
		if items := len(answer.Timelines) + len(answer.Events) + len(answer.Rows); response.StatusCode != c.status || items != c.items {
			t.Errorf("%+v got %d with %d", c, response.StatusCode, items)
		}
	}
}

func TestTheTraceIsLoadedAndDoesNotFeedItself(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace.db")
	n := nodetest.Start(t, `
queues: {q: {}, trace: {}}
trace: {to: trace}
databases: {d: "sqlite:`+filepath.ToSlash(path)+`"}
loads: {trace: {queue: trace, format: dxp-trace, database: d, table: events, append: true}}
`)
	id := send(t, n.Node, "admin", "q", "a.csv", "1")
	take(t, n.Node, "admin", "q", exchange.Ack)
	seal(t, n.Node, "expectations: {e: {queue: q, schedule: '@daily', within: 1h}}")
	nodetest.Await(t, "the records are loaded", func() bool { return len(search(t, n.Node, monitor.Search{Kind: "acknowledged", Queue: "trace"})) > 0 })
	seal(t, n.Node, "expectations: {e: {queue: q, schedule: '@daily', within: 2h}}")
	equal(t, len(search(t, n.Node, monitor.Search{Kind: "accepted", Queue: "trace"})), 1)
	db, err := sql.Open("sqlite3", path)
	must(t, err)
	defer func() { must(t, db.Close()) }()
	var kinds string
	must(t, db.QueryRow("SELECT group_concat(kind) FROM events WHERE id = ? AND name = 'a.csv'", id.String()).Scan(&kinds))
	equal(t, kinds, "accepted,delivered,acknowledged")
}

func TestWithoutATraceQueriesSaySo(t *testing.T) {
	n := nodetest.Start(t, single, func(options *node.Options) { options.Trace = false })
	_, err := n.Monitor.Trace(t.Context(), n.Exchange.System(), "x")
	equal(t, strings.Contains(fmt.Sprint(err), "--no-trace"), true)
}
