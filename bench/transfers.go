package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"dxp/bench/launch"
	"dxp/bench/markdown"
	"dxp/bench/rig"
	"dxp/internal/nettest"
)

// farLink is a line to another continent.
var farLink = nettest.Link{RoundTrip: 200 * time.Millisecond, Rate: 100e6 / 8}

// cargo is the files of a transfer, and the line that they cross.
type cargo struct {
	files int
	size  int64
	link  nettest.Link // the zero value is no proxy at all
	weigh bool         // report the memory, which means something only for dxp: the others are several processes
}

// carrier sets a transfer of the named files up. They are in stationDir.
type carrier func(r *rig.Round, c cargo, names []string) (carriage, error)

// carriage is a transfer that is ready to start.
type carriage struct {
	command *exec.Cmd
	servers []int
	// collect brings the files to receivedDir afterwards, if the command does not.
	collect *exec.Cmd
}

func transferScenarios(s scale) []scenario {
	large, many := cargo{files: 1, size: int64(s.of(1 << 30))}, cargo{files: s.of(10_000), size: 4 << 10}
	far := farLink
	far.RoundTrip = s.time(far.RoundTrip)
	farLarge, farMany := cargo{files: 1, size: int64(s.of(256 << 20)), link: far}, cargo{files: many.files, size: many.size, link: far}
	huge := cargo{files: 1, size: int64(s.of(5<<20)) << 10, weigh: true}
	const up, down = true, false
	return []scenario{
		large.scenario("put", "to the server", large.by("dxp put", dxpPut), large.by("`sftp -f`", bySFTP(up)), large.rsync(rig.SyncEach, up)),
		large.scenario("get", "from the server", large.by("dxp get", dxpGet), large.by("`sftp -f`", bySFTP(down)), large.rsync(rig.SyncEach, down)),
		many.scenario("put-small", "to the server", many.by("dxp put", dxpPut), many.by("dxp agent --once", dxpAgent), many.rsync(rig.SyncEach, up), many.rsync(rig.SyncOnce, up)),
		many.scenario("get-small", "from the server", many.by("dxp get", dxpGet), many.rsync(rig.SyncEach, down), many.rsync(rig.SyncOnce, down)),
		huge.scenario("huge", "either way", huge.by("dxp put", dxpPut), huge.by("dxp agent --once", dxpAgent), huge.by("dxp get", dxpGet)),
		farLarge.scenario("far", "to the server, and by `dxp get` from it", farLarge.by("dxp put", dxpPut), farLarge.by("dxp get", dxpGet),
			farLarge.by("`sftp -f`", bySFTP(up)), farLarge.rsync(rig.SyncEach, up)),
		farMany.scenario("far-small", "to the server, and by `dxp get` from it", farMany.by("dxp put", dxpPut), farMany.by("dxp agent --once", dxpAgent),
			farMany.by("dxp get", dxpGet), farMany.rsync(rig.SyncEach, up), farMany.rsync(rig.SyncOnce, up)),
	}
}

func (c cargo) scenario(name, where string, contenders ...contender) scenario {
	job := fmt.Sprintf("%s × %s of random bytes go %s, encrypted and synced", markdown.Count(c.files), humanize.IBytes(uint64(c.size)), where)
	if c.link != (nettest.Link{}) {
		job += fmt.Sprintf(", over %d Mbit/s with %v of round trip", c.link.Rate*8/1e6, c.link.RoundTrip)
	}
	return scenario{name: name, job: job, contenders: contenders}
}

func (c cargo) rsync(syncing rig.Syncing, up bool) contender {
	return c.by(string(syncing), byRsync(syncing, up))
}

func (c cargo) by(name string, setUp carrier) contender {
	return contender{name, func(r *rig.Round) ([]figure, error) {
		names, err := c.write(r)
		if err != nil {
			return nil, err
		}
		t, err := setUp(r, c, names)
		if err != nil {
			return nil, err
		}
		var peak rig.Memory
		wall, serverCPU, err := r.Timed(func() (err error) {
			peak, err = rig.RunWatched(t.command)
			return err
		}, t.servers...)
		if err != nil {
			return nil, err
		}
		server, err := rig.MemoryOf(t.servers[0])
		if err == nil && t.collect != nil {
			_, err = launch.Output(t.collect)
		}
		if err != nil {
			return nil, err
		}
		figures := []figure{
			{name: "time, s", value: wall.Seconds(), speed: 1 / wall.Seconds()},
			{name: "MB/s", value: float64(c.files) * float64(c.size) / 1e6 / wall.Seconds()},
			{name: "client CPU, s", value: (t.command.ProcessState.UserTime() + t.command.ProcessState.SystemTime()).Seconds()},
			{name: "server CPU, s", value: serverCPU.Seconds()},
		}
		if c.weigh {
			figures = append(figures, figure{name: "client's peak RSS, MB", value: peak.Peak}, figure{name: "server's peak RSS, MB", value: server.Peak})
		}
		return figures, sameFiles(r.Path(rig.StationDir), r.Path(rig.ReceivedDir), names)
	}}
}

func (c cargo) write(r *rig.Round) (names []string, err error) {
	dir := r.Path(rig.StationDir)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	random := r.Random()
	for i := range c.files {
		names = append(names, fmt.Sprintf("%05d.bin", i))
		file, err := os.Create(filepath.Join(dir, names[i]))
		if err != nil {
			return nil, err
		}
		_, err = io.CopyN(file, random, c.size)
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func sameFiles(from, to string, names []string) error {
	for _, name := range names {
		var sums [2][]byte
		for i, dir := range []string{from, to} {
			file, err := os.Open(filepath.Join(dir, name))
			if err != nil {
				return err
			}
			hash := sha256.New()
			_, err = io.Copy(hash, file)
			if err = errors.Join(err, file.Close()); err != nil {
				return err
			}
			sums[i] = hash.Sum(nil)
		}
		if !bytes.Equal(sums[0], sums[1]) {
			return fmt.Errorf("%s has not arrived as it was", name)
		}
	}
	return nil
}
