package alert

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/supervise"
	"dxp/internal/wait"
)

const (
	lookInterval = 2 * time.Second
	// maxLogged is how many of the alerts that begin, or end, together get a line in the log.
	maxLogged = 10
)

// Manager is a node's alerts. It is safe for concurrent use. On a gateway it only answers the hub.
type Manager struct {
	x        *exchange.Exchange
	reader   *reader
	log      *slog.Logger
	couriers *supervise.Group[config.Channel, *courier]
	stop     func()
	stopping chan struct{}

	looking  sync.Mutex // one look at a time, so that scenes are in order
	saving   sync.Mutex // keeps writes in order
	unstored error

	mu       sync.Mutex
	book     *book
	gateways map[string]*reading
}

// Start picks up the alerts that the node had, and watches until Stop.
func Start(sources Sources, log *slog.Logger) *Manager {
	x := sources.Exchange
	m := &Manager{
		x: x, reader: &reader{Sources: sources, started: x.Now()}, log: log, stopping: make(chan struct{}),
		book: readBook(x.StoredUnder, x.Now()), gateways: map[string]*reading{},
	}
	m.couriers = supervise.Start(x, func(doc *config.Document) map[string]config.Channel { return doc.Channels }, m.startCourier)
	if x.Gateway != "" {
		sources.Links.HandleFromAbove(askReading, m.reader.answer)
		m.stop = func() {}
	} else {
		m.stop = supervise.Go(every(lookInterval, m.look), every(askInterval, m.askGateways))
	}
	return m
}

func every(interval time.Duration, do func(context.Context)) func(context.Context) {
	return func(ctx context.Context) {
		for wait.Pause(ctx, interval) {
			do(ctx)
		}
	}
}

// Stop ends the watch. Call it before the parts that it watches are stopped.
func (m *Manager) Stop() {
	close(m.stopping)
	m.stop()
	m.couriers.Stop()
}

// Check looks at the hub and its gateways now, which otherwise happens every few seconds.
func (m *Manager) Check(ctx context.Context) {
	if m.x.Gateway == "" {
		m.askGateways(ctx)
		m.look(ctx)
	}
}

func (m *Manager) look(ctx context.Context) {
	m.looking.Lock()
	defer m.looking.Unlock()
	if !m.x.Leased() { // another member may be active
		return
	}
	sc := m.see(ctx)
	m.mu.Lock()
	begun, ended := m.book.advance(sc)
	m.logAll(slog.LevelWarn, "an alert has begun", begun)
	m.logAll(slog.LevelInfo, "an alert is over", ended)
	m.mu.Unlock()
	if m.save() == nil {
		for _, c := range m.couriers.Workers() {
			c.wake()
		}
	}
}

func (m *Manager) see(ctx context.Context) scene {
	sc := scene{now: m.x.Now().UTC().Truncate(time.Millisecond), routes: m.reader.Links.Routes(), agents: m.reader.Agents.Agents(), channels: m.channels()}
	sc.doc = m.x.WholeConfig()
	var err error
	sc.standings, err = m.reader.Monitor.Standings(ctx)
	sc.boardDown = err != nil
	own, _ := m.reader.read() // without one, its alerts stay as they are
	online := map[string]bool{}
	for _, route := range sc.routes {
		online[route.GetNode()] = route.GetOnline()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	sc.readings = maps.Clone(m.gateways)
	sc.readings[config.Hub] = own
	maps.DeleteFunc(sc.readings, func(node string, got *reading) bool { return got == nil || !online[node] })
	return sc
}

// logAll is called with m.mu held.
func (m *Manager) logAll(level slog.Level, event string, entries []*entry) {
	entries = slices.DeleteFunc(entries, func(e *entry) bool { return e.Cause != key{} })
	for _, e := range entries[:min(len(entries), maxLogged)] {
		summary, _ := e.describe(English)
		m.log.Log(context.Background(), level, event, "alert", e.name, "id", e.ID, "severity", e.Severity, "summary", summary)
	}
	if more := len(entries) - maxLogged; more > 0 {
		m.log.Log(context.Background(), level, event, "more", more)
	}
}

func (m *Manager) channels() []Channel {
	all := []Channel{}
	for _, c := range m.couriers.Workers() {
		all = append(all, c.status())
	}
	return all
}
