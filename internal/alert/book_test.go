package alert

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"dxp/internal/config"
	"dxp/internal/monitor/board"
	"dxp/internal/presence"
	pb "dxp/proto/dxp/v1"
)

const sites = `
queues: {obs: {}, orders: {}, orders-2: {}}
gateways: {east: {}, hill: {parent: east}, west: {}}
apps:
  s1: {send: obs, gateways: east}
  s2: {send: obs, gateways: hill}
  s3: {send: obs}
  s4: {send: obs, gateways: [east, west]}
databases: {db: "sqlite:/tmp/unused.db"}
formats: {f: {type: csv, fields: {n: {type: int}}}}
loads: {surface: {queue: obs, database: db, format: f, table: obs, append: true}}
channels: {ops: {to: "http://127.0.0.1/"}}
`

// world is a book, with a scene that a test changes and a journal that is a map.
type world struct {
	*testing.T
	scene
	book   *book
	stored map[string][]byte
	hub    *reading
}

func parse(t *testing.T, text string) *config.Document {
	t.Helper()
	doc, err := config.Parse(config.Source{Path: "dxp.yaml", Text: []byte(text)})
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func newWorld(t *testing.T, alerts string) *world {
	t.Parallel()
	w := &world{T: t, stored: map[string][]byte{}, hub: &reading{Free: 50 << 30, Size: 100 << 30}}
	w.now, w.doc = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), parse(t, sites+"alerts: {"+alerts+"}")
	w.readings = map[string]*reading{config.Hub: w.hub}
	for name := range w.doc.Gateways {
		w.routes = append(w.routes, &pb.Route{Node: name, Parent: w.doc.ParentOf(name), Online: true})
		w.readings[name] = &reading{}
	}
	w.restart()
	return w
}

func (w *world) restart() {
	if w.book != nil {
		maps.Copy(w.stored, w.book.takeUnsaved())
	}
	maps.DeleteFunc(w.stored, func(_ string, value []byte) bool { return value == nil })
	w.book = readBook(func(prefix string) map[string][]byte {
		under := maps.Clone(w.stored)
		maps.DeleteFunc(under, func(name string, _ []byte) bool { return !strings.HasPrefix(name, prefix) })
		return under
	}, w.now)
}

// pass looks now, and again after a time.
func (w *world) pass(length time.Duration) {
	w.book.advance(w.scene)
	w.now = w.now.Add(length)
	w.book.advance(w.scene)
}

func (w *world) route(name string) *pb.Route {
	return w.routes[slices.IndexFunc(w.routes, func(r *pb.Route) bool { return r.GetNode() == name })]
}

func (w *world) connect(online bool, gateways ...string) {
	for _, name := range gateways {
		if w.route(name).Online, w.readings[name] = online, (&reading{}); !online {
			delete(w.readings, name)
		}
	}
}

func (w *world) behind(state board.State, stations ...string) {
	w.standings = []board.Standing{{Expectation: "hourly", Queue: "obs", Slot: w.now}}
	for _, station := range stations {
		w.standings[0].Behind = append(w.standings[0].Behind, board.Behind{Station: station, State: state, Since: w.now, Slots: 1})
	}
}

func (w *world) equal(got, want []string) {
	w.Helper()
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		w.Fatalf("got  %q\nwant %q", got, want)
	}
}

// wantOpen takes names, with "<CAUSE" after a hidden one.
func (w *world) wantOpen(want ...string) {
	w.Helper()
	var got []string
	for _, e := range w.book.open {
		if a := w.book.show(e, nil, English); e.fired() {
			got = append(got, strings.TrimSuffix(a.Name+"<"+a.Cause, "<"))
		}
	}
	w.equal(got, want)
}

func (w *world) tell() *notice {
	n := w.book.notice("node", "ops", w.doc.Channels["ops"], w.now)
	w.book.told("ops", n.begun, n.ended)
	return n
}

// wantNews takes the names of what has begun, and with a minus what has ended.
func (w *world) wantNews(want ...string) {
	w.Helper()
	n := w.tell()
	var got []string
	for _, e := range n.begun {
		got = append(got, e.name)
	}
	for _, e := range n.ended {
		got = append(got, "-"+e.name)
	}
	w.equal(got, want)
}

