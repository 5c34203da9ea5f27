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
	"dxp/bench/markdown"
	"dxp/bench/rig"
)

const largeFile = "large.csv"

// largeScenario loads one file that is on the database's machine already. Each side has the same
// table, except that dxp's has its two columns more.
func largeScenario(s scale, kind rig.DatabaseKind, keyed bool) scenario {
	rows, name, table := s.of(3_000_000), "append", "a table without a key"
	if keyed {
		name, table = "keyed", "a keyed table"
	}
	bare := kind.Usual
	return scenario{
		name: "large-" + name + "-" + kind.Name,
		job:  fmt.Sprintf("one file of %s rows becomes committed rows in %s", markdown.Count(rows), table),
		contenders: []contender{
			{"dxp, from its queue", loadLarge(kind, rows, func(r *rig.Round, db *rig.Database) (shipment, error) { return fromQueue(r, db, keyed) })},
			{strings.TrimSuffix(bare.Name, " per file"), loadLarge(kind, rows, func(r *rig.Round, db *rig.Database) (shipment, error) { return byHand(r, db, kind, keyed) })},
		},
	}
}

func loadLarge(kind rig.DatabaseKind, rows int, setUp func(*rig.Round, *rig.Database) (shipment, error)) func(*rig.Round) ([]figure, error) {
	return func(r *rig.Round) ([]figure, error) {
		want, _, err := writeLarge(r, rows)
		if err != nil {
			return nil, err
		}
		db, err := kind.Open(r)
		if err != nil {
			return nil, err
		}
		s, err := setUp(r, db)
		if err != nil {
			return nil, err
		}
		before, err := rig.CPUTime(db.Servers...)
		if err != nil {
			return nil, err
		}
		var importerCPU time.Duration
		wall, cpu, err := r.Timed(func() (err error) {
			importerCPU, err = s.job()
			return err
		}, s.servers...)
		if err != nil {
			return nil, err
		}
		after, err := rig.CPUTime(db.Servers...)
		if err != nil {
			return nil, err
		}
		return []figure{
			{name: "time, s", value: wall.Seconds(), speed: 1 / wall.Seconds()},
			{name: "rows/s", value: float64(want.Rows) / wall.Seconds()},
			{name: "the loader's CPU, s", value: (cpu + importerCPU).Seconds()},
			{name: "the database's CPU, s", value: (after - before).Seconds()},
		}, db.Expect(r.Ctx, want)
	}
}

// writeLarge writes at least so many rows.
func writeLarge(r *rig.Round, rows int) (_ rig.Totals, size int64, err error) {
	file, err := os.Create(r.Path(largeFile))
	if err != nil {
		return rig.Totals{}, 0, err
	}
	source, out := rig.NewStation(r.Random(), rig.RowsPerFile), bufio.NewWriterSize(file, 1<<20)
	for source.Rows < rows && err == nil {
		_, text := source.Next()
		if size > 0 {
			_, text, _ = bytes.Cut(text, []byte("\n"))
		}
		var n int
		n, err = out.Write(rig.WithoutZone(text))
		size += int64(n)
	}
	return source.Totals, size, errors.Join(cmp.Or(err, out.Flush()), file.Close())
}

func startLargeHub(r *rig.Round, db *rig.Database, keyed bool) (*rig.Node, error) {
	config := rig.LoadConfigInUTC(db)
	if !keyed {
		config = strings.Replace(config, "key: [station, time]", "append: true", 1)
	}
	return r.StartHub(config)
}

func run(h *rig.Node, args ...string) error {
	_, err := launch.Output(h.Round.Command(h.Round.Ctx, args...))
	return err
}

// fromQueue times all that follows delivery: the checksum, conversion, the commit, keeping the file and acknowledging it.
func fromQueue(r *rig.Round, db *rig.Database, keyed bool) (shipment, error) {
	h, err := startLargeHub(r, db, keyed)
	if err == nil {
		err = run(h, "queue", "pause", "work")
	}
	if err == nil {
		err = run(h, "put", rig.WorkQueue, largeFile)
	}
	if err != nil {
		return shipment{}, err
	}
	return shipment{servers: h.Servers(), job: func() (time.Duration, error) {
		if err := run(h, "queue", "resume", "work"); err != nil {
			return 0, err
		}
		return 0, h.AwaitWaiting(0, 40*time.Millisecond) // each look takes a core from the load
	}}, nil
}

func byHand(r *rig.Round, db *rig.Database, kind rig.DatabaseKind, keyed bool) (shipment, error) {
	table := kind.Table
	if !keyed {
		table = table[:strings.LastIndex(table, ",\n")] + ")"
	}
	load := kind.Usual.Tool(r, db, []string{largeFile})
	_, err := db.ExecContext(r.Ctx, table)
	return shipment{job: func() (time.Duration, error) {
		if _, err := launch.Output(load); err != nil {
			return 0, err
		}
		return load.ProcessState.UserTime() + load.ProcessState.SystemTime(), nil
	}}, err
}

// hugeScenario needs about five times the file's size on disk.
func hugeScenario(s scale) scenario {
	rows := s.of(5_000_000_000 / rig.BytesPerRow)
	return scenario{
		name: "large-memory",
		job:  fmt.Sprintf("one file of %s rows goes through `dxp put` into PostgreSQL", markdown.Count(rows)),
		contenders: []contender{{"dxp", func(r *rig.Round) ([]figure, error) {
			want, size, err := writeLarge(r, rows)
			if err != nil {
				return nil, err
			}
			db, err := rig.Postgres.Open(r)
			if err != nil {
				return nil, err
			}
			h, err := startLargeHub(r, db, false)
			if err != nil {
				return nil, err
			}
			wall, _, err := r.Timed(func() error {
				if err := errors.Join(run(h, "put", rig.WorkQueue, largeFile), os.Remove(r.Path(largeFile))); err != nil {
					return err
				}
				return h.AwaitWaiting(0, 100*time.Millisecond)
			})
			if err != nil {
				return nil, err
			}
			used, err := rig.MemoryOf(h.ID())
			return []figure{
				{name: "file, MB", value: float64(size) / 1e6},
				{name: "time, s", value: wall.Seconds()},
				{name: "the node's peak memory, MB", value: used.Peak},
			}, errors.Join(err, db.Expect(r.Ctx, want))
		}}},
	}
}
