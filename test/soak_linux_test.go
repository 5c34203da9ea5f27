package test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"dxp/bench/launch"
	"dxp/client"
	"dxp/internal/nodetest"
)

var soakLength = flag.Duration("soak", 2*time.Second, "how long TestSoak runs; from 30m on, it also wants the nodes' use of resources to stay flat")

const (
	// soakRound is a calm fifth, and then a time with bad clients that outlasts the node's patience with most.
	soakRound = 5 * time.Minute
	// soakJudgedFrom gives the longest window of the node, the 10 minutes of a key, a third of the run to fill.
	soakJudgedFrom = 30 * time.Minute
)

// Whatever is kept goes within a minute or two, so that flat is the right answer.
const soakConfig = `
gateways: {east: {}}
topics: {news: {}}
subscriptions: {all-news: {topic: news}}
apps:
  app:
    gateways: [east]
    send: ["*", topic/news, type/echo]
    receive: ["*", topic/news, type/echo]
    files: {visible: 30s, abandon: 1m}
databases: {main: "sqlite:main.db"}
formats: {steps: {type: csv, fields: {step: {type: int}}}}
loads: {rows: {queue: rows, format: steps, database: main, table: steps, append: true, keep: 30s}}
publications: {out: {from: queue/published, to: ["file:out"]}}
expectations: {minutely: {queue: rows, schedule: "* * * * *", within: 30s}}
trace: {keep: 2m}
queues:
  work: &patient {max_deliveries: 0, backoff: 10ms, max_backoff: 10ms}
  invoices: {keep: 30s}
  down: {home: east}
  up:
  bulk:
  never:
  orders:
  commands:
  agent:
  rows:
  published:
`

type soakPhase = int32

const (
	changing soakPhase = iota
	calm
	troubled
)

// soak is a hub and a gateway, with good and bad clients of every protocol.
type soak struct {
	*hub
	gateway *hub
	agent   *launch.Process
	app     client.Profile
	ports   map[string]string
	clients context.Context // the good ones leave when it ends
	flows   []*soakFlow
	phase   atomic.Int32
	passers atomic.Int64
}

func startSoak(t *testing.T) *soak {
	config, flags, heavyQueues := soakConfig, []string{"--tls"}, []string(nil)
	for _, p := range soakProtocols {
		config += fmt.Sprintf("  %s:\n  %[1]s-anew:\n", p.name)
	}
	for _, b := range append(badClients(true), badClients(false)...) {
		if b.downloads() {
			heavyQueues = append(heavyQueues, b.heavyQueue())
			config += fmt.Sprintf("  %s: *patient\n", filepath.Base(b.heavyQueue()))
		}
	}
	s := &soak{ports: map[string]string{}}
	for _, name := range []string{"amqp", "stomp", "ftp", "sftp"} {
		s.ports[name] = nodetest.FreeAddress(t)
		flags = append(flags, "--"+name, s.ports[name])
	}
	s.hub = startHub(t, config, flags...)
	s.app = s.profileOf("app")
	s.dxp("put", strings.Join(heavyQueues, ","), s.write("heavy", string(heavy))).ok()

	s.gateway = &hub{site: newSite(t)}
	s.gateway.flags = []string{"--parent", s.path(s.key("east"))}
	s.gateway.restart()
	t.Cleanup(s.gateway.Kill)
	return s
}

func (s *soak) approach(line *faultyLine, hold time.Duration) approach {
	secure, _ := s.app.TLS() // the profile was checked when it was loaded
	secure.ServerName = "127.0.0.1"
	return approach{s.app, secure, s.ports, line, hold}
}

// expect waits for something, and ends the test if anything fails meanwhile.
func (s *soak) expect(what string, done func() bool) {
	s.t.Helper()
	s.await(what, func() bool { return s.t.Failed() || done() }, s.gateway.Process, s.agent)
	if s.t.Failed() {
		s.t.FailNow()
	}
}

// pass lets a phase last until a time, and then until every good client has made further progress.
func (s *soak) pass(phase soakPhase, until time.Time, nodes []*watched) {
	s.phase.Store(phase)
	for time.Now().Before(until) && !s.t.Failed() {
		time.Sleep(min(time.Until(until), 2*time.Second))
		for _, w := range nodes {
			w.readings = append(w.readings, w.now())
		}
	}
	for _, w := range nodes {
		s.t.Logf("%s, with bad clients: %t; %s", w.name, phase == troubled, w.now())
	}
	var before []int
	for _, f := range s.flows {
		before = append(before, f.done())
	}
	for i, f := range s.flows {
		s.expect(f.name+" has made a whole step", func() bool { return f.done() >= before[i]+2 })
	}
	s.phase.Store(changing)
}

