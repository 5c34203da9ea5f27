// Package journal is a node's durable log: group commit, checkpoints and fencing on an
// embedded JetStream stream that syncs every write. No other package knows the engine.
package journal

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"dxp/fault"
	"dxp/internal/cluster"
	"dxp/internal/disk"
	"dxp/internal/vault"
)

// Machine is the state that the journal makes durable. Its methods are called one at a time.
type Machine interface {
	// Restore loads what was given to Checkpoint. If called at all, it is called first.
	Restore(state []byte) error
	// Apply takes the operations of a record that is on disk, and may keep them. The parts say
	// which Append wrote which bytes; there are none when the record is replayed.
	Apply(seq uint64, ops []byte, parts []Part) error
	// OldestRecord returns the first record that the machine will still Read, or 0 if none.
	OldestRecord() uint64
}

// Part is the share of one Append in a record.
type Part struct {
	Start, End int
	Ticket     any
}

// ErrClosed is why a journal that was closed takes no more.
var ErrClosed = fault.New(fault.Unavailable, "the node is stopping")

const (
	markInterval = 200 * time.Millisecond
	cacheIdle    = 5 * time.Second
	readAhead    = 1 << 20
)

// Options say how a journal runs.
type Options struct {
	Log *slog.Logger
	// Vault encrypts the records. A journal has one from its first day, or never.
	Vault *vault.Vault
	// Compress has new records compressed where that pays.
	Compress bool
	// Member is set in a cluster. Seed then stores the files that a single node's records name.
	Member *cluster.Member
	Seed   func(context.Context) error
}

// Journal is an open log with one writer.
type Journal struct {
	Options
	dir     string
	machine Machine
	mark    *markFile
	lookout *lookout
	cache   cache

	engineMu sync.RWMutex // held for writing while the engine restarts
	engine   *engine      // nil while it cannot start

	intake intake
	writer writer

	mu         sync.Mutex
	confirmed  position // the last record on disk
	extents    extents
	checkpoint checkpoint

	reserve    int64
	unwritten  atomic.Int64
	allowance  atomic.Int64
	hasBallast atomic.Bool

	lease     atomic.Int64 // see Leased
	successor atomic.Pointer[string]

	life    context.Context // ends when the journal closes, or its writer stops
	end     context.CancelFunc
	closing chan struct{}
	done    chan struct{} // closed when the writer has stopped, for the reason in err
	err     error
	tending sync.WaitGroup
}

// Open recovers the journal in dir into the machine, or creates one, and takes over as its writer.
// The caller keeps other processes out of dir.
//
// A member of a cluster follows the journal until the writer is gone, or ctx ends. If it fails with
// ErrStartAgain, call it again with a new machine.
func Open(ctx context.Context, dir string, machine Machine, options Options) (*Journal, error) {
	single := dir
	if options.Member != nil {
		dir = options.Member.Dir()
	}
	if err := disk.MakeDir(dir, 0o700); err != nil {
		return nil, err
	}
	free, total, err := disk.Space(dir)
	if err != nil {
		return nil, err
	}
	j := &Journal{
		Options: options, dir: dir, machine: machine,
		reserve: min(maxReserve, total/8),
		intake:  intake{wake: make(chan struct{}, 1)},
		writer:  writer{id: rand.Uint64()},
		closing: make(chan struct{}),
		done:    make(chan struct{}),
	}
	if free < j.reserve/4 {
		j.releaseBallast()
	}
	if j.Member != nil {
		err = j.standBy(ctx, single)
	} else {
		err = j.recover()
	}
	if err != nil {
		if j.Member == nil && mayRecover(err) && j.Room(0) != nil {
			err = fault.New(fault.Full, "the disk is full, so the journal cannot open: free a few MiB and start again; nothing is lost (%v)", err)
		}
		return nil, errors.Join(err, j.release(false))
	}
	j.restoreBallast()
	j.life, j.end = context.WithCancel(context.Background())
	go func() {
		j.err = j.write()
		j.stand(false, false)
		j.end()
		close(j.done)
	}()
	j.tending.Go(j.tend)
	return j, nil
}

// Done is closed once nothing more will be applied.
func (j *Journal) Done() <-chan struct{} { return j.done }

// Err says why Done is closed.
func (j *Journal) Err() error {
	<-j.done
	return j.err
}

// Close writes what was appended, and stops the engine.
func (j *Journal) Close() error {
	close(j.closing)
	<-j.done
	j.tending.Wait()
	if errors.Is(j.err, ErrClosed) {
		return j.release(true)
	}
	return errors.Join(j.err, j.release(false))
}

func (j *Journal) release(clean bool) (err error) {
	j.stand(false, false)
	j.stopEngine()
	if j.mark == nil {
		return nil
	}
	if clean {
		err = j.mark.advance(j.confirmed, true)
	}
	return errors.Join(err, j.mark.file.Close())
}

func (j *Journal) stopEngine() {
	j.engineMu.Lock()
	defer j.engineMu.Unlock()
	if j.engine != nil {
		j.engine.stop()
		j.engine = nil
	}
}

// withEngine runs f for a caller other than the writer, which may be restarting the engine.
func (j *Journal) withEngine(f func(*engine) error) error {
	j.engineMu.RLock()
	defer j.engineMu.RUnlock()
	if j.engine == nil {
		return fault.New(fault.Unavailable, "the node's journal is not running; see its log")
	}
	return f(j.engine)
}

// Read returns the operations in record seq, which the caller must not change.
func (j *Journal) Read(seq uint64) (ops []byte, err error) {
	if ops, ok := j.cache.get(seq); ok {
		return ops, nil
	}
	j.lookout.before(seq)
	err = j.withEngine(func(e *engine) error {
		records, err := j.fetchConfirmed(e, seq)
		ahead := 0
		for i, r := range records {
			if undecoded := j.decode(&r); i == 0 {
				ops, err = r.payload(), undecoded
			} else if ahead += r.size(); undecoded != nil || ahead > 2*readAhead {
				break // compressed records can hold far more than was asked for
			}
			// A record that is not confirmed could yet be replaced.
			if err == nil && r.hasOps() && r.seq <= j.last().seq {
				j.cache.put(r.seq, r.payload())
			}
		}
		return err
	})
	return ops, err
}

func (j *Journal) last() position {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.confirmed
}

// tend does the chores that must not delay a write.
func (j *Journal) tend() {
	marks, idle := time.NewTicker(markInterval), time.NewTicker(cacheIdle)
	defer marks.Stop()
	defer idle.Stop()
	for {
		select {
		case <-j.done:
			return
		case <-idle.C:
			j.cache.dropIfIdle()
		case <-marks.C:
			j.allowance.Store(0)
			if err := j.mark.advance(j.last(), false); err != nil {
				j.Log.Warn("cannot write the journal's mark", "error", err)
			}
			j.restoreBallast()
		}
	}
}
