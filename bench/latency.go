package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"dxp/bench/launch"
	"dxp/bench/markdown"
	"dxp/bench/rig"
)

func latencyScenario(s scale) scenario {
	files := s.of(200)
	return scenario{
		name: "latency",
		job:  fmt.Sprintf("%s files of %d rows are renamed into a watched folder, one at a time, and each is timed until another connection sees its rows", markdown.Count(files), rig.RowsPerFile),
		contenders: []contender{
			{"dxp over TLS into SQLite", fileToRow(rig.SQLite, files)},
			{"dxp over TLS into PostgreSQL", fileToRow(rig.Postgres, files)},
		},
	}
}

func fileToRow(kind rig.DatabaseKind, files int) func(*rig.Round) ([]figure, error) {
	return func(r *rig.Round) ([]figure, error) {
		db, err := kind.Open(r)
		if err != nil {
			return nil, err
		}
		h, err := r.StartHub(fmt.Sprintf(rig.LoadConfig, db.URL), "--tls")
		if err != nil {
			return nil, err
		}
		// One file goes first, untimed, so that the agent is connected and the table exists.
		source := rig.NewStation(r.Random(), rig.RowsPerFile)
		if _, err := source.Fill(r.Path(rig.StationDir), 1); err != nil {
			return nil, err
		}
		agent, err := h.StartAgent()
		if err != nil {
			return nil, err
		}
		awaitRows := func(want int, tableExists bool) error {
			return launch.Await(r.Ctx, time.Millisecond, func() (bool, error) {
				rows := 0
				if err := db.QueryRowContext(r.Ctx, "SELECT count(*) FROM observations").Scan(&rows); err != nil && tableExists {
					return false, err
				}
				return rows >= want, nil
			}, h.Process, agent)
		}
		if err := awaitRows(source.Rows, false); err != nil {
			return nil, err
		}
		var milliseconds []float64
		for range files {
			names, err := source.Fill(r.Path("staging"), 1)
			if err != nil {
				return nil, err
			}
			// An uneven gap lets everything go idle, and keeps the files out of step with any timer.
			if err := r.Pause(time.Duration(20+source.Random.IntN(100)) * time.Millisecond); err != nil {
				return nil, err
			}
			start := time.Now()
			if err := os.Rename(filepath.Join(r.Path("staging"), names[0]), filepath.Join(r.Path(rig.StationDir), names[0])); err != nil {
				return nil, err
			}
			if err := awaitRows(source.Rows, true); err != nil {
				return nil, err
			}
			milliseconds = append(milliseconds, time.Since(start).Seconds()*1000)
		}
		return []figure{
			{name: "median, ms", value: median(milliseconds)},
			{name: "99th percentile, ms", value: quantile(milliseconds, 0.99)},
			{name: "slowest, ms", value: slices.Max(milliseconds)},
		}, db.Expect(r.Ctx, source.Totals)
	}
}
