package main

import (
	"fmt"
	"time"

	"dxp/bench/markdown"
	"dxp/bench/rig"
)

func agentScenario(s scale) scenario {
	files := s.of(100_000)
	rest := s.time(2 * time.Minute)
	return scenario{
		name: "agent",
		job:  fmt.Sprintf("An agent ships the files in its folder over TLS, and then watches them for %v", rest),
		contenders: []contender{
			{"dxp agent, one file", watch(1, rest)},
			{fmt.Sprintf("dxp agent, %s files", markdown.Count(files)), watch(files, rest)},
		},
	}
}

func watch(files int, rest time.Duration) func(*rig.Round) ([]figure, error) {
	return func(r *rig.Round) ([]figure, error) {
		if _, err := rig.NewStation(r.Random(), 1).Fill(r.Path(rig.StationDir), files); err != nil {
			return nil, err
		}
		h, err := r.StartHub(rig.QueueConfig, "--tls")
		if err != nil {
			return nil, err
		}
		agent, err := h.StartAgent()
		if err != nil {
			return nil, err
		}
		if err := h.AwaitWaiting(files, 100*time.Millisecond, agent); err != nil {
			return nil, err
		}
		cpu, used, err := atRest(r, agent.ID(), rest)
		if err != nil {
			return nil, err
		}
		shipped, err := h.Waiting(r.Ctx)
		if err != nil {
			return nil, err
		}
		return []figure{
			{name: "RSS at rest, MB", value: used.Now},
			{name: "peak RSS, MB", value: used.Peak},
			{name: "CPU at rest, % of a core", value: cpu},
		}, rig.ExpectCount("files shipped", shipped, files)
	}
}
