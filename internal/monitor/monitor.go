// Package monitor says where each message is and what is late: the trace, the throughput and the arrival board.
package monitor

import (
	"context"
	"io"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/internal/link"
	"dxp/internal/monitor/board"
	"dxp/internal/monitor/shelf"
	"dxp/internal/monitor/tracestore"
	"dxp/internal/trace"
)

// Folder is where, in the data folder, the trace and the board are kept.
const Folder = "trace"

// catchUpTime is how long a query waits for the newest events, before it goes on without them.
const catchUpTime = 5 * time.Second

// Monitor is a node's trace and board. It is safe for concurrent use. A nil one is that of a node
// that runs with --no-trace: its queries fail and say so, and Standings and Throughput are empty.
type Monitor struct {
	x       *exchange.Exchange
	log     *slog.Logger
	files   *shelf.Shelf
	store   *tracestore.Store
	board   atomic.Pointer[board.Board] // nil until it has been read
	sources *sources
	flow    *flow

	catchUps chan chan struct{}
	added    chan struct{} // tells the uplink of new chunks
	passed   atomic.Uint64 // the position of the last chunk that the hub has

	storing, passing trouble
	life             context.Context
	stop             context.CancelFunc
	running          sync.WaitGroup
}

// Start stores the exchange's trace, and on a gateway passes it to the hub too.
func Start(x *exchange.Exchange, links *link.Manager, log *slog.Logger) (*Monitor, error) {
	saved, err := readState(x)
	if err != nil {
		return nil, err
	}
	m := &Monitor{x: x, log: log, sources: newSources(saved.Sources), flow: newFlow(), catchUps: make(chan chan struct{}), added: make(chan struct{}, 1)}
	if m.files, err = shelf.Open(filepath.Join(x.Dir, Folder), x.Vault, x.ClusterFiles(Folder), log); err != nil {
		return nil, err
	}
	consumer, err := x.ConsumeTrace()
	if err != nil {
		return nil, err
	}
	m.store = tracestore.New(m.files, saved.Segments)
	m.sources.admit(x.Name(), x.Incarnation(), 0)
	m.passed.Store(saved.Passed)
	m.life, m.stop = context.WithCancel(context.Background())
	past, started := m.store.View(), x.Now()
	recounted := make(chan *counter, 1)
	m.running.Go(func() { recounted <- m.recount(past, started) })
	m.running.Go(func() { (&keeper{Monitor: m, consumer: consumer, recounted: recounted}).run(saved, started) })
	if x.Gateway == "" {
		links.HandleFromBelow(uplinkTopic, m.takeFromBelow)
	} else {
		m.running.Go(func() { m.passUp(links) })
	}
	return m, nil
}

// Stop stops the monitor. What it has not sealed is still in the journal.
func (m *Monitor) Stop() {
	m.stop()
	m.running.Wait()
}

// Hold keeps the files in Folder from being deleted until release, as for a backup.
func (m *Monitor) Hold() (release func()) {
	_ = m.x.FlushTrace(m.life) // a backup fails by itself if the journal has
	return m.files.Hold()
}

// Fetch brings in the files of Folder that only the cluster has, as for a backup.
func (m *Monitor) Fetch() error {
	if err := m.catchUp(m.life); err != nil {
		return err
	}
	return m.files.Fetch(m.life)
}

// Seed gives a new cluster the trace and the board of the single node that it starts from.
func Seed(ctx context.Context, options exchange.Options) error {
	files, err := shelf.Open(filepath.Join(options.Dir, Folder), options.Vault, options.Member.Files(Folder), options.Log)
	if err != nil {
		return err
	}
	return files.Seed(ctx)
}

// recount works out the last day's throughput again, from what was stored before this start.
func (m *Monitor) recount(past *tracestore.View, started time.Time) *counter {
	defer past.Close()
	counter := m.flow.counter()
	err := past.Since(m.life, trace.MicrosOf(started.Add(-longestChart)), func(c *tracestore.Chunk, e *trace.Event) { counter.count(c.Node, e, started) })
	if err != nil && m.life.Err() == nil {
		m.log.Warn("the charts lack some of the time before this start", "error", err)
	}
	return counter
}

