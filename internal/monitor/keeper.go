package monitor

import (
	"cmp"
	"math"
	"slices"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/monitor/board"
	"dxp/internal/monitor/tracestore"
	"dxp/internal/trace"
	"dxp/internal/wait"
)

const (
	// The tail is sealed once it is so old or so large, and sooner if it is also sent as records.
	sealAfter, sealAfterForRecords = 30 * time.Second, 2 * time.Second
	sealBytes, sealBytesForRecords = 2 << 20, 256 << 10
	sealChunks                     = 8192

	choreInterval = time.Minute
	retryPause    = 2 * time.Second
	day           = 24 * time.Hour
)

// A gateway's own copy is for when the hub is out of reach. It keeps what the hub lacks for longer.
var gatewayRetention = config.Retention{Age: 3 * day, Size: 1 << 30}

// keeper is the one goroutine that changes the store and the board.
type keeper struct {
	*Monitor
	consumer *exchange.Consumer
	doc      *config.Document

	// The counter comes once it has been through the past. Until then new chunks wait for it.
	recounted <-chan *counter
	counter   *counter
	uncounted []*tracestore.Chunk

	held      []uint64 // the chunks since the last commit
	committed uint64   // the position of the chunk before them
	changed   bool     // there is something else to commit
	due       <-chan time.Time
	merged    chan *tracestore.Merge // set while a merge runs
	waiting   []waiter
}

// waiter is a query that waits for some more chunks.
type waiter struct {
	chunks int
	done   chan struct{}
}

// persist calls do until it succeeds or the monitor stops.
func (m *Monitor) persist(what string, do func() error) bool {
	for err := do(); err != nil; err = do() {
		if m.life.Err() == nil {
			m.log.Debug("cannot "+what+"; trying again", "error", err)
		}
		if !wait.Pause(m.life, retryPause) {
			return false
		}
	}
	return true
}

func (k *keeper) run(saved state, started time.Time) {
	defer k.consumer.Close()
	if !k.persist("read the arrival board", func() error { return k.open(saved) }) {
		return
	}
	k.consumer.Grant(sealChunks)
	k.configure(started)
	for chores := time.Tick(choreInterval); ; {
		_, reconfigured := k.x.Config()
		if k.take() != nil {
			return // the exchange is stopping
		}
		select {
		case <-k.life.Done():
			return
		case <-k.consumer.Ready():
		case <-reconfigured:
		case done := <-k.catchUps:
			k.waiting = append(k.waiting, waiter{k.x.TraceBacklog() - len(k.held), done})
		case k.counter = <-k.recounted:
			k.countWaiting()
		case <-k.due:
			k.commit()
		case <-chores:
			k.tend()
		case merge := <-k.merged:
			k.finish(merge)
		}
	}
}

func (k *keeper) open(saved state) error {
	b, err := board.Open(k.life, k.files, saved.Board)
	if k.storing.note(err); err != nil {
		return err
	}
	k.board.Store(b)
	k.files.Keep(k.wanted())
	k.running.Go(func() {
		k.persist("compare the trace's files with the cluster's", func() error {
			return k.files.Reconcile(k.life, func() error { return k.x.ProveActive(k.life) })
		})
	})
	if n := len(saved.Segments); n > 0 {
		k.committed = saved.Segments[n-1].Last
	}
	return nil
}

func (k *keeper) wanted() []string {
	names := k.board.Load().Files()
	for _, segment := range k.store.Segments() {
		names = append(names, segment.File)
	}
	return names
}

// configure takes up a change of the configuration, if there has been one.
func (k *keeper) configure(now time.Time) {
	doc := k.x.WholeConfig()
	if doc == k.doc {
		return
	}
	k.doc = doc
	changed, err := k.board.Load().Configure(doc, now)
	if err != nil {
		k.log.Error("cannot take up the expectations", "error", err)
	}
	if k.changed = k.changed || changed; changed {
		k.due = time.After(0) // since when a station is expected must outlive a crash
	}
	k.tend()
}

func (k *keeper) limits() (time.Duration, int) {
	if k.doc.Trace.To != "" {
		return sealAfterForRecords, sealBytesForRecords
	}
	return sealAfter, sealBytes
}

func (k *keeper) full() bool {
	_, size := k.limits()
	return k.store.TailBytes() >= size || len(k.held) >= sealChunks || k.board.Load().Full()
}

// take adds the chunks that are there. While they cannot be stored, it leaves them in their queue.
func (k *keeper) take() error {
	for {
		if k.full() && k.storing.why.Load() == nil {
			k.commit()
		}
		if k.full() {
			k.release(math.MaxInt32)
			return nil
		}
		deliveries, err := k.consumer.Poll()
		k.configure(k.x.Now()) // only now, so that no chunk is newer than the configuration
		for i := range deliveries {
			k.add(&deliveries[i])
		}
		if k.release(len(deliveries)); len(deliveries) == 0 || err != nil {
			return cmp.Or(err, k.life.Err())
		}
		if after, _ := k.limits(); k.due == nil {
			k.due = time.After(after)
		}
		wait.Raise(k.added)
	}
}

