package exchange

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/codec"
	"dxp/internal/config"
	"dxp/internal/envelope"
	"dxp/internal/journal"
	"dxp/message"
)

// Link is this node's end of one connection to its parent or to a child.
//
// A message crosses exactly once because the node that takes it stores a receipt in the same write,
// and keeps that until the other has removed its own copy for good. A new connection starts by
// exchanging receipts, so nothing that has arrived is ever sent again.
type Link struct {
	// Name is the child's, or config.Parent.
	Name string
	// Messages and Calls yield what is to cross, once Resume has returned.
	Messages, Calls *Consumer

	x       *Exchange
	account *Session // the child's
	peer    message.Incarnation
	wake    chan struct{}
	bodies  map[string]*Partial // that are arriving, by key
	kept    keptReceipts

	partOf  *access // what the last part was made from
	partSum message.Digest
	packed  struct{ from, to []byte } // the last transit that Pack rewrote
}

// CheckGateway says why the account may not open a link to this node.
func (s *Session) CheckGateway() error {
	a := s.x.access.Load()
	if err := s.checkKey(a); err != nil {
		return err
	}
	if !slices.Contains(a.net.children, s.name) {
		return fault.New(fault.Forbidden, "%s is not a gateway below %s: list it under gateways, and give --parent the profile that 'dxp key' prints for it", s.name, a.net.self)
	}
	return nil
}

// AcceptLink opens the link to the gateway whose session this is. An earlier one must be closed.
func (s *Session) AcceptLink(peer message.Incarnation) (*Link, error) {
	if err := s.CheckGateway(); err != nil {
		return nil, err
	}
	return &Link{Name: s.name, x: s.x, account: s, peer: peer, wake: make(chan struct{}, 1)}, nil
}

// ParentLink opens a gateway's link to its parent. An earlier one must be closed.
func (x *Exchange) ParentLink(peer message.Incarnation) *Link {
	return &Link{Name: config.Parent, x: x, peer: peer, wake: make(chan struct{}, 1)}
}

// Ready signals that a consumer, Part or Demand may have news.
func (l *Link) Ready() <-chan struct{} { return l.wake }

// Settings returns the link's limits, which may change at any time.
func (l *Link) Settings() config.Gateway { return l.x.access.Load().net.settingsOf(l.Name) }

// Resume removes what the other node's receipts name, even from the dead letters, and then starts
// the consumers. Once it returns, those receipts can be forgotten.
func (l *Link) Resume(ctx context.Context, receipts []Receipt) error {
	x, queue := l.x, linkQueue(l.Name)
	x.adminMu.Lock() // keeps a retry of dead letters out
	err := x.commit(ctx, func() {
		for _, receipt := range receipts {
			x.broker.Discharge(queue, receipt.Tags)
		}
	})
	x.adminMu.Unlock()
	if err != nil {
		return err
	}
	x.lock()
	defer x.unlock()
	if x.consumers == nil {
		return journal.ErrClosed
	}
	l.Messages, l.Calls = x.consumeOwn(queue, l.wake), x.consumeOwn(queue+callsSuffix, l.wake)
	x.links[l.Name] = l
	x.broker.Shut(l.Calls.queue, "")
	return nil
}

// SetSilent says whether the other node has not been heard for a while. Calls then fail at once.
func (l *Link) SetSilent(silent bool) {
	l.x.lock()
	defer l.x.unlock()
	if silent {
		l.x.shutCalls(l.Name)
	} else {
		l.x.broker.Shut(l.Calls.queue, "")
	}
}

// shutCalls fails the calls that wait for a link, and those to come. It is called with the broker locked.
func (x *Exchange) shutCalls(link string) {
	reason := x.access.Load().net.describe(link) + " is down"
	x.broker.Shut(linkQueue(link)+callsSuffix, reason)
	for _, c := range x.calls {
		x.cutOffCall(c, link, reason)
	}
}

// Close returns what has not been settled to its place. Nothing else may be using the link.
func (l *Link) Close() {
	for _, body := range l.bodies {
		body.Close()
	}
	if l.Messages == nil {
		return
	}
	l.Messages.Close()
	x := l.x
	x.lock()
	defer x.unlock()
	x.shutCalls(l.Name) // first, as a call is never sent twice
	if l.Calls.err == nil {
		l.Calls.end(errConsumerClosed, false)
	}
	delete(x.links, l.Name)
	x.leaveSeats(l.Name)
}

// NextNumber returns a number for a parcel, which no other of this node's has had.
func (l *Link) NextNumber() uint64 {
	l.x.lock()
	defer l.x.unlock()
	return l.x.broker.NextSeq()
}

// Pack adds a delivery of one of the link's consumers to a parcel's content. A blob must have been
// sent before, under its BodyKey. It is for one goroutine.
func (l *Link) Pack(content []byte, d *Delivery) []byte {
	x, m := l.x, d.Message
	x.stampNode(&m)
	if m.Delay = 0; m.TTL > 0 { // it has waited out its delay here
		m.TTL = min(m.TTL, max(m.Expires().Sub(x.Now()), time.Microsecond))
	}
	if len(m.Transit) == 0 || !slices.Equal(m.Transit, l.packed.from) {
		l.packed.from, l.packed.to = append(l.packed.from[:0], m.Transit...), l.onward(l.packed.to[:0], &m)
	}
	m.Transit = l.packed.to
	content = append(codec.AppendUint(content, d.Tag), 0, 0, 0, 0)
	start := len(content)
	content = envelope.Append(content, &m)
	binary.LittleEndian.PutUint32(content[start-4:], uint32(len(content)-start))
	return content
}

