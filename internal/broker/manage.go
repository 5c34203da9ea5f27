package broker

import (
	"slices"
	"strings"

	"dxp/internal/codec"
	"dxp/internal/trace"
)

// SetPolicy sets a queue's policy.
func (b *Broker) SetPolicy(queue string, policy Policy) {
	b.queue(queue).policy = policy
	b.out.HasRoom = true
}

func (q *queue) limited() bool { return q.policy.MaxMessages > 0 || q.policy.MaxBytes > 0 }

// Pause stops a queue's deliveries, or starts them again. It is not stored.
func (b *Broker) Pause(queue string, paused bool) {
	q := b.queue(queue)
	q.paused = paused
	b.touch(q)
}

// Idle returns the messages of a queue that no consumer holds, delayed ones included.
func (b *Broker) Idle(queue string) (seqs []uint64) {
	for e := range b.queue(queue).all() {
		if e.idle() {
			seqs = append(seqs, e.seq)
		}
	}
	return seqs
}

// Purge removes those of the messages that are still idle, and says how many.
func (b *Broker) Purge(queue string, seqs []uint64) int {
	q := b.queue(queue)
	seqs = b.seize(q, seqs)
	b.writeForEach(opRemove, q, seqs)
	return len(seqs)
}

// seize keeps consumers from those of the messages that are idle, and returns them.
func (b *Broker) seize(q *queue, seqs []uint64) (seized []uint64) {
	for _, seq := range seqs {
		if e := q.find(seq); e != nil && e.idle() {
			seized = append(seized, seq)
			due, delayed := q.due[seq]
			if b.setState(q, e, leaving); delayed {
				q.due[seq] = due // for applyTransfer and for a snapshot
			}
		}
	}
	return seized
}

// Transfer moves idle messages to another queue, where they keep their ids and their order, and
// says how many. One that the other queue has too stays where it is.
func (b *Broker) Transfer(from, to string, seqs []uint64) int {
	q, other := b.queue(from), b.queue(to)
	seqs = b.seize(q, slices.DeleteFunc(slices.Clone(seqs), func(seq uint64) bool { return other.findLiveOrDead(seq) != nil }))
	b.writeTransfer(q, seqs, []string{to}, 0)
	return len(seqs)
}

// Reroute is Revive for a dead letter that now belongs in other queues. If it is a request, it
// awaits their replies for the time openFor.
func (b *Broker) Reroute(queue string, seq uint64, to []string, openFor Time) {
	if openFor != 0 {
		openFor += b.now
	}
	b.writeTransfer(b.queue(queue), []uint64{seq}, to, openFor)
}

func (b *Broker) writeTransfer(q *queue, seqs []uint64, to []string, openUntil Time) {
	prefix := codec.AppendCount(codec.AppendInt(nil, int64(openUntil)), len(to))
	for _, name := range to {
		prefix = codec.AppendBytes(prefix, name)
	}
	b.writeForEach(opTransfer, q, seqs, prefix...)
}

func (b *Broker) applyTransfer(r *codec.Reader) {
	openUntil := Time(r.Int())
	to := make([]*queue, r.Count())
	names := make([]string, len(to))
	for i := range to {
		to[i] = b.queue(r.Text())
		names[i] = to[i].name
	}
	detail := strings.Join(names, ", ")
	b.applyToEach(r, func(q *queue, e *entry) {
		b.mark(trace.Moved, q, e.seq, detail)
		due := q.due[e.seq]
		if e.failures > 0 {
			due = 0 // it was backing off, not delayed
		}
		moved, x := b.unlink(q, e)
		moved.state, moved.failures, moved.flags = ready, 0, moved.flags&(counted|watchFlags)
		for _, other := range to {
			if strings.HasPrefix(other.name, DeliveredPrefix) {
				b.keepForwarded(other, &moved, x)
			} else if other.findLiveOrDead(moved.seq) == nil {
				copied := moved
				if other.transit {
					copied.flags = copied.flags&counted | watchFailed
				}
				if b.hold(&copied, x); openUntil != 0 && !other.transit {
					b.raise(other, &copied, note{kind: Open}, openUntil)
				}
				if linked := b.link(other, copied, x, nil); due != 0 {
					b.makeWait(other, linked, due)
				}
			}
		}
		b.release(moved, x)
	})
}

// Delete removes a queue that has no consumers, with its messages and its dead letters. The
// caller sends nothing more to it.
func (b *Broker) Delete(queue string) {
	if q := b.queues[queue]; q != nil {
		b.journaled.open = b.journaled.beginOn(opDelete, q)
	}
}

func (b *Broker) applyDelete(name string) {
	q := b.queues[name]
	if q == nil {
		return
	}
	var seqs []uint64
	for e := range q.all() {
		seqs = append(seqs, e.seq)
	}
	for _, seq := range seqs {
		b.applyRemove(q, q.findLiveOrDead(seq))
	}
	delete(b.queues, name)
}

// Queues returns the name of every queue that has been used or given a policy.
func (b *Broker) Queues() (names []string) {
	for _, q := range b.sortedQueues() {
		names = append(names, q.name)
	}
	return names
}
