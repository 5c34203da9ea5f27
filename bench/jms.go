package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// messagingClient connects to a broker. A connection ends with its context.
type messagingClient struct {
	sender   func(ctx context.Context, b *broker) (sender, error)
	receiver func(ctx context.Context, b *broker, source int) (receiver, error)
}

type sender interface {
	// send returns when every body is confirmed, with at most inFlight unconfirmed at a time.
	send(bodies [][]byte, inFlight int) error
	finish() error
}

type receiver interface {
	// take gives w so many bodies, and acknowledges them.
	take(messages int, w *workload) error
	// finish returns when the server has every acknowledgement.
	finish() error
}

// traffic is the shape of a job. With no subscribers, it goes through a queue to one consumer.
type traffic struct{ messages, senders, inFlight, subscribers int }

func amqpScenario(s scale) scenario {
	t := traffic{messages: s.of(200_000), senders: 1, inFlight: window}
	sc := t.scenario("amqp", fmt.Sprintf("from one sender with %s unsettled, through a queue", count(window)))
	sc.contenders = append(sc.contenders,
		contender{"dxp, with a STOMP client and receipts", t.through(dxpBroker, leanSTOMP)},
		contender{"dxp, with Azure/go-amqp as the client", t.through(dxpBroker, azureAMQP)})
	return sc
}

func amqpBlockingScenario(s scale) scenario {
	t := traffic{messages: s.of(80_000), senders: 64, inFlight: 1}
	return t.scenario("amqp-blocking", fmt.Sprintf("from %d connections that each wait for every confirmation, through a queue", t.senders))
}

func amqpFanOutScenario(s scale) scenario {
	t := traffic{messages: s.of(25_000), senders: 1, inFlight: window, subscribers: 10}
	return t.scenario("amqp-fan-out", fmt.Sprintf("from one sender with %s unsettled, to each of %d durable subscribers", count(window), t.subscribers))
}

func (t traffic) scenario(name, way string) scenario {
	return scenario{
		name: name,
		job: fmt.Sprintf("%s persistent, incompressible messages of 1 KiB go over AMQP 1.0 %s, and are confirmed, consumed and acknowledged. "+
			"Each server has done the same once before, to warm up", count(t.messages), way),
		contenders: []contender{
			{"dxp", t.through(dxpBroker, leanAMQP)},
			{"Artemis", t.through(artemisBroker, leanAMQP)},
			{"RabbitMQ, quorum queues", t.through(rabbitBroker, leanAMQP)},
		},
	}
}

func (t traffic) through(open openBroker, c messagingClient) func(*round) ([]figure, error) {
	return func(r *round) ([]figure, error) {
		b, err := open(r, t.subscribers)
		if err != nil {
			return nil, err
		}
		bodies := newWorkload(r.random(), t.messages).bodies
		if _, _, err := t.pass(r, b, c, bodies); err != nil {
			return nil, fmt.Errorf("warming up: %w", err)
		}
		wall, cpu, err := t.pass(r, b, c, bodies)
		if err != nil {
			return nil, err
		}
		return messageFigures(t.messages, wall, cpu), b.expectEmpty(r.ctx)
	}
}

// pass does the job once. Each receiver gets every body, since it takes that many and refuses a repeat.
func (t traffic) pass(r *round, b *broker, c messagingClient, bodies [][]byte) (wall, cpu time.Duration, err error) {
	ctx, hangUp := context.WithCancel(r.ctx)
	defer hangUp()
	var jobs []func() error
	for i := range b.sources {
		in, err := c.receiver(ctx, b, i)
		if err != nil {
			return 0, 0, err
		}
		w := &workload{bodies: bodies, seen: make([]bool, len(bodies))}
		jobs = append(jobs, func() error {
			if err := in.take(len(bodies), w); err != nil {
				return err
			}
			return in.finish()
		})
	}
	senders := make([]sender, t.senders)
	for i := range senders {
		if senders[i], err = c.sender(ctx, b); err != nil {
			return 0, 0, err
		}
		share := bodies[i*len(bodies)/t.senders : (i+1)*len(bodies)/t.senders]
		jobs = append(jobs, func() error { return senders[i].send(share, t.inFlight) })
	}
	wall, cpu, err = r.timed(func() error { return r.together(len(jobs), jobs...) }, b.pids...)
	for i := 0; i < len(senders) && err == nil; i++ {
		err = senders[i].finish()
	}
	return wall, cpu, err
}

// expectEmpty checks that the server has nothing more for any receiver.
func (b *broker) expectEmpty(ctx context.Context) (err error) {
	for i, source := range b.sources {
		l, failure := amqpReceiver(ctx, b.url, b.subscriber(i), source)
		if failure == nil {
			failure = l.expectEmpty()
		}
		err = errors.Join(err, failure)
	}
	return err
}
