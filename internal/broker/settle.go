package broker

import (
	"fmt"

	"dxp/internal/codec"
)

// Outcome is a consumer's answer to a message.
type Outcome uint8

// The outcomes.
const (
	Ack     Outcome = iota + 1 // done; remove it
	Nack                       // failed; try again after a back-off, up to the limit
	Reject                     // will never work; make it a dead letter
	Release                    // not looked at; return it as if it had not been handed out
	// Retry is a Nack as JMS has it: the message comes again at once, and one of several that are
	// answered together may be to blame for all.
	Retry
	// Decline is one failure, after which only other consumers are given the message.
	Decline
)

// Settle answers messages that c has taken, and ignores any others. An Ack is also honoured
// for a message that was taken over an earlier connection, since the work was done.
func (b *Broker) Settle(c *Consumer, outcome Outcome, reason string, seqs []uint64) {
	if c.view.browsing {
		return // its Ack would remove what another consumer holds
	}
	q, isolated := c.queue, c.isolated
	var acked []uint64
	for _, seq := range seqs {
		e := q.find(seq)
		if e == nil {
			continue
		}
		if c.held[seq] > 0 {
			b.letGo(c, seq)
		} else if outcome != Ack || !b.reclaim(q, e) {
			continue
		}
		switch outcome {
		case Ack:
			b.setState(q, e, leaving)
			q.acknowledged++
			acked = append(acked, seq)
		case Nack:
			b.fail(q, e, failure{reason: reason, proven: true, backOff: true})
		case Retry:
			// Once it is a suspect it stays one, so that it goes on being tried alone.
			suspected := len(seqs) > 1 || e.flags&suspect != 0
			b.fail(q, e, failure{reason: reason, suspect: suspected, proven: len(seqs) == 1 || seq == isolated, backOff: q.policy.AlwaysBackOff})
		case Decline:
			c.decline(seq)
			b.fail(q, e, failure{reason: reason, proven: true, backOff: q.policy.AlwaysBackOff})
		case Reject:
			b.bury(q, e, reason)
		case Release:
			e.flags |= counted
			b.makeReady(q, e)
		}
	}
	b.writeForEach(opAck, q, acked)
}

func (b *Broker) letGo(c *Consumer, seq uint64) {
	c.answered = max(c.answered, c.held[seq])
	delete(c.held, seq)
	if c.isolated == seq {
		c.isolated = 0
	}
	if c.blockedUntil != 0 {
		c.blockedUntil = 0
		b.touch(c.queue)
	}
}

// reclaim takes a message that has been handed out before away from whoever holds it now.
func (b *Broker) reclaim(q *queue, e *entry) bool {
	if e.state == leaving || e.deliveries == 0 || e.deliveries == 1 && e.flags&counted != 0 {
		return false
	}
	if e.state == held {
		for _, holder := range q.consumers {
			if _, ok := holder.held[e.seq]; ok {
				b.letGo(holder, e.seq)
			}
		}
		b.touch(q)
	}
	return true
}

type failure struct {
	reason  string
	suspect bool
	proven  bool // no other message can be to blame
	backOff bool
}

// fail takes effect at once, so that the message keeps its place. Its operation is for replay.
func (b *Broker) fail(q *queue, e *entry, f failure) {
	if e.failures, e.flags = increment(e.failures), e.flags&^suspect; f.suspect {
		e.flags |= suspect
	}
	if limit := q.policy.MaxDeliveries; limit > 0 && int(e.failures) >= limit && f.proven {
		b.bury(q, e, fmt.Sprintf("gave up after %d failed deliveries; the last time, %s", e.failures, f.reason))
		return
	}
	var due Time
	if wait := q.policy.backoff(e.failures); f.backOff && wait > 0 {
		due = b.now + wait
	}
	b.requeue(q, e, due)
}

// requeue returns a message to its place, now or at a due time.
func (b *Broker) requeue(q *queue, e *entry, due Time) {
	if due != 0 {
		b.makeWait(q, e, due)
	} else {
		b.makeReady(q, e)
	}
	if !e.InMemory() {
		ops := codec.AppendUint(codec.AppendUint(b.journaled.beginOn(opFail, q), e.seq), uint64(e.failures))
		b.journaled.open = codec.AppendInt(append(ops, byte(e.flags&suspect)), int64(due))
	}
}

func (p Policy) backoff(failures uint16) Time {
	wait := p.Backoff
	for ; failures > 1 && wait > 0 && wait < p.MaxBackoff; failures-- {
		wait *= 2
	}
	return min(wait, max(p.MaxBackoff, p.Backoff))
}

func (b *Broker) applyFail(r *codec.Reader) {
	q, e := b.readEntry(r)
	failures, suspicion, due := uint16(r.Uint()), flags(r.Byte())&suspect, Time(r.Int())
	if e == nil || b.active {
		return
	}
	e.failures, e.flags = failures, e.flags&^suspect|suspicion
	if due != 0 {
		b.makeWait(q, e, due)
	} else {
		b.makeReady(q, e)
	}
}

// Stop takes back the count of every delivery that did not happen, so that after a clean
// restart no first delivery is marked as a repeat. No consumer may be left.
func (b *Broker) Stop() {
	for _, q := range b.sortedQueues() {
		var unused []uint64
		for e := range q.all() {
			if e.flags&(counting|counted) != 0 {
				unused = append(unused, e.seq)
			}
		}
		b.writeForEach(opUncount, q, unused)
	}
}
