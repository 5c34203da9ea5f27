package exchange

import (
	"context"
	"errors"
	"io"
	"strings"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/internal/journal"
	"dxp/internal/trace"
	"dxp/message"
)

// Limits on consumers.
const (
	// MaxCredit is the most deliveries that a consumer can have asked for at a time.
	MaxCredit = 1 << 16
	// maxReason is where the reason for a failure is cut, in bytes.
	maxReason = 2000
	// maxTake is the size from which deliveries are left for the next call.
	maxTake = 512 << 10
)

// Outcome is a consumer's answer to a delivery.
type Outcome = broker.Outcome

// The outcomes.
const (
	Ack     = broker.Ack
	Nack    = broker.Nack
	Reject  = broker.Reject
	Release = broker.Release
	Retry   = broker.Retry
	Decline = broker.Decline
)

// Delivery is a message for a consumer.
type Delivery struct {
	Tag     uint64 // names the message when it is settled
	Count   int    // 1 the first time; more means that it may have been seen before
	Message message.Message
	// InMemory says that no restart brings it back. Even a non-persistent message may be on disk.
	InMemory bool
}

// Consumer takes messages from a queue, in competition with others. It holds each until it
// settles it or ends; there is no time limit. One goroutine may call Next and Poll, and any the rest.
type Consumer struct {
	session      *Session
	from         message.Destination // as it was asked for
	name         string              // the same, as text
	queue        string
	topics       message.Destination // that feed the queue, if any
	subscription *subscription       // if it is a client's
	forwards     bool                // it is a link's or the trace's, and takes messages as they are stored
	browses      bool
	inner        *broker.Consumer
	wake         chan struct{}
	handouts     []broker.Handout

	// These are guarded by x.mu.
	err     error   // why it has ended
	written barrier // after its last settlement, if one was asked for since
	hurried bool
}

var errConsumerClosed = fault.New(fault.Unavailable, "the consumer is closed")

// Queue returns the name of the consumer's queue, as Status shows it and OpenBody takes it.
func (c *Consumer) Queue() string { return c.queue }

func (c *Consumer) signal() { raise(c.wake) }

// locked runs f with the broker locked, unless the consumer has ended.
func (c *Consumer) locked(f func(*broker.Broker)) error {
	x := c.session.x
	x.lock()
	defer x.unlock()
	if c.err == nil {
		f(x.broker)
	}
	return c.err
}

// Grant gives credit for n more deliveries, up to MaxCredit.
func (c *Consumer) Grant(n int) {
	_ = c.locked(func(b *broker.Broker) { b.Grant(c.inner, min(max(n, 0), MaxCredit-c.inner.Credit())) }) // Next reports the end
}

// Halt takes back all credit. Poll returns nothing more until there is a new Grant.
func (c *Consumer) Halt() {
	_ = c.locked(func(b *broker.Broker) { b.Halt(c.inner) })
}

// Drain has the credit lapse once Poll has returned all that there is. Ready then signals, and
// Drained says so.
func (c *Consumer) Drain() {
	_ = c.locked(func(b *broker.Broker) { b.Drain(c.inner) })
}

// Drained reports, once, that a Drain has ended. Call it after Poll, from the same goroutine.
func (c *Consumer) Drained() (drained bool) {
	_ = c.locked(func(*broker.Broker) { drained = c.inner.Drained() })
	return drained
}

// Backlog returns at most how many messages the consumer could get now, given the credit.
func (c *Consumer) Backlog() (n int) {
	_ = c.locked(func(*broker.Broker) { n = c.inner.Backlog() })
	return n
}

// Ready signals that Poll may have something to return.
func (c *Consumer) Ready() <-chan struct{} { return c.wake }

// Next waits for deliveries. Their bodies share memory with the node, and must not be changed.
func (c *Consumer) Next(ctx context.Context) ([]Delivery, error) {
	for {
		if deliveries, err := c.Poll(); len(deliveries) > 0 || err != nil {
			return deliveries, err
		}
		if err := c.session.x.await(ctx, c.wake); err != nil {
			return nil, err
		}
	}
}

