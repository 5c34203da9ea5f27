package main

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	rabbitQueueName = "work"
	// rabbitAckBatch deliveries share one acknowledgement, which spares the queue a log entry for each.
	rabbitAckBatch = window / 10
)

// rabbitQueue is a quorum queue, used as RabbitMQ's guides advise for throughput: separate
// connections, streamed confirms, a large prefetch and batched acknowledgements.
type rabbitQueue struct {
	peer             peer
	sender, receiver *amqp.Channel
}

func openRabbitMQ(r *round) (queue, error) {
	server, err := r.startPeer("rabbitmq")
	if err != nil {
		return nil, err
	}
	return connectRabbitMQ(r, server, server.address, server.address)
}

// connectRabbitMQ sends at one address and consumes at another, which may be the same.
func connectRabbitMQ(r *round, server peer, sendAt, consumeAt string) (*rabbitQueue, error) {
	q := &rabbitQueue{peer: server}
	for channel, address := range map[**amqp.Channel]string{&q.sender: sendAt, &q.receiver: consumeAt} {
		conn, err := amqp.Dial(address)
		if err != nil {
			return nil, err
		}
		r.atEnd(conn.Close)
		if *channel, err = conn.Channel(); err != nil {
			return nil, err
		}
		if _, err := (*channel).QueueDeclare(rabbitQueueName, true, false, false, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum}); err != nil {
			return nil, err
		}
	}
	return q, errors.Join(q.sender.Confirm(false), q.receiver.Qos(window, 0, false))
}

func (q *rabbitQueue) servers() []int { return q.peer.pids }

func (q *rabbitQueue) send(ctx context.Context, w *workload, inFlight int) error {
	return pipeline(w, inFlight, func(body []byte) (*amqp.DeferredConfirmation, error) {
		return q.sender.PublishWithDeferredConfirm("", rabbitQueueName, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
	}, func(receipt *amqp.DeferredConfirmation) error {
		stored, err := receipt.WaitContext(ctx)
		if err == nil && !stored {
			err = errors.New("RabbitMQ refused a message")
		}
		return err
	})
}

func (q *rabbitQueue) consume(ctx context.Context, w *workload) error {
	deliveries, err := q.receiver.ConsumeWithContext(ctx, rabbitQueueName, "bench", false, false, false, false, nil)
	if err != nil {
		return err
	}
	for n := 1; n <= len(w.bodies); n++ {
		d, open := <-deliveries
		if !open {
			return errors.Join(errors.New("RabbitMQ stopped delivering"), context.Cause(ctx))
		}
		err := w.receive(d.Body)
		if err == nil && (n%rabbitAckBatch == 0 || n == len(w.bodies)) {
			err = d.Ack(true)
		}
		if err != nil {
			return err
		}
	}
	// This is answered after the acknowledgements, and returns to the queue whatever lacks one.
	return q.receiver.Close()
}

func (q *rabbitQueue) waiting(context.Context) (int, error) {
	state, err := q.sender.QueueDeclarePassive(rabbitQueueName, true, false, false, false, nil)
	return state.Messages, err
}
