package broker

import "slices"

// These serve a reader that picks messages as from a folder: it holds none, and has no credit.

// Following returns, in order, the first messages of a queue after a sequence, in any state but dead.
func (b *Broker) Following(queue string, after uint64, limit int) (seqs []uint64) {
	q := b.queue(queue)
	for p := range priorities {
		end := len(seqs) + limit
		for e := range q.lanes[p].from(after + 1) {
			if len(seqs) == end {
				break
			}
			seqs = append(seqs, e.seq)
		}
	}
	slices.Sort(seqs)
	return seqs[:min(limit, len(seqs))]
}

// Available reports whether a message could be delivered now.
func (b *Broker) Available(queue string, seq uint64) bool {
	q := b.queue(queue)
	e := q.find(seq)
	return e != nil && e.state == ready && !q.paused && (e.flags&hasExpiry == 0 || q.expiries[seq] > b.now)
}

// Collect delivers and acknowledges a message in one step, if no consumer holds it.
func (b *Broker) Collect(queue string, seq uint64) bool {
	q := b.queue(queue)
	seized := b.seize(q, []uint64{seq})
	if len(seized) == 0 {
		return false
	}
	q.acknowledged++
	if q.find(seq).flags&watchDelivered != 0 {
		b.writeForEach(opCount, q, seized)
	}
	b.writeForEach(opAck, q, seized)
	return true
}
