// Package exchange is the one API behind every endpoint and worker. It checks who may do what,
// and joins the broker to the journal, the blob store and the clock.
package exchange

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/semaphore"

	"dxp/internal/auth"
	"dxp/internal/blob"
	"dxp/internal/broker"
	"dxp/internal/cluster"
	"dxp/internal/disk"
	"dxp/internal/envelope"
	"dxp/internal/journal"
	"dxp/internal/password"
	"dxp/internal/trace"
	"dxp/internal/vault"
	"dxp/message"
)

// Options say where and how an exchange runs.
type Options struct {
	Dir string
	Log *slog.Logger
	// Now replaces the system's clock.
	Now func() time.Time
	// Slack is how many bytes of garbage the journal may hold before space is reclaimed. The
	// default is 64 MiB, and less on a small disk.
	Slack int64
	// Gateway is the node's name if it has a parent.
	Gateway string
	// Member is set if the node is one of a cluster's.
	Member *cluster.Member
	// Trace has the node record what happens to messages. Somebody must then call ConsumeTrace.
	Trace bool
	// Vault encrypts all that is stored. With nil it is stored as it is.
	Vault *vault.Vault
	// Compress has the journal compressed too, and the large bodies that have waited for
	// CompressAfter, which is 5 s by default.
	Compress      bool
	CompressAfter time.Duration
}

// maxUnwritten bounds the bodies that wait for the disk. Senders wait when it is reached.
const maxUnwritten = 16 << 20

// Exchange is a node's core. It is safe for concurrent use.
type Exchange struct {
	Options
	dirLock     *flock.Flock
	journal     *journal.Journal
	blobs       *blob.Store
	partials    partials
	incarnation message.Incarnation
	earlier     []era
	authority   *auth.Authority
	audit       auditor
	gate        gate

	access          atomic.Pointer[access]
	accountsChanged atomic.Pointer[func()]
	adminMu         sync.Mutex // one administrative change at a time
	unwritten       *semaphore.Weighted
	buffered        atomic.Int64 // bytes in open transactions
	// reading is held from when a location leaves the broker until its bytes are read, so that
	// nothing is deleted under a reader. It is taken before mu.
	reading sync.RWMutex

	mu            sync.Mutex // see lock
	broker        *broker.Broker
	trace         *trace.Recorder // nil if there is none
	traced        barrier         // after the last chunk of it
	applied       uint64          // the last record
	unapplied     int             // runs of the broker's operations that are on their way to the disk
	consumers     map[*Consumer]struct{}
	consumerCount map[string]int // by app
	leases        leaseTable
	freed         []uint64 // blobs to delete
	holds         map[*hold]bool
	alarm         *time.Timer
	alarmAt       broker.Time

	subscriptions     map[string]*subscription // by queue
	named             map[subscriptionKey]*subscription
	subscriptionCount map[string]int                          // by app
	subscriptionNames int                                     // bytes
	routes            map[message.Destination][]*subscription // a cache, by topic
	topics            map[string]topicCounts
	temporaries       map[message.Destination]*Temporary
	temporaryCount    map[string]int // by app
	clients           map[clientKey]bool
	head              envelope.Head // of the message that is being routed
	scratch           []byte

	links    map[string]*Link // those that are up
	demands  demands
	troubles map[string]linkTrouble
	given    map[given]givenAs
	untended chan struct{}

	calls      map[message.ID]*call // by the request
	callCount  map[string]int       // by app
	typeCounts map[string]*typeCounts
	eventsDue  chan struct{}

	fullWaits map[string]time.Duration // by queue
	jammed    map[string]bool          // queues for which a sender has waited in vain
	room      chan struct{}            // closed when a full queue may have room; nil if nobody waits
	spilling  int                      // runs of non-persistent messages on their way through the journal

	stop    context.CancelFunc
	keeping sync.WaitGroup
}

// Open recovers the node in a data folder, or creates one there.
func Open(options Options) (*Exchange, error) { return OpenContext(context.Background(), options) }

