package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"math"
	"net"
	"net/url"

	"dxp/internal/endpoint/amqp/frame"
)

const (
	// ioSize is how much a client reads or writes at a time.
	ioSize = 64 << 10
	// ackBatch deliveries share one acknowledgement, unless they have more than ackBytes.
	ackBatch, ackBytes = window / 10, 1 << 20
	// sessionWindow is wide enough never to hold a server back.
	sessionWindow = math.MaxInt32
)

// leanAMQP is an AMQP 1.0 client that leaves as much of the cores as it can to the server.
var leanAMQP = messagingClient{
	sender: func(ctx context.Context, b *broker) (sender, error) {
		l, err := amqpSender(ctx, b.url, b.target)
		if err != nil {
			return nil, err
		}
		if l.usage = b.usage; l.usage.transaction > 0 {
			err = l.attachCoordinator()
		}
		return l, err
	},
	receiver: func(ctx context.Context, b *broker, i int) (receiver, error) {
		source := b.sources[i]
		if selector := b.selector(i); selector != "" {
			source.Filter = selectorFilter(selector)
		}
		return amqpReceiver(ctx, b.url, b.subscriber(i), source)
	},
}

// acks says when to acknowledge all that has come.
type acks struct{ messages, bytes int }

func (a *acks) due(body []byte, last bool) bool {
	if a.messages, a.bytes = a.messages+1, a.bytes+len(body); a.messages < ackBatch && a.bytes < ackBytes && !last {
		return false
	}
	*a = acks{}
	return true
}

// amqpLink is a connection with one session and one link, for one goroutine. A sender may have a
// second link, to the coordinator of transactions.
type amqpLink struct {
	conn net.Conn
	in   *frame.Reader
	out  []byte
	err  error // the first failure to encode or write

	nextID uint32 // of the next transfer, in the link's direction
	room   uint32 // transfers that the server's session still takes
	linkFlow
	coordinator linkFlow

	deliveries uint32 // that have been sent
	unsettled  int
	txn        []byte // the open transaction's id
	head       []byte // the sections before the body that is being sent

	usage      usage
	idPrefix   string
	properties []byte // a section that each message that is sent has
}

// linkFlow is a link's delivery count and its credit.
type linkFlow struct{ count, credit uint32 }

// dialUntil returns a connection that is closed when ctx ends.
func dialUntil(ctx context.Context, address *url.URL) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.Host)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

func amqpSender(ctx context.Context, address *url.URL, target frame.Target) (*amqpLink, error) {
	name := rand.Text()
	l, err := attachAMQP(ctx, address, &frame.Attach{
		Name: name, Role: frame.Sender, Source: &frame.Source{}, Target: &target, InitialDeliveryCount: frame.Some[uint32](0),
	})
	if err == nil {
		l.idPrefix = "ID:" + name + ":"
	}
	return l, err
}

// amqpReceiver uses name as the client id, and for a durable subscription.
func amqpReceiver(ctx context.Context, address *url.URL, name string, source frame.Source) (*amqpLink, error) {
	l, err := attachAMQP(ctx, address, &frame.Attach{Name: name, Role: frame.Receiver, Source: &source, Target: &frame.Target{}})
	if err != nil {
		return nil, err
	}
	l.grant(false)
	return l, l.flush()
}

func attachAMQP(ctx context.Context, address *url.URL, attach *frame.Attach) (*amqpLink, error) {
	conn, err := dialUntil(ctx, address)
	if err != nil {
		return nil, err
	}
	l := &amqpLink{conn: conn, in: frame.NewReader(bufio.NewReaderSize(conn, ioSize))}
	l.in.SetMaxFrameSize(ioSize)
	if _, err := greet[*frame.SASLMechanisms](l, frame.ProtocolSASL); err != nil {
		return nil, err
	}
	password, _ := address.User.Password()
	l.put(&frame.SASLInit{Mechanism: "PLAIN", InitialResponse: []byte("\x00" + address.User.Username() + "\x00" + password)})
	if outcome, err := await[*frame.SASLOutcome](l); err != nil || outcome.Code != frame.SASLOK {
		return nil, errors.Join(errors.New("the login failed"), err)
	}
	begin, err := greet[*frame.Begin](l, frame.ProtocolAMQP,
		&frame.Open{ContainerID: attach.Name, MaxFrameSize: ioSize},
		&frame.Begin{HandleMax: coordinatorHandle, IncomingWindow: sessionWindow, OutgoingWindow: sessionWindow})
	if err != nil {
		return nil, err
	}
	l.room = begin.IncomingWindow
	l.put(attach)
	answer, err := await[*frame.Attach](l)
	if err != nil {
		return nil, err
	}
	if attach.Role == frame.Receiver {
		l.nextID, l.count = begin.NextOutgoingID, answer.InitialDeliveryCount.Value
	}
	if attach.Role == frame.Receiver && answer.Source == nil || attach.Role == frame.Sender && answer.Target == nil {
		_, err = await[*frame.Detach](l)
		return nil, errors.Join(errors.New("the link was refused"), err)
	}
	return l, nil
}

