package exchange

import (
	"slices"
	"strings"

	"dxp/internal/broker"
	"dxp/internal/codec"
	"dxp/internal/config"
	"dxp/message"
)

// maxHops is far more than any path through the tree, so only a loop reaches it.
const maxHops = 4 * config.MaxDepth

// transit is what a message carries for the nodes on its way, in message.Message.Transit. Its legs
// are fixed when a node stores it, so a later change of routes neither repeats nor skips one.
type transit struct {
	// legs are its queues, or for a request its apps, that lie behind a link. Topics need none:
	// their messages spread to wherever they are wanted, and never back.
	legs     []leg
	legsOnly bool // the topics among its destinations have been served
	taken    bool // another node has a copy, so it is not a message that nobody wanted
	watch    broker.Watch
	hops     int
	// addressee is set on a reply or a notice.
	addressee addressee
	// verdict is set on the answer to a synchronous call.
	verdict verdict
}

type leg struct{ link, to string }

// addressee is who is to get the replies and notices about a message.
type addressee struct {
	node    string // "" for this one
	app     string
	replyTo string
}

type verdict uint8

// The numbers pass between nodes.
const (
	replied verdict = iota + 1
	refused
	unreachable
)

func (t *transit) append(b []byte) []byte {
	var flags byte
	if t.legsOnly {
		flags |= 1
	}
	if t.taken {
		flags |= 2
	}
	b = codec.AppendCount(codec.AppendUint(append(b, flags, byte(t.verdict)), uint64(t.watch)), t.hops)
	b = codec.AppendBytes(codec.AppendBytes(codec.AppendBytes(b, t.addressee.node), t.addressee.app), t.addressee.replyTo)
	b = codec.AppendCount(b, len(t.legs))
	for _, l := range t.legs {
		b = codec.AppendBytes(codec.AppendBytes(b, l.link), l.to)
	}
	return b
}

func readTransit(raw []byte) (t transit, err error) {
	if len(raw) == 0 {
		return t, nil
	}
	r := codec.NewReader(raw)
	flags := r.Byte()
	t.legsOnly, t.taken, t.verdict = flags&1 != 0, flags&2 != 0, verdict(r.Byte())
	t.watch, t.hops = broker.Watch(r.Uint()), int(min(r.Uint(), maxHops))
	t.addressee = addressee{node: r.Text(), app: r.Text(), replyTo: r.Text()}
	for range r.Count() {
		t.legs = append(t.legs, leg{link: r.Text(), to: r.Text()})
	}
	return t, r.Err()
}

// on returns the legs that cross one link.
func (t *transit) on(link string) []leg {
	return slices.DeleteFunc(slices.Clone(t.legs), func(l leg) bool { return l.link != link })
}

// All below is called with the broker locked.

// receiversOf returns the apps that the session's requests of a type go to.
func (s *Session) receiversOf(n *network, typeName string) []receiver {
	if s.came == nil {
		return n.receivers[typeName]
	}
	return slices.DeleteFunc(slices.Clone(n.receivers[typeName]), func(r receiver) bool {
		return !slices.ContainsFunc(s.came.legs, func(l leg) bool { return l.to == r.app })
	})
}

func (s *Session) legsTo(n *network, to []message.Destination) (legs []leg) {
	for _, d := range to {
		if link := n.linkFor(d); link != "" {
			legs = append(legs, leg{link, d.String()})
		} else if d.Kind == message.Type {
			for _, r := range s.receiversOf(n, d.Name) {
				if r.link != "" {
					legs = append(legs, leg{r.link, r.app})
				}
			}
		}
	}
	return legs
}

// transitSoFar returns what a message of the session's takes over from the node before.
func (s *Session) transitSoFar() (t transit) {
	if s.came != nil {
		t.legsOnly, t.taken, t.hops = s.came.legsOnly, s.came.taken, s.came.hops
	}
	return t
}

// setTransit prepares a run that has just been routed for the links that it is to cross.
func (o *outgoing) setTransit(send *broker.Send) {
	s, n := o.session, o.session.x.access.Load().net
	if !n.linked() || !slices.ContainsFunc(send.Queues, func(queue string) bool { return strings.HasPrefix(queue, broker.TransitPrefix) }) {
		return
	}
	t := s.transitSoFar()
	t.legs, t.watch, t.taken = s.legsTo(n, o.to), send.Watch, t.taken || len(send.Queues) > 1
	if o.call != nil {
		o.call.legs = t.legs
	}
	raw := t.append(nil)
	for i := range send.Messages {
		send.Messages[i].Transit = raw
	}
}

// handleLinkFailure tells the sender of a message that has become a dead letter on a link.
func (x *Exchange) handleLinkFailure(event broker.Event, about *message.Message) {
	link, calls, _ := splitLinkQueue(event.Queue)
	t, _ := readTransit(about.Transit) // this node wrote it
	switch unasked := t.watch&broker.WatchFailed == 0; {
	case calls:
		x.broker.Drop(event.Queue, []uint64{event.About}) // its caller is told at once
		if c := x.calls[about.ID]; c != nil && event.Reason != broker.ReasonExpired {
			x.cutOffCall(c, link, event.Reason)
		}
	case strings.Contains(about.Sender, ":"): // a part of a node, which reads no notices
	case isRequest(about):
		for _, l := range t.on(link) {
			x.sendNotice(event, about, l.to)
		}
	case unasked && event.Reason == broker.ReasonExpired: // as in any other queue
	default:
		x.sendNotice(event, about, "")
	}
}
