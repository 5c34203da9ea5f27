package main

import (
	"fmt"
	"time"

	"dxp/bench/launch"
)

const rowsPerFile = 100

// shipment is one way to get the station's files into the table.
type shipment struct {
	// job returns when every row is committed, with the CPU time of any importer that it ran.
	job     func() (time.Duration, error)
	servers []int // other than the database's
}

// shipper sets a shipment up.
type shipper func(r *round, db *database, files []string) (shipment, error)

func filesScenario(s scale, kind databaseKind) scenario {
	files := s.of(10_000)
	contenders := []contender{{"dxp, `agent --once` over TLS", ship(kind, files, withDXP)}}
	for _, importer := range kind.importers {
		contenders = append(contenders, contender{"`rsync --fsync` over SSH, then " + importer.name, ship(kind, files, withRsync(kind.table, importer))})
	}
	return scenario{
		name:       "files-" + kind.name,
		job:        fmt.Sprintf("%s files of %d rows go from a station's folder to committed rows in a keyed table", count(files), rowsPerFile),
		contenders: contenders,
	}
}

func ship(kind databaseKind, files int, setUp shipper) func(*round) ([]figure, error) {
	return func(r *round) ([]figure, error) {
		source := newStation(r.random(), rowsPerFile)
		names, err := source.fill(r.path(stationDir), files)
		if err != nil {
			return nil, err
		}
		db, err := kind.open(r)
		if err != nil {
			return nil, err
		}
		s, err := setUp(r, db, names)
		if err != nil {
			return nil, err
		}
		var importerCPU time.Duration
		wall, cpu, err := r.timed(func() (err error) {
			importerCPU, err = s.job()
			return err
		}, append(s.servers, db.servers...)...)
		if err != nil {
			return nil, err
		}
		return []figure{
			{name: "time, s", value: wall.Seconds(), speed: 1 / wall.Seconds()},
			{name: "rows/s", value: float64(source.rows) / wall.Seconds()},
			{name: "CPU on the receiving side, database included, s", value: (cpu + importerCPU).Seconds()},
		}, db.expect(r.ctx, source.totals)
	}
}

// withDXP stops the clock when the queue is empty, since a load acknowledges a file after its commit.
func withDXP(r *round, db *database, _ []string) (shipment, error) {
	h, err := r.startHub(fmt.Sprintf(loadConfig, db.url), "--tls")
	if err != nil {
		return shipment{}, err
	}
	return shipment{servers: h.servers(), job: func() (time.Duration, error) {
		agent, err := h.startAgent("--once")
		if err != nil {
			return 0, err
		}
		if err := agent.Wait(); err != nil {
			return 0, err
		}
		return 0, h.awaitWaiting(0, 10*time.Millisecond)
	}}, nil
}

func withRsync(table string, importer importer) shipper {
	return func(r *round, db *database, files []string) (shipment, error) {
		sshd, err := r.startPeer("sshd")
		if err != nil {
			return shipment{}, err
		}
		if _, err := db.ExecContext(r.ctx, table); err != nil {
			return shipment{}, err
		}
		// Without deltas, and with the cipher that TLS uses here, rsync is at its fastest on new files.
		rsync := r.command("rsync", "--recursive", "--times", "--fsync", "--whole-file",
			"--rsh", fmt.Sprintf("ssh -c aes128-gcm@openssh.com -F %q", sshd.address), stationDir+"/", "peer:"+r.path("received"))
		load := importer.command(r, db, files)
		load.Dir = r.path("received")
		return shipment{servers: sshd.pids, job: func() (time.Duration, error) {
			if _, err := launch.Output(rsync); err != nil {
				return 0, err
			}
			if _, err := launch.Output(load); err != nil {
				return 0, err
			}
			return load.ProcessState.UserTime() + load.ProcessState.SystemTime(), nil
		}}, nil
	}
}
