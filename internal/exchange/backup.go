package exchange

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/internal/codec"
	"dxp/internal/envelope"
	"dxp/internal/journal"
	"dxp/message"
)

// The parts of a backup, in their order. It holds the broker's state and the envelopes that this
// names, rather than the journal, so it has no garbage and does not depend on the engine.
const (
	partState = "state" // the journal's format version, and a snapshot
	partPack  = "pack"  // some envelopes, and the messages that they are
	partBody  = "body/" // and the blob's number
)

// backupPack is the size at which a backup's pack is full.
const backupPack = 4 << 20

// hold keeps what a backup has yet to read from being deleted. It is guarded by x.mu.
type hold struct {
	record uint64 // the oldest, or 0
	blobs  map[uint64]bool
	cancel context.CancelCauseFunc
}

var errBackupInTheWay = fault.New(fault.Full, "the backup was given up, because the node's disk is nearly full and it kept space from being freed: "+
	"free some, or back up to a faster place")

// snapshot is the node at one moment.
type snapshot struct {
	state  []byte
	placed []broker.Placed
	// bodies has the blobs that envelopes name, as these are read, and a message that has each.
	bodies map[message.Blob]uint64
}

// Backup gives add the parts of a copy of the exchange, which has every persistent message that
// was acknowledged before the call and had not left by then. Restorer takes the parts back.
func (x *Exchange) Backup(ctx context.Context, add func(name string, content io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	h := &hold{cancel: cancel}
	defer x.letGo(h)
	defer context.AfterFunc(ctx, func() { x.letGo(h) })() // even while add is stuck
	s, err := x.takeSnapshot(ctx, h)
	if err == nil {
		err = add(partState, io.MultiReader(bytes.NewReader([]byte{journal.FormatVersion}), bytes.NewReader(s.state)))
		s.state = nil
	}
	if err == nil {
		err = x.backUpEnvelopes(ctx, x.newReader(), s, add)
	}
	if err == nil {
		err = x.backUpBodies(ctx, s, h, add)
	}
	if err == nil {
		err = auditFiles{x}.backUp(ctx, add)
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (x *Exchange) letGo(h *hold) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.holds, h)
}

// inOrder is a ticket that is called, with the broker locked, at its place among the operations.
// That is never within a transaction, as a moment between two records can be.
type inOrder func()

func (x *Exchange) takeSnapshot(ctx context.Context, h *hold) (*snapshot, error) {
	s, taken := &snapshot{bodies: map[message.Blob]uint64{}}, make(barrier)
	take := func() {
		defer close(taken)
		if !x.holds[h] {
			return
		}
		s.state, s.placed, h.blobs = x.broker.Snapshot(), make([]broker.Placed, 0, x.broker.Entries()), map[uint64]bool{}
		for at := range x.broker.Placements() {
			if pack, packed := at.Pack(); packed {
				h.blobs[pack] = true
			} else if at.InMemory() {
				continue
			} else {
				h.record = min(cmp.Or(h.record, at.Source), at.Source)
			}
			s.placed = append(s.placed, at)
		}
		for number := range x.broker.Bodies() {
			h.blobs[number] = true
		}
	}
	x.lock()
	x.holds[h] = true
	x.flush()
	x.journal.Append(inOrder(take), journal.Now, func(ops []byte) []byte { return ops })
	x.unlock()
	return s, cmp.Or(x.await(ctx, taken), ctx.Err())
}

func (x *Exchange) backUpEnvelopes(ctx context.Context, reader *reader, s *snapshot, add func(string, io.Reader) error) error {
	sortByPlace(s.placed)
	defer reader.close()
	for rest := s.placed; len(rest) > 0; {
		content, moved, err := x.fillPack(reader, rest, backupPack, func(seq uint64, raw []byte) error {
			var m message.Message
			err := envelope.Decode(raw, &m)
			if m.Blob != nil {
				s.bodies[*m.Blob] = seq
			}
			return err
		})
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		rest = rest[len(moved):]
		list := codec.AppendCount(nil, len(moved))
		for _, m := range moved {
			list = codec.AppendUint(codec.AppendUint(codec.AppendBytes(list, m.Queue), m.Seq), uint64(m.Offset))
		}
		if err := add(partPack, io.MultiReader(bytes.NewReader(list), bytes.NewReader(content))); err != nil {
			return err
		}
	}
	s.placed = nil
	return nil
}

func (x *Exchange) backUpBodies(ctx context.Context, s *snapshot, h *hold, add func(string, io.Reader) error) error {
	x.mu.Lock()
	held := h.blobs
	h.record, h.blobs = 0, map[uint64]bool{}
	for body := range s.bodies {
		if held[body.Number] {
			h.blobs[body.Number] = true
		} else {
			delete(s.bodies, body) // an event names the envelope of a message that has left
		}
	}
	x.mu.Unlock()
	for body, seq := range s.bodies {
		if err := x.backUpBody(ctx, body, add); fault.CodeOf(err) == fault.Damaged {
			return fault.New(fault.Damaged, "message %s must be dropped or purged first: %v", x.idOf(seq), err)
		} else if err != nil {
			return err
		}
		x.mu.Lock()
		delete(h.blobs, body.Number)
		x.mu.Unlock()
	}
	return nil
}

func (x *Exchange) backUpBody(ctx context.Context, body message.Blob, add func(string, io.Reader) error) error {
	content, err := x.blobs.Body(&body)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	return add(fmt.Sprintf("%s%x", partBody, body.Number), readerFunc(func(p []byte) (int, error) {
		n, err := content.Read(p)
		return n, cmp.Or(ctx.Err(), err)
	}))
}

// heldRecord returns the oldest record that a backup needs, or 0. It is called with x.mu held.
func (x *Exchange) heldRecord() (oldest uint64) {
	for h := range x.holds {
		if h.record != 0 {
			oldest = min(cmp.Or(oldest, h.record), h.record)
		}
	}
	return oldest
}

// takeFreed returns the blobs to delete, and leaves those that a backup needs for later.
func (x *Exchange) takeFreed() (freed []uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.freed = slices.DeleteFunc(x.freed, func(number uint64) bool {
		for h := range x.holds {
			if h.blobs[number] {
				return false
			}
		}
		freed = append(freed, number)
		return true
	})
	return freed
}

// abandonBackups ends those that keep garbage on a disk which refuses senders.
func (x *Exchange) abandonBackups() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for h := range x.holds {
		pinsRecords := h.record != 0 && h.record < cmp.Or(x.broker.OldestRecord(), x.applied+1)
		if pinsRecords || slices.ContainsFunc(x.freed, func(number uint64) bool { return h.blobs[number] }) {
			h.cancel(errBackupInTheWay)
		}
	}
}
