package main

import (
	"fmt"
	"time"
)

func agentScenario(s scale) scenario {
	files := s.of(100_000)
	rest := time.Duration(s.of(120_000)) * time.Millisecond
	return scenario{
		name: "agent",
		job:  fmt.Sprintf("An agent ships the files in its folder over TLS, and then watches them for %v", rest),
		contenders: []contender{
			{"dxp agent, one file", watch(1, rest)},
			{fmt.Sprintf("dxp agent, %s files", count(files)), watch(files, rest)},
		},
	}
}

func watch(files int, rest time.Duration) func(*round) ([]figure, error) {
	return func(r *round) ([]figure, error) {
		if _, err := newStation(r.random(), 1).fill(r.path(stationDir), files); err != nil {
			return nil, err
		}
		h, err := r.startHub(queueConfig, "--tls")
		if err != nil {
			return nil, err
		}
		agent, err := h.startAgent()
		if err != nil {
			return nil, err
		}
		if err := h.awaitWaiting(files, 100*time.Millisecond, agent); err != nil {
			return nil, err
		}
		cpu, used, err := r.atRest(agent.ID(), rest)
		if err != nil {
			return nil, err
		}
		shipped, err := h.waiting(r.ctx)
		if err != nil {
			return nil, err
		}
		return []figure{
			{name: "RSS at rest, MB", value: used.now},
			{name: "peak RSS, MB", value: used.peak},
			{name: "CPU at rest, % of a core", value: cpu},
		}, expectCount("files shipped", shipped, files)
	}
}
