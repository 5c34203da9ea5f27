// Package rig has what the benchmarks stand on: the servers, dxp and its peers alike, a client for each
// interface, and seeded inputs that are checked when they arrive.
package rig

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

// RoundLimit ends a round that waits for something that will never come, such as a lost message.
const RoundLimit = 20 * time.Minute

// Lab is what all rounds share.
type Lab struct {
	dir         string
	dxp         string
	peersScript string
	Seed        uint64 // of every input
}

// NewLab makes a folder in parent, and builds dxp there unless a program is given.
func NewLab(ctx context.Context, parent, program string, seed uint64) (*Lab, error) {
	root, err := launch.Output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "dxp"))
	if err != nil {
		return nil, err
	}
	if parent, err = filepath.Abs(parent); err != nil {
		return nil, err
	}
	l := &Lab{Seed: seed, peersScript: filepath.Join(strings.TrimSpace(string(root)), "scripts", "peers")}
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
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Close removes all that the lab has left.
func (l *Lab) Close() error { return os.RemoveAll(l.dir) }

// Round is a folder, and all that is started in it and ends with it. A contender's turn is one, in
// which nothing else runs.
type Round struct {
	launch.Site
	Ctx      context.Context
	cancel   context.CancelCauseFunc
	Lab      *Lab
	lock     sync.Mutex // clients connect at once
	cleanups []func() error
}

// NewRound makes its folder. The caller ends it.
func (l *Lab) NewRound(ctx context.Context) (*Round, error) {
	dir, err := os.MkdirTemp(l.dir, "r")
	if err != nil {
		return nil, err
	}
	r := &Round{Site: launch.Site{Program: l.dxp, Dir: dir}, Lab: l}
	r.Ctx, r.cancel = context.WithCancelCause(ctx)
	return r, os.Chmod(dir, 0o711)
}

// End stops what the round has started, and removes its folder.
func (r *Round) End() (err error) {
	for _, cleanup := range slices.Backward(r.cleanups) {
		err = errors.Join(err, cleanup())
	}
	r.cancel(nil)
	return errors.Join(err, os.RemoveAll(r.Dir))
}

// Play does a job in a new round.
func Play[Result any](ctx context.Context, l *Lab, limit time.Duration, job func(*Round) (Result, error)) (result Result, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not done after %v", limit))
	defer cancel()
	r, err := l.NewRound(ctx)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, r.End()) }()
	return job(r)
}

// Together does jobs at once. The first failure ends the round's context, and so the other jobs.
func (r *Round) Together(limit int, jobs ...func() error) error {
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
		return context.Cause(r.Ctx)
	}
	return nil
}

// AtEnd adds a step to End. The last one comes first.
func (r *Round) AtEnd(cleanup func() error) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.cleanups = append(r.cleanups, cleanup)
}

func (r *Round) killAtEnd(p *launch.Process) {
	r.AtEnd(func() error { p.Kill(); return nil })
}

// Path is that of a name in the round's folder.
func (r *Round) Path(name string) string { return filepath.Join(r.Dir, name) }

// Tool returns another program's command, to run in the round's folder.
func (r *Round) Tool(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.Ctx, program, args...)
	cmd.Dir = r.Dir
	return cmd
}

func (r *Round) start(cmd *exec.Cmd) (*launch.Process, error) {
	p, err := launch.Start(cmd)
	if err == nil {
		r.killAtEnd(p)
	}
	return p, err
}

// Calm finishes what setting up left behind, so that the job is not charged for it.
func (r *Round) Calm() error {
	debug.FreeOSMemory()
	return r.SyncDisk()
}

// SyncDisk writes out all that the file system holds in memory.
func (r *Round) SyncDisk() error {
	_, err := launch.Output(r.Tool("sync", "--file-system", "."))
	return err
}

// Timed does a job, and returns its wall time and the CPU time that the servers spent meanwhile.
func (r *Round) Timed(job func() error, servers ...int) (wall, cpu time.Duration, err error) {
	if err := r.Calm(); err != nil {
		return 0, 0, err
	}
	before, err := CPUTime(servers...)
	if err != nil {
		return 0, 0, err
	}
	start := time.Now()
	if err := job(); err != nil {
		return 0, 0, err
	}
	wall = time.Since(start)
	after, err := CPUTime(servers...)
	return wall, after - before, err
}

// Pause lets time pass, for the figures that are about doing nothing.
func (r *Round) Pause(length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-r.Ctx.Done():
		return context.Cause(r.Ctx)
	}
}

// Peer is a program that scripts/peers has started.
type Peer struct {
	Address string // the value of its one variable
	PIDs    []int
}

// StartPeer runs one, with empty state, until the round ends.
func (r *Round) StartPeer(name string) (Peer, error) {
	script := func(ctx context.Context, action string) (string, error) {
		cmd := exec.CommandContext(ctx, r.Lab.peersScript, action, name)
		cmd.Env = append(os.Environ(), "DXP_PEERS_STATE="+r.Path("peers"))
		out, err := launch.Output(cmd)
		return string(out), err
	}
	r.AtEnd(func() error {
		_, err := script(context.WithoutCancel(r.Ctx), "stop")
		return err
	})
	var p Peer
	setting, err := script(r.Ctx, "start")
	if err != nil {
		return p, err
	}
	_, p.Address, _ = strings.Cut(setting, "=")
	p.Address = strings.Trim(p.Address, "'\n")
	pids, err := script(r.Ctx, "pids")
	if err != nil {
		return p, err
	}
	for text := range strings.FieldsSeq(pids) {
		pid, err := strconv.Atoi(text)
		if err != nil {
			return p, err
		}
		p.PIDs = append(p.PIDs, pid)
	}
	return p, nil
}

// Random returns the same bytes in every round.
func (r *Round) Random() *rand.ChaCha8 {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], r.Lab.Seed)
	return rand.NewChaCha8(seed)
}

// ExpectCount fails unless the numbers are equal.
func ExpectCount(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("found %d %s, and there should be %d", got, what, want)
	}
	return nil
}