// greet starts a layer of the protocol, and waits for a T.
func greet[T frame.Composite](l *amqpLink, header frame.ProtocolHeader, frames ...frame.Composite) (answer T, err error) {
	l.out = header.Append(l.out)
	for _, body := range frames {
		l.put(body)
	}
	if err := l.flush(); err != nil {
		return answer, err
	}
	if _, err := l.in.ReadProtocolHeader(); err != nil {
		return answer, err
	}
	return await[T](l)
}

// await passes over frames until a T comes.
func await[T frame.Composite](l *amqpLink) (T, error) {
	for {
		f, err := l.read()
		if body, ok := f.Body.(T); ok || err != nil {
			return body, err
		}
	}
}

func (l *amqpLink) put(body frame.Composite) {
	if l.err == nil {
		l.out, l.err = frame.AppendFrame(l.out, 0, body, nil)
	}
}

func (l *amqpLink) flush() error {
	if l.err == nil && len(l.out) > 0 {
		_, l.err = l.conn.Write(l.out)
	}
	l.out = l.out[:0]
	return l.err
}

// read writes what is pending before it waits. It turns the server's complaints into errors.
func (l *amqpLink) read() (frame.Frame, error) {
	if !l.in.Ready() && l.flush() != nil {
		return frame.Frame{}, l.err
	}
	f, err := l.in.Read()
	var complaint *frame.Error
	switch body := f.Body.(type) {
	case *frame.Detach:
		complaint = body.Error
	case *frame.End:
		complaint = body.Error
	case *frame.Close:
		complaint = body.Error
	}
	if complaint != nil {
		err = complaint
	}
	return f, err
}

// grant brings the credit back to a whole window.
func (l *amqpLink) grant(drain bool) {
	l.credit = window
	l.put(&frame.Flow{
		NextIncomingID: frame.Some(l.nextID), IncomingWindow: sessionWindow, OutgoingWindow: sessionWindow,
		Handle: frame.Some[uint32](0), DeliveryCount: frame.Some(l.count), LinkCredit: frame.Some(l.credit), Drain: drain,
	})
}

func (l *amqpLink) take(messages int, w *workload) error {
	var first, last uint32
	var unanswered acks
	var parts []byte // of a message that fills several frames
	for taken := 0; taken < messages; {
		if l.credit <= window/2 && len(parts) == 0 {
			l.grant(false)
			_ = l.flush() // the next read reports a failure
		}
		f, err := l.read()
		if err != nil {
			return err
		}
		transfer, ok := f.Body.(*frame.Transfer)
		if !ok {
			continue
		}
		if transfer.Settled {
			return errors.New("a message came that needs no acknowledgement")
		}
		l.nextID, last = l.nextID+1, transfer.DeliveryID.Or(last)
		if transfer.More || len(parts) > 0 {
			if parts = append(parts, f.Payload...); transfer.More {
				continue
			}
			f.Payload, parts = parts, parts[:0]
		}
		l.count, l.credit = l.count+1, l.credit-1
		sections, err := frame.Split(f.Payload)
		if err != nil {
			return err
		}
		content := frame.Content(sections.Body)
		if err := w.receive(content.Binary()); err != nil {
			return err
		}
		if unanswered.messages == 0 {
			first = last
		}
		if taken++; unanswered.due(sections.Body, taken == messages) {
			l.put(&frame.Disposition{Role: frame.Receiver, First: first, Last: frame.Some(last), Settled: true, State: frame.State{Kind: frame.Accepted}})
		}
	}
	return l.flush()
}

// expectEmpty asks for whatever the source still holds.
func (l *amqpLink) expectEmpty() error {
	l.grant(true)
	for {
		f, err := l.read()
		if err != nil {
			return err
		}
		switch body := f.Body.(type) {
		case *frame.Transfer:
			return errors.New("the server still holds a message")
		case *frame.Flow:
			if body.Handle.Set && body.LinkCredit.Value == 0 {
				return l.finish()
			}
		}
	}
}

// finish leaves a durable subscription in place.
func (l *amqpLink) finish() error {
	l.put(&frame.Detach{})
	if _, err := await[*frame.Detach](l); err != nil {
		return err
	}
	l.put(&frame.Close{})
	_, err := await[*frame.Close](l)
	return err
}
