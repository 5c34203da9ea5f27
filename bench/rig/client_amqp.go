package rig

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
	ackBatch, ackBytes = Window / 10, 1 << 20
	// sessionWindow is wide enough never to hold a server back.
	sessionWindow = math.MaxInt32
)

// LeanAMQP is an AMQP 1.0 client that leaves as much of the cores as it can to the server.
var LeanAMQP = MessagingClient{
	Sender: func(ctx context.Context, b *Broker) (Sender, error) {
		l, err := AMQPSender(ctx, b.URL, b.Target)
		if err != nil {
			return nil, err
		}
		if l.usage = b.Usage; l.usage.Transaction > 0 {
			err = l.attachCoordinator()
		}
		return l, err
	},
	Receiver: func(ctx context.Context, b *Broker, i int) (Receiver, error) {
		source := b.Sources[i]
		if selector := b.selector(i); selector != "" {
			source.Filter = SelectorFilter(selector)
		}
		return AMQPReceiver(ctx, b.URL, b.subscriber(i), source)
	},
}

// AMQPLink is a connection with one session and one link, for one goroutine. A sender may have a
// second link, to the coordinator of transactions.
type AMQPLink struct {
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

	usage      Usage
	idPrefix   string
	Properties []byte // a section that each message that is sent has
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

// AMQPSender attaches a link to the broker's target.
func AMQPSender(ctx context.Context, address *url.URL, target frame.Target) (*AMQPLink, error) {
	name := rand.Text()
	l, err := attachAMQP(ctx, address, &frame.Attach{
		Name: name, Role: frame.Sender, Source: &frame.Source{}, Target: &target, InitialDeliveryCount: frame.Some[uint32](0),
	})
	if err == nil {
		l.idPrefix = "ID:" + name + ":"
	}
	return l, err
}

// AMQPReceiver uses name as the client id, and for a durable subscription.
func AMQPReceiver(ctx context.Context, address *url.URL, name string, source frame.Source) (*AMQPLink, error) {
	l, err := attachAMQP(ctx, address, &frame.Attach{Name: name, Role: frame.Receiver, Source: &source, Target: &frame.Target{}})
	if err != nil {
		return nil, err
	}
	l.grant(false)
	return l, l.flush()
}

func attachAMQP(ctx context.Context, address *url.URL, attach *frame.Attach) (*AMQPLink, error) {
	conn, err := dialUntil(ctx, address)
	if err != nil {
		return nil, err
	}
	l := &AMQPLink{conn: conn, in: frame.NewReader(bufio.NewReaderSize(conn, ioSize))}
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
func greet[T frame.Composite](l *AMQPLink, header frame.ProtocolHeader, frames ...frame.Composite) (answer T, err error) {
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
func await[T frame.Composite](l *AMQPLink) (T, error) {
	for {
		f, err := l.read()
		if body, ok := f.Body.(T); ok || err != nil {
			return body, err
		}
	}
}

func (l *AMQPLink) put(body frame.Composite) {
	if l.err == nil {
		l.out, l.err = frame.AppendFrame(l.out, 0, body, nil)
	}
}

func (l *AMQPLink) flush() error {
	if l.err == nil && len(l.out) > 0 {
		_, l.err = l.conn.Write(l.out)
	}
	l.out = l.out[:0]
	return l.err
}

// read writes what is pending before it waits. It turns the server's complaints into errors.
func (l *AMQPLink) read() (frame.Frame, error) {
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
func (l *AMQPLink) grant(drain bool) {
	l.credit = Window
	l.put(&frame.Flow{
		NextIncomingID: frame.Some(l.nextID), IncomingWindow: sessionWindow, OutgoingWindow: sessionWindow,
		Handle: frame.Some[uint32](0), DeliveryCount: frame.Some(l.count), LinkCredit: frame.Some(l.credit), Drain: drain,
	})
}

// Take gives w so many messages, and accepts them.
func (l *AMQPLink) Take(messages int, w *Workload) error {
	var first, last uint32
	var unanswered acks
	var parts []byte // of a message that fills several frames
	for taken := 0; taken < messages; {
		if l.credit <= Window/2 && len(parts) == 0 {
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
		if err := w.Receive(content.Binary()); err != nil {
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
func (l *AMQPLink) expectEmpty() error {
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
				return l.Finish()
			}
		}
	}
}

// Finish leaves a durable subscription in place.
func (l *AMQPLink) Finish() error {
	l.put(&frame.Detach{})
	if _, err := await[*frame.Detach](l); err != nil {
		return err
	}
	l.put(&frame.Close{})
	_, err := await[*frame.Close](l)
	return err
}
