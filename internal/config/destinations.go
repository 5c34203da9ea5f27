package config

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"dxp/internal/selector"
	"dxp/message"
)

// Defaults for the settings that a queue leaves out.
const (
	defaultMaxDeliveries = 10
	defaultBackoff       = time.Second
	defaultMaxBackoff    = time.Minute
	defaultFullWait      = 10 * time.Second
	defaultKeepExpired   = day
)

// Queue holds a queue's settings as they were written.
type Queue struct {
	// Home is the gateway on which the queue lives; "" is the hub.
	Home string `yaml:"home"`

	MaxDeliveries *int     `yaml:"max_deliveries"`
	Backoff       Duration `yaml:"backoff"`
	MaxBackoff    Duration `yaml:"max_backoff"`

	// With no limit, a queue may fill the disk up to the node's reserve.
	MaxMessages int       `yaml:"max_messages"`
	MaxSize     Size      `yaml:"max_size"`
	FullWait    *Duration `yaml:"full_wait"`

	KeepExpired *Duration `yaml:"keep_expired"`
	Keeping

	// Signed refuses a message without its sender's valid signature.
	Signed bool `yaml:"signed"`
}

// Redelivery returns the queue's settings with the defaults filled in. A maxDeliveries of 0 is no limit.
// A default gives way to the other wait, so backoff never exceeds maxBackoff.
func (q Queue) Redelivery() (maxDeliveries int, backoff, maxBackoff time.Duration) {
	maxDeliveries = defaultMaxDeliveries
	if q.MaxDeliveries != nil {
		maxDeliveries = *q.MaxDeliveries
	}
	backoff = cmp.Or(time.Duration(q.Backoff), defaultBackoff)
	maxBackoff = cmp.Or(time.Duration(q.MaxBackoff), max(backoff, defaultMaxBackoff))
	return maxDeliveries, min(backoff, maxBackoff), maxBackoff
}

// WaitWhenFull returns how long a sender waits for room before it is refused.
func (q Queue) WaitWhenFull() time.Duration { return q.FullWait.or(defaultFullWait) }

// ExpiredRetention returns how long an expired message stays among the dead letters.
func (q Queue) ExpiredRetention() time.Duration { return q.KeepExpired.or(defaultKeepExpired) }

// Topic holds the settings of the subscriptions that clients make to a topic by its name.
type Topic struct{ Queue }

// Subscription is a queue that topics feed. It is durable from the start.
type Subscription struct {
	Topic    string `yaml:"topic"` // a bare name, or a pattern
	Selector string `yaml:"selector"`
	Queue
}

// Pattern returns the topics that feed the subscription.
func (s Subscription) Pattern() (message.Destination, error) {
	return message.ParsePattern("topic/" + strings.TrimPrefix(s.Topic, "topic/"))
}

// Readable returns the settings of what is read as queue/name: a queue or a subscription.
func (d *Document) Readable(name string) (Queue, bool) {
	if s, declared := d.Subscriptions[name]; declared {
		return s.Queue, true
	}
	if q, declared := d.Queues[name]; declared {
		return q, true
	}
	return d.publicationQueue(name)
}

// AllReadable returns every queue and subscription, those of publications too.
func (d *Document) AllReadable() map[string]Queue {
	all := make(map[string]Queue, len(d.Queues)+len(d.Subscriptions))
	for name, p := range d.Publications {
		maps.Copy(all, p.queues(name, d.homeOfPublication(p)))
	}
	maps.Copy(all, d.Queues)
	for name, s := range d.Subscriptions {
		all[name] = s.Queue
	}
	return all
}

func (c checker) queue(at path, q Queue) {
	c.keeping(at, q.Keeping)
	c.home(at.to("home"), q.Home)
	if q.MaxBackoff != 0 && q.Backoff > q.MaxBackoff {
		c.at(at.to("max_backoff"), "%v is less than backoff, which is %v", q.MaxBackoff, q.Backoff)
	}
}

func (c checker) topic(at path, t Topic) {
	if (message.Destination{Kind: message.Topic, Name: at[1]}).HasWildcard() {
		c.at(at, "a topic's name cannot have a wildcard as a word: patterns are for subscriptions")
	}
	c.homeless(at, t.Queue, message.Topic)
	c.queue(at, t.Queue)
}

func (c checker) subscription(at path, s Subscription) {
	if _, taken := c.doc.Queues[at[1]]; taken {
		c.at(at, "a queue has this name too, and both would be read as queue/%s: rename one", at[1])
	}
	if c.required(at, "topic", s.Topic) {
		if pattern, err := s.Pattern(); err != nil {
			c.at(at.to("topic"), "%v", err)
		} else if !pattern.HasWildcard() {
			reference(c, at.to("topic"), "topic", pattern.Name, c.doc.Topics)
		}
	}
	if _, err := selector.Parse(s.Selector); err != nil {
		c.at(at.to("selector"), "%v", err)
	}
	c.queue(at, s.Queue)
}
