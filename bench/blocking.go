package main

import "fmt"

func blockingScenario(s scale) scenario {
	messages := s.of(10_000)
	return scenario{
		name: "blocking",
		job:  fmt.Sprintf("One sender sends %s messages of 1 KiB, and waits for each to be confirmed before the next", count(messages)),
		contenders: []contender{
			{"dxp, SDK", oneAtATime(openSDK, messages)},
			{"JetStream work queue, synced", oneAtATime(openJetStream(true), messages)},
			{"RabbitMQ quorum queue", oneAtATime(openRabbitMQ, messages)},
		},
	}
}

func oneAtATime(open openQueue, messages int) func(*round) ([]figure, error) {
	return func(r *round) ([]figure, error) {
		q, err := open(r)
		if err != nil {
			return nil, err
		}
		w := newWorkload(r.random(), messages)
		wall, cpu, err := r.timed(func() error { return q.send(r.ctx, w, 1) }, q.servers()...)
		if err != nil {
			return nil, err
		}
		if err := q.consume(r.ctx, w); err != nil {
			return nil, err
		}
		return messageFigures(messages, wall, cpu), expectDrained(r.ctx, q, w)
	}
}
