package exchange

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"dxp/fault"
	"dxp/internal/codec"
	"dxp/internal/config"
	"dxp/internal/envelope"
	"dxp/message"
)

// MaxParcel is the largest content of a parcel. One message always fits.
const MaxParcel = 7 << 20

const (
	// MaxParcelMessages bounds the memory that a parcel of tiny messages takes once it is unpacked.
	MaxParcelMessages = 8192
	// maxRefusal, in bytes, lets the refusals of a whole parcel fit one frame.
	maxRefusal = 480
	// maxAddressing bounds the names that a message keeps from link to link, so that it fits the next one's parcel.
	maxAddressing = 256 << 10
)

// Parcel is messages that cross a link together, as Pack has added them.
type Parcel struct {
	Number  uint64
	Calls   bool // they come from Link.Calls, and get no receipt
	Content []byte
}

// Refusal says why a node will not take a message of a parcel.
type Refusal struct {
	Tag    uint64
	Reason string
}

// Arrival is a parcel on its way to the disk.
type Arrival struct {
	pending  *Pending
	refusals []Refusal
	partials []*Partial
}

// Wait returns once all of the parcel is stored, except the messages that it lists.
func (a *Arrival) Wait(ctx context.Context) ([]Refusal, error) {
	_, err := a.pending.Wait(ctx)
	a.finish(err == nil)
	return a.refusals, err
}

func (a *Arrival) finish(stored bool) {
	for _, partial := range a.partials {
		if stored {
			_ = partial.Abort() // what is left of it expires
		}
		partial.Close()
	}
}

// came is how the messages of a session have reached this node.
type came struct {
	link string
	transit
	// trusted is set for what the parent sends, and for what a gateway hands back.
	trusted bool
}

// Store starts storing a parcel, whose content it keeps, and waits only for the disk. The limits
// of queues do not apply, since the senders have had their answer.
func (l *Link) Store(ctx context.Context, parcel Parcel) (*Arrival, error) {
	x := l.x
	tags, messages, err := unpack(parcel.Content)
	if err == nil && l.account != nil {
		err = l.account.CheckGateway()
	}
	if err == nil && !parcel.Calls {
		err = l.checkKept()
	}
	if err == nil {
		err = x.whenThereIsRoom(ctx, func() error { return x.journal.Room(int64(len(parcel.Content))) })
	}
	if err != nil {
		return nil, err
	}
	a := &Arrival{pending: x.newPending(nil)}
	var runs []*outgoing
	stored := make([]uint64, 0, len(tags))
	for start, end := 0, 0; start < len(messages) && err == nil; start = end {
		for end++; end < len(messages) && !parcel.Calls && travelTogether(&messages[start], &messages[end]); {
			end++
		}
		o := l.prepareRun(ctx, a, messages[start:end], tags[start], parcel.Calls)
		runs = append(runs, o)
		for i, result := range o.results {
			switch fault.CodeOf(result.Err) {
			case "":
				stored = append(stored, tags[start+i])
			case fault.Full, fault.Unavailable, fault.Internal: // it passes, so the next connection tries again
				err = result.Err
			default:
				reason := x.Name() + " refused it: " + result.Err.Error()
				a.refusals = append(a.refusals, Refusal{tags[start+i], strings.ToValidUTF8(reason[:min(len(reason), maxRefusal)], "")})
			}
		}
	}
	weight := min(int64(len(parcel.Content)), maxUnwritten)
	if err == nil {
		err = x.reserve(ctx, weight)
	}
	if err != nil {
		for _, o := range runs {
			o.refuseRest(err)
		}
		a.finish(false)
		return nil, err
	}

	x.lock()
	defer x.unlock()
	if parcel.Calls {
		for _, o := range runs {
			x.storeRuns(o, a.pending, false)
		}
		x.unwritten.Release(weight)
		a.pending.finishOne()
		return a, nil
	}
	x.journal.Atomically(func() {
		for _, o := range runs {
			x.storeRuns(o, a.pending, true)
		}
		l.keepReceipt(parcel.Number, stored)
		x.flush()
	}, commitTicket{a.pending, weight})
	return a, nil
}