func TestEveryKindHasARuleAndWords(t *testing.T) {
	if len(builtIn) != len(config.AlertKinds()) || len(wordings) != len(builtIn) {
		t.Fatalf("%d rules, %d names and %d wordings", len(builtIn), len(config.AlertKinds()), len(wordings))
	}
	for _, name := range config.AlertKinds() {
		e := entry{key: key{Kind(name), "a/up", "east"}, Facts: facts{Count: 2, Age: time.Hour, Time: time.Now(), Text: "why"}}
		english, _ := e.describe(English)
		chinese, advice := e.describe(Chinese)
		if builtIn[e.Kind].severity == "" || strings.ContainsAny(english+chinese, "{}%") || len(chinese) == utf8.RuneCountInString(chinese) || advice == "" {
			t.Errorf("%s: %q, %q", name, english, chinese)
		}
	}
}

func TestAnAlertWaitsFiresOnceAndResolves(t *testing.T) {
	w := newWorld(t, "")
	deep := []queueReading{{Name: "orders", Messages: 100_001}}
	w.hub.Queues = deep
	w.pass(59 * time.Second)
	w.hub.Queues = nil
	w.pass(time.Second)
	w.hub.Queues = deep
	w.pass(59 * time.Second)
	w.wantOpen()
	w.pass(time.Second)
	w.wantNews("backlog/orders")

	w.restart()
	w.hub.Queues = nil
	w.pass(flutter / 2)
	w.hub.Queues = deep
	w.pass(time.Hour)
	w.wantNews()
	w.hub.Queues = nil
	w.pass(flutter)
	w.restart()
	w.wantNews("-backlog/orders")
	w.restart()
	w.wantNews()

	w.hub.Queues = []queueReading{{Name: "orders", Messages: 1, Age: 2 * time.Hour}}
	w.pass(time.Minute)
	if a := w.tell().Groups[0].Alerts[0]; a.ID != 2 || a.Summary != "Queue orders holds 1 message, of which the oldest has waited 2 hours" {
		t.Errorf("got %+v", a)
	}
}

func TestRulesAdjustOneAnother(t *testing.T) {
	w := newWorld(t, `dead-letters: {enabled: false}, backlog: {depth: 100, after: 0s}, e: {kind: disk-low, for: hub, free: 60GiB, after: 0s},
  a: {kind: backlog, for: orders, depth: 50}, b: {kind: backlog, for: "orders*", depth: 5, severity: critical},
  c: {kind: dead-letters, for: queue/obs, count: 2}, d: {kind: missing, for: "*/s3", enabled: false}`)
	w.hub.Queues = []queueReading{{Name: "obs", Messages: 100, Dead: 2}, {Name: "orders", Messages: 50, Dead: 9}, {Name: "orders-2", Messages: 6}}
	w.behind(board.Missing, "s1", "s3")
	w.pass(0)
	w.wantOpen("backlog/orders-2", "dead-letters/obs", "disk-low/hub", "missing/hourly/s1")
	w.doc.Channels["ops"] = config.Channel{Severity: "critical", Alerts: []string{"backlog", "*/obs"}}
	w.wantNews("backlog/orders-2")
	w.doc = parse(t, sites+"alerts: {backlog: {enabled: false}}")
	w.pass(0)
	w.wantOpen("dead-letters/obs", "dead-letters/orders", "disk-low/hub", "missing/hourly/s1", "missing/hourly/s3")
}

func TestAnOfflineGatewayHidesWhatIsBehindIt(t *testing.T) {
	w := newWorld(t, "")
	w.readings["hill"].Queues = []queueReading{{Name: "orders", Dead: 1}}
	w.agents = []presence.Agent{{App: "s1", Report: presence.Report{Host: "pc"}, Node: "east", State: presence.Offline}}
	w.pass(5 * time.Minute)
	w.wantNews("dead-letters/orders@hill", "agent-offline/s1/pc@east")

	w.connect(false, "east", "hill")
	w.agents[0].State, w.route("east").Down = presence.Unknown, &pb.Backlog{Messages: 1, OldestNanos: int64(2 * time.Hour)}
	w.behind(board.Missing, "s1", "s2", "s3", "s4")
	w.pass(proof - time.Second)
	w.wantNews("missing/hourly/s3", "missing/hourly/s4")
	w.pass(time.Second) // sooner than its own delay, as data is missing
	w.wantNews("gateway-offline/east")
	w.restart()
	w.pass(time.Hour)
	const east = "<gateway-offline/east"
	w.wantOpen("gateway-offline/east", "missing/hourly/s3", "missing/hourly/s4", "gateway-offline/hill"+east, "missing/hourly/s1"+east,
		"missing/hourly/s2"+east, "link-backlog/east/down"+east, "dead-letters/orders@hill"+east, "agent-offline/s1/pc@east"+east)
	w.wantNews()

	// What it hid has a while to clear, and only what outlasts that is news.
	w.connect(true, "east", "hill")
	w.agents[0].State = presence.Online
	w.pass(flutter)
	w.wantNews("-gateway-offline/east", "-dead-letters/orders@hill", "-agent-offline/s1/pc@east")
	w.route("east").Down = nil
	w.behind(board.Missing, "s2", "s3", "s4")
	w.pass(aftermath)
	w.wantNews("missing/hourly/s2")
}

