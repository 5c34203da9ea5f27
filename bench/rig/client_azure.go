package rig

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"

	"github.com/Azure/go-amqp"
)

// AzureAMQP is Azure/go-amqp, which makes a system call for each frame. It serves queues only.
var AzureAMQP = MessagingClient{
	Sender: func(ctx context.Context, b *Broker) (Sender, error) {
		l, session, err := dialAzure(ctx, b)
		if err == nil {
			l.sender, err = session.NewSender(ctx, b.Target.Address, &amqp.SenderOptions{TargetCapabilities: []string{"queue"}})
		}
		return l, err
	},
	Receiver: func(ctx context.Context, b *Broker, i int) (Receiver, error) {
		l, session, err := dialAzure(ctx, b)
		if err == nil {
			l.receiver, err = session.NewReceiver(ctx, b.Sources[i].Address, &amqp.ReceiverOptions{SourceCapabilities: []string{"queue"}, Credit: Window})
		}
		return l, err
	},
}

type azureLink struct {
	ctx      context.Context
	session  *amqp.Session
	sender   *amqp.Sender
	receiver *amqp.Receiver
}

func dialAzure(ctx context.Context, b *Broker) (*azureLink, *amqp.Session, error) {
	conn, err := amqp.Dial(ctx, b.URL.String(), nil)
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	session, err := conn.NewSession(ctx, nil)
	return &azureLink{ctx: ctx, session: session}, session, err
}

func (l *azureLink) Send(bodies [][]byte, inFlight int) error {
	prefix, sent := "ID:"+rand.Text()+":", 0
	return Pipeline(&Workload{Bodies: bodies}, inFlight, func(body []byte) (amqp.SendReceipt, error) {
		sent++
		return l.sender.SendWithReceipt(l.ctx, &amqp.Message{
			Header:     &amqp.MessageHeader{Durable: true, Priority: 4},
			Properties: &amqp.MessageProperties{MessageID: prefix + strconv.Itoa(sent)},
			Data:       [][]byte{body},
		}, nil)
	}, func(receipt amqp.SendReceipt) error {
		state, err := receipt.Wait(l.ctx)
		if _, accepted := state.(*amqp.StateAccepted); err == nil && !accepted {
			err = fmt.Errorf("a message was not accepted: %v", state)
		}
		return err
	})
}

func (l *azureLink) Take(messages int, w *Workload) error {
	for range messages {
		m, err := l.receiver.Receive(l.ctx, nil)
		if err != nil {
			return err
		}
		if err := w.Receive(m.GetData()); err != nil {
			return err
		}
		if err := l.receiver.AcceptMessage(l.ctx, m); err != nil {
			return err
		}
	}
	return nil
}

func (l *azureLink) Finish() error { return l.session.Close(l.ctx) }
