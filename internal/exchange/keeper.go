package exchange

import (
	"context"
	"time"

	"dxp/internal/journal"
)

const (
	keepInterval   = 200 * time.Millisecond
	forgetInterval = time.Minute
	// pausePerEntry keeps the walks of a large index to a small share of the time.
	pausePerEntry = 300 * time.Nanosecond
	// troublePause keeps a chore that fails from filling the log.
	troublePause = 5 * time.Second
)

// keep does the chores that bound the node's disk and memory.
func (x *Exchange) keep(ctx context.Context) {
	tick := time.NewTicker(keepInterval)
	defer tick.Stop()
	var (
		tidied    uint64 // the last record when there was nothing to do
		forgotten time.Time
		wasLow    bool
		wasHeld   uint64
	)
	for {
		select {
		case <-ctx.Done():
			return
		case <-x.journal.Done():
			return
		case <-tick.C:
		}
		x.deleteFreed()

		x.lock()
		applied, held := x.applied, x.heldRecord()
		tick.Reset(keepInterval + time.Duration(x.broker.Entries())*pausePerEntry)
		x.unlock()

		if now := x.Now(); now.Sub(forgotten).Abs() >= forgetInterval {
			forgotten = now
			x.forget()
			x.expirePartials()
		}
		low := x.journal.Room(x.journal.Reserve()) != nil
		if low && x.journal.Room(0) != nil {
			x.abandonBackups()
		}
		if applied == tidied && low == wasLow && held == wasHeld {
			continue
		}
		if err := x.reclaim(ctx, low); err != nil && ctx.Err() == nil {
			x.Log.Warn("cannot reclaim space; trying again", "error", err)
			tick.Reset(troublePause)
			continue
		}
		tidied, wasLow, wasHeld = applied, low, held
	}
}

// forget drops the senders, keys and expired messages that have been kept long enough.
func (x *Exchange) forget() {
	x.adminMu.Lock()
	defer x.adminMu.Unlock()
	x.lock()
	x.broker.ForgetSenders()
	x.forgetGiven()
	var dropped barrier
	if x.broker.DropExpired() {
		dropped = x.barrier(journal.Now)
	}
	x.unlock()
	if dropped != nil {
		_ = x.await(context.Background(), dropped) // it fails only if the node is stopping
	}
}

func (x *Exchange) deleteFreed() {
	freed := x.takeFreed()
	if len(freed) > 0 {
		x.awaitReaders()
	}
	for _, number := range freed {
		if err := x.blobs.Delete(number); err != nil {
			x.Log.Warn("cannot delete a blob; the next start tries again", "error", err)
		}
	}
}

// awaitReaders returns once nobody uses a location that the broker gave out before the call.
func (x *Exchange) awaitReaders() {
	x.reading.Lock()
	defer x.reading.Unlock()
}