// stampNode has a message that is to leave its first node keep its id.
func (x *Exchange) stampNode(m *message.Message) {
	if m.Node != "" {
		return
	}
	if m.Node = x.Name(); m.Sender == config.Admin && x.Gateway != "" {
		m.Sender = x.Gateway // only the hub has the administrator
	}
}

// onward appends the transit of m as the next node is to see it.
func (l *Link) onward(b []byte, m *message.Message) []byte {
	t, _ := readTransit(m.Transit) // this node wrote it
	if len(m.Transit) == 0 {       // a dead letter that had nowhere to go, and has been retried
		to, _ := message.ParseDestinations(m.Destination)
		t.legs = l.x.System().legsTo(l.x.access.Load().net, slices.DeleteFunc(to, func(d message.Destination) bool { return d.Kind != message.Type }))
	}
	t.legs = t.on(l.Name)
	t.hops++
	return t.append(b)
}

// BodyKey names the blob of a delivery while it crosses, also after either node has restarted.
func BodyKey(tag uint64, body *message.Blob) string {
	return fmt.Sprintf("%d-%x", tag, body.SHA256[:12])
}

// bodyOwner is the name under which the link's unfinished blobs are kept.
func (l *Link) bodyOwner() *Session { return l.x.As(linkQueue(l.Name)) }

// Bodies returns, by key, how many bytes of each unfinished blob are here.
func (l *Link) Bodies() map[string]int64 {
	offsets := map[string]int64{}
	for _, status := range l.x.partials.list(l.bodyOwner().name) {
		offsets[status.Key] = status.Offset
	}
	return offsets
}

// maxArriving is how many blobs may be open on one link.
const maxArriving = 128

// WriteBody stores a piece of a blob, and waits while the disk is full. It and Store are for one goroutine.
func (l *Link) WriteBody(ctx context.Context, key string, size, offset int64, data []byte) error {
	body, err := l.openBody(ctx, key, size, offset)
	if err != nil {
		return err
	}
	return l.x.whenThereIsRoom(ctx, func() error {
		_, err := body.Write(data)
		return err
	})
}

func (l *Link) openBody(ctx context.Context, key string, size, offset int64) (*Partial, error) {
	if body := l.bodies[key]; body != nil && offset > 0 {
		return body, nil
	}
	if key == "" || len(key) > maxPartialKey || len(l.bodies) >= maxArriving || strings.ToValidUTF8(key, "") != key {
		return nil, fault.New(fault.Invalid, "a body on a link has a key of up to %d bytes, and at most %d cross at a time", maxPartialKey, maxArriving)
	}
	x, owner := l.x, l.bodyOwner()
	e, release, err := x.partials.take(ctx, owner.name, key)
	if err != nil {
		return nil, err
	}
	defer release()
	if offset == 0 {
		if err = x.makeRoomForPartial(owner.name); err == nil {
			err = x.createPartial(e, partialLabel{PartialStatus: PartialStatus{App: owner.name, Key: key, Size: size}})
		}
	} else if e.label == nil || x.reopen(e) != nil || e.open == nil || e.open.Offset() != offset {
		err = fault.New(fault.Unavailable, "the start of a large body is no longer here, so it must be sent again")
	}
	if err != nil {
		return nil, err
	}
	if l.bodies == nil {
		l.bodies = map[string]*Partial{}
	}
	l.bodies[key] = owner.hold(e, key)
	return l.bodies[key], nil
}

// DropBody deletes an unfinished blob whose message has been given up on.
func (l *Link) DropBody(key string) {
	if body := l.bodies[key]; body != nil {
		_ = body.Abort() // what is left of it expires
		delete(l.bodies, key)
	}
}

// takeBody makes a blob of a body that has arrived whole. Its partial stays until the blob's message is stored.
func (l *Link) takeBody(ctx context.Context, key string, sent *message.Blob) (body *message.Blob, partial *Partial, err error) {
	if partial, err = l.openBody(ctx, key, sent.Size, sent.Size); err != nil {
		return nil, nil, err
	}
	delete(l.bodies, key)
	err = partial.do(func(e *partialEntry) error {
		if e.open.Offset() != sent.Size || e.open.Sum() != sent.SHA256 {
			return fault.New(fault.Damaged, "its body did not match its SHA-256 when it arrived at %s", l.x.Name())
		}
		body = &message.Blob{Size: sent.Size, SHA256: sent.SHA256}
		if err := e.open.Sync(); err != nil {
			return err
		}
		body.Number, err = l.x.blobs.Link(e.open.Path())
		return err
	})
	return body, partial, err
}

// fullPause is the wait before a link looks again for room on the disk.
const fullPause = 200 * time.Millisecond

// whenThereIsRoom repeats what the disk's reserve refuses: a link's messages have been acknowledged already.
func (x *Exchange) whenThereIsRoom(ctx context.Context, write func() error) error {
	for {
		if err := write(); fault.CodeOf(err) != fault.Full || x.journal.Room(MaxParcel) == nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(fullPause):
		}
	}
}
