package main

import (
	"context"
	"fmt"
	"time"

	"dxp/bench/markdown"
	"dxp/bench/rig"
)

// traffic is the shape of a job. With no subscribers, it goes through a queue to one consumer.
type traffic struct{ messages, senders, inFlight, subscribers int }

func amqpScenario(s scale) scenario {
	t := traffic{messages: s.of(200_000), senders: 1, inFlight: rig.Window}
	sc := t.scenario(s, "amqp", fmt.Sprintf("from one sender with %s unsettled, through a queue", markdown.Count(rig.Window)))
	sc.contenders = append(sc.contenders,
		contender{"dxp, with a STOMP client and receipts", t.through(rig.DXPBroker, rig.LeanSTOMP, s.time(warmUp))},
		contender{"dxp, with Azure/go-amqp as the client", t.through(rig.DXPBroker, rig.AzureAMQP, s.time(warmUp))})
	return sc
}

func amqpBlockingScenario(s scale) scenario {
	t := traffic{messages: s.of(80_000), senders: 64, inFlight: 1}
	return t.scenario(s, "amqp-blocking", fmt.Sprintf("from %d connections that each wait for every confirmation, through a queue", t.senders))
}

func amqpFanOutScenario(s scale) scenario {
	t := traffic{messages: s.of(25_000), senders: 1, inFlight: rig.Window, subscribers: 10}
	return t.scenario(s, "amqp-fan-out", fmt.Sprintf("from one sender with %s unsettled, to each of %d durable subscribers", markdown.Count(rig.Window), t.subscribers))
}

func (t traffic) scenario(s scale, name, way string) scenario {
	return scenario{
		name: name,
		job: fmt.Sprintf("%s persistent, incompressible messages of 1 KiB go over AMQP 1.0 %s, and are confirmed, consumed and acknowledged. "+
			"Each server repeats the job for %v, and Artemis for %v. Its fastest pass counts", markdown.Count(t.messages), way, s.time(warmUp), s.time(rig.CompilerWarmUp)),
		contenders: []contender{
			{"dxp", t.through(rig.DXPBroker, rig.LeanAMQP, s.time(warmUp))},
			{"Artemis", t.through(rig.ArtemisBroker, rig.LeanAMQP, s.time(rig.CompilerWarmUp))},
			{"RabbitMQ, quorum queues", t.through(rig.RabbitBroker, rig.LeanAMQP, s.time(warmUp))},
		},
	}
}

func (t traffic) through(open rig.OpenBroker, c rig.MessagingClient, warmUp time.Duration) func(*rig.Round) ([]figure, error) {
	return func(r *rig.Round) ([]figure, error) {
		b, err := open(r, t.subscribers)
		if err != nil {
			return nil, err
		}
		bodies := rig.NewWorkload(r.Random(), t.messages).Bodies
		var wall, cpu time.Duration
		if err := rig.WarmUp(warmUp, func() error {
			took, spent, err := t.pass(r, b, c, bodies)
			if wall == 0 || took < wall {
				wall, cpu = took, spent
			}
			return err
		}); err != nil {
			return nil, err
		}
		return messageFigures(t.messages, wall, cpu), b.ExpectEmpty(r.Ctx)
	}
}

// pass does the job once. Each receiver gets every body, since it takes that many and refuses a repeat.
func (t traffic) pass(r *rig.Round, b *rig.Broker, c rig.MessagingClient, bodies [][]byte) (wall, cpu time.Duration, err error) {
	ctx, hangUp := context.WithCancel(r.Ctx)
	defer hangUp()
	var jobs []func() error
	for i := range b.Sources {
		in, err := c.Receiver(ctx, b, i)
		if err != nil {
			return 0, 0, err
		}
		w := &rig.Workload{Bodies: bodies, Seen: make([]bool, len(bodies))}
		jobs = append(jobs, func() error {
			if err := in.Take(len(bodies), w); err != nil {
				return err
			}
			return in.Finish()
		})
	}
	senders := make([]rig.Sender, t.senders)
	for i := range senders {
		if senders[i], err = c.Sender(ctx, b); err != nil {
			return 0, 0, err
		}
		share := bodies[i*len(bodies)/t.senders : (i+1)*len(bodies)/t.senders]
		jobs = append(jobs, func() error { return senders[i].Send(share, t.inFlight) })
	}
	wall, cpu, err = r.Timed(func() error { return r.Together(len(jobs), jobs...) }, b.PIDs...)
	for i := 0; i < len(senders) && err == nil; i++ {
		err = senders[i].Finish()
	}
	return wall, cpu, err
}