func TestOtherCauses(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*world)
		want    []string
	}{
		"an agent": {func(w *world) {
			w.agents = []presence.Agent{
				{App: "s3", Report: presence.Report{Host: "pc"}, Node: config.Hub, State: presence.Offline},
				{App: "s4", Report: presence.Report{Host: "old"}, Node: config.Hub, State: presence.Offline},
				{App: "s4", Report: presence.Report{Host: "new"}, Node: config.Hub, State: presence.Online},
			}
		}, []string{"agent-offline/s3/pc", "missing/hourly/s3<agent-offline/s3/pc"}},
		"a database": {func(w *world) {
			w.hub.Workers = []worker{{Kind: LoadFailing, Subject: "surface", Error: "refused", Reads: "obs"}}
			w.hub.Queues = []queueReading{{Name: "obs", Messages: 1, Age: day}, {Name: "orders", Messages: 1, Age: day}}
		}, []string{"load-failing/surface", "backlog/orders", "backlog/obs<load-failing/surface", "missing/hourly/s3<load-failing/surface"}},
		"a disk": {func(w *world) {
			w.hub.Full, w.hub.Free, w.hub.Workers = true, 0, []worker{{Kind: BackupFailing, Subject: "nightly", Error: "no space"}}
			w.route("west").Up = &pb.Backlog{Messages: 200_000}
		}, []string{"disk-full/hub", "disk-low/hub<disk-full/hub", "backup-failing/nightly<disk-full/hub", "link-backlog/west/up<disk-full/hub", "missing/hourly/s3<disk-full/hub"}},
		"an adapter": {func(w *world) {
			w.readings["west"] = &reading{Overdue: map[string]int{"quote": 2}, Workers: []worker{{Kind: AdapterFailing, Subject: "erp", Error: "down", Reads: "r", Answers: "quote"}}}
		}, []string{"adapter-failing/erp@west", "overdue/quote@west<adapter-failing/erp@west", "missing/hourly/s3"}},
		"a cluster": {func(w *world) {
			w.hub.Members = []Member{{Name: "a", Sound: true}, {Name: "b"}, {Name: "witness", Sound: true}}
		}, []string{"no-standby/hub", "member-away/b<no-standby/hub", "missing/hourly/s3"}},
		"a link outside its hours": {func(w *world) {
			w.route("west").Online, w.route("west").Closed, w.route("west").Down = false, true, &pb.Backlog{Messages: 200_000}
		}, []string{"missing/hourly/s3"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "")
			c.arrange(w)
			w.behind(board.Missing, "s3")
			w.pass(10 * time.Minute)
			w.wantOpen(c.want...)
		})
	}
}

func TestWhatCannotBeToldStaysAsItIs(t *testing.T) {
	w := newWorld(t, "")
	w.hub.Workers = []worker{{Kind: BackupFailing, Subject: "nightly", Error: "no folder"}}
	w.behind(board.Missing, "s3")
	w.pass(0)
	w.wantNews("backup-failing/nightly", "missing/hourly/s3")
	w.restart()
	w.hub.Workers[0].Error, w.standings, w.boardDown = "", nil, true
	w.pass(day)
	w.wantNews()
	w.hub.Workers, w.boardDown = nil, false
	w.pass(0)
	w.wantNews("-backup-failing/nightly", "-missing/hourly/s3")
}

func TestLateDataIsToldOnce(t *testing.T) {
	w := newWorld(t, "")
	w.behind(board.Missing, "s1")
	w.pass(0)
	w.wantNews("missing/hourly/s1")
	w.behind(board.Late, "s1", "s3")
	w.pass(0)
	w.wantOpen("late/hourly/s1", "late/hourly/s3")
	w.wantNews("-missing/hourly/s1", "late/hourly/s3")
	w.behind(board.Late)
	w.pass(0)
	w.wantNews("-late/hourly/s3")
}

