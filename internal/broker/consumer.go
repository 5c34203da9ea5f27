package broker

import (
	linked "container/list"
	"slices"

	"dxp/internal/selector"
)

// Consumer is one of those that compete for a queue's messages, or a browser of them.
type Consumer struct {
	queue     *queue
	view      *view
	wake      func()
	credit    int
	turn      *linked.Element // in queue.turns, while it has credit
	expecting bool            // it is in queue.expecting

	// held maps each message to its place in the order of Take, or to 0 until then.
	held     map[uint64]uint64
	outbox   []uint64       // given to it, and not yet taken
	parked   minHeap[place] // of its groups, which its view has passed
	taken    uint64
	answered uint64 // the furthest place that it has settled

	isolated     uint64 // the suspect that it got while it held nothing else
	blockedUntil Time   // 0 unless isolation is holding it up

	draining, drained bool
}

// Handout is a message for a consumer.
type Handout struct {
	Seq   uint64
	Count int // 1 the first time
	Location
}

// Interest says which of a queue's messages a consumer wants. The zero value is all.
type Interest struct {
	Selector *selector.Selector
	About    uint64 // only the replies and notices about this message
	Browse   bool   // see them, and take none
}

// Subscribe adds a consumer with no credit. Flush calls wake, which must not block, when Take or
// Drained has news.
func (b *Broker) Subscribe(queue string, in Interest, wake func()) *Consumer {
	q := b.queue(queue)
	c := &Consumer{queue: q, wake: wake, held: map[uint64]uint64{}}
	same := func(v *view) bool {
		return !v.browsing && v.shared == nil && v.about == in.About && v.selector.String() == in.Selector.String()
	}
	if i := slices.IndexFunc(q.views, same); i >= 0 && !in.Browse {
		c.view = q.views[i]
	} else {
		c.view = &view{selector: in.Selector, about: in.About, browsing: in.Browse}
		q.views = append(q.views, c.view)
	}
	if in.Browse {
		q.browsers++
	}
	c.view.users++
	q.consumers = append(q.consumers, c)
	return c
}

// Credit returns how many more messages c may be given.
func (c *Consumer) Credit() int { return c.credit }

// Backlog returns at most how many messages c could take now, given the credit.
func (c *Consumer) Backlog() int {
	if c.queue.paused {
		return len(c.outbox)
	}
	return c.queue.states[ready] + len(c.outbox)
}

// Holds reports whether c has taken a message and not settled it.
func (c *Consumer) Holds(seq uint64) bool { return c.held[seq] > 0 }

// Grant lets c be given n more messages.
func (b *Broker) Grant(c *Consumer, n int) {
	c.addCredit(n)
	c.expect()
	b.touch(c.queue)
}

func (c *Consumer) addCredit(n int) {
	c.credit += n
	c.view.credit += n
	if c.credit > 0 && c.turn == nil {
		c.turn = c.queue.turns.PushBack(c)
	} else if c.credit == 0 && c.turn != nil {
		c.queue.turns.Remove(c.turn)
		c.turn = nil
	}
}

// expect has c woken once it has something to take, or has drained.
func (c *Consumer) expect() {
	if !c.expecting {
		c.expecting = true
		c.queue.expecting = append(c.queue.expecting, c)
	}
}

// Drain has c's credit lapse once it has taken all that there is for it.
func (b *Broker) Drain(c *Consumer) {
	c.draining, c.drained = true, false
	c.expect()
	b.touch(c.queue)
}

// Drained reports, once, that a Drain has ended.
func (c *Consumer) Drained() bool {
	drained := c.drained
	c.drained = false
	return drained
}

// Take appends to into the messages that c may now be sent, up to about maxBytes of them.
func (b *Broker) Take(c *Consumer, into []Handout, maxBytes int) []Handout {
	n := 0
	for ; n < len(c.outbox) && maxBytes > 0; n++ {
		seq := c.outbox[n]
		e := c.queue.find(seq)
		if _, held := c.held[seq]; e == nil || !held && !c.view.browsing {
			b.Grant(c, 1) // it has left meanwhile
			continue
		}
		count := int(e.deliveries)
		if c.view.browsing && e.flags&counted == 0 && e.state != held {
			count++
		} else if !c.view.browsing {
			if e.flags&counted == 0 {
				break
			}
			e.flags &^= counted
			c.taken++
			c.held[seq] = c.taken
		}
		into = append(into, Handout{Seq: seq, Count: max(count, 1), Location: e.Location})
		maxBytes -= int(e.Size)
	}
	c.view.taken = min(c.view.taken+n, 4*maxAhead)
	if c.outbox = c.outbox[n:]; len(c.outbox) > 0 || c.draining {
		c.expect()
		b.touch(c.queue)
	}
	return into
}

// Halt takes back c's credit, and the messages that it has not taken.
func (b *Broker) Halt(c *Consumer) {
	b.Grant(c, -c.credit)
	for _, seq := range c.outbox {
		_, held := c.held[seq]
		switch e := c.queue.find(seq); {
		case held:
			b.letGo(c, seq)
			b.makeReady(c.queue, e)
		case e != nil && c.view.browsing:
			lane := &c.view.lanes[e.priority]
			lane.cursor = min(lane.cursor, seq)
		}
	}
	c.outbox, c.draining, c.drained = nil, false, false
}

// Unsubscribe returns what c holds to its place. If c was lost, rather than closed in order, the
// messages that it was working on have failed.
func (b *Broker) Unsubscribe(c *Consumer, lost bool) {
	q := c.queue
	b.Halt(c)
	b.releaseGroups(q, c)
	q.consumers = slices.DeleteFunc(q.consumers, func(other *Consumer) bool { return other == c })
	if c.view.browsing {
		q.browsers--
	}
	for left := c.view; left != nil; left = left.shared {
		if left.users--; left.users == 0 {
			q.retire(left)
		}
	}

	// It had seen those before the last that it answered, and at most was working on the next.
	// The rest were only waiting in its buffer.
	var current uint64
	seqs := make([]uint64, 0, len(c.held))
	for seq, place := range c.held {
		seqs = append(seqs, seq)
		if place > c.answered && (current == 0 || place < current) {
			current = place
		}
	}
	slices.Sort(seqs)
	for _, seq := range seqs {
		e, place := q.find(seq), c.held[seq]
		if lost && (place < c.answered || place == current) {
			b.fail(q, e, failure{reason: "its consumer was lost while it held the message", suspect: true, proven: len(seqs) == 1 || seq == c.isolated})
		} else {
			b.makeReady(q, e)
		}
	}
	clear(c.held)
}
