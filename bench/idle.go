package main

import (
	"fmt"
	"os"
	"time"

	"dxp/bench/rig"
)

func idleScenario(s scale) scenario {
	rest := s.time(10 * time.Second)
	return scenario{
		name: "idle",
		job:  fmt.Sprintf("A new hub with one load into SQLite starts, and then has nothing to do for %v", rest),
		contenders: []contender{{"dxp", func(r *rig.Round) ([]figure, error) {
			if err := os.WriteFile(r.Path("dxp.yaml"), fmt.Appendf(nil, rig.LoadConfig, "sqlite:"+rig.SqliteFile), 0o600); err != nil {
				return nil, err
			}
			h := &rig.Node{Round: r}
			ready, _, err := r.Timed(func() error { return h.Serve() })
			if err != nil {
				return nil, err
			}
			cpu, used, err := atRest(r, h.ID(), rest)
			return []figure{
				{name: "start to /readyz, ms", value: ready.Seconds() * 1000},
				{name: "RSS, MB", value: used.Now},
				{name: "CPU, % of a core", value: cpu},
			}, err
		}}},
	}
}

// atRest leaves a process alone for a while. It returns the share of a core that the process used,
// in per cent, and its memory at the end.
func atRest(r *rig.Round, pid int, length time.Duration) (float64, rig.Memory, error) {
	wall, cpu, err := r.Timed(func() error { return r.Pause(length) }, pid)
	if err != nil {
		return 0, rig.Memory{}, err
	}
	used, err := rig.MemoryOf(pid)
	return 100 * cpu.Seconds() / wall.Seconds(), used, err
}
