package rig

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

// JetStreamQueue is a file-backed work queue with one pull consumer.
type JetStreamQueue struct {
	server   *launch.Process
	pids     []int // of every replica
	sender   jetstream.JetStream
	stream   jetstream.Stream
	consumer jetstream.Consumer
}

// OpenJetStream has a work queue on one server.
func OpenJetStream(synced bool) OpenQueue {
	return func(r *Round) (Queue, error) {
		server, address, err := startJetStream(r, synced)
		if err != nil {
			return nil, err
		}
		return newJetStreamQueue(r, server, address, 1)
	}
}

func connectNATS(r *Round, address string) (*nats.Conn, error) {
	conn, err := nats.Connect(address)
	if err == nil {
		r.AtEnd(func() error { conn.Close(); return nil })
	}
	return conn, err
}

func connectJetStream(r *Round, address string) (jetstream.JetStream, error) {
	conn, err := connectNATS(r, address)
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn)
}

func workStream(replicas int) jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: jetStreamSubject, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage, Replicas: replicas}
}

func newJetStreamQueue(r *Round, server *launch.Process, address string, replicas int) (q *JetStreamQueue, err error) {
	q = &JetStreamQueue{server: server, pids: []int{server.ID()}}
	if q.sender, err = connectJetStream(r, address); err != nil {
		return nil, err
	}
	receiver, err := connectJetStream(r, address)
	if err != nil {
		return nil, err
	}
	if q.stream, err = receiver.CreateStream(r.Ctx, workStream(replicas)); err != nil {
		return nil, err
	}
	// The pull size is the window, so acknowledgements on their way never hold deliveries back.
	q.consumer, err = q.stream.CreateConsumer(r.Ctx, jetstream.ConsumerConfig{
		Durable: "bench", AckPolicy: jetstream.AckExplicitPolicy, AckWait: RoundLimit, MaxAckPending: -1,
	})
	return q, err
}

func startJetStream(r *Round, synced bool, flags ...string) (*launch.Process, string, error) {
	program, err := launch.Build(r.Ctx, "dxp/bench/jetstreamd", r.Lab.dir)
	if err != nil {
		return nil, "", err
	}
	cmd := r.Tool(program, append(flags, "-sync="+strconv.FormatBool(synced))...)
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

// Servers returns the ids of its processes.
func (q *JetStreamQueue) Servers() []int { return q.pids }

func (q *JetStreamQueue) address() string { return q.sender.Conn().ConnectedUrl() }

// Send keeps up to inFlight bodies unconfirmed.
func (q *JetStreamQueue) Send(ctx context.Context, w *Workload, inFlight int) error {
	return publishJetStream(ctx, q.sender, w, inFlight)
}

func publishJetStream(ctx context.Context, js jetstream.JetStream, w *Workload, inFlight int) error {
	return Pipeline(w, inFlight, func(body []byte) (jetstream.PubAckFuture, error) {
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

// Consume takes and acknowledges every body.
func (q *JetStreamQueue) Consume(ctx context.Context, w *Workload) error {
	messages, err := q.consumer.Messages(jetstream.PullMaxMessages(Window))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	if err := takeJetStream(messages, len(w.Bodies), w); err != nil {
		return err
	}
	return q.awaitEmpty(ctx)
}

func takeJetStream(messages jetstream.MessagesContext, count int, w *Workload) error {
	for range count {
		m, err := messages.Next()
		if err != nil {
			return err
		}
		if err := errors.Join(w.Receive(m.Data()), m.Ack()); err != nil {
			return err
		}
	}
	return nil
}

func (q *JetStreamQueue) awaitEmpty(ctx context.Context) error {
	return launch.Await(ctx, 2*time.Millisecond, func() (bool, error) {
		left, err := q.Waiting(ctx)
		return left == 0, err
	}, q.server)
}

// Waiting counts what the stream holds.
func (q *JetStreamQueue) Waiting(ctx context.Context) (int, error) {
	info, err := q.stream.Info(ctx)
	if err != nil {
		return 0, err
	}
	return int(info.State.Msgs), nil
}

// NATSClient is JetStream's own.
var NATSClient = MessagingClient{
	Sender: func(ctx context.Context, b *Broker) (Sender, error) {
		js, err := connectJetStream(b.Clients, b.JetStream.address())
		return natsLink{ctx: ctx, js: js}, err
	},
	Receiver: func(ctx context.Context, b *Broker, _ int) (Receiver, error) {
		messages, err := b.JetStream.consumer.Messages(jetstream.PullMaxMessages(Window))
		if err == nil {
			context.AfterFunc(ctx, messages.Stop)
		}
		return natsLink{ctx: ctx, messages: messages, queue: b.JetStream}, err
	},
}

type natsLink struct {
	ctx      context.Context
	js       jetstream.JetStream
	messages jetstream.MessagesContext
	queue    *JetStreamQueue
}

func (l natsLink) Send(bodies [][]byte, inFlight int) error {
	return publishJetStream(l.ctx, l.js, &Workload{Bodies: bodies}, inFlight)
}

func (l natsLink) Take(messages int, w *Workload) error {
	return takeJetStream(l.messages, messages, w)
}

func (l natsLink) Finish() error {
	if l.queue == nil {
		return nil
	}
	l.messages.Stop()
	return l.queue.awaitEmpty(l.ctx)
}
