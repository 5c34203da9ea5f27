package broker

import (
	"iter"
	"strings"

	"dxp/internal/trace"
)

// DeliveredPrefix and a queue's name make the name of the queue in which its acknowledged messages
// wait to be kept, if its policy asks for that. The acknowledgement itself moves them, so no crash
// comes between the two. The owner takes them with Delivered and Purge.
const DeliveredPrefix = "delivered:"

func (b *Broker) applyAckAndKeep(q *queue, e *entry) {
	b.mark(trace.Acknowledged, q, e.seq, "")
	b.report(q, e, watchConsumed, note{kind: Consumed})
	done, x := b.unlink(q, e)
	to := b.queue(DeliveredPrefix + q.name)
	if to.find(done.seq) != nil { // another queue's copy was moved here, and delivered too
		b.release(done, x)
		return
	}
	b.link(to, entry{seq: done.seq, Location: done.Location}, extras{blob: x.blob}, nil)
}

// AwaitingKeep returns the queues that have acknowledged messages waiting to be kept.
func (b *Broker) AwaitingKeep() (queues []string) {
	for name, q := range b.queues {
		if from, is := strings.CutPrefix(name, DeliveredPrefix); is && q.states[ready] > 0 {
			queues = append(queues, from)
		}
	}
	return queues
}

// Delivered yields a queue's acknowledged messages that wait to be kept, oldest first.
func (b *Broker) Delivered(queue string) iter.Seq[Placed] {
	return func(yield func(Placed) bool) {
		q := b.queue(DeliveredPrefix + queue)
		for e := range q.all() {
			if e.idle() && !yield(Placed{Queue: q.name, Seq: e.seq, Location: e.Location}) {
				return
			}
		}
	}
}

// Bodies yields the blobs that hold bodies, as opposed to packs, with their sizes.
func (b *Broker) Bodies() iter.Seq2[uint64, int64] {
	return func(yield func(uint64, int64) bool) {
		for number, use := range b.storage.blobs {
			if use.used == 0 && !yield(number, use.size) {
				return
			}
		}
	}
}
