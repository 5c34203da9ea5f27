package main

import (
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"dxp/bench/markdown"
	"dxp/bench/rig"
)

func messagesScenario(s scale) scenario {
	messages := s.of(300_000)
	return scenario{
		name: "messages",
		job: fmt.Sprintf("%s incompressible messages of 1 KiB are sent, confirmed, consumed and acknowledged, with %s in flight each way",
			markdown.Count(messages), markdown.Count(rig.Window)),
		contenders: []contender{
			{"dxp, SDK", throughput(rig.OpenSDK, messages)},
			{"dxp, `send --lines` and `receive`", throughput(rig.OpenCLI, messages)},
			{"JetStream work queue, unsynced", throughput(rig.OpenJetStream(false), messages)},
			{"JetStream work queue, synced (a tenth of the messages)", throughput(rig.OpenJetStream(true), s.of(30_000))},
			{"the same, in atomic batches", throughput(rig.InAtomicBatches(rig.OpenJetStream(true)), s.of(30_000))},
			{"RabbitMQ quorum queue", throughput(rig.OpenRabbitMQ, messages)},
		},
	}
}

func throughput(open rig.OpenQueue, messages int) func(*rig.Round) ([]figure, error) {
	return func(r *rig.Round) ([]figure, error) {
		q, err := open(r)
		if err != nil {
			return nil, err
		}
		w := rig.NewWorkload(r.Random(), messages)
		wall, cpu, err := r.Timed(func() error {
			both, ctx := errgroup.WithContext(r.Ctx)
			both.Go(func() error { return q.Consume(ctx, w) })
			both.Go(func() error { return q.Send(ctx, w, rig.Window) })
			return both.Wait()
		}, q.Servers()...)
		if err != nil {
			return nil, err
		}
		return messageFigures(messages, wall, cpu), rig.ExpectDrained(r.Ctx, q, w)
	}
}

func messageFigures(messages int, wall, cpu time.Duration) []figure {
	rate := float64(messages) / wall.Seconds()
	return []figure{
		{name: "messages/s", value: rate, speed: rate},
		{name: "server CPU, s", value: cpu.Seconds()},
		{name: "server CPU, µs a message", value: float64(cpu.Microseconds()) / float64(messages)},
	}
}
