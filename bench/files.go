package main

import (
	"fmt"
	"time"

	"dxp/bench/launch"
	"dxp/bench/markdown"
	"dxp/bench/rig"
)

// shipment is one way to get the station's files into the table.
type shipment struct {
	// job returns when every row is committed, with the CPU time of any importer that it ran.
	job     func() (time.Duration, error)
	servers []int // other than the database's
}

// shipper sets a shipment up.
type shipper func(r *rig.Round, db *rig.Database, files []string) (shipment, error)

func filesScenario(s scale, kind rig.DatabaseKind) scenario {
	files := s.of(10_000)
	contenders := []contender{{"dxp, `agent --once` over TLS", ship(kind, files, withDXP)}}
	byHand := func(syncing rig.Syncing, importer rig.Importer) contender {
		return contender{fmt.Sprint(syncing, " over SSH, then ", importer.Name), ship(kind, files, withRsync(syncing, kind.Table, importer))}
	}
	contenders = append(contenders, byHand(rig.SyncEach, kind.Usual), byHand(rig.SyncOnce, kind.Fastest))
	return scenario{
		name:       "files-" + kind.Name,
		job:        fmt.Sprintf("%s files of %d rows go from a station's folder to committed rows in a keyed table", markdown.Count(files), rig.RowsPerFile),
		contenders: contenders,
	}
}

func ship(kind rig.DatabaseKind, files int, setUp shipper) func(*rig.Round) ([]figure, error) {
	return func(r *rig.Round) ([]figure, error) {
		source := rig.NewStation(r.Random(), rig.RowsPerFile)
		names, err := source.Fill(r.Path(rig.StationDir), files)
		if err != nil {
			return nil, err
		}
		db, err := kind.Open(r)
		if err != nil {
			return nil, err
		}
		s, err := setUp(r, db, names)
		if err != nil {
			return nil, err
		}
		var importerCPU time.Duration
		wall, cpu, err := r.Timed(func() (err error) {
			importerCPU, err = s.job()
			return err
		}, append(s.servers, db.Servers...)...)
		if err != nil {
			return nil, err
		}
		return []figure{
			{name: "time, s", value: wall.Seconds(), speed: 1 / wall.Seconds()},
			{name: "rows/s", value: float64(source.Rows) / wall.Seconds()},
			{name: "CPU on the receiving side, database included, s", value: (cpu + importerCPU).Seconds()},
		}, db.Expect(r.Ctx, source.Totals)
	}
}

// withDXP stops the clock when the queue is empty, since a load acknowledges a file after its commit.
func withDXP(r *rig.Round, db *rig.Database, _ []string) (shipment, error) {
	h, err := r.StartHub(fmt.Sprintf(rig.LoadConfig, db.URL), "--tls")
	if err != nil {
		return shipment{}, err
	}
	return shipment{servers: h.Servers(), job: func() (time.Duration, error) {
		agent, err := h.StartAgent("--once")
		if err != nil {
			return 0, err
		}
		if err := agent.Wait(); err != nil {
			return 0, err
		}
		return 0, h.AwaitWaiting(0, 10*time.Millisecond)
	}}, nil
}

func withRsync(syncing rig.Syncing, table string, importer rig.Importer) shipper {
	return func(r *rig.Round, db *rig.Database, files []string) (shipment, error) {
		sshd, err := r.StartPeer("sshd")
		if err != nil {
			return shipment{}, err
		}
		if _, err := db.ExecContext(r.Ctx, table); err != nil {
			return shipment{}, err
		}
		shell := rig.SSHShell([]string{"-c", rig.SSHCipher, "-F", sshd.Address})
		rsync := r.Rsync(syncing, shell, "--recursive", "--times", rig.StationDir+"/", "peer:"+r.Path("received"))
		load := importer.Tool(r, db, files)
		load.Dir = r.Path("received")
		return shipment{servers: sshd.PIDs, job: func() (time.Duration, error) {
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
