package broker

import (
	"maps"
	"slices"
	"strings"

	"dxp/internal/trace"
)

// TransitPrefix starts the names of the queues whose messages are on their way to another node.
// There they are not yet delivered, consumed or awaiting a reply, so their only event is a failure,
// and each has that.
const TransitPrefix = "link:"

func isTransit(queue string) bool { return strings.HasPrefix(queue, TransitPrefix) }

// Shut makes a dead letter of each message of a queue as soon as it is ready, until it is called
// with no reason. It is not stored.
func (b *Broker) Shut(queue, reason string) {
	q := b.queue(queue)
	q.shut = reason
	b.touch(q)
}

func (b *Broker) buryReady(q *queue) {
	for q.states[ready] > 0 {
		e := b.peek(q, q.views[0])
		if e == nil {
			return
		}
		b.bury(q, e, q.shut)
	}
}

// BuryBefore makes dead letters of up to limit ready messages that were accepted before a time.
// Those that were handed out before get the second reason.
func (b *Broker) BuryBefore(queue string, before Time, limit int, reason, reasonIfTried string) (buried int) {
	q := b.queue(queue)
	for p := range q.lanes {
		for e := range q.lanes[p].from(0) {
			if AcceptedAt(e.seq) >= before || buried == limit {
				break
			}
			if e.state != ready {
				continue
			}
			if buried++; e.deliveries > 1 || e.deliveries == 1 && e.flags&(counting|counted) == 0 {
				b.bury(q, e, reasonIfTried)
			} else {
				b.bury(q, e, reason)
			}
		}
	}
	return buried
}

// Discharge removes messages, alive or dead, that are known to be in other hands. It raises no
// event. No consumer may hold them.
func (b *Broker) Discharge(queue string, seqs []uint64) {
	q := b.queue(queue)
	for _, seq := range seqs {
		if e := q.find(seq); e != nil && e.state != leaving {
			b.setState(q, e, leaving)
		}
	}
	b.writeForEach(opDischarge, q, seqs)
}

func (b *Broker) applyDischarge(q *queue, e *entry) {
	if q.transit {
		b.mark(trace.Acknowledged, q, e.seq, "")
	} else {
		b.mark(trace.Moved, q, e.seq, trace.NewHome)
	}
	b.release(b.unlink(q, e))
}

// Watching returns the events that a message still has, and whether it is idle.
func (b *Broker) Watching(queue string, seq uint64) (watch Watch, idle bool) {
	e := b.queue(queue).find(seq)
	if e == nil {
		return 0, false
	}
	return e.flags & watchFlags, e.idle()
}

// FetchableKinds is the number of lists that Fetchable has.
const FetchableKinds = 3

// Fetchable returns one list of the messages of a queue whose bodies may be asked for by id. The
// likeliest come first: those that are held, the dead letters, and all that have a blob.
func (b *Broker) Fetchable(queue string, kind int) (seqs []uint64) {
	switch q := b.queue(queue); kind {
	case 0:
		for _, c := range q.consumers {
			seqs = slices.AppendSeq(seqs, maps.Keys(c.held))
		}
	case 1:
		for e := range q.dead.from(0) {
			seqs = append(seqs, e.seq)
		}
	default:
		seqs = slices.Collect(maps.Keys(q.blobs))
	}
	return seqs
}

// AllOpenRequests returns the unfinished events that stand for requests.
func (b *Broker) AllOpenRequests() (open []Event) {
	for request := range b.queue(EventQueue).byAbout {
		open = append(open, b.OpenRequests(request)...)
	}
	return open
}

// StatusOf describes one queue.
func (b *Broker) StatusOf(queue string) QueueStatus { return b.queue(queue).status() }
