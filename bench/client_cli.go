package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"

	"dxp/bench/launch"
)

// commands is dxp's command line: send and receive, or put and get for files. Their start is timed too.
var commands = messagingClient{
	sender: func(_ context.Context, b *broker) (sender, error) {
		if !b.usage.files {
			return cliSender{b}, nil
		}
		return newFolderSender(b, func(dir string, names []string) *exec.Cmd {
			cmd := b.command(append([]string{"put", b.destination()}, names...)...)
			cmd.Dir = dir
			return cmd
		})
	},
	receiver: func(ctx context.Context, b *broker, i int) (receiver, error) {
		if b.usage.files {
			return newFolderReceiver(b, func(dir string, files int) (*exec.Cmd, error) {
				return b.command("get", b.destination(), dir, "--count", strconv.Itoa(files)), nil
			})
		}
		if b.subscription(i) == "" {
			return cliReceiver{b, i}, nil
		}
		first, err := goSDK.receiver(ctx, b, i) // the subscription has to be there before the first send
		if err != nil {
			return nil, err
		}
		return cliReceiver{b, i}, first.finish()
	},
}

// agentOnce sends each run of files by a run of the agent.
var agentOnce = messagingClient{
	sender: func(_ context.Context, b *broker) (sender, error) {
		return newFolderSender(b, func(dir string, _ []string) *exec.Cmd {
			return b.command("agent", dir, "--to", b.destination(), "--state", dir+"-state", "--settle", "0s", "--once")
		})
	},
	receiver: goSDK.receiver,
}

// command returns a dxp command of the node's app.
func (b *broker) command(args ...string) *exec.Cmd {
	return b.clients.Command(b.clients.ctx, append(args, "--profile", b.node.profile)...)
}

type cliSender struct{ *broker }

// send runs a command for each transaction, or else one for all the bodies that have the same marks.
func (s cliSender) send(bodies [][]byte, _ int) error {
	if s.usage.transaction > 0 {
		for group := range slices.Chunk(bodies, s.usage.transaction) {
			if err := s.sendLines(group, "--transaction"); err != nil {
				return err
			}
		}
		return nil
	}
	alike := map[marks][][]byte{}
	for _, body := range bodies {
		alike[s.usage.marks(body)] = append(alike[s.usage.marks(body)], body)
	}
	var jobs []func() error
	for m, bodies := range alike {
		var flags []string
		if m.priority != 0 {
			flags = append(flags, "--priority", strconv.Itoa(m.priority))
		}
		if m.region != "" {
			flags = append(flags, "--property", "region="+m.region)
		}
		jobs = append(jobs, func() error { return s.sendLines(bodies, flags...) })
	}
	return s.clients.together(len(jobs), jobs...)
}

func (s cliSender) sendLines(bodies [][]byte, flags ...string) error {
	var lines net.Buffers
	for _, body := range bodies {
		lines = append(lines, body, []byte("\n"))
	}
	cmd := s.command(append([]string{"send", s.destination(), "--lines"}, flags...)...)
	cmd.Stdin = struct{ io.Reader }{&lines} // which is read in large pieces, not written a line at a time
	ids, err := launch.Output(cmd)
	if err != nil {
		return err
	}
	return expectCount("ids", bytes.Count(ids, []byte("\n")), len(bodies))
}

func (cliSender) finish() error { return nil }

type cliReceiver struct {
	*broker
	source int
}

func (r cliReceiver) take(messages int, w *workload) error {
	args := []string{"receive", r.destination(), "--count", strconv.Itoa(messages), "--prefetch", strconv.Itoa(window)}
	for flag, value := range map[string]string{"--selector": r.selector(r.source), "--subscription": r.subscription(r.source)} {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	return receiveLines(r.command(args...), w)
}

func (cliReceiver) finish() error { return nil }

// stager is a sender that has work to do before the clock starts.
type stager interface{ stage(bodies [][]byte) error }

// folderSender runs a command that sends the files of a folder, which is new each time.
type folderSender struct {
	round   *round
	command func(dir string, names []string) *exec.Cmd
	dir     string
	names   []string
	peak    float64 // the command's memory, in MB
}

func newFolderSender(b *broker, command func(dir string, names []string) *exec.Cmd) (sender, error) {
	return &folderSender{round: b.clients, command: command}, nil
}

func (s *folderSender) stage(bodies [][]byte) (err error) {
	if s.dir, err = os.MkdirTemp(s.round.Dir, "out"); err != nil {
		return err
	}
	s.names = nil
	for _, body := range bodies {
		s.names = append(s.names, fileName(body))
	}
	return folder(s.dir).send(bodies, 0)
}

func (s *folderSender) send([][]byte, int) error {
	cmd := s.command(s.dir, s.names)
	used, err := runWatched(cmd)
	s.peak = max(s.peak, used.peak)
	return err
}

func (*folderSender) finish() error { return nil }

// folderReceiver runs a command that moves files to a folder. They are checked once the clock has stopped.
type folderReceiver struct {
	folder
	command func(dir string, files int) (*exec.Cmd, error)
}

func newFolderReceiver(b *broker, command func(dir string, files int) (*exec.Cmd, error)) (receiver, error) {
	dir, err := os.MkdirTemp(b.clients.Dir, "in")
	return &folderReceiver{folder(dir), command}, err
}

func (r *folderReceiver) take(files int, _ *workload) error {
	cmd, err := r.command(string(r.folder), files)
	if err == nil {
		_, err = launch.Output(cmd)
	}
	return err
}

// checker is a receiver that has work to do after the clock has stopped.
type checker interface{ check(w *workload) error }

// folder is a client that reads and writes a folder on this machine.
type folder string

func (f folder) send(bodies [][]byte, _ int) error {
	for _, body := range bodies {
		if err := os.WriteFile(string(f)+"/"+fileName(body), body, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// names lists it in no order.
func (f folder) names() ([]string, error) {
	dir, err := os.Open(string(f))
	if err != nil {
		return nil, err
	}
	names, err := dir.Readdirnames(0)
	return names, errors.Join(err, dir.Close())
}

func (folder) take(int, *workload) error { return nil }

// check gives w every file, and removes it.
func (f folder) check(w *workload) error {
	names, err := f.names()
	for i := 0; i < len(names) && err == nil; i++ {
		var body []byte
		if body, err = os.ReadFile(string(f) + "/" + names[i]); err == nil {
			err = errors.Join(w.receive(body), os.Remove(string(f)+"/"+names[i]))
		}
	}
	return err
}

func (folder) finish() error { return nil }