// trouble is why a job keeps failing.
type trouble struct{ why atomic.Pointer[string] }

// note reports whether the job has just begun to fail.
func (t *trouble) note(err error) (first bool) {
	if err == nil {
		t.why.Store(nil)
		return false
	}
	return t.why.Swap(new(err.Error())) == nil
}

// Status returns the state of the store.
func (m *Monitor) Status() (s Status) {
	if m == nil {
		return s
	}
	s.On = true
	s.Events, s.Bytes, s.Oldest = m.store.Size()
	for _, t := range []*trouble{&m.passing, &m.storing} {
		if why := t.why.Load(); why != nil {
			s.Error = *why
		}
	}
	return s
}

var errOff = fault.New(fault.Refused, "this node keeps no trace: start it without --no-trace")

// catchUp waits until all that has happened on this node so far can be found.
func (m *Monitor) catchUp(ctx context.Context) error {
	if m == nil {
		return errOff
	}
	waiting, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	if m.x.FlushTrace(waiting) == nil {
		done := make(chan struct{})
		select {
		case m.catchUps <- done:
			select {
			case <-done:
			case <-waiting.Done():
			}
		case <-waiting.Done():
		}
	}
	return ctx.Err()
}

// onBoard puts a question to the board, once that is up to date.
func onBoard[T any](ctx context.Context, m *Monitor, ask func(*board.Board, time.Time) (T, error)) (none T, err error) {
	if m != nil && m.x.Gateway != "" {
		return none, fault.New(fault.Refused, "%s is a gateway, and the arrival board is on the hub: ask there", m.x.Gateway)
	}
	if err := m.catchUp(ctx); err != nil {
		return none, err
	}
	if b := m.board.Load(); b != nil {
		return ask(b, m.x.Now())
	}
	return none, fault.New(fault.Unavailable, "the arrival board has not been read yet: try again")
}

// Board returns a page of an expectation's board. The caller checks rights, as for all that follows.
func (m *Monitor) Board(ctx context.Context, q board.Query) (*board.Page, error) {
	return onBoard(ctx, m, func(b *board.Board, now time.Time) (*board.Page, error) { return b.Page(ctx, q, now) })
}

// Rates returns completeness and timeliness by day or month.
func (m *Monitor) Rates(ctx context.Context, q board.RatesQuery) (*board.Rates, error) {
	return onBoard(ctx, m, func(b *board.Board, now time.Time) (*board.Rates, error) { return b.Rates(ctx, q, now) })
}

// BoardCSV writes a line for each cell of all the stations that match, whatever Offset and Limit say.
func (m *Monitor) BoardCSV(ctx context.Context, w io.Writer, q board.Query) error {
	_, err := onBoard(ctx, m, func(b *board.Board, now time.Time) (any, error) { return nil, b.WriteCells(ctx, w, q, now) })
	return err
}

// RatesCSV writes a line for each station and period, whatever Offset and Limit say.
func (m *Monitor) RatesCSV(ctx context.Context, w io.Writer, q board.RatesQuery) error {
	_, err := onBoard(ctx, m, func(b *board.Board, now time.Time) (any, error) { return nil, b.WriteRates(ctx, w, q, now) })
	return err
}

// Standings says for each expectation, in order of name, who is late or missing now. It is cheap
// enough to call every few seconds. On a gateway it is empty. The lists must not be changed.
func (m *Monitor) Standings(ctx context.Context) ([]board.Standing, error) {
	if m == nil || m.x.Gateway != "" || len(m.x.WholeConfig().Expectations) == 0 {
		return []board.Standing{}, nil
	}
	return onBoard(ctx, m, func(b *board.Board, now time.Time) ([]board.Standing, error) { return b.Standings(ctx, now) })
}