func (k *keeper) add(d *exchange.Delivery) {
	m, now, b := &d.Message, k.x.Now(), k.board.Load()
	k.held = append(k.held, d.Tag)
	c := &tracestore.Chunk{Node: cmp.Or(m.Node, k.x.Name()), Incarnation: m.ID.Node, Position: d.Tag, Events: m.Body}
	if !k.sources.admit(c.Node, c.Incarnation, m.ID.Seq) {
		return
	}
	if k.counter == nil {
		c.Events = slices.Clone(c.Events) // or it would pin its whole record
		k.uncounted = append(k.uncounted, c)
	}
	err := k.store.Add(c, func(c *tracestore.Chunk, e *trace.Event) {
		if k.counter != nil {
			k.counter.count(c.Node, e, now)
		}
		b.Observe(c.Node, c.Incarnation, e)
	})
	if err != nil {
		k.log.Error("some events of the trace cannot be read", "node", c.Node, "error", err)
	}
}

func (k *keeper) countWaiting() {
	now := k.x.Now()
	for _, c := range k.uncounted {
		_ = trace.Decode(c.Events, func(e *trace.Event) bool { // add has reported it
			k.counter.count(c.Node, e, now)
			return true
		})
	}
	k.uncounted = nil
}

// release lets the queries go on that have waited for no more than so many chunks.
func (k *keeper) release(chunks int) {
	still := k.waiting[:0]
	for _, w := range k.waiting {
		if w.chunks -= chunks; w.chunks > 0 {
			still = append(still, w)
		} else {
			close(w.done)
		}
	}
	k.waiting = still
}

func (k *keeper) commit() {
	err := k.write()
	if k.storing.note(err) && k.life.Err() == nil && fault.CodeOf(err) != fault.Unavailable {
		k.log.Warn("cannot store the trace; trying again", "error", err)
	}
	if k.due = nil; err != nil {
		k.due = time.After(retryPause)
		return
	}
	if n := len(k.held); n > 0 {
		k.consumer.Grant(n)
		k.committed, k.held = k.held[n-1], k.held[:0]
	}
	k.changed = false
	k.files.Keep(k.wanted())
	k.tend()
}

// write seals the tail, and then acknowledges its chunks together with the state that covers them.
func (k *keeper) write() error {
	now := k.x.Now()
	if err := k.x.Room(int64(k.store.TailBytes())); err != nil {
		return err
	}
	records, err := k.records()
	if err == nil {
		err = k.store.Seal(k.life, now)
	}
	if err != nil {
		return err
	}
	k.expire(now)
	saved := state{Segments: k.store.Segments(), Sources: k.sources.all(), Passed: k.passed.Load()}
	if saved.Board, err = k.board.Load().Save(k.life, now); err != nil {
		return err
	}
	for {
		t := k.x.StandIn(recordsSender, "", k.doc.Trace.To).Begin()
		t.Hold = true
		if len(records) > 0 {
			_ = t.Send(k.doc.Trace.To, records) // Finish reports it
		}
		t.Settle(k.consumer, exchange.Ack, "", k.held)
		t.Store(stateName, saved.pack())
		if err = t.Finish(k.life); err == nil || len(records) == 0 || k.life.Err() != nil || fault.CodeOf(err) == fault.Unavailable {
			return err
		}
		k.log.Error("some of the trace is not sent as records", "to", k.doc.Trace.To, "error", err)
		records = nil // a full queue must not stop the trace and the board
	}
}

func (k *keeper) retention() config.Retention {
	if k.x.Gateway != "" {
		return gatewayRetention
	}
	return k.doc.Trace.Retention()
}

func (k *keeper) expire(now time.Time) bool {
	position := uint64(math.MaxUint64)
	if k.x.Gateway != "" {
		position = k.passed.Load()
	}
	return k.store.Expire(now.Add(-k.retention().Age), position, k.retention().Size)
}

// tend drops what is too old, and starts a merge if one is due.
func (k *keeper) tend() {
	k.flow.tend(k.x.Now())
	if k.changed = k.expire(k.x.Now()) || k.changed; k.changed && k.due == nil {
		k.due = time.After(0)
	}
	if err := k.files.Tidy(k.life); err != nil && k.life.Err() == nil {
		k.log.Debug("cannot delete a file of the trace; trying again later", "error", err)
	}
	if k.merged != nil || k.storing.why.Load() != nil {
		return
	}
	// A segment expires as a whole, so it holds only a small share of what is kept.
	const shares = 8
	if merge := k.store.NextMerge(min(day, k.retention().Age/shares), k.retention().Size/shares); merge != nil {
		merged := make(chan *tracestore.Merge, 1)
		k.merged = merged
		k.running.Go(func() {
			if merge.Run(k.life) != nil {
				merge = nil // the next chore tries again
			}
			merged <- merge
		})
	}
}

func (k *keeper) finish(merge *tracestore.Merge) {
	if k.merged = nil; merge == nil || k.x.Room(0) != nil {
		return
	}
	if err := k.store.Finish(k.life, merge); err != nil {
		k.log.Debug("cannot merge the trace's files; trying again later", "error", err)
		return
	}
	k.changed = true
	k.commit()
}
