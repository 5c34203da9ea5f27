package exchange

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"dxp/fault"
	"dxp/internal/blob"
	"dxp/internal/broker"
	"dxp/internal/journal"
)

// maxPacked bounds the messages in one pack, and so the operation that moves them.
const maxPacked = 100_000

// slack is the garbage that is not worth any work.
func (x *Exchange) slack(lowOnDisk bool) int64 {
	slack := cmp.Or(x.Slack, x.journal.Reserve()/2)
	if lowOnDisk {
		return slack / 16
	}
	return slack
}

// reclaim frees the oldest part of the journal as far as that pays. It moves the few messages
// that pin old records into a pack, takes a checkpoint, and purges.
func (x *Exchange) reclaim(ctx context.Context, lowOnDisk bool) error {
	slack := x.slack(lowOnDisk)
	usage := x.journal.Usage()
	x.lock()
	inMotion, sparse, held := x.broker.InMotion(), x.broker.SparsePacks(slack/64), x.heldRecord()
	x.unlock()

	// A pack that fails, for damage or for want of room, does not hold up what frees space without it.
	var packErr error
	if len(sparse) > 0 {
		packErr = x.pack(func(at broker.Location) bool {
			pack, packed := at.Pack()
			return packed && sparse[pack]
		})
	}
	// The bound on replay grows with the checkpoint, so that a deep backlog is not written out
	// over and over.
	overdue := usage.Behind > max(slack, 8*usage.Checkpoint)
	// Bytes that several queues share count in inMotion once for each, so it can hide garbage.
	if !overdue && !lowOnDisk && usage.Total-inMotion-usage.Checkpoint < slack || ctx.Err() != nil {
		return packErr
	}

	// While a backup holds the oldest records, moving their messages would free nothing.
	if before := x.worthEvacuating(usage, slack); before != 0 && held == 0 {
		packErr = cmp.Or(x.pack(func(at broker.Location) bool { return at.Source < before }), packErr)
	}

	x.lock()
	// Whatever arrives from now on lies after the last applied record.
	keep := cmp.Or(x.broker.OldestRecord(), x.applied+1)
	if held = x.heldRecord(); held != 0 {
		keep = min(keep, held)
	}
	x.unlock()
	var uncovered int64 // bytes that only a newer checkpoint can free
	for i := usage.Covered; i < len(usage.Extents); i++ {
		if last := i == len(usage.Extents)-1; last && inMotion == 0 && held == 0 || !last && usage.Extents[i+1].First <= keep {
			uncovered += usage.Extents[i].Bytes
		}
	}
	if overdue || uncovered > max(slack/2, 2*usage.Checkpoint) {
		if err := x.checkpoint(); err != nil {
			return err
		}
	}
	x.awaitReaders()
	return cmp.Or(x.journal.Purge(keep), packErr)
}

// worthEvacuating returns the record before which messages should move to a pack, or 0. It
// gives up extents, oldest first, until the journal is no more than half garbage. Dead letters
// count as garbage, since they are not expected to leave.
func (x *Exchange) worthEvacuating(usage journal.Usage, slack int64) (before uint64) {
	extents := usage.Extents
	held, moving := make([]int64, len(extents)), make([]int64, len(extents))
	x.lock()
	inMotion := x.broker.InMotion()
	if usage.Total > 2*(inMotion+usage.Checkpoint)+slack {
		i := 0
		for m := range x.broker.Placements() {
			if !m.InJournal() {
				continue
			}
			if m.Source < extents[i].First || i+1 < len(extents) && m.Source >= extents[i+1].First {
				i = max(0, sort.Search(len(extents), func(i int) bool { return extents[i].First > m.Source })-1)
			}
			if held[i] += int64(m.Size); !m.Dead {
				moving[i] += int64(m.Size)
			}
		}
	}
	x.unlock()

	var toMove int64
	for i := 0; i < len(extents)-1 && usage.Total > 2*(inMotion+usage.Checkpoint)+slack/2 && toMove < x.maxPack(); i++ {
		usage.Total -= extents[i].Bytes
		inMotion -= moving[i]
		if toMove += held[i]; held[i] > 0 {
			before = extents[i+1].First
		}
	}
	return before
}

// maxPack leaves room in the disk's reserve for a checkpoint.
func (x *Exchange) maxPack() int64 { return x.journal.Reserve() / 8 }

// pack moves messages from the chosen places into a new pack, oldest source first.
func (x *Exchange) pack(chosen func(broker.Location) bool) error {
	var moved []broker.Placed
	x.lock()
	for m := range x.broker.Placements() {
		if chosen(m.Location) {
			moved = append(moved, m)
		}
	}
	x.unlock()
	sortByPlace(moved)

	// Only this goroutine deletes, so it reads without x.reading.
	reader := x.newReader()
	defer reader.close()
	content, moved, err := x.fillPack(reader, moved, x.maxPack(), func(uint64, []byte) error { return nil })
	if err != nil || len(moved) == 0 {
		return err
	}
	pack, err := x.blobs.WritePack(content)
	if err != nil {
		return err
	}
	slices.SortStableFunc(moved, func(a, b broker.Placed) int { return cmp.Compare(a.Queue, b.Queue) })
	return x.commit(context.Background(), func() { x.broker.Pack(pack, int64(len(content)), moved) })
}

func (x *Exchange) checkpoint() error {
	room := x.journal.Room(0) == nil
	x.lock()
	x.flushTrace(room) // replay will not find these events again
	through, state := x.applied, x.broker.Snapshot()
	x.unlock()
	return x.journal.Checkpoint(through, state)
}

func sortByPlace(placed []broker.Placed) {
	slices.SortFunc(placed, func(a, b broker.Placed) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Offset, b.Offset))
	})
}

// fillPack puts as many of the first messages as fit into a pack, shows each envelope to visit,
// and returns those messages with their new offsets. They come sorted by place.
func (x *Exchange) fillPack(reader *reader, moved []broker.Placed, size int64, visit func(seq uint64, raw []byte) error) (content []byte, _ []broker.Placed, _ error) {
	var last broker.Location
	for i := range moved {
		if i > 0 && i < maxPacked && moved[i].Location == last { // another queue's copy shares the item
			moved[i].Offset = moved[i-1].Offset
			continue
		}
		if last = moved[i].Location; i == maxPacked || int64(len(content)) >= size {
			return content, moved[:i], nil
		}
		raw, err := reader.envelope(moved[i].Location)
		if err == nil {
			err = visit(moved[i].Seq, raw)
		}
		if fault.CodeOf(err) == fault.Damaged {
			return nil, nil, fault.New(fault.Damaged, "message %s pins its place until it is dropped from the dead letters: %v", x.idOf(moved[i].Seq), err)
		} else if err != nil {
			return nil, nil, err
		}
		moved[i].Offset = uint32(len(content))
		content = blob.AppendItem(content, raw)
	}
	return content, moved, nil
}
