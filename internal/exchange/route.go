package exchange

import (
	"cmp"
	"maps"
	"slices"

	"dxp/internal/envelope"
	"dxp/message"
)

// All here is called with the broker locked.

const reasonNoSubscriber = "its topic had no subscriber that wanted it"

// topicCounts are since the node started.
type topicCounts struct{ published, dropped int64 }

// subscribersOf returns the subscriptions that match a topic and whose apps may read it.
func (x *Exchange) subscribersOf(topic message.Destination) []*subscription {
	subs, known := x.routes[topic]
	if known {
		return subs
	}
	a := x.access.Load()
	for _, sub := range x.subscriptions {
		if sub.pattern.Matches(topic) && (sub.App == "" || topic.Temporary() || (&Session{name: sub.App}).may(a, mayReceive, topic)) {
			subs = append(subs, sub)
		}
	}
	subs = append(subs, x.linkSubscribersOf(a.net, topic)...)
	slices.SortFunc(subs, func(a, b *subscription) int { return cmp.Compare(a.queue, b.queue) })
	x.routes[topic] = subs
	return subs
}

func (x *Exchange) forgetRoutes(sub *subscription) {
	if !sub.pattern.HasWildcard() {
		delete(x.routes, sub.pattern)
		return
	}
	maps.DeleteFunc(x.routes, func(topic message.Destination, _ []*subscription) bool { return sub.pattern.Matches(topic) })
}

// route appends to queues those that m goes to, each once. It also says whether that depends on m.
func (s *Session) route(queues []string, to []message.Destination, m *message.Message) (_ []string, selective bool) {
	x, n := s.x, s.x.access.Load().net
	for _, d := range to {
		if link := n.linkFor(d); link != "" {
			queues = append(queues, linkQueue(link))
			continue
		}
		switch d.Kind {
		case message.Queue:
			queues = append(queues, d.Name)
		case message.TempQueue:
			if x.temporaries[d] != nil {
				queues = append(queues, prefixTemporary+d.Name)
			}
		case message.Type:
			for _, r := range s.receiversOf(n, d.Name) {
				if r.link != "" && m.Properties[message.SynchronousProperty] != nil {
					r.queue += callsSuffix
				}
				queues = append(queues, r.queue)
			}
		case message.Topic, message.TempTopic:
			for _, sub := range x.subscribersOf(d) {
				if sub.wants != nil && !selective {
					selective = true
					x.scratch = envelope.AppendHead(x.scratch[:0], m)
					x.head.ID, x.head.Deliveries = x.idOf(uint64(x.now())), 1
					if m.Node == "" {
						x.head.ID = cmp.Or(m.ID, x.head.ID)
					}
					_ = x.head.Read(x.scratch) // just written
				}
				if !s.isLocalTo(sub) && sub.wants.Match(&x.head) {
					queues = append(queues, sub.queue)
				}
			}
		}
	}
	if len(queues) > 1 && (len(to) > 1 || n.linked()) {
		slices.Sort(queues)
		queues = slices.Compact(queues)
	}
	return queues, selective
}

// isLocalTo reports whether a subscription refuses this session's messages as its own.
func (s *Session) isLocalTo(sub *subscription) bool {
	switch {
	case s.came != nil:
		return sub.link == s.came.link // whatever is behind that has had it
	case !sub.NoLocal || sub.App != s.name:
		return false
	case sub.Durable && sub.ClientID != "":
		return sub.ClientID == s.clientID
	default:
		return sub.connection == s.connection && s.connection != ""
	}
}

func (x *Exchange) countPublished(to []message.Destination, messages int, dropped bool) {
	for _, d := range to {
		if d.Kind != message.Topic {
			continue
		}
		counts := x.topics[d.Name]
		if counts.published += int64(messages); dropped {
			counts.dropped += int64(messages)
		}
		x.topics[d.Name] = counts
	}
}
