package main

import (
	"fmt"
	"time"

	"dxp/internal/endpoint/amqp/frame"
)

func connectionsScenario(s scale) scenario {
	connections, rest := s.of(5000), time.Duration(s.of(3000))*time.Millisecond
	return scenario{
		name: "connections",
		job: fmt.Sprintf("%s connections each subscribe to a topic, and have nothing to do for %v. Then each gets one message",
			count(connections), rest),
		contenders: []contender{
			{"dxp, AMQP", idleConnections(leanAMQP, connections, rest)},
			{"dxp, STOMP", idleConnections(leanSTOMP, connections, rest)},
		},
	}
}

func idleConnections(c messagingClient, connections int, rest time.Duration) func(*round) ([]figure, error) {
	return func(r *round) ([]figure, error) {
		h, err := r.startJMSHub(connections)
		if err != nil {
			return nil, err
		}
		receivers := make([]receiver, connections)
		for i := range receivers {
			h.sources[i] = frame.Source{Address: jmsTopic, Capabilities: h.target.Capabilities}
			if receivers[i], err = c.receiver(r.ctx, h.broker, i); err != nil {
				return nil, fmt.Errorf("connection %d: %w", i+1, err)
			}
		}
		cpu, idle, err := r.atRest(h.ID(), rest)
		if err != nil {
			return nil, err
		}
		out, err := c.sender(r.ctx, h.broker)
		if err != nil {
			return nil, err
		}
		w := newWorkload(r.random(), 1)
		if err := out.send(w.bodies, 1); err != nil {
			return nil, err
		}
		for _, in := range receivers {
			clear(w.seen)
			if err := in.take(1, w); err != nil {
				return nil, err
			}
		}
		used, err := memoryOf(h.ID())
		return []figure{
			{name: "RSS when idle, MB", value: idle.now},
			{name: "peak RSS, the message included, MB", value: used.peak},
			{name: "CPU when idle, % of a core", value: cpu},
		}, err
	}
}
