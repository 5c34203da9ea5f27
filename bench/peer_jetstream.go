package main

import (
	"bufio"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"dxp/bench/launch"
)

const jetStreamSubject = "work"

// jetStreamQueue is a file-backed work queue with one pull consumer.
type jetStreamQueue struct {
	server   *launch.Process
	sender   jetstream.JetStream
	stream   jetstream.Stream
	consumer jetstream.Consumer
}

func openJetStream(synced bool) openQueue {
	return func(r *round) (queue, error) {
		server, address, err := startJetStream(r, synced)
		if err != nil {
			return nil, err
		}
		return newJetStreamQueue(r, server, address, 1)
	}
}

func connectJetStream(r *round, address string) (jetstream.JetStream, error) {
	conn, err := nats.Connect(address)
	if err != nil {
		return nil, err
	}
	r.atEnd(func() error { conn.Close(); return nil })
	return jetstream.New(conn)
}

func workStream(replicas int) jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: jetStreamSubject, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage, Replicas: replicas}
}

func newJetStreamQueue(r *round, server *launch.Process, address string, replicas int) (q *jetStreamQueue, err error) {
	q = &jetStreamQueue{server: server}
	if q.sender, err = connectJetStream(r, address); err != nil {
		return nil, err
	}
	receiver, err := connectJetStream(r, address)
	if err != nil {
		return nil, err
	}
	if q.stream, err = receiver.CreateStream(r.ctx, workStream(replicas)); err != nil {
		return nil, err
	}
	// The pull size is the window, so acknowledgements on their way never hold deliveries back.
	q.consumer, err = q.stream.CreateConsumer(r.ctx, jetstream.ConsumerConfig{
		Durable: "bench", AckPolicy: jetstream.AckExplicitPolicy, AckWait: roundLimit, MaxAckPending: -1,
	})
	return q, err
}

func startJetStream(r *round, synced bool, flags ...string) (*launch.Process, string, error) {
	program, err := launch.Build(r.ctx, "dxp/bench/jetstreamd", r.lab.dir)
	if err != nil {
		return nil, "", err
	}
	cmd := r.command(program, append(flags, "-sync="+strconv.FormatBool(synced))...)
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, "", err
	}
	server, err := r.start(cmd)
	if err != nil {
		return nil, "", err
	}
	address, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		return nil, "", errors.Join(err, server.Wait())
	}
	return server, strings.TrimSpace(address), nil
}

func (q *jetStreamQueue) servers() []int { return []int{q.server.ID()} }

func (q *jetStreamQueue) send(ctx context.Context, w *workload, inFlight int) error {
	return publishJetStream(ctx, q.sender, w, inFlight)
}

func publishJetStream(ctx context.Context, js jetstream.JetStream, w *workload, inFlight int) error {
	return pipeline(w, inFlight, func(body []byte) (jetstream.PubAckFuture, error) {
		return js.PublishAsync(jetStreamSubject, body)
	}, func(receipt jetstream.PubAckFuture) error {
		select {
		case <-receipt.Ok():
			return nil
		case err := <-receipt.Err():
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
}

func (q *jetStreamQueue) consume(ctx context.Context, w *workload) error {
	messages, err := q.consumer.Messages(jetstream.PullMaxMessages(window))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	if err := takeJetStream(messages, len(w.bodies), w); err != nil {
		return err
	}
	return q.awaitEmpty(ctx)
}

func takeJetStream(messages jetstream.MessagesContext, count int, w *workload) error {
	for range count {
		m, err := messages.Next()
		if err != nil {
			return err
		}
		if err := errors.Join(w.receive(m.Data()), m.Ack()); err != nil {
			return err
		}
	}
	return nil
}

func (q *jetStreamQueue) awaitEmpty(ctx context.Context) error {
	return launch.Await(ctx, 2*time.Millisecond, func() (bool, error) {
		left, err := q.waiting(ctx)
		return left == 0, err
	}, q.server)
}

func (q *jetStreamQueue) waiting(ctx context.Context) (int, error) {
	info, err := q.stream.Info(ctx)
	if err != nil {
		return 0, err
	}
	return int(info.State.Msgs), nil
}

// natsClient is JetStream's own.
var natsClient = messagingClient{
	sender: func(ctx context.Context, b *broker) (sender, error) {
		js, err := connectJetStream(b.clients, b.jetStream.sender.Conn().ConnectedUrl())
		return natsLink{ctx: ctx, js: js}, err
	},
	receiver: func(ctx context.Context, b *broker, _ int) (receiver, error) {
		messages, err := b.jetStream.consumer.Messages(jetstream.PullMaxMessages(window))
		if err == nil {
			context.AfterFunc(ctx, messages.Stop)
		}
		return natsLink{ctx: ctx, messages: messages, queue: b.jetStream}, err
	},
}

type natsLink struct {
	ctx      context.Context
	js       jetstream.JetStream
	messages jetstream.MessagesContext
	queue    *jetStreamQueue
}

func (l natsLink) send(bodies [][]byte, inFlight int) error {
	return publishJetStream(l.ctx, l.js, &workload{bodies: bodies}, inFlight)
}

func (l natsLink) take(messages int, w *workload) error {
	return takeJetStream(l.messages, messages, w)
}

func (l natsLink) finish() error {
	if l.queue == nil {
		return nil
	}
	l.messages.Stop()
	return l.queue.awaitEmpty(l.ctx)
}
