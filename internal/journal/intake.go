package journal

import (
	"bytes"
	"sync"
	"time"
)

// Urgency says how soon an Append must reach the disk.
type Urgency bool

const (
	// Now is for operations that someone waits for. They are written as soon as the disk is free.
	Now Urgency = true
	// Soon lets operations wait a moment for a record to ride in, so that acknowledgements do not
	// put a sync of their own in front of a waiting sender.
	Soon Urgency = false
)

const (
	// fullRecord is the size at which a record takes no more operations.
	fullRecord = 1 << 20
	// MaxAppend is the most that one Append may write.
	MaxAppend = 8 << 20
)

// pending is a record on its way to the disk.
type pending struct {
	record
	parts   []Part
	sent    time.Time
	written func(seq uint64) // for records that are not the machine's
}

// intake gathers the operations that arrive while the disk is busy.
type intake struct {
	mu     sync.Mutex
	ready  []*pending // closed to further operations
	open   []byte     // room for a header, then operations
	parts  []Part
	urgent bool
	atomic bool // see Atomically
	wake   chan struct{}
}

// Append adds the operations that write appends to its argument. They go into one record, in
// the order of the calls, and come back through Machine.Apply with the ticket. It never blocks,
// so callers bound what they have outstanding.
func (j *Journal) Append(ticket any, urgency Urgency, write func(ops []byte) []byte) {
	in := &j.intake
	in.mu.Lock()
	if len(in.open) == 0 {
		in.open = append(in.open, make([]byte, headerSize)...)
	}
	start := len(in.open)
	in.open = write(in.open)
	j.unwritten.Add(int64(len(in.open) - start))
	in.parts = append(in.parts, Part{Start: start - headerSize, End: len(in.open) - headerSize, Ticket: ticket})
	news := urgency == Now || len(in.parts) == 1
	in.urgent = in.urgent || urgency == Now
	if len(in.open) >= fullRecord {
		in.closeRecord()
		news = true
	}
	in.mu.Unlock()
	if news {
		in.signal()
	}
}

// Atomically makes all that appends does count together or not at all, however many records it
// fills. The ticket comes back after it. No other goroutine may Append meanwhile.
func (j *Journal) Atomically(appends func(), ticket any) {
	j.intake.setAtomic(true)
	appends()
	j.intake.setAtomic(false)
	j.Append(ticket, Now, func(ops []byte) []byte { return ops })
}

func (in *intake) setAtomic(atomic bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.atomic = atomic
}

// appendOwn queues a record of the journal's own.
func (j *Journal) appendOwn(k kind, payload []byte, written func(seq uint64)) {
	j.unwritten.Add(int64(len(payload)))
	j.intake.mu.Lock()
	j.intake.ready = append(j.intake.ready, &pending{record: newRecord(k, payload), written: written})
	j.intake.mu.Unlock()
	j.intake.signal()
}

func (in *intake) signal() {
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

func (in *intake) closeRecord() {
	k := kindOps
	if in.atomic {
		k = kindMoreOps
	}
	in.ready = append(in.ready, &pending{record: record{kind: k, raw: bytes.Clone(in.open)}, parts: in.parts})
	in.open, in.parts, in.urgent = in.open[:0], nil, false
}

// worthPipelining is the size from which a record is sent while another is being synced. A
// smaller one gains more by growing.
const worthPipelining = 400 << 10

// take returns the next record to write, if it is time. lingering says that there are operations
// which were in no hurry; hurry takes those too.
func (in *intake) take(diskIdle, hurry bool) (next *pending, lingering bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.ready) == 0 && len(in.parts) > 0 && !in.atomic && (diskIdle && (in.urgent || hurry) || len(in.open) >= worthPipelining) {
		in.closeRecord()
	}
	if len(in.ready) == 0 {
		return nil, len(in.parts) > 0
	}
	next, in.ready[0] = in.ready[0], nil
	in.ready = in.ready[1:]
	return next, false
}