func TestRejectedRowsAreNewsForAWhile(t *testing.T) {
	w := newWorld(t, "")
	reject := func(total int64) { w.hub.Rejected = map[string]int64{"surface": total} }
	reject(3)
	w.pass(time.Minute)
	w.wantNews("rejects/surface")
	w.restart()
	w.hub.Rejected = nil // its database has not been reached yet
	w.pass(time.Minute)
	reject(3)
	w.pass(time.Minute)
	w.wantNews()
	w.pass(time.Hour)
	w.wantNews("-rejects/surface")
	reject(5)
	w.pass(0)
	if summary := w.tell().Groups[0].Alerts[0].Summary; !strings.Contains(summary, "rejected 2 rows") {
		t.Error(summary)
	}
	reject(0) // a reload has mended them
	w.pass(0)
	w.wantNews("-rejects/surface")
}

func TestCertificates(t *testing.T) {
	w := newWorld(t, "early: {kind: certificate, for: hub, before: 60d}")
	soon := w.now.Add(40 * day)
	w.hub.Certificates = map[string]Term{"hub/server": {Ends: soon}, "s1/certificate": {Ends: soon}, "s2/certificate": {Ends: soon, Due: true}}
	w.pass(0)
	w.wantOpen("certificate/hub/server", "certificate/s2/certificate")
}

func TestAChannelThatWasDownHearsWhatItMissed(t *testing.T) {
	w := newWorld(t, "")
	w.hub.Queues = []queueReading{{Name: "obs", Dead: 1}, {Name: "orders", Dead: 1}}
	w.channels = []Channel{{Name: "ops", Waiting: 2, Error: "refused"}}
	w.pass(time.Hour)
	w.wantOpen("dead-letters/obs", "dead-letters/orders", "channel-failing/ops")
	unsent := w.book.notice("node", "ops", w.doc.Channels["ops"], w.now)
	w.restart()
	if again := w.book.notice("node", "ops", w.doc.Channels["ops"], w.now); again.ID != unsent.ID {
		t.Error("the same news has another ID")
	}
	w.hub.Queues = w.hub.Queues[:1]
	w.pass(0)
	w.wantNews("dead-letters/obs", "-dead-letters/orders")
}

func TestThousandsOfStationsMakeOneNotice(t *testing.T) {
	w := newWorld(t, "")
	for round := range 3 {
		var stations []string
		for i := range 2000 {
			stations = append(stations, fmt.Sprintf("<站>-%04d", i))
		}
		w.behind(board.Missing, stations...)
		w.pass(time.Second)
		n := w.tell()
		if n.Title != "[dxp] Missing data (2,000)" || n.Firing != 2000 || len(n.Groups) != 1 || len(n.Groups[0].Alerts) != maxListed {
			t.Fatalf("round %d: %s", round, n.Title)
		}
		var robot struct{ Text struct{ Content string } }
		body, _ := json.Marshal(n.body(config.WeComChannel))
		if err := json.Unmarshal(body, &robot); err != nil || len(robot.Text.Content) > maxWeComText || !strings.Contains(robot.Text.Content, "and 1,990 more") {
			t.Fatal(robot, err)
		}
		w.wantNews()
		w.behind(board.Missing)
		w.pass(time.Second)
		w.equal([]string{w.tell().Title}, []string{"[dxp] Resolved: Missing data (2,000)"})
	}
	w.restart()
	if history := w.book.history; len(history) != maxHistory || history[0].ID != 1001 || len(w.stored) != maxHistory+1 {
		t.Errorf("%d in the history, from %d, and %d stored", len(history), history[0].ID, len(w.stored))
	}
}

func TestNewsIsGathered(t *testing.T) {
	var g gathering
	at := func(second int, id string) bool { return g.ripe(id, time.Unix(int64(second), 0), 10*time.Second) }
	if at(0, "") || at(100, "a") || at(109, "a") || !at(110, "a") {
		t.Error("news that has stopped does not go after the gather time")
	}
	g = gathering{}
	for second := 0; second <= 60; second += 2 {
		if ripe := at(second, fmt.Sprint(second)); ripe != (second == 60) {
			t.Errorf("news that keeps coming is ripe after %d s: %v", second, ripe)
		}
	}
}
