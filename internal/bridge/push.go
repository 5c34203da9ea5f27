package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/Azure/go-amqp"

	"dxp/fault"
	"dxp/internal/endpoint/amqp/mapping"
	"dxp/internal/exchange"
	"dxp/internal/trace"
	"dxp/message"
)

// passingConditions are the reasons for a rejection that are about the remote, not the message.
var passingConditions = []amqp.ErrCond{
	amqp.ErrCondResourceLimitExceeded, amqp.ErrCondInternalError, amqp.ErrCondUnauthorizedAccess,
	amqp.ErrCondNotFound, amqp.ErrCondResourceDeleted, amqp.ErrCondResourceLocked, amqp.ErrCondConnectionForced,
}

// pusher is a bridge's outward link, for as long as one connection lasts.
type pusher struct {
	*bridge
	remote   *remote
	out      *amqp.Sender
	consumer *exchange.Consumer
	// unanswered has room for all that the consumer has credit for.
	unanswered chan sent
}

type sent struct {
	tag     uint64
	receipt amqp.SendReceipt
	brief   *exchange.Delivery
}

// push sends on one goroutine and settles on another. What is left unsettled keeps its place in the
// queue, and has not failed.
func (b *bridge) push(ctx context.Context, r *remote) (err error) {
	p := &pusher{bridge: b, remote: r, unanswered: make(chan sent, window)}
	if p.out, err = r.NewSender(r.setup, b.Push, &amqp.SenderOptions{TargetCapabilities: asQueue}); err != nil {
		return fmt.Errorf("send to %s: %w", b.Push, err)
	}
	if p.consumer, err = b.session.Consume(b.From); err != nil {
		return err
	}
	defer p.consumer.Close()
	p.consumer.Grant(1)
	b.noteAttached()

	sending, halt := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-r.conn.Done():
			halt(fmt.Errorf("the connection has ended: %w", r.conn.Err()))
		case <-sending.Done():
		}
	}()
	go func() {
		halt(p.send(sending))
		close(p.unanswered)
	}()
	var credit ramp
	for s := range p.unanswered { // to the end, so that what was accepted is not sent again
		if err := p.settle(s); err != nil {
			halt(err)
		} else if sending.Err() == nil {
			p.consumer.Grant(credit.after(1))
		}
	}
	return context.Cause(sending)
}

func (p *pusher) send(ctx context.Context) error {
	for {
		deliveries, err := p.consumer.Next(ctx)
		if err != nil {
			return err
		}
		for i := range deliveries {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			d := &deliveries[i]
			receipt, err := p.transfer(ctx, d)
			if unfit, ok := errors.AsType[unfitError](err); ok {
				p.bury(d.Tag, unfit)
				p.consumer.Grant(1)
			} else if err != nil {
				return fmt.Errorf("send to %s: %w", p.Push, err)
			} else {
				p.unanswered <- sent{d.Tag, receipt, d.Brief()}
			}
		}
	}
}

// unfitError says why a message can never be sent.
type unfitError struct{ error }

func (p *pusher) transfer(ctx context.Context, d *exchange.Delivery) (none amqp.SendReceipt, err error) {
	m := d.Message
	if m.Size() > message.MaxBody {
		return none, unfitError{fmt.Errorf("it is past a bridge's limit of %d MiB", message.MaxBody>>20)}
	}
	if m.Blob != nil {
		if m.Body, err = p.readBody(d); fault.CodeOf(err) == fault.Damaged {
			return none, unfitError{err}
		} else if err != nil {
			return none, err
		}
		m.Blob = nil
	}
	pushed, err := p.encode(&m)
	if err != nil {
		return none, unfitError{err}
	}
	receipt, err := p.out.SendWithReceipt(ctx, pushed, nil)
	if err != nil {
		if payload, err := pushed.MarshalBinary(); err != nil {
			return none, unfitError{err}
		} else if limit := p.out.MaxMessageSize(); limit > 0 && uint64(len(payload)) > limit {
			return none, unfitError{fmt.Errorf("it is past the remote's limit of %d bytes", limit)}
		}
	}
	return receipt, err
}

func (p *pusher) readBody(d *exchange.Delivery) ([]byte, error) {
	body, err := p.consumer.Open(d)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	return io.ReadAll(body)
}

func (p *pusher) encode(m *message.Message) (*amqp.Message, error) {
	payload, err := mapping.Append(nil, m, 0)
	if err != nil {
		return nil, err
	}
	pushed := &amqp.Message{}
	if err := pushed.UnmarshalBinary(payload); err != nil {
		return nil, err
	}
	keepBody(pushed)
	// These were about the way here. A remote refuses a user id that is not the connection's.
	if pushed.Properties != nil {
		pushed.Properties.To, pushed.Properties.UserID = nil, nil
	}
	for _, name := range []string{"x-opt-jms-dest", "x-opt-delivery-time", "x-opt-delivery-delay"} {
		delete(pushed.Annotations, name)
	}
	if pushed.ApplicationProperties == nil {
		pushed.ApplicationProperties = map[string]any{}
	}
	// Two subscriptions may each have the message, and each its own bridge to one address.
	pushed.ApplicationProperties["_AMQ_DUPL_ID"] = m.ID.String() + ":" + p.name
	// Another dxp gives one condition for a header that is too large and for a queue that is full.
	if p.remote.is("dxp") && m.HeaderSize() > message.MaxHeader/2 {
		there, err := decode(pushed)
		return pushed, cmp.Or(err, there.Check())
	}
	return pushed, nil
}

// settle waits for the remote's answer. An error means that the message is to be sent again later.
func (p *pusher) settle(s sent) error {
	state, err := s.receipt.Wait(p.remote.lasting)
	if err != nil {
		return fmt.Errorf("send to %s: %w", p.Push, err)
	}
	switch state := state.(type) {
	case *amqp.StateAccepted:
		p.consumer.Note(s.brief, trace.Event{Kind: trace.Published, Detail: p.Push + " by the bridge " + p.name})
		p.consumer.Ack(s.tag)
		p.noteMoved()
	case *amqp.StateRejected:
		switch {
		case state.Error == nil && p.remote.is("RabbitMQ"): // as it answers for a full queue
			return fmt.Errorf("%s takes no more", p.Push)
		case state.Error == nil:
			p.bury(s.tag, errors.New("the remote rejected it, and gave no reason"))
		case slices.Contains(passingConditions, state.Error.Condition):
			return fmt.Errorf("%s takes no more: %w", p.Push, state.Error)
		default:
			p.bury(s.tag, fmt.Errorf("the remote rejected it: %w", state.Error))
		}
	default:
		return fmt.Errorf("the remote returned a message: check that %s leads to a queue", p.Push)
	}
	return nil
}

func (p *pusher) bury(tag uint64, why error) {
	p.consumer.Reject("bridge "+p.name+": "+describe(why), tag)
	p.noteRefused("a message became a dead letter: " + describe(why))
}