func unpack(content []byte) (tags []uint64, messages []message.Message, err error) {
	var envelopes [][]byte
	r := codec.NewReader(content)
	for r.Len() > 0 && r.Err() == nil && len(tags) <= MaxParcelMessages {
		tags = append(tags, r.Uint())
		if size := r.Fixed(4); size != nil {
			envelopes = append(envelopes, r.Fixed(int(min(binary.LittleEndian.Uint32(size), MaxParcel))))
		}
	}
	if len(tags) > MaxParcelMessages {
		return nil, nil, fault.New(fault.Invalid, "a parcel on a link holds at most %d messages", MaxParcelMessages)
	}
	messages, err = make([]message.Message, len(envelopes)), r.Err()
	for i := 0; i < len(messages) && err == nil; i++ {
		err = envelope.Decode(envelopes[i], &messages[i])
	}
	if err != nil {
		return nil, nil, fault.New(fault.Invalid, "a parcel on a link cannot be read: %v", err)
	}
	return tags, messages, nil
}

// travelTogether reports whether two messages can be checked and routed as one batch.
func travelTogether(a, b *message.Message) bool {
	return a.Blob == nil && b.Blob == nil && a.Sender == b.Sender && a.Node == b.Node && a.Destination == b.Destination && bytes.Equal(a.Transit, b.Transit)
}

// prepareRun is prepareBatch for messages that have arrived together.
func (l *Link) prepareRun(ctx context.Context, a *Arrival, messages []message.Message, tag uint64, calls bool) *outgoing {
	first := &messages[0]
	s := &Session{x: l.x, name: first.Sender, came: &came{link: l.Name}}
	o := &outgoing{Batch: &Batch{Messages: messages}, session: s, results: make([]Result, len(messages))}
	var err error
	if sent := first.Blob; sent != nil {
		var partial *Partial
		if first.Blob, partial, err = l.takeBody(ctx, BodyKey(tag, sent), sent); partial != nil {
			a.partials = append(a.partials, partial)
		}
		if err != nil {
			first.Blob = nil
		}
	}
	if err == nil {
		err = o.admitRun(calls)
	}
	if err != nil {
		o.refuseRest(err)
		return o
	}
	for i := range messages {
		if err := o.prepare(i); err != nil {
			o.refuse(i, err)
		}
	}
	return o
}

// admitRun works out where a run goes, and applies the rules that hold for all of it.
func (o *outgoing) admitRun(calls bool) (err error) {
	s, first := o.session, &o.Messages[0]
	a, c := s.x.access.Load(), s.came
	if c.transit, err = readTransit(first.Transit); err != nil || first.Node == "" || checkLabel("sender's name", first.Sender) != nil {
		return fault.New(fault.Invalid, "it does not say where it is from, or where it is going")
	}
	if to := c.addressee; len(first.Node)+len(first.Destination)+len(to.node)+len(to.app)+len(to.replyTo) > maxAddressing || to.app != "" && to.node == "" {
		return fault.New(fault.Invalid, "no node addresses a message in this way")
	}
	if c.hops >= maxHops {
		return fault.New(fault.Invalid, "it has crossed %d links, so the routes form a loop: check the gateways' parents", c.hops)
	}
	if calls != (c.verdict != 0 || isRequest(first) && first.Properties[message.SynchronousProperty] != nil) {
		return fault.New(fault.Invalid, "only synchronous calls take a link's second queue")
	}
	if c.verdict != 0 && first.Blob != nil {
		return fault.New(fault.Invalid, "the answer to a call carries its own body")
	} else if c.verdict != 0 {
		return nil // the call itself knows who owes an answer, and behind which link
	}
	if o.to, err = c.destinations(first); err != nil {
		return err
	}
	c.trusted = c.link == config.Parent || c.handsBack(a.net, o.to)
	if !c.trusted {
		if err := s.speakFor(a.net, first.Node); err != nil {
			return err
		}
	}
	for _, d := range o.to {
		if err := s.admitTo(a, d); err != nil {
			return err
		}
	}
	if !isRequest(first) || c.addressee.app != "" {
		return nil
	}
	if o.requestType = s.x.access.Load().types[o.to[0].Name]; o.requestType == nil || len(s.receiversOf(a.net, o.to[0].Name)) == 0 {
		return fault.New(fault.NotFound, "the apps that it was meant for no longer receive %s", o.to[0])
	}
	if calls {
		o.call = &call{CallOptions: CallOptions{Timeout: min(max(first.TTL, 1), MaxCallTimeout)}, back: c.link}
		o.call.describe(first, o.to[0].Name)
		s.x.mu.Lock()
		defer s.x.mu.Unlock()
		if s.x.calls[first.ID] != nil {
			return fault.New(fault.Conflict, "the call has passed this node before, as its app has just moved")
		}
		return s.x.admitCall(s.name)
	}
	return nil
}

