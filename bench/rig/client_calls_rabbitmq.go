package rig

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	directReplyTo = "amq.rabbitmq.reply-to"
	rabbitEcho    = "rabbit-echo"
)

// OpenRabbitCalls is RabbitMQ at its lightest: a classic queue that is not durable, transient
// messages, no confirms, no acknowledgements and so no limit on the prefetch.
func OpenRabbitCalls(r *Round) (func() (Caller, error), []int, error) {
	server, err := r.StartPeer("rabbitmq")
	if err != nil {
		return nil, nil, err
	}
	connect, err := echoByRabbit(r, server.Address)
	return connect, server.PIDs, err
}

// echoByRabbit starts a responder that lasts for the round, and returns what connects a caller.
func echoByRabbit(r *Round, address string) (func() (Caller, error), error) {
	consume := func(queue string) (*amqp.Channel, <-chan amqp.Delivery, error) {
		conn, err := amqp.Dial(address)
		if err != nil {
			return nil, nil, err
		}
		r.AtEnd(conn.Close)
		channel, err := conn.Channel()
		if err == nil && queue != directReplyTo {
			_, err = channel.QueueDeclare(queue, false, false, true, false, nil)
		}
		if err != nil {
			return nil, nil, err
		}
		deliveries, err := channel.Consume(queue, "", true, false, false, false, nil)
		return channel, deliveries, err
	}
	responder, requests, err := consume(rabbitEcho)
	if err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(r.Ctx)
	go func() {
		for d := range requests {
			if err := responder.Publish("", d.ReplyTo, false, false, amqp.Publishing{CorrelationId: d.CorrelationId, Body: d.Body}); err != nil {
				fail(err)
			}
		}
		fail(errors.New("RabbitMQ stopped delivering"))
	}()
	return func() (Caller, error) {
		channel, replies, err := consume(directReplyTo)
		if err != nil {
			return nil, err
		}
		return rabbitCaller(ctx, channel, replies), nil
	}, nil
}

func rabbitCaller(ctx context.Context, channel *amqp.Channel, replies <-chan amqp.Delivery) Caller {
	var waiting sync.Map
	var numbers atomic.Uint64
	go func() {
		for d := range replies {
			if reply, found := waiting.LoadAndDelete(d.CorrelationId); found {
				reply.(chan []byte) <- d.Body
			}
		}
	}()
	return func(body []byte) ([]byte, error) {
		id, reply := strconv.FormatUint(numbers.Add(1), 10), make(chan []byte, 1)
		waiting.Store(id, reply)
		if err := channel.Publish("", rabbitEcho, false, false, amqp.Publishing{ReplyTo: directReplyTo, CorrelationId: id, Body: body}); err != nil {
			return nil, err
		}
		select {
		case body := <-reply:
			return body, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
