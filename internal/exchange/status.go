package exchange

import (
	"maps"
	"slices"
	"strings"
	"time"

	"dxp/internal/broker"
	"dxp/internal/disk"
	"dxp/message"
)

// Status is the state of the core at one moment.
type Status struct {
	Queues []QueueStatus
	Topics []TopicStatus
	Types  []TypeStatus
	// These are zero for an app.
	JournalBytes, FreeBytes int64
	DiskFull                bool // senders are being refused
}

// QueueStatus describes a queue.
type QueueStatus struct {
	broker.QueueStatus
	OldestAge time.Duration
	// These are set for a subscription.
	Topic, Selector string
}

// TypeStatus describes a type of request. Its counts are since the node started.
type TypeStatus struct {
	Name                                string
	Receivers                           []string
	Requests, Replies, Invalid, Overdue int64
}

// TopicStatus describes a topic. Its counts are since the node started.
type TopicStatus struct {
	Name               string
	Subscriptions      int
	Published, Dropped int64 // a message that no subscription wants is dropped
}

// Status describes the node to a user, and to an app the queues that it may use.
func (s *Session) Status() (Status, error) {
	x := s.x
	a := x.access.Load()
	if err := s.checkKey(a); err != nil {
		return Status{}, err
	}
	status := s.destinationStatus(a)
	var err error
	if s.Can(View) {
		status.JournalBytes, status.DiskFull = x.journal.Usage().Total, x.journal.Room(0) != nil
		status.FreeBytes, _, err = disk.Space(x.Dir)
	}
	return status, err
}

func (s *Session) destinationStatus(a *access) (status Status) {
	x, doc := s.x, a.state.Document()
	usable := func(d message.Destination) bool { return s.may(a, maySend, d) || s.may(a, mayList, d) }
	x.lock()
	defer x.unlock()
	for _, q := range x.broker.Status() {
		_, exists := doc.Readable(q.Name)
		visible := usable(message.Destination{Kind: message.Queue, Name: q.Name})
		if isOwnQueue(q.Name) {
			owner, known := x.ownerOf(q.Name)
			exists, visible = known && (x.subscriptions[q.Name] != nil || q.Consumers > 0 || strings.HasPrefix(q.Name, prefixTemporary)), known && (owner == s.name || s.has(a, View))
		}
		if a.net.linkFor(message.Destination{Kind: message.Queue, Name: q.Name}) != "" && !isOwnQueue(q.Name) || strings.HasSuffix(q.Name, callsSuffix) && strings.HasPrefix(q.Name, broker.TransitPrefix) {
			exists = false
		}
		// A send can slip into a queue just as it is removed, and must stay in sight.
		if !visible || !exists && q.Bytes == 0 && q.Dead == 0 {
			continue
		}
		queue := QueueStatus{QueueStatus: q}
		if q.Oldest != 0 {
			queue.OldestAge = max(0, x.Now().Sub(timeOf(q.Oldest)))
		}
		if sub := x.subscriptions[q.Name]; sub != nil {
			queue.Topic, queue.Selector = sub.Topic, sub.Selector
		}
		status.Queues = append(status.Queues, queue)
	}
	for _, name := range slices.Sorted(maps.Keys(doc.Topics)) {
		if topic := (message.Destination{Kind: message.Topic, Name: name}); usable(topic) {
			counts := x.topics[name]
			status.Topics = append(status.Topics, TopicStatus{name, len(x.subscribersOf(topic)), counts.published, counts.dropped})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.types)) {
		if usable(message.Destination{Kind: message.Type, Name: name}) {
			counts := x.countType(name)
			status.Types = append(status.Types, TypeStatus{name, a.net.appsReceiving(name, a.types[name]), counts.requests, counts.replies, counts.invalid, counts.overdue})
		}
	}
	return status
}

func (x *Exchange) queueStatus() []broker.QueueStatus {
	x.lock()
	defer x.unlock()
	return x.broker.Status()
}
