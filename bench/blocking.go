package main

import (
	"fmt"

	"dxp/bench/markdown"
	"dxp/bench/rig"
)

func blockingScenario(s scale) scenario {
	messages := s.of(10_000)
	return scenario{
		name: "blocking",
		job:  fmt.Sprintf("One sender sends %s messages of 1 KiB, and waits for each to be confirmed before the next", markdown.Count(messages)),
		contenders: []contender{
			{"dxp, SDK", oneAtATime(rig.OpenSDK, messages)},
			{"JetStream work queue, synced", oneAtATime(rig.OpenJetStream(true), messages)},
			{"RabbitMQ quorum queue", oneAtATime(rig.OpenRabbitMQ, messages)},
		},
	}
}

func oneAtATime(open rig.OpenQueue, messages int) func(*rig.Round) ([]figure, error) {
	return func(r *rig.Round) ([]figure, error) {
		q, err := open(r)
		if err != nil {
			return nil, err
		}
		w := rig.NewWorkload(r.Random(), messages)
		wall, cpu, err := r.Timed(func() error { return q.Send(r.Ctx, w, 1) }, q.Servers()...)
		if err != nil {
			return nil, err
		}
		if err := q.Consume(r.Ctx, w); err != nil {
			return nil, err
		}
		return messageFigures(messages, wall, cpu), rig.ExpectDrained(r.Ctx, q, w)
	}
}
