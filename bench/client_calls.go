package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strconv"

	"github.com/Azure/go-amqp"

	"dxp/bench/launch"
)

// echoType is the type of request, or on a peer the queue, whose responder returns each body.
const echoType = "echo"

// callClient starts a responder that lasts for the round of the broker's clients, and returns what
// connects a caller.
type callClient func(*broker) (connect func() (caller, error), err error)

// send makes a caller a sender, whose confirmation is the reply.
func (call caller) send(bodies [][]byte, _ int) error {
	for _, body := range bodies {
		reply, err := call(body)
		if err != nil {
			return err
		}
		if !bytes.Equal(reply, body) {
			return errors.New("a caller got another's reply")
		}
	}
	return nil
}

func (caller) finish() error { return nil }

// answeredBySDK is for the callers that only dxp has.
func answeredBySDK(connect func(*broker) (caller, error)) callClient {
	return func(b *broker) (func() (caller, error), error) {
		c, err := b.node.connectFor(b.clients)
		if err != nil {
			return nil, err
		}
		return func() (caller, error) { return connect(b) }, b.clients.echo(c, echoType)
	}
}

var (
	sdkCalls = answeredBySDK(func(b *broker) (caller, error) {
		c, err := b.node.connectFor(b.clients)
		return sdkCaller(b.clients.ctx, c, echoType), err
	})
	cliCalls = answeredBySDK(func(b *broker) (caller, error) {
		return func(body []byte) ([]byte, error) {
			cmd := b.command("request", echoType)
			cmd.Stdin = bytes.NewReader(body)
			reply, err := launch.Output(cmd)
			return bytes.TrimSuffix(reply, []byte("\n")), err
		}, nil
	})
	restCalls = answeredBySDK(func(b *broker) (caller, error) {
		c, err := dialHTTP(b.clients.ctx, b, 0)
		return restConn{c}.call, err
	})
	soapCalls = answeredBySDK(func(b *broker) (caller, error) {
		c, err := dialHTTP(b.clients.ctx, b, 0)
		return soapConn{c}.call, err
	})
)

func rabbitCalls(b *broker) (func() (caller, error), error) {
	return echoByRabbit(b.clients, b.url.String())
}

// respond repeats a step until the round ends, which a failure makes it do.
func (r *round) respond(step func() error) {
	go func() {
		var err error
		for err == nil {
			err = step()
		}
		r.cancel(err)
	}()
}

// amqpCalls sends messages that are not persistent through Azure/go-amqp, and takes the replies from
// a temporary queue.
func amqpCalls(b *broker) (func() (caller, error), error) {
	ctx, requests, kind, settled := b.clients.ctx, echoType, []string{"queue"}, amqp.SenderSettleModeSettled.Ptr()
	if b.node != nil {
		requests = "type/" + echoType
	}
	open := func(source, target string) (*amqp.Receiver, *amqp.Sender, error) {
		_, session, err := dialAzure(ctx, b)
		if err != nil {
			return nil, nil, err
		}
		from := &amqp.ReceiverOptions{SourceCapabilities: kind, Credit: window, RequestedSenderSettleMode: settled}
		if source == "" {
			from.DynamicAddress, from.SourceCapabilities = true, []string{"temporary-queue"}
		}
		in, err := session.NewReceiver(ctx, source, from)
		if err != nil {
			return nil, nil, err
		}
		out, err := session.NewSender(ctx, target, &amqp.SenderOptions{TargetCapabilities: kind, SettlementMode: settled})
		return in, out, err
	}
	transient := func(body []byte, properties amqp.MessageProperties) *amqp.Message {
		return &amqp.Message{Header: &amqp.MessageHeader{Priority: 5}, Properties: &properties, Data: [][]byte{body}}
	}
	in, out, err := open(requests, "")
	if err != nil {
		return nil, err
	}
	b.clients.respond(func() error {
		m, err := in.Receive(ctx, nil)
		if err != nil {
			return err
		}
		return out.Send(ctx, transient(m.GetData(), amqp.MessageProperties{To: m.Properties.ReplyTo, CorrelationID: m.Properties.MessageID}), nil)
	})
	return func() (caller, error) {
		in, out, err := open("", requests)
		prefix, calls := rand.Text(), 0
		return func(body []byte) ([]byte, error) {
			calls++
			if err := out.Send(ctx, transient(body, amqp.MessageProperties{MessageID: prefix + strconv.Itoa(calls), ReplyTo: new(in.Address())}), nil); err != nil {
				return nil, err
			}
			reply, err := in.Receive(ctx, nil)
			if err != nil {
				return nil, err
			}
			return reply.GetData(), nil
		}, err
	}, nil
}

// stompCalls sends messages that are not persistent, and takes the replies from a queue for each caller.
func stompCalls(b *broker) (func() (caller, error), error) {
	requests, replies := "/type/"+echoType, "/temp-queue/"
	if b.artemis {
		requests, replies = echoType, "replies-"
	}
	listen := func(destination string, headers ...string) (*stompConn, error) {
		c, err := dialSTOMP(b.clients.ctx, b, "")
		if err != nil {
			return nil, err
		}
		return c, c.subscribe(destination, headers...)
	}
	transient := func(c *stompConn, body []byte, destination, replyTo string) {
		c.put("SEND", body, "destination", destination, "destination-type", c.routing, "persistent", "false", "reply-to", replyTo)
	}
	responder, err := listen(requests, "ack", "client")
	if err != nil {
		return nil, err
	}
	b.clients.respond(func() error {
		f, err := responder.expect("MESSAGE")
		if err == nil {
			transient(responder, f.Body, f.Get("reply-to"), "")
			responder.put("ACK", nil, "id", f.Get("ack"))
		}
		return err
	})
	return func() (caller, error) {
		replyTo := replies + rand.Text()
		c, err := listen(replyTo)
		return func(body []byte) ([]byte, error) {
			transient(c, body, requests, replyTo)
			reply, err := c.next()
			return reply.body, err
		}, err
	}, nil
}

// messaging gives a client of calls the shape of any other, for one round.
func (c callClient) messaging(b *broker) (messagingClient, error) {
	connect, err := c(b)
	return messagingClient{sender: func(context.Context, *broker) (sender, error) { return connect() }}, err
}
