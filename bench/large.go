package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"dxp/bench/launch"
)

const largeFile = "large.csv"

// bytesPerRow is about what a station's row takes.
const bytesPerRow = 46

// largeScenario loads one file that is on the database's machine already. Each side has the same
// table, except that dxp's has its two columns more.
func largeScenario(s scale, kind databaseKind, keyed bool) scenario {
	rows, name, table := s.of(3_000_000), "append", "a table without a key"
	if keyed {
		name, table = "keyed", "a keyed table"
	}
	bare := kind.importers[0]
	return scenario{
		name: "large-" + name + "-" + kind.name,
		job:  fmt.Sprintf("one file of %s rows becomes committed rows in %s", count(rows), table),
		contenders: []contender{
			{"dxp, from its queue", loadLarge(kind, rows, func(r *round, db *database) (shipment, error) { return fromQueue(r, db, keyed) })},
			{strings.TrimSuffix(bare.name, " per file"), loadLarge(kind, rows, func(r *round, db *database) (shipment, error) { return byHand(r, db, kind, keyed) })},
		},
	}
}

func loadLarge(kind databaseKind, rows int, setUp func(*round, *database) (shipment, error)) func(*round) ([]figure, error) {
	return func(r *round) ([]figure, error) {
		want, _, err := writeLarge(r, rows)
		if err != nil {
			return nil, err
		}
		db, err := kind.open(r)
		if err != nil {
			return nil, err
		}
		s, err := setUp(r, db)
		if err != nil {
			return nil, err
		}
		before, err := cpuTime(db.servers...)
		if err != nil {
			return nil, err
		}
		var importerCPU time.Duration
		wall, cpu, err := r.timed(func() (err error) {
			importerCPU, err = s.job()
			return err
		}, s.servers...)
		if err != nil {
			return nil, err
		}
		after, err := cpuTime(db.servers...)
		if err != nil {
			return nil, err
		}
		return []figure{
			{name: "time, s", value: wall.Seconds(), speed: 1 / wall.Seconds()},
			{name: "rows/s", value: float64(want.rows) / wall.Seconds()},
			{name: "the loader's CPU, s", value: (cpu + importerCPU).Seconds()},
			{name: "the database's CPU, s", value: (after - before).Seconds()},
		}, db.expect(r.ctx, want)
	}
}

// writeLarge writes at least so many rows.
func writeLarge(r *round, rows int) (_ totals, size int64, err error) {
	file, err := os.Create(r.path(largeFile))
	if err != nil {
		return totals{}, 0, err
	}
	source, out := newStation(r.random(), rowsPerFile), bufio.NewWriterSize(file, 1<<20)
	for source.rows < rows && err == nil {
		_, text := source.next()
		if size > 0 {
			_, text, _ = bytes.Cut(text, []byte("\n"))
		}
		var n int
		n, err = out.Write(withoutZone(text))
		size += int64(n)
	}
	return source.totals, size, errors.Join(cmp.Or(err, out.Flush()), file.Close())
}

// withoutZone takes the Z from a station's times, of which LOAD DATA would warn in every row.
func withoutZone(text []byte) []byte { return bytes.ReplaceAll(text, []byte("Z,"), []byte(",")) }

func loadConfigInUTC(db *database) string {
	return strings.Replace(fmt.Sprintf(loadConfig, db.url), "{type: time}", "{type: time, zone: UTC}", 1)
}

func (r *round) startLargeHub(db *database, keyed bool) (*hub, error) {
	config := loadConfigInUTC(db)
	if !keyed {
		config = strings.Replace(config, "key: [station, time]", "append: true", 1)
	}
	return r.startHub(config)
}

func (h *hub) run(args ...string) error {
	_, err := launch.Output(h.round.Command(h.round.ctx, args...))
	return err
}

// fromQueue times all that follows delivery: the checksum, conversion, the commit, keeping the file and acknowledging it.
func fromQueue(r *round, db *database, keyed bool) (shipment, error) {
	h, err := r.startLargeHub(db, keyed)
	if err == nil {
		err = h.run("queue", "pause", "work")
	}
	if err == nil {
		err = h.run("put", dxpQueue, largeFile)
	}
	if err != nil {
		return shipment{}, err
	}
	return shipment{servers: h.servers(), job: func() (time.Duration, error) {
		if err := h.run("queue", "resume", "work"); err != nil {
			return 0, err
		}
		return 0, h.awaitWaiting(0, 10*time.Millisecond)
	}}, nil
}

func byHand(r *round, db *database, kind databaseKind, keyed bool) (shipment, error) {
	table := kind.table
	if !keyed {
		table = table[:strings.LastIndex(table, ",\n")] + ")"
	}
	load := kind.importers[0].command(r, db, []string{largeFile})
	_, err := db.ExecContext(r.ctx, table)
	return shipment{job: func() (time.Duration, error) {
		if _, err := launch.Output(load); err != nil {
			return 0, err
		}
		return load.ProcessState.UserTime() + load.ProcessState.SystemTime(), nil
	}}, err
}

// hugeScenario needs about five times the file's size on disk.
func hugeScenario(s scale) scenario {
	rows := s.of(5_000_000_000 / bytesPerRow)
	return scenario{
		name: "large-memory",
		job:  fmt.Sprintf("one file of %s rows goes through `dxp put` into PostgreSQL", count(rows)),
		contenders: []contender{{"dxp", func(r *round) ([]figure, error) {
			want, size, err := writeLarge(r, rows)
			if err != nil {
				return nil, err
			}
			db, err := postgres.open(r)
			if err != nil {
				return nil, err
			}
			h, err := r.startLargeHub(db, false)
			if err != nil {
				return nil, err
			}
			wall, _, err := r.timed(func() error {
				if err := errors.Join(h.run("put", dxpQueue, largeFile), os.Remove(r.path(largeFile))); err != nil {
					return err
				}
				return h.awaitWaiting(0, 100*time.Millisecond)
			})
			if err != nil {
				return nil, err
			}
			used, err := memoryOf(h.ID())
			return []figure{
				{name: "file, MB", value: float64(size) / 1e6},
				{name: "time, s", value: wall.Seconds()},
				{name: "the node's peak memory, MB", value: used.peak},
			}, errors.Join(err, db.expect(r.ctx, want))
		}}},
	}
}
