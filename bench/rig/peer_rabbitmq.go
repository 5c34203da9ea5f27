package rig

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	rabbitQueueName = "work"
	// rabbitAckBatch deliveries share one acknowledgement, which spares the queue a log entry for each.
	rabbitAckBatch = Window / 10
)

// RabbitQueue is a quorum queue, used as RabbitMQ's guides advise for throughput: separate
// connections, streamed confirms, a large prefetch and batched acknowledgements.
type RabbitQueue struct {
	Peer             Peer
	sender, receiver *amqp.Channel
}

// OpenRabbitMQ has a quorum queue on one node.
func OpenRabbitMQ(r *Round) (Queue, error) {
	server, err := r.StartPeer("rabbitmq")
	if err != nil {
		return nil, err
	}
	return connectRabbitMQ(r, server, server.Address, server.Address)
}

// connectRabbitMQ sends at one address and consumes at another, which may be the same.
func connectRabbitMQ(r *Round, server Peer, sendAt, consumeAt string) (*RabbitQueue, error) {
	q := &RabbitQueue{Peer: server}
	for channel, address := range map[**amqp.Channel]string{&q.sender: sendAt, &q.receiver: consumeAt} {
		conn, err := amqp.Dial(address)
		if err != nil {
			return nil, err
		}
		r.AtEnd(conn.Close)
		if *channel, err = conn.Channel(); err != nil {
			return nil, err
		}
		if _, err := (*channel).QueueDeclare(rabbitQueueName, true, false, false, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum}); err != nil {
			return nil, err
		}
	}
	return q, errors.Join(q.sender.Confirm(false), q.receiver.Qos(Window, 0, false))
}

// Servers returns the ids of its processes.
func (q *RabbitQueue) Servers() []int { return q.Peer.PIDs }

// Send keeps up to inFlight bodies unconfirmed.
func (q *RabbitQueue) Send(ctx context.Context, w *Workload, inFlight int) error {
	return Pipeline(w, inFlight, func(body []byte) (*amqp.DeferredConfirmation, error) {
		return q.sender.PublishWithDeferredConfirm("", rabbitQueueName, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
	}, func(receipt *amqp.DeferredConfirmation) error {
		stored, err := receipt.WaitContext(ctx)
		if err == nil && !stored {
			err = errors.New("RabbitMQ refused a message")
		}
		return err
	})
}

// Consume takes and acknowledges every body.
func (q *RabbitQueue) Consume(ctx context.Context, w *Workload) error {
	deliveries, err := q.receiver.ConsumeWithContext(ctx, rabbitQueueName, "bench", false, false, false, false, nil)
	if err != nil {
		return err
	}
	for n := 1; n <= len(w.Bodies); n++ {
		d, open := <-deliveries
		if !open {
			return errors.Join(errors.New("RabbitMQ stopped delivering"), context.Cause(ctx))
		}
		err := w.Receive(d.Body)
		if err == nil && (n%rabbitAckBatch == 0 || n == len(w.Bodies)) {
			err = d.Ack(true)
		}
		if err != nil {
			return err
		}
	}
	// This is answered after the acknowledgements, and returns to the queue whatever lacks one.
	return q.receiver.Close()
}

// Waiting counts the messages that are ready where it sends.
func (q *RabbitQueue) Waiting(context.Context) (int, error) {
	state, err := q.sender.QueueDeclarePassive(rabbitQueueName, true, false, false, false, nil)
	return state.Messages, err
}