// OpenContext is Open for a member of a cluster, which mirrors the active one until it takes over or ctx ends.
func OpenContext(ctx context.Context, options Options) (*Exchange, error) {
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Log == nil {
		options.Log = slog.Default()
	}
	if err := options.checkFolder(); err != nil {
		return nil, err
	}
	if err := disk.MakeDir(options.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	x := &Exchange{
		Options:   options,
		dirLock:   flock.New(filepath.Join(options.Dir, "lock")),
		unwritten: semaphore.NewWeighted(maxUnwritten),
		broker:    broker.New(),
		gate:      gate{brake: auth.NewBrake(), crowd: newCrowd(openFileLimit()), hasher: password.NewHasher()},
		consumers: map[*Consumer]struct{}{}, consumerCount: map[string]int{},
		holds: map[*hold]bool{},

		subscriptions: map[string]*subscription{}, named: map[subscriptionKey]*subscription{}, subscriptionCount: map[string]int{},
		routes: map[message.Destination][]*subscription{}, topics: map[string]topicCounts{},
		temporaries: map[message.Destination]*Temporary{}, temporaryCount: map[string]int{}, clients: map[clientKey]bool{},
		links: map[string]*Link{}, demands: newDemands(), troubles: map[string]linkTrouble{}, given: map[given]givenAs{}, untended: make(chan struct{}, 1),
		calls: map[message.ID]*call{}, callCount: map[string]int{}, typeCounts: map[string]*typeCounts{}, eventsDue: make(chan struct{}, 1),
		fullWaits: map[string]time.Duration{}, jammed: map[string]bool{},
	}
	if locked, err := x.dirLock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another dxp is using the data folder %s: stop it, or choose another folder with --data", options.Dir)
	}
	if x.Trace {
		x.trace = &trace.Recorder{}
		x.broker.SetTrace(x.trace)
	}
	how, err := x.journalOptions()
	if err == nil {
		err = x.markEncrypted()
	}
	if err == nil {
		x.journal, err = journal.Open(ctx, filepath.Join(x.Dir, journalName), (*machine)(x), how)
	}
	if err != nil {
		return nil, errors.Join(err, x.dirLock.Unlock())
	}
	ctx, x.stop = context.WithCancel(context.Background())
	if err := x.activate(ctx); err != nil {
		x.stop()
		return nil, errors.Join(err, x.journal.Close(), x.dirLock.Unlock())
	}
	if x.Member != nil {
		x.keeping.Go(func() { x.tendReplica(ctx) })
		x.keeping.Go(func() {
			_ = x.await(ctx, nil) // a member that is deposed waits for the cluster no longer
			x.stop()
		})
	}
	x.keeping.Go(func() { x.keep(ctx) })
	x.keeping.Go(func() { x.notify(ctx) })
	x.keeping.Go(func() { x.keepAudit(ctx) })
	x.keeping.Go(func() { x.tend(ctx) })
	x.keeping.Go(func() { x.sweepCallers(ctx) })
	if x.Trace {
		x.keeping.Go(func() { x.keepTrace(ctx) })
	}
	if x.Compress {
		x.keeping.Go(func() { x.compressBodies(ctx) })
	}
	return x, nil
}

func (x *Exchange) activate(life context.Context) (err error) {
	if x.blobs, err = blob.Open(filepath.Join(x.Dir, blobsName), x.Vault, x.broker.Owns); err != nil {
		return err
	}
	if err := x.blobs.RemoveCompressed(x.broker.Owns); err != nil {
		return err
	}
	if x.Member != nil {
		x.blobs.Replicate(life, x.Member.Files(blobsKind))
	}
	if err := x.openPartials(); err != nil {
		return err
	}
	x.alarm = time.AfterFunc(time.Hour, func() {
		x.lock()
		x.alarmAt = 0
		x.unlock()
	})
	x.broker.Activate()
	if err := x.loadIdentity(); err != nil {
		return err
	}
	if err := x.loadAccess(); err != nil {
		return err
	}
	if err := x.openAudit(); err != nil {
		return err
	}
	if err := x.loadSubscriptions(); err != nil {
		return err
	}
	return x.loadGiven()
}

// EndConsumers is the first step of stopping. It comes before connections are cut, so that their
// loss is not held against the messages in hand.
func (x *Exchange) EndConsumers() {
	x.lock()
	defer x.unlock()
	for c := range x.consumers {
		c.end(journal.ErrClosed, false)
	}
	for _, c := range x.calls {
		x.endCall(c, journal.ErrClosed)
	}
	x.consumers = nil
}

