package broker

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"dxp/internal/codec"
	"dxp/internal/trace"
)

// An operation is its code and then its fields. The codes are stored, so they never change.
const (
	opSend       = 1  // see AppendSend
	opCount      = 2  // queue, sequences: these are being handed out
	opUncount    = 3  // queue, sequences: these were counted, and then not handed out
	opRemove     = 4  // queue, sequences: purged, or dropped from the dead letters
	opFail       = 5  // queue, sequence, failures, flags, due time or 0
	opBury       = 6  // queue, sequence, time, reason
	opRevive     = 7  // queue, sequences: dead letters go back to their places
	opPack       = 8  // see Pack
	opSender     = 9  // see appendSender
	opForget     = 10 // time: senders and keys that had expired by then
	opSet        = 11 // key, value
	opTransfer   = 12 // queues to go to, and until when they owe a reply; queue, sequences
	opDelete     = 13 // queue
	opAck        = 14 // queue, sequences
	opAckAndKeep = 15 // queue, sequences: see DeliveredPrefix
	opDischarge  = 16 // queue, sequences: another node or queue has these
	opNote       = 17 // events for the trace
)

// These keep what is appended at once far below the size of a record.
const (
	maxSeqsPerOp = 1 << 16
	fullOps      = 512 << 10
)

// opBuffer gathers operations. A writer calls begin, appends the fields, and stores the result in open.
type opBuffer struct {
	full [][]byte
	open []byte
}

func (o *opBuffer) begin(op byte) []byte {
	if len(o.open) >= fullOps {
		o.full, o.open = append(o.full, o.open), nil
	}
	return append(o.open, op)
}

func (o *opBuffer) beginOn(op byte, q *queue) []byte { return codec.AppendBytes(o.begin(op), q.name) }

// take empties the buffer. The result is valid until the next begin.
func (o *opBuffer) take() [][]byte {
	all := o.full
	if len(o.open) > 0 {
		all = append(all, o.open)
	}
	o.full, o.open = all[:0], o.open[:0]
	return all
}

// opsFor returns where the operations on e go.
func (b *Broker) opsFor(e *entry) *opBuffer {
	if e.InMemory() {
		return &b.local
	}
	return &b.journaled
}

// Apply applies ops[start:end], where ops are the operations of a record that is on disk. It
// calls stored, if that is not nil, for each message that they send.
func (b *Broker) Apply(record uint64, ops []byte, start, end int, stored func(Stored)) error {
	r := codec.NewReader(ops[start:end])
	for r.Len() > 0 {
		switch op := r.Byte(); op {
		case opSend:
			b.applySend(&r, record, end, stored)
		case opCount:
			b.applyToEach(&r, b.applyCount)
		case opUncount:
			b.applyToEach(&r, func(_ *queue, e *entry) { e.deliveries = max(e.deliveries, 1) - 1 })
		case opRemove:
			b.applyToEach(&r, b.applyRemove)
		case opAck:
			b.applyToEach(&r, b.applyAck)
		case opAckAndKeep:
			b.applyToEach(&r, b.applyAckAndKeep)
		case opDischarge:
			b.applyToEach(&r, b.applyDischarge)
		case opNote:
			b.applyNote(&r)
		case opRevive:
			b.applyToEach(&r, b.applyRevive)
		case opFail:
			b.applyFail(&r)
		case opBury:
			b.applyBury(&r)
		case opPack:
			b.applyPack(&r)
		case opSender:
			b.applySender(&r)
		case opForget:
			b.applyForget(Time(r.Int()))
		case opSet:
			b.applySet(r.Text(), r.Bytes())
		case opTransfer:
			b.applyTransfer(&r)
		case opDelete:
			b.applyDelete(r.Text())
		default:
			return fmt.Errorf("unknown operation %d", op)
		}
	}
	return r.Err()
}

// Set stores a value of the node's own, such as its configuration. An empty one removes the key.
func (b *Broker) Set(key string, value []byte) {
	b.journaled.open = codec.AppendBytes(codec.AppendBytes(b.journaled.begin(opSet), key), value)
}

func (b *Broker) applySet(key string, value []byte) {
	if len(value) == 0 {
		delete(b.settings, key)
	} else {
		b.settings[key] = bytes.Clone(value)
	}
}

// writeForEach writes an operation that names messages of a queue, after the fields in prefix.
// It reports whether any of that goes to the journal.
func (b *Broker) writeForEach(op byte, q *queue, seqs []uint64, prefix ...byte) bool {
	if op == opAck && q.policy.KeepDelivered {
		op = opAckAndKeep
	}
	if len(b.storage.memory) > 0 {
		var local []uint64
		seqs = slices.DeleteFunc(slices.Clone(seqs), func(seq uint64) bool {
			e := q.findLiveOrDead(seq)
			if e != nil && e.InMemory() {
				local = append(local, seq)
			}
			return e == nil || e.InMemory()
		})
		b.local.writeForEach(op, prefix, q, local)
	}
	b.journaled.writeForEach(op, prefix, q, seqs)
	return len(seqs) > 0
}

func (o *opBuffer) writeForEach(op byte, prefix []byte, q *queue, seqs []uint64) {
	for some := range slices.Chunk(seqs, maxSeqsPerOp) {
		ops := codec.AppendCount(codec.AppendBytes(append(o.begin(op), prefix...), q.name), len(some))
		var last uint64
		for _, seq := range some {
			ops = codec.AppendInt(ops, int64(seq-last))
			last = seq
		}
		o.open = ops
	}
}

// applyToEach reads what writeForEach wrote. Messages that have left since are passed over.
func (b *Broker) applyToEach(r *codec.Reader, apply func(*queue, *entry)) {
	q := b.queues[string(r.Bytes())]
	var seq uint64
	for range r.Count() {
		if seq += uint64(r.Int()); q == nil {
			continue
		}
		if e := q.findLiveOrDead(seq); e != nil {
			apply(q, e)
		}
	}
}

// readEntry reads a queue and a sequence. The entry is nil if it has left since.
func (b *Broker) readEntry(r *codec.Reader) (*queue, *entry) {
	q, seq := b.queues[string(r.Bytes())], r.Uint()
	if q == nil {
		return nil, nil
	}
	return q, q.find(seq)
}

func (b *Broker) applyCount(q *queue, e *entry) {
	b.report(q, e, watchDelivered, note{kind: Delivered})
	e.deliveries, e.flags = increment(e.deliveries), e.flags&^watchDelivered
	if b.active {
		e.flags = e.flags&^counting | counted
		b.touch(q)
	}
}

func (b *Broker) applyAck(q *queue, e *entry) {
	b.mark(trace.Acknowledged, q, e.seq, "")
	b.report(q, e, watchConsumed, note{kind: Consumed})
	b.release(b.unlink(q, e))
}

func (b *Broker) applyRemove(q *queue, e *entry) {
	b.mark(trace.Removed, q, e.seq, "")
	if e.state != dead {
		b.report(q, e, watchFailed, note{kind: Failed, reason: "it was purged, or its queue was deleted"})
	}
	b.release(b.unlink(q, e))
}

func increment(n uint16) uint16 { return min(n, math.MaxUint16-1) + 1 }
