package exchange

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/internal/config"
	"dxp/message"
)

// keepReplies is how long a reply or a notice waits for its app before it expires.
const keepReplies = 7 * 24 * time.Hour

// awaited is a request that awaits an app's reply. With neither an event nor a call, the app has
// answered it already, and is only working on a repeat delivery.
type awaited struct {
	request *message.Message
	event   uint64
	seq     uint64 // the request's on this node
	call    *call
}

// findRequest looks up, by its id, a request that the account was given.
func (s *Session) findRequest(d message.Destination) (*awaited, error) {
	x := s.x
	id, err := message.ParseID(d.Name)
	if err != nil {
		return nil, err
	}
	x.reading.RLock()
	defer x.reading.RUnlock()
	x.mu.Lock()
	found, at := s.lookUpRequest(id)
	x.mu.Unlock()
	if found == nil {
		return nil, fault.New(fault.NotFound, "request %s awaits no reply from %s: it was never given to it, is answered already, or its caller has stopped waiting", id, s.name)
	}
	if found.event != 0 {
		reader := x.newReader()
		defer reader.close()
		found.request = &message.Message{}
		err = reader.read(found.seq, at, found.request)
	}
	return found, err
}

func (s *Session) lookUpRequest(id message.ID) (*awaited, broker.Location) {
	x := s.x
	if c := x.calls[id]; c != nil && slices.Contains(c.owing, s.name) {
		return &awaited{request: &c.request, call: c}, broker.Location{}
	}
	seq := id.Seq
	if as, foreign := x.given[given{id, s.name}]; foreign {
		seq = as.seq
	} else if !x.gave(id) {
		return nil, broker.Location{}
	}
	for _, open := range x.broker.OpenRequests(seq) {
		if app, _, _ := splitRequestQueue(open.Queue); app == s.name {
			return &awaited{event: open.Seq, seq: seq}, open.Location
		}
	}
	for name := range x.access.Load().types {
		if x.broker.Find(requestQueue(s.name, name), seq).Deliveries > 0 {
			return &awaited{}, broker.Location{}
		}
	}
	return nil, broker.Location{}
}

// prepareReply stamps a reply that has passed its Check.
func (o *outgoing) prepareReply(m *message.Message) error {
	request := o.awaited.request
	if request == nil {
		return nil
	}
	asked := m.CorrelationID
	addressTo(m, request, message.Replied)
	m.Properties[message.SenderProperty] = o.session.name
	// JMS has two conventions, and the two ends may have agreed on the other.
	if asked != "" && asked == jmsID(request) {
		m.CorrelationID = asked
	}
	if o.awaited.call == nil {
		return nil
	}
	if m.Size() > MaxCallBody {
		return fault.New(fault.TooLarge, "the reply to a synchronous call is limited to %d MiB: ask for more asynchronously", MaxCallBody>>20)
	}
	if m.Blob != nil {
		body, err := o.session.x.readBody(m)
		if err != nil {
			return err
		}
		o.session.x.removeBlob(m.Blob.Number)
		m.Body, m.Blob = body, nil
	}
	return nil
}

func jmsID(m *message.Message) string { return cmp.Or(m.MessageID, message.JMSPrefix+m.ID.String()) }

// addressTo makes m a reply to a message, or a notice about it.
func addressTo(m, about *message.Message, status message.Status) {
	stamps := map[string]any{message.AboutProperty: about.ID.String(), message.StatusProperty: string(status)}
	if isRequest(about) {
		stamps[message.TypeProperty] = about.Properties[message.TypeProperty]
	}
	restamp(m, stamps)
	about.TraceContext().AddTo(m)
	m.CorrelationID, m.NonPersistent = cmp.Or(about.CorrelationID, jmsID(about)), about.NonPersistent
	m.TTL, m.ReplyTo = cmp.Or(m.TTL, keepReplies), ""
}

func isRequest(m *message.Message) bool {
	return strings.HasPrefix(m.Destination, string(message.Type)+"/")
}

// storeReply is storeRuns for a reply. Only an app's first reply to a request counts.
func (x *Exchange) storeReply(o *outgoing, p *Pending, inTransaction bool) (last *sendTicket) {
	for ; o.next < len(o.Messages); o.next++ {
		a, m := o.awaited, &o.Messages[o.next]
		switch {
		case o.results[o.next] != (Result{}):
		case a.call != nil:
			o.results[o.next] = Result{ID: a.request.ID, Repeat: !x.answerCall(a.call, m)}
		case a.event == 0 || !x.broker.Unfinished(a.event):
			o.results[o.next] = Result{Repeat: true}
			x.discard(o.Messages[o.next : o.next+1])
		default:
			store := func() {
				send := o.sendBack(addresseeOf(a.request), a.request.ID)
				last = x.storeRun(o, p, &send, o.results[o.next:o.next+1], inTransaction)
				x.broker.FinishEvent(a.event)
				x.flush()
			}
			if x.countType(typeOf(a.request)).replies++; inTransaction || m.NonPersistent {
				store()
			} else {
				x.journal.Atomically(store, nil)
			}
		}
	}
	return last
}

func typeOf(request *message.Message) string {
	name, _ := request.Properties[message.TypeProperty].(string)
	return name
}

func addresseeOf(about *message.Message) addressee {
	to := addressee{node: about.Node, app: about.Sender}
	if isRequest(about) {
		to.replyTo = about.ReplyTo
	}
	return to
}

// sendBack returns the next message, a reply or a notice, on its way to the sender of another.
func (o *outgoing) sendBack(to addressee, about message.ID) broker.Send {
	s, m := o.session, &o.Messages[o.next]
	if link := s.x.WayTo(to.node); to.node != "" && link != "" {
		t := s.transitSoFar()
		if t.addressee = to; o.watches != nil {
			t.watch = o.watches[o.next]
		}
		m.Transit = t.append(nil)
		return o.send([]string{linkQueue(link)}, 1)
	}
	send := o.send(s.queuesOf(to, m), 1)
	send.About = about.Seq
	return send
}

// queuesOf returns where a reply or a notice goes on its last node. If a request's reply-to has
// ended, it waits among its sender's replies, unless it is not persistent.
func (s *Session) queuesOf(to addressee, m *message.Message) []string {
	x, a := s.x, s.x.access.Load()
	if to.app == x.Gateway {
		to.app = config.Admin
	}
	if d, err := message.ParseDestination(to.replyTo); err == nil {
		_, declared := a.state.Document().Readable(d.Name)
		there := declared && d.Kind == message.Queue && a.net.linkFor(d) == "" && !a.state.Document().DemandsSignature(d)
		if asker := x.As(to.app); s.came != nil { // another node's word for it is not enough
			there = there && asker.may(a, mayReceive, d) && asker.may(a, maySend, message.Destination{Kind: message.Type, Name: typeOf(m)})
		}
		if t := x.temporaries[d]; there || t != nil && t.session.name == to.app {
			queues, _ := x.System().route(nil, []message.Destination{d}, m)
			return queues
		} else if m.NonPersistent {
			return nil
		}
	}
	return []string{x.repliesOf(to.app)}
}

func (x *Exchange) repliesOf(app string) string {
	queue := prefixReplies + app
	x.configureOnce(queue)
	return queue
}