// Close ends every consumer, finishes what is on its way to the disk, and stops.
func (x *Exchange) Close() error {
	x.stop()
	x.EndConsumers()
	room := x.journal.Room(0) == nil
	x.lock()
	x.flushTrace(room)
	x.broker.Stop()
	x.unlock()
	err := x.journal.Close()
	x.keeping.Wait() // only now, as a chore may be waiting for a journal that cannot write
	x.alarm.Stop()
	x.deleteFreed()
	return errors.Join(err, x.dirLock.Unlock())
}

// Done is closed when the exchange takes no more work. Close then says why.
func (x *Exchange) Done() <-chan struct{} { return x.journal.Done() }

// lock takes the broker and tells it the time.
func (x *Exchange) lock() {
	x.mu.Lock()
	x.broker.Tick(x.now())
}

// unlock does what the broker has asked for, and lets it go.
func (x *Exchange) unlock() {
	x.flush()
	if next := x.broker.NextTick(); next != 0 && next != x.alarmAt {
		x.alarmAt = next
		x.alarm.Reset(time.Duration(next-x.now()) * time.Microsecond)
	}
	x.mu.Unlock()
}

func (x *Exchange) flush() {
	out := x.broker.Flush()
	for _, ops := range out.Ops {
		x.unapplied++
		x.journal.Append(flushed{}, journal.Urgency(out.Urgent), func(b []byte) []byte { return append(b, ops...) })
	}
	for _, wanted := range out.Wanted {
		go x.loadHeads(wanted)
	}
	if out.Events {
		raise(x.eventsDue)
	}
	if out.HasRoom {
		x.notifyRoom()
	}
	x.freed = append(x.freed, out.Freed...)
}

// raise wakes the goroutine that waits on signal, now or when it next does.
func raise(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// flushed is the ticket of operations that the broker has asked for.
type flushed struct{}

// barrier is a ticket that is closed when all before it is on disk and applied.
type barrier chan struct{}

// commit runs change with the broker locked, and waits until all that the broker has asked for
// so far is on disk and applied.
func (x *Exchange) commit(ctx context.Context, change func()) error {
	x.lock()
	change()
	done := x.barrier(journal.Now)
	x.unlock()
	return x.await(ctx, done)
}

func (x *Exchange) barrier(urgency journal.Urgency) barrier {
	x.flush()
	done := make(barrier)
	x.journal.Append(done, urgency, func(b []byte) []byte { return b })
	return done
}

// settled is barrier for settlements alone. Those of messages in memory thus cost no sync.
func (x *Exchange) settled(urgency journal.Urgency) barrier {
	if x.flush(); x.unapplied > 0 || !x.Leased() {
		return x.barrier(urgency)
	}
	done := make(barrier)
	close(done)
	return done
}

func (x *Exchange) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-x.journal.Done():
		select {
		case <-done:
			return nil
		default:
			return journal.ErrClosed
		}
	}
}

func (x *Exchange) now() broker.Time { return broker.Time(x.Now().UnixMicro()) }

func timeOf(t broker.Time) time.Time { return time.UnixMicro(int64(t)).UTC() }

// machine is the exchange as the journal sees it.
type machine Exchange

func (m *machine) Restore(state []byte) error { return m.broker.Restore(state) }

func (m *machine) OldestRecord() uint64 { return m.broker.OldestRecord() }

func (m *machine) Apply(seq uint64, ops []byte, parts []journal.Part) error {
	x := (*Exchange)(m)
	if parts == nil { // replay, during which nothing else runs
		x.applied = seq
		defer x.replayed(seq)
		return x.broker.Apply(seq, ops, 0, len(ops), nil)
	}
	x.lock()
	defer x.unlock()
	x.applied = seq
	for _, part := range parts {
		var stored func(broker.Stored)
		switch ticket := part.Ticket.(type) {
		case *sendTicket:
			stored = ticket.stored
		case flushed:
			x.unapplied--
		case barrier:
			close(ticket)
		case inOrder:
			ticket()
		case commitTicket:
			x.unwritten.Release(ticket.weight)
			ticket.pending.finishOne()
		}
		if err := x.broker.Apply(seq, ops, part.Start, part.End, stored); err != nil {
			return err
		}
	}
	return nil
}