// destinations returns where a message is to go from here. A reply or a notice has none.
func (c *came) destinations(m *message.Message) (to []message.Destination, err error) {
	if c.addressee.app != "" {
		return nil, nil
	}
	if isRequest(m) {
		d, err := message.ParseDestination(m.Destination)
		return []message.Destination{d}, err
	}
	for _, l := range c.legs {
		d, err := message.ParseDestination(l.to)
		if err != nil || d.Kind != message.Queue && !d.Temporary() || len(to) == message.MaxDestinations {
			return nil, fault.New(fault.Invalid, "%.300q is not a destination that a link can name", l.to)
		}
		to = append(to, d)
	}
	if m.Destination != "" && !c.legsOnly {
		all, err := message.ParseDestinations(m.Destination)
		if err != nil {
			return nil, err
		}
		to = append(to, slices.DeleteFunc(all, func(d message.Destination) bool { return d.Kind != message.Topic })...)
	}
	if len(to) == 0 {
		return nil, fault.New(fault.Invalid, "it has no destination")
	}
	return to, nil
}

// handsBack reports whether a gateway is only passing on what was sent to a queue that has left it.
func (c *came) handsBack(n *network, to []message.Destination) bool {
	if len(to) != 1 || len(c.legs) == 0 {
		return false
	}
	if to[0].Kind == message.Type {
		return !slices.ContainsFunc(c.legs, func(l leg) bool { return !n.livedBehind(c.link, requestQueue(l.to, to[0].Name)) })
	}
	return to[0].Kind == message.Queue && n.livedBehind(c.link, to[0].Name)
}

// speakFor says why a gateway may not send in the session's name. Its own workers and its
// administrator have names that no app can have, and get the rights of its apps together.
func (s *Session) speakFor(n *network, node string) error {
	doc := n.state.Document()
	switch {
	case n.below[node] != s.came.link:
		return fault.New(fault.Forbidden, "the gateway %s may not speak for the node %.200q, which is not behind it", s.came.link, node)
	case s.name == NodeName && s.came.addressee.app != "":
	case s.name == node || strings.Contains(s.name, ":") && s.name != NodeName:
		s.rights = new(doc.RightsOf(node))
	case !slices.Contains(doc.Apps[s.name].Gateways, node):
		return fault.New(fault.Forbidden, "the gateway %s may not speak for %s: add it to the app's gateways", node, s.name)
	}
	return nil
}

func (s *Session) admitTo(a *access, d message.Destination) error {
	if !s.came.trusted {
		return s.use(d, maySend)
	}
	if _, declared := a.state.Document().Readable(d.Name); d.Kind == message.Queue && !declared {
		return fault.New(fault.NotFound, "there is no %s here", d)
	}
	return nil
}

// checkAddressed says why a reply or a notice from another node cannot be passed on or stored.
func (s *Session) checkAddressed(m *message.Message) error {
	a, to := s.x.access.Load(), s.came.addressee
	requestType := message.Destination{Kind: message.Type, Name: typeOf(m)}
	_, isApp := a.state.Document().Apps[to.app]
	switch {
	case m.About().IsZero() || (m.Status() == message.Replied) == (s.name == NodeName):
		return fault.New(fault.Invalid, "it is addressed as a reply or a notice, and is neither")
	case !s.came.trusted && s.name != NodeName && !s.may(a, mayReceive, requestType):
		return s.forbidden(mayReceive, requestType)
	case a.net.wayTo(to.node) == "" && !isApp && a.users[to.app].Role == "" && to.app != a.net.self:
		return fault.New(fault.NotFound, "there is no app %.200q to give it to", to.app)
	}
	return nil
}

// storeAddressed is storeRuns for replies and notices from another node.
func (x *Exchange) storeAddressed(o *outgoing, p *Pending) {
	for c := o.session.came; o.next < len(o.Messages); o.next++ {
		switch m := &o.Messages[o.next]; {
		case o.results[o.next] != (Result{}):
		case c.verdict != 0:
			x.takeVerdict(c, m)
			x.discard(o.Messages[o.next : o.next+1])
		default:
			send := o.sendBack(c.addressee, m.About())
			x.storeRun(o, p, &send, o.results[o.next:o.next+1], true)
		}
	}
}
