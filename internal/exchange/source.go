package exchange

import (
	"cmp"
	"context"
	"strings"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/internal/journal"
	"dxp/internal/selector"
	"dxp/message"
)

// Source says what a consumer reads.
type Source struct {
	// Destination is a queue, a temporary destination, topics by name or pattern, a type that
	// the app lists, message.Replies, or the message.ReplyDestination of one message.
	Destination string
	Selector    string
	// Browse shows a queue's messages and takes none. They need no settling.
	Browse bool

	// The rest is for topics. With no Subscription, the consumer gets what is sent while it lasts.
	Subscription string
	Durable      bool // it collects messages while it has no consumer
	Shared       bool // it may have several consumers, which compete
	Global       bool // its name is the app's, rather than the session's client id's
	NoLocal      bool // it does not get what its own connection or client id sends
	// Replace lets another topic or selector replace an idle subscription, and all that it holds.
	Replace bool
}

// Consume starts a consumer of a whole queue or topic.
func (s *Session) Consume(destination string) (*Consumer, error) {
	return s.Open(context.Background(), Source{Destination: destination})
}

// Open starts a consumer, which gets nothing until it is granted credit. A new durable
// subscription is on disk when it returns.
func (s *Session) Open(ctx context.Context, source Source) (*Consumer, error) {
	from, err := message.ParsePattern(source.Destination)
	if err != nil {
		return nil, err
	}
	wants, err := selector.Parse(source.Selector)
	if err = cmp.Or(err, source.check(from)); err != nil {
		return nil, err
	}
	if err := s.use(from, toRead(source.Browse)); err != nil {
		return nil, err
	}
	c := &Consumer{session: s, from: from, name: from.String(), browses: source.Browse, wake: make(chan struct{}, 1), written: make(barrier), hurried: true}
	close(c.written)
	s.x.lock()
	err = c.attach(source, wants)
	written := c.written
	s.x.unlock()
	if err != nil {
		return nil, err
	}
	if err = s.x.await(ctx, written); err == nil && (from.Kind == message.Type || from.Kind == message.Topic && s.x.Gateway != "") {
		err = s.x.spreadDemand(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (source Source) check(from message.Destination) error {
	named := source.Subscription != ""
	switch {
	case source.Browse && from.IsTopic():
		return fault.New(fault.Invalid, "only a queue can be browsed")
	case named && !from.IsTopic():
		return fault.New(fault.Invalid, "a subscription is to a topic, and %s is none", from)
	case named != (source.Durable || source.Shared):
		return fault.New(fault.Invalid, "a subscription has a name if it is durable or shared, and only then")
	case source.Durable && from.Temporary():
		return fault.New(fault.Invalid, "a subscription to a temporary topic cannot be durable")
	case source.Shared && source.NoLocal:
		return fault.New(fault.Invalid, "a shared subscription cannot be no-local")
	}
	return checkLabel("subscription's name", source.Subscription)
}

// attach is called with the broker locked.
func (c *Consumer) attach(source Source, wants *selector.Selector) error {
	s, x := c.session, c.session.x
	if x.consumers == nil {
		return journal.ErrClosed
	}
	// Once more, as the configuration may have changed on the way to the lock.
	if err := cmp.Or(s.check(c.from, toRead(c.browses)), x.access.Load().net.checkHere(c.from), x.checkTemporaries([]message.Destination{c.from}), s.checkConsumers()); err != nil {
		return err
	}
	interest := broker.Interest{Selector: wants, Browse: source.Browse}
	switch c.queue = c.from.Name; c.from.Kind {
	case message.Type:
		c.queue = requestQueue(s.name, c.from.Name)
	case message.Reply:
		if c.queue = x.repliesOf(s.name); c.name != message.Replies {
			id, err := message.ParseID(c.from.Name)
			if err != nil {
				return err
			} else if !x.gave(id) || wants != nil || source.Browse {
				return fault.New(fault.Invalid, "the replies to one message are read by an id that this node gave, without a selector and not by browsing")
			}
			interest.About = id.Seq
		}
	}
	if t := x.temporaries[c.from]; t != nil {
		if t.session.name != s.name || t.session.connection != s.connection {
			return fault.New(fault.Forbidden, "only the connection that made %s may read it", c.from)
		}
		c.queue = t.queue()
	}
	if c.from.IsTopic() {
		sub, stored, err := s.subscribe(source, c.from, wants)
		if err != nil {
			return err
		}
		if stored {
			c.written = x.barrier(journal.Now)
		}
		sub.consumers++
		c.subscription, c.queue, interest.Selector = sub, sub.queue, nil // it was applied on the way in
	}
	if sub := x.subscriptions[c.queue]; sub != nil {
		c.topics = sub.pattern
	}
	c.inner = x.broker.Subscribe(c.queue, interest, c.signal)
	x.consumers[c] = struct{}{}
	x.countAttendance(c, +1)
	count(x.consumerCount, s.name, +1)
	return nil
}

// address says on a delivery where it came by, and where the reply to a request goes.
func (c *Consumer) address(m *message.Message) {
	if c.forwards {
		return
	}
	m.Transit = nil
	switch m.Destination = c.destinationOf(m.Destination); c.from.Kind {
	case message.Type:
		m.ReplyTo = message.ReplyDestination(m.ID)
	case message.Reply:
		m.Destination = message.ReplyDestination(m.About())
	}
}

// destinationOf returns what a message that was sent to a list of destinations came by.
func (c *Consumer) destinationOf(sentTo string) string {
	if c.topics.Kind == "" || sentTo == "" {
		return c.name
	}
	if !strings.Contains(sentTo, ",") {
		return sentTo
	}
	for item := range strings.SplitSeq(sentTo, ",") {
		if d, err := message.ParseDestination(item); err == nil && c.topics.Matches(d) {
			return item
		}
	}
	return c.name
}
