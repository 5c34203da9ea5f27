package main

import (
	"fmt"
	"time"

	"dxp/bench/markdown"
	"dxp/bench/rig"
	"dxp/internal/endpoint/amqp/frame"
	"dxp/message"
)

func connectionsScenario(s scale) scenario {
	connections, rest := s.of(5000), s.time(3*time.Second)
	return scenario{
		name: "connections",
		job: fmt.Sprintf("%s connections each subscribe to a topic, and have nothing to do for %v. Then each gets one message",
			markdown.Count(connections), rest),
		contenders: []contender{
			{"dxp, AMQP", idleConnections(rig.LeanAMQP, connections, rest)},
			{"dxp, STOMP", idleConnections(rig.LeanSTOMP, connections, rest)},
		},
	}
}

func idleConnections(c rig.MessagingClient, connections int, rest time.Duration) func(*rig.Round) ([]figure, error) {
	return func(r *rig.Round) ([]figure, error) {
		h, err := r.StartJMSHub(connections)
		if err != nil {
			return nil, err
		}
		receivers := make([]rig.Receiver, connections)
		for i := range receivers {
			h.Sources[i] = frame.Source{Address: rig.JMSTopic, Capabilities: h.Target.Capabilities}
			if receivers[i], err = c.Receiver(r.Ctx, h.Broker, i); err != nil {
				return nil, fmt.Errorf("connection %d: %w", i+1, err)
			}
		}
		cpu, idle, err := atRest(r, h.ID(), rest)
		if err != nil {
			return nil, err
		}
		// The administrator sends, because the subscribers may have all the connections of their account.
		w := rig.NewWorkload(r.Random(), 1)
		if _, err := h.AdminClient.Send(r.Ctx, "topic/"+rig.JMSTopic, &message.Message{Body: w.Bodies[0]}); err != nil {
			return nil, err
		}
		for _, in := range receivers {
			clear(w.Seen)
			if err := in.Take(1, w); err != nil {
				return nil, err
			}
		}
		used, err := rig.MemoryOf(h.ID())
		return []figure{
			{name: "RSS when idle, MB", value: idle.Now},
			{name: "peak RSS, the message included, MB", value: used.Peak},
			{name: "CPU when idle, % of a core", value: cpu},
		}, err
	}
}
