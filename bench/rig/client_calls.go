package rig

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strconv"

	"github.com/Azure/go-amqp"

	"dxp/bench/launch"
	"dxp/client"
	"dxp/message"
)

// echoType is the type of request, or on a peer the queue, whose responder returns each body.
const echoType = "echo"

// CallClient starts a responder that lasts for the round of the broker's clients, and returns what
// connects a caller.
type CallClient func(*Broker) (connect func() (Caller, error), err error)

// Send makes a caller a sender, whose confirmation is the reply.
func (call Caller) Send(bodies [][]byte, _ int) error {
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

// Finish has nothing to wait for.
func (Caller) Finish() error { return nil }

// answeredBySDK is for the callers that only dxp has.
func answeredBySDK(connect func(*Broker) (Caller, error)) CallClient {
	return func(b *Broker) (func() (Caller, error), error) {
		c, err := b.Node.connectFor(b.Clients)
		if err != nil {
			return nil, err
		}
		return func() (Caller, error) { return connect(b) }, b.Clients.Echo(c, echoType)
	}
}

var (
	// SDKCalls and the others each call a responder that uses the SDK.
	SDKCalls = answeredBySDK(func(b *Broker) (Caller, error) {
		c, err := b.Node.connectFor(b.Clients)
		return SDKCaller(b.Clients.Ctx, c, echoType), err
	})
	// CLICalls runs dxp call.
	CLICalls = answeredBySDK(func(b *Broker) (Caller, error) {
		return func(body []byte) ([]byte, error) {
			cmd := b.command("request", echoType)
			cmd.Stdin = bytes.NewReader(body)
			reply, err := launch.Output(cmd)
			return bytes.TrimSuffix(reply, []byte("\n")), err
		}, nil
	})
	// RESTCalls posts to the type.
	RESTCalls = answeredBySDK(func(b *Broker) (Caller, error) {
		c, err := dialHTTP(b.Clients.Ctx, b, 0)
		return restConn{c}.call, err
	})
	// SOAPCalls uses the Call operation.
	SOAPCalls = answeredBySDK(func(b *Broker) (Caller, error) {
		c, err := dialHTTP(b.Clients.Ctx, b, 0)
		return soapConn{c}.call, err
	})
)

// RabbitCalls uses direct reply-to.
func RabbitCalls(b *Broker) (func() (Caller, error), error) {
	return echoByRabbit(b.Clients, b.URL.String())
}

// respond repeats a step until the round ends, which a failure makes it do.
func (r *Round) respond(step func() error) {
	go func() {
		var err error
		for err == nil {
			err = step()
		}
		r.cancel(err)
	}()
}

// AMQPCalls sends messages that are not persistent through Azure/go-amqp, and takes the replies from
// a temporary queue.
func AMQPCalls(b *Broker) (func() (Caller, error), error) {
	ctx, requests, kind, settled := b.Clients.Ctx, echoType, []string{"queue"}, amqp.SenderSettleModeSettled.Ptr()
	if b.Node != nil {
		requests = "type/" + echoType
	}
	open := func(source, target string) (*amqp.Receiver, *amqp.Sender, error) {
		_, session, err := dialAzure(ctx, b)
		if err != nil {
			return nil, nil, err
		}
		from := &amqp.ReceiverOptions{SourceCapabilities: kind, Credit: Window, RequestedSenderSettleMode: settled}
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
	b.Clients.respond(func() error {
		m, err := in.Receive(ctx, nil)
		if err != nil {
			return err
		}
		return out.Send(ctx, transient(m.GetData(), amqp.MessageProperties{To: m.Properties.ReplyTo, CorrelationID: m.Properties.MessageID}), nil)
	})
	return func() (Caller, error) {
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

// STOMPCalls sends messages that are not persistent, and takes the replies from a queue for each caller.
func STOMPCalls(b *Broker) (func() (Caller, error), error) {
	requests, replies := "/type/"+echoType, "/temp-queue/"
	if b.artemis {
		requests, replies = echoType, "replies-"
	}
	listen := func(destination string, headers ...string) (*stompConn, error) {
		c, err := dialSTOMP(b.Clients.Ctx, b, "")
		if err != nil {
			return nil, err
		}
		if b.artemis { // with a window, it stops for good once that much has passed
			headers = append(headers, "consumer-window-size", "-1")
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
	b.Clients.respond(func() error {
		f, err := responder.expect("MESSAGE")
		if err == nil {
			transient(responder, f.Body, f.Get("reply-to"), "")
			responder.put("ACK", nil, "id", f.Get("ack"))
		}
		return err
	})
	return func() (Caller, error) {
		replyTo := replies + rand.Text()
		c, err := listen(replyTo)
		return func(body []byte) ([]byte, error) {
			transient(c, body, requests, replyTo)
			reply, err := c.next()
			return reply.body, err
		}, err
	}, nil
}

// Messaging gives a client of calls the shape of any other, for one round.
func (c CallClient) Messaging(b *Broker) (MessagingClient, error) {
	connect, err := c(b)
	return MessagingClient{Sender: func(context.Context, *Broker) (Sender, error) { return connect() }}, err
}

// Caller sends a request to a responder that echoes it, and returns the reply.
type Caller func(body []byte) ([]byte, error)

// SDKCaller calls the echo through a client.
func SDKCaller(ctx context.Context, c *client.Client, requestType string) Caller {
	return func(body []byte) ([]byte, error) {
		reply, err := c.Call(ctx, requestType, &message.Message{Body: body})
		if err != nil {
			return nil, err
		}
		return reply.Body, nil
	}
}

// Echo answers a type until the round ends.
func (r *Round) Echo(c *client.Client, requestType string) error {
	ctx, stop := context.WithCancel(r.Ctx)
	listening, ended := make(chan struct{}), make(chan error, 1)
	options := client.RespondOptions{Prefetch: Window, Listening: func() { close(listening) }}
	go func() {
		defer close(ended)
		ended <- c.Respond(ctx, requestType, options, func(_ context.Context, m *message.Message) (*message.Message, error) {
			return &message.Message{Body: m.Body}, nil
		})
	}()
	r.AtEnd(func() error { stop(); return <-ended })
	select {
	case <-listening:
		return nil
	case err := <-ended:
		return err
	}
}
