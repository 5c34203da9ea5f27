package exchange

import (
	"cmp"
	"context"
	"errors"
	"time"

	"dxp/fault"
)

// compressInterval is how often bodies are looked at. Only one that was there the time before is
// compressed, since most are gone by then.
const compressInterval = 5 * time.Second

var errNoLongerHeld = errors.New("the blob's messages have left")

// compressBodies compresses the large bodies that wait, off the way of any sender.
func (x *Exchange) compressBodies(ctx context.Context) {
	tick := time.NewTicker(cmp.Or(x.CompressAfter, compressInterval))
	defer tick.Stop()
	var tried map[uint64]bool // by the bodies that were there at the last look
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		present := map[uint64]bool{}
		x.mu.Lock()
		for number := range x.broker.Bodies() {
			present[number] = tried[number]
		}
		x.mu.Unlock()
		for number := range present {
			if done, waited := tried[number]; waited && !done {
				present[number] = x.compressBody(ctx, number)
			}
		}
		tried = present
	}
}

// compressBody returns false if it is worth another try.
func (x *Exchange) compressBody(ctx context.Context, number uint64) bool {
	held := func() bool {
		x.mu.Lock()
		defer x.mu.Unlock()
		return x.broker.Owns(number)
	}
	err := x.blobs.Compress(number, func(bytes int64) error {
		if !held() {
			return errNoLongerHeld
		}
		return errors.Join(ctx.Err(), x.journal.Room(bytes))
	})
	x.mu.Lock()
	if !x.broker.Owns(number) { // it may have been deleted just before its compressed form appeared
		x.freed = append(x.freed, number)
	}
	x.mu.Unlock()
	full := fault.CodeOf(err) == fault.Full
	if err != nil && !full && ctx.Err() == nil && !errors.Is(err, errNoLongerHeld) {
		x.Log.Warn("cannot compress a body; it stays as it is", "error", err)
	}
	return !full
}

// Room refuses size more bytes in the data folder if they would reach into the disk's reserve.
func (x *Exchange) Room(size int64) error { return x.journal.Room(size) }