// For the full length: go test ./test -run TestSoak -v -timeout 0 -soak 30m
func TestSoak(t *testing.T) {
	t.Parallel()
	s := startSoak(t)
	nodes := []*watched{s.watch("hub", s.hub), s.watch("gateway", s.gateway)}
	var dismiss func()
	s.clients, dismiss = context.WithCancel(t.Context())
	defer dismiss()

	// The bad clients compete for these messages, so they are accounted for one by one.
	work := newTraffic(s.hub)
	consumer, sender := work.startConsumer(), work.startSender(8, 200*time.Millisecond)
	s.startPortal()
	s.startProtocols()
	s.startMessaging()
	s.startPrograms()
	verifyWorkers := s.startWorkers()

	start, rounds, random := time.Now(), max(1, *soakLength/soakRound), rand.New(rand.NewPCG(10, 3))
	for round := range rounds {
		length := *soakLength / rounds
		s.pass(calm, start.Add(round*length+length/5), nodes)
		sendAway := s.letBadClientsIn(random)
		s.pass(troubled, start.Add((round+1)*length), nodes)
		sendAway()
	}

	for _, f := range s.flows {
		f.worker.stop.Store(true)
	}
	for _, f := range s.flows {
		f.worker.finish()
	}
	sender.finish()
	work.verify(consumer)
	s.verifyNothingIsLeft()
	verifyWorkers()
	t.Logf("%d rounds of %d bad clients that stay, and %d that came and went\n%s", int(rounds), len(badClients(true)), s.passers.Load(), latencies(s.flows))

	dismiss()
	must(t, s.agent.Stop())
	for _, w := range nodes {
		if *soakLength >= soakJudgedFrom {
			w.judge()
		}
		w.verifyIdle()
	}
}

// verifyNothingIsLeft finds a double of a flow's last step, and an unfinished upload that was sent.
func (s *soak) verifyNothingIsLeft() {
	for _, h := range []*hub{s.hub, s.gateway} {
		h.await("only the heavy messages are left, and nothing is dead", func() bool {
			return !slices.ContainsFunc(h.status().Queues, func(q queueStatus) bool {
				if h == s.hub && strings.HasPrefix(q.Name, "heavy-") {
					q.Messages--
				}
				return q.Messages != 0 || q.Dead != 0
			})
		})
	}
}

// verifyIdle wants a node whose clients have left to be as it was before they came, and to have logged no error.
func (w *watched) verifyIdle() {
	// What starts on first use, such as a database, and the connections that count the work.
	const goroutines, files = 30, 15
	var now reading
	err := launch.Await(w.context(), 100*time.Millisecond, func() (bool, error) {
		now = w.now()
		return now["go_goroutines"] <= w.idle["go_goroutines"]+goroutines && now["process_open_fds"] <= w.idle["process_open_fds"]+files, nil
	})
	w.t.Logf("%s before: %s\n%s after: %s", w.name, w.idle, w.name, now)
	for _, line := range regexp.MustCompile(`(?m)^.*(level=ERROR|panic).*$`).FindAllString(w.log(), 10) {
		w.t.Errorf("the %s logged: %s", w.name, line)
	}
	if err != nil {
		w.t.Errorf("the %s has kept goroutines or files of clients that have left. Its goroutines were:\n%s", w.name, w.lastGoroutines())
	}
}

func (w *watched) log() string {
	names, err := filepath.Glob(w.path("dxp-serve-*.log"))
	must(w.t, err)
	log, err := os.ReadFile(names[0])
	must(w.t, err)
	return string(log)
}

// lastGoroutines ends the node, and counts its goroutines by where they were started.
func (w *watched) lastGoroutines() (text string) {
	must(w.t, syscall.Kill(w.ID(), syscall.SIGQUIT))
	_ = w.Wait() // it fails, as it was told to
	counts := map[string]int{}
	for _, origin := range regexp.MustCompile(`created by \S+`).FindAllString(w.log(), -1) {
		counts[origin]++
	}
	for _, origin := range slices.Sorted(maps.Keys(counts)) {
		text += fmt.Sprintln(counts[origin], origin)
	}
	return text
}