// Poll is Next without the wait.
func (c *Consumer) Poll() ([]Delivery, error) {
	x := c.session.x
	x.reading.RLock()
	defer x.reading.RUnlock()
	err := c.locked(func(b *broker.Broker) {
		c.handouts = b.Take(c.inner, c.handouts[:0], maxTake)
		for i := 0; i < len(c.handouts) && x.trace != nil && !c.browses; i++ {
			c.mark(trace.Delivered, b.Now(), c.handouts[i].Seq, "")
		}
	})
	if err != nil || len(c.handouts) == 0 {
		return nil, err
	}
	reader := x.newReader()
	defer reader.close()
	deliveries := make([]Delivery, 0, len(c.handouts))
	for _, h := range c.handouts {
		deliveries = append(deliveries, Delivery{Tag: h.Seq, Count: h.Count, InMemory: h.InMemory()})
		m := &deliveries[len(deliveries)-1].Message
		err := reader.read(h.Seq, h.Location, m)
		if err == nil && m.Blob != nil {
			err = x.blobs.Spoilt(m.Blob.Number)
		}
		if err == nil {
			c.address(m)
		} else if errors.Is(err, errFreed) {
			deliveries = deliveries[:len(deliveries)-1]
			c.Grant(1)
		} else if fault.CodeOf(err) == fault.Damaged {
			x.Log.Error("a stored message is damaged", "id", x.idOf(h.Seq), "error", err)
			deliveries = deliveries[:len(deliveries)-1]
			c.Reject(err.Error(), h.Seq)
			c.Grant(1)
		} else {
			_ = c.locked(func(*broker.Broker) { c.end(err, false) })
			return nil, err
		}
	}
	if c.from.Kind == message.Type {
		c.noteGiven(deliveries)
	}
	return deliveries, nil
}

// Reread returns a delivery that the consumer holds once more, so that it need not keep its body.
func (c *Consumer) Reread(tag uint64) (Delivery, error) {
	d := Delivery{Tag: tag}
	err := c.session.x.readMessage(c.queue, tag, &d.Message)
	c.address(&d.Message)
	return d, err
}

// Open returns the body of a delivery that is not yet settled. If reading it meets damage, the
// message becomes a dead letter in place of its next delivery.
func (c *Consumer) Open(d *Delivery) (io.ReadSeekCloser, error) {
	return c.session.x.openBody(&d.Message)
}

// Settle answers deliveries. Tags that the consumer does not hold are ignored, except that an
// Ack counts for a message that an earlier consumer of the queue took.
func (c *Consumer) Settle(outcome Outcome, reason string, tags []uint64) {
	_ = c.locked(func(*broker.Broker) { c.settle(outcome, reason, tags) }) // Flush reports the end
}

func (c *Consumer) settle(outcome Outcome, reason string, tags []uint64) {
	if len(reason) > maxReason {
		reason = reason[:maxReason] + "…"
	}
	switch reason {
	case broker.ReasonExpired:
		reason = "its consumer found it expired" // only the broker's own verdict ages out
	case "":
		reason = "its consumer gave no reason"
	}
	if b := c.session.x.broker; outcome == Nack || outcome == Retry || outcome == Decline {
		for _, tag := range tags {
			if c.inner.Holds(tag) {
				c.mark(trace.Returned, b.Now(), tag, reason)
			}
		}
	}
	c.session.x.broker.Settle(c.inner, outcome, strings.ToValidUTF8(reason, "?"), tags)
	c.written = nil
}

// Ack removes messages from the queue.
func (c *Consumer) Ack(tags ...uint64) { c.Settle(Ack, "", tags) }

// Nack has messages delivered again after a back-off, up to the queue's limit.
func (c *Consumer) Nack(reason string, tags ...uint64) { c.Settle(Nack, reason, tags) }

// Reject makes messages dead letters.
func (c *Consumer) Reject(reason string, tags ...uint64) { c.Settle(Reject, reason, tags) }

// Release returns messages to their places, as if they had not been delivered.
func (c *Consumer) Release(tags ...uint64) { c.Settle(Release, "", tags) }

// Flush waits until all that was settled is on disk.
func (c *Consumer) Flush(ctx context.Context) error {
	done, err := c.Written(true)
	if err != nil {
		return err
	}
	return c.session.x.await(ctx, done)
}

// Written returns a channel that is closed once all that was settled so far is on disk. Without
// hurry, that may wait a moment for other traffic. It stays open if the exchange stops first.
func (c *Consumer) Written(hurry bool) (done <-chan struct{}, err error) {
	err = c.locked(func(*broker.Broker) {
		if c.written == nil || hurry && !c.hurried {
			c.written, c.hurried = c.session.x.settled(journal.Urgency(hurry)), hurry
		}
		done = c.written
	})
	return done, err
}

// Close returns what the consumer holds to the queue. None of it counts as a failure.
func (c *Consumer) Close() {
	_ = c.locked(func(*broker.Broker) { c.end(errConsumerClosed, false) })
}

// Abandon is Close for a client that vanished: what it was working on has failed.
func (c *Consumer) Abandon() {
	_ = c.locked(func(*broker.Broker) { c.end(errConsumerClosed, true) })
}

// end is called with the broker locked.
func (c *Consumer) end(why error, lost bool) {
	x := c.session.x
	c.err = why
	x.broker.Unsubscribe(c.inner, lost)
	delete(x.consumers, c)
	x.countAttendance(c, -1)
	if !c.forwards {
		count(x.consumerCount, c.session.name, -1)
	}
	if sub := c.subscription; sub != nil {
		if sub.consumers--; sub.consumers == 0 && !sub.Durable {
			x.removeSubscription(sub)
		}
	}
	c.signal()
}
