package broker

import "slices"

// patience is how long a consumer is kept waiting so that a suspect message is alone with it.
// One that answers only in batches would otherwise wait for ever.
const patience Time = 5e6

// dispatch gives messages to the consumers in turn.
func (b *Broker) dispatch(q *queue) {
	if q.shut != "" {
		b.buryReady(q)
	}
	var uncounted []uint64
	for refusals := 0; refusals < q.turns.Len() && q.mayOffer(); {
		c := q.turns.Front().Value.(*Consumer)
		q.turns.MoveToBack(c.turn)
		e := b.offer(q, c)
		if e == nil {
			refusals++
			continue
		}
		refusals = 0
		if e.flags&(counting|counted) == 0 && !c.view.browsing {
			e.flags |= counting
			uncounted = append(uncounted, e.seq)
		}
	}
	if b.writeForEach(opCount, q, uncounted) {
		b.out.Urgent = true
	}
	q.expecting = slices.DeleteFunc(q.expecting, func(c *Consumer) bool {
		c.expecting = q.wakeIfDue(c)
		return !c.expecting
	})
}

// wakeIfDue reports whether c's news is still to come.
func (q *queue) wakeIfDue(c *Consumer) (later bool) {
	switch {
	case len(c.outbox) > 0:
		if e := q.find(c.outbox[0]); e != nil && e.flags&counting != 0 && !c.view.browsing {
			return true
		}
	case !c.draining:
		return false
	case c.credit > 0 && c.view.unsure && q.mayOffer():
		return true
	default:
		c.addCredit(-c.credit)
		c.draining, c.drained = false, true
	}
	c.wake()
	return false
}

// mayOffer is false when it is certain that no consumer can be given anything.
func (q *queue) mayOffer() bool {
	return q.states[ready] > 0 && !q.paused || q.browsers > 0 && q.states[ready]+q.states[held] > 0
}

// offer gives c the next message, if it may have one.
func (b *Broker) offer(q *queue, c *Consumer) *entry {
	if q.paused && !c.view.browsing {
		c.view.unsure = false
		return nil
	}
	e := b.next(q, c)
	switch {
	case e == nil:
		return nil
	case c.view.browsing:
		c.view.pass(e)
	case !b.isolate(q, c, e):
		return nil
	default:
		if e.flags&hasGroup != 0 {
			q.claimGroup(c, e)
		}
		b.setState(q, e, held)
		c.held[e.seq] = 0
	}
	c.outbox = append(c.outbox, e.seq)
	c.addCredit(-1)
	c.expect()
	return e
}

// isolate reports whether c may have e now. A suspect goes out alone, so that another failure
// proves its guilt and takes no neighbour with it.
func (b *Broker) isolate(q *queue, c *Consumer, e *entry) bool {
	limit := q.policy.MaxDeliveries
	// One failure is too common to slow anything down for.
	alone := e.flags&suspect != 0 && limit > 0 && (e.failures >= 2 || int(e.failures)+1 >= limit)
	switch {
	case len(c.held) == 0 && alone:
		c.isolated = e.seq
	case len(c.held) > 0 && (alone || c.isolated != 0):
		if c.blockedUntil == 0 {
			c.blockedUntil = b.now + patience
			b.schedule(timer{at: c.blockedUntil, queue: q})
		}
		return b.now >= c.blockedUntil
	}
	return true
}
