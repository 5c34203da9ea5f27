package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"dxp/bench/launch"
)

func latencyScenario(s scale) scenario {
	files := s.of(200)
	return scenario{
		name: "latency",
		job:  fmt.Sprintf("%s files of %d rows are renamed into a watched folder, one at a time, and each is timed until another connection sees its rows", count(files), rowsPerFile),
		contenders: []contender{
			{"dxp over TLS into SQLite", fileToRow(sqlite, files)},
			{"dxp over TLS into PostgreSQL", fileToRow(postgres, files)},
		},
	}
}

func fileToRow(kind databaseKind, files int) func(*round) ([]figure, error) {
	return func(r *round) ([]figure, error) {
		db, err := kind.open(r)
		if err != nil {
			return nil, err
		}
		h, err := r.startHub(fmt.Sprintf(loadConfig, db.url), "--tls")
		if err != nil {
			return nil, err
		}
		// One file goes first, untimed, so that the agent is connected and the table exists.
		source := newStation(r.random(), rowsPerFile)
		if _, err := source.fill(r.path(stationDir), 1); err != nil {
			return nil, err
		}
		agent, err := h.startAgent()
		if err != nil {
			return nil, err
		}
		awaitRows := func(want int, tableExists bool) error {
			return launch.Await(r.ctx, time.Millisecond, func() (bool, error) {
				rows := 0
				if err := db.QueryRowContext(r.ctx, "SELECT count(*) FROM observations").Scan(&rows); err != nil && tableExists {
					return false, err
				}
				return rows >= want, nil
			}, h.Process, agent)
		}
		if err := awaitRows(source.rows, false); err != nil {
			return nil, err
		}
		var milliseconds []float64
		for range files {
			names, err := source.fill(r.path("staging"), 1)
			if err != nil {
				return nil, err
			}
			// An uneven gap lets everything go idle, and keeps the files out of step with any timer.
			if err := r.pause(time.Duration(20+source.random.IntN(100)) * time.Millisecond); err != nil {
				return nil, err
			}
			start := time.Now()
			if err := os.Rename(filepath.Join(r.path("staging"), names[0]), filepath.Join(r.path(stationDir), names[0])); err != nil {
				return nil, err
			}
			if err := awaitRows(source.rows, true); err != nil {
				return nil, err
			}
			milliseconds = append(milliseconds, time.Since(start).Seconds()*1000)
		}
		return []figure{
			{name: "median, ms", value: median(milliseconds)},
			{name: "99th percentile, ms", value: quantile(milliseconds, 0.99)},
			{name: "slowest, ms", value: slices.Max(milliseconds)},
		}, db.expect(r.ctx, source.totals)
	}
}
