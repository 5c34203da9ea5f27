package main

import (
	"fmt"

	"golang.org/x/sync/errgroup"
)

func messagesScenario(s scale) scenario {
	messages := s.of(300_000)
	return scenario{
		name: "messages",
		job: fmt.Sprintf("%s incompressible messages of 1 KiB are sent, confirmed, consumed and acknowledged, with %s in flight each way",
			count(messages), count(window)),
		contenders: []contender{
			{"dxp, SDK", throughput(openSDK, messages)},
			{"dxp, `send --lines` and `receive`", throughput(openCLI, messages)},
			{"JetStream work queue, unsynced", throughput(openJetStream(false), messages)},
			{"JetStream work queue, synced (a tenth of the messages)", throughput(openJetStream(true), s.of(30_000))},
			{"RabbitMQ quorum queue", throughput(openRabbitMQ, messages)},
		},
	}
}

func throughput(open openQueue, messages int) func(*round) ([]figure, error) {
	return func(r *round) ([]figure, error) {
		q, err := open(r)
		if err != nil {
			return nil, err
		}
		w := newWorkload(r.random(), messages)
		wall, cpu, err := r.timed(func() error {
			both, ctx := errgroup.WithContext(r.ctx)
			both.Go(func() error { return q.consume(ctx, w) })
			both.Go(func() error { return q.send(ctx, w, window) })
			return both.Wait()
		}, q.servers()...)
		if err != nil {
			return nil, err
		}
		return messageFigures(messages, wall, cpu), expectDrained(r.ctx, q, w)
	}
}
