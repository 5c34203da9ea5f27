package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"dxp/bench/launch"
)

// roundLimit ends a round that waits for something that will never come, such as a lost message.
const roundLimit = 20 * time.Minute

// lab is what all rounds share.
type lab struct {
	dir         string
	dxp         string
	peersScript string
	seed        uint64 // of every input
}

// newLab makes a folder in parent, and builds dxp there unless a program is given.
func newLab(ctx context.Context, parent, program string, seed uint64) (*lab, error) {
	root, err := launch.Output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "dxp"))
	if err != nil {
		return nil, err
	}
	if parent, err = filepath.Abs(parent); err != nil {
		return nil, err
	}
	l := &lab{seed: seed, peersScript: filepath.Join(strings.TrimSpace(string(root)), "scripts", "peers")}
	if l.dir, err = os.MkdirTemp(parent, "dxp-bench-"); err != nil {
		return nil, err
	}
	if program != "" {
		l.dxp, err = filepath.Abs(program)
	} else {
		log.Print("building dxp")
		l.dxp, err = launch.Build(ctx, "dxp/cmd/dxp", l.dir)
	}
	if err = errors.Join(err, os.Chmod(l.dir, 0o711)); err != nil { // PostgreSQL may run as another user
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

// close removes all that the lab has left.
func (l *lab) close() error { return os.RemoveAll(l.dir) }

// measure returns the figures of each contender in each round. Contenders take turns, so that a
// slow spell of the machine falls on all of them.
func (l *lab) measure(ctx context.Context, s scenario, rounds int) ([][][]figure, error) {
	results := make([][][]figure, len(s.contenders))
	for number := 1; number <= rounds; number++ {
		for i, c := range s.contenders {
			figures, err := play(ctx, l, roundLimit, c.run)
			if err != nil {
				return nil, fmt.Errorf("%s, %s: %w", s.name, c.name, err)
			}
			log.Printf("%s, round %d, %s: %v", s.name, number, c.name, figures)
			results[i] = append(results[i], figures)
		}
	}
	return results, nil
}

// round is a folder, and all that is started in it and ends with it. A contender's turn is one, in
// which nothing else runs.
type round struct {
	launch.Site
	ctx      context.Context
	cancel   context.CancelCauseFunc
	lab      *lab
	lock     sync.Mutex // clients connect at once
	cleanups []func() error
}

func (l *lab) newRound(ctx context.Context) (*round, error) {
	dir, err := os.MkdirTemp(l.dir, "r")
	if err != nil {
		return nil, err
	}
	r := &round{Site: launch.Site{Program: l.dxp, Dir: dir}, lab: l}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	return r, os.Chmod(dir, 0o711)
}

func (r *round) end() (err error) {
	for _, cleanup := range slices.Backward(r.cleanups) {
		err = errors.Join(err, cleanup())
	}
	r.cancel(nil)
	return errors.Join(err, os.RemoveAll(r.Dir))
}

// play does a job in a new round.
func play[Result any](ctx context.Context, l *lab, limit time.Duration, job func(*round) (Result, error)) (result Result, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not done after %v", limit))
	defer cancel()
	r, err := l.newRound(ctx)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, r.end()) }()
	return job(r)
}

// together does jobs at once. The first failure ends the round's context, and so the other jobs.
func (r *round) together(limit int, jobs ...func() error) error {
	var all errgroup.Group
	all.SetLimit(limit)
	for _, job := range jobs {
		all.Go(func() error {
			err := job()
			if err != nil {
				r.cancel(err)
			}
			return err
		})
	}
	if all.Wait() != nil {
		return context.Cause(r.ctx)
	}
	return nil
}

func (r *round) atEnd(cleanup func() error) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.cleanups = append(r.cleanups, cleanup)
}

func (r *round) killAtEnd(p *launch.Process) {
	r.atEnd(func() error { p.Kill(); return nil })
}

func (r *round) path(name string) string { return filepath.Join(r.Dir, name) }

// command returns another program's command, to run in the round's folder.
func (r *round) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.ctx, program, args...)
	cmd.Dir = r.Dir
	return cmd
}

func (r *round) start(cmd *exec.Cmd) (*launch.Process, error) {
	p, err := launch.Start(cmd)
	if err == nil {
		r.killAtEnd(p)
	}
	return p, err
}

// calm finishes what setting up left behind, so that the job is not charged for it.
func (r *round) calm() error {
	debug.FreeOSMemory()
	return r.syncDisk()
}

func (r *round) syncDisk() error {
	_, err := launch.Output(r.command("sync", "--file-system", "."))
	return err
}

// timed does a job, and returns its wall time and the CPU time that the servers spent meanwhile.
func (r *round) timed(job func() error, servers ...int) (wall, cpu time.Duration, err error) {
	if err := r.calm(); err != nil {
		return 0, 0, err
	}
	before, err := cpuTime(servers...)
	if err != nil {
		return 0, 0, err
	}
	start := time.Now()
	if err := job(); err != nil {
		return 0, 0, err
	}
	wall = time.Since(start)
	after, err := cpuTime(servers...)
	return wall, after - before, err
}

// pause lets time pass, for the figures that are about doing nothing.
func (r *round) pause(length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	}
}

// peer is a program that scripts/peers has started.
type peer struct {
	address string // the value of its one variable
	pids    []int
}

func (r *round) startPeer(name string) (peer, error) {
	script := func(ctx context.Context, action string) (string, error) {
		cmd := exec.CommandContext(ctx, r.lab.peersScript, action, name)
		cmd.Env = append(os.Environ(), "DXP_PEERS_STATE="+r.path("peers"))
		out, err := launch.Output(cmd)
		return string(out), err
	}
	r.atEnd(func() error {
		_, err := script(context.WithoutCancel(r.ctx), "stop")
		return err
	})
	var p peer
	setting, err := script(r.ctx, "start")
	if err != nil {
		return p, err
	}
	_, p.address, _ = strings.Cut(setting, "=")
	p.address = strings.Trim(p.address, "'\n")
	pids, err := script(r.ctx, "pids")
	if err != nil {
		return p, err
	}
	for text := range strings.FieldsSeq(pids) {
		pid, err := strconv.Atoi(text)
		if err != nil {
			return p, err
		}
		p.pids = append(p.pids, pid)
	}
	return p, nil
}

// random returns the same bytes in every round.
func (r *round) random() *rand.ChaCha8 {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], r.lab.seed)
	return rand.NewChaCha8(seed)
}

func expectCount(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("found %d %s, and there should be %d", got, what, want)
	}
	return nil
}
