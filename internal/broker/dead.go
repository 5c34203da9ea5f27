package broker

import (
	"iter"
	"unique"

	"dxp/internal/codec"
	"dxp/internal/trace"
)

type death struct {
	at     Time
	reason unique.Handle[string] // a million dead letters tend to have one
}

// DeadLetter is a message that was given up on. It stays until it is retried or dropped.
type DeadLetter struct {
	Deliveries int
	At         Time
	Reason     string
	Location
}

func (b *Broker) bury(q *queue, e *entry, reason string) {
	b.setState(q, e, leaving)
	out := b.opsFor(e)
	out.open = codec.AppendBytes(codec.AppendInt(codec.AppendUint(out.beginOn(opBury, q), e.seq), int64(b.now)), reason)
}

func (b *Broker) applyBury(r *codec.Reader) {
	q, e := b.readEntry(r)
	if cause := (death{at: Time(r.Int()), reason: unique.Make(r.Text())}); e != nil {
		b.moveToDead(q, e, cause)
	}
}

// moveToDead also ends the message's lifetime, so that it does not expire again if it is retried.
func (b *Broker) moveToDead(q *queue, e *entry, cause death) {
	b.mark(trace.Failed, q, e.seq, cause.reason.Value())
	b.report(q, e, watchFailed, note{kind: Failed, reason: cause.reason.Value()})
	buried, x := b.unlink(q, e)
	buried.state = dead
	b.link(q, buried, x, nil)
	q.deaths[buried.seq] = cause
}

func (b *Broker) applyRevive(q *queue, e *entry) {
	if e.state != dead {
		return
	}
	b.mark(trace.Retried, q, e.seq, "")
	revived, x := b.unlink(q, e)
	revived.state, revived.failures = ready, 0
	revived.flags &^= suspect
	b.link(q, revived, x, nil)
}

// Dead yields the queue and sequence of every dead letter, by queue and then oldest first.
func (b *Broker) Dead() iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		for _, q := range b.sortedQueues() {
			for e := range q.dead.from(0) {
				if !yield(q.name, e.seq) {
					return
				}
			}
		}
	}
}

// DeadLetter describes a message, if it is a dead letter.
func (b *Broker) DeadLetter(queue string, seq uint64) (DeadLetter, bool) {
	q := b.queues[queue]
	if q == nil {
		return DeadLetter{}, false
	}
	e, _ := q.dead.find(seq)
	if e == nil {
		return DeadLetter{}, false
	}
	cause := q.deaths[seq]
	return DeadLetter{Deliveries: int(e.deliveries), At: cause.at, Reason: cause.reason.Value(), Location: e.Location}, true
}

// Revive returns dead letters to their places in the queue, with a clean record of failures.
func (b *Broker) Revive(queue string, seqs []uint64) { b.changeDead(opRevive, queue, seqs) }

// Drop removes dead letters for good. The caller lets one Revive, Reroute or Drop reach the disk
// before it picks the letters for the next.
func (b *Broker) Drop(queue string, seqs []uint64) { b.changeDead(opRemove, queue, seqs) }

func (b *Broker) changeDead(op byte, queue string, seqs []uint64) {
	if q := b.queues[queue]; q != nil {
		b.writeForEach(op, q, seqs)
	}
}
