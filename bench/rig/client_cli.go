package rig

import (
	"bytes"
	"context"
	"io"
	"net"
	"os/exec"
	"slices"
	"strconv"

	"dxp/bench/launch"
)

// Commands is dxp's command line: send and receive, or put and get for files. Their start is timed too.
var Commands = MessagingClient{
	Process: true,
	Sender: func(_ context.Context, b *Broker) (Sender, error) {
		if !b.Usage.Files {
			return cliSender{b}, nil
		}
		return newFolderSender(b, func(dir string, names []string) *exec.Cmd {
			cmd := b.command(append([]string{"put", b.destination()}, names...)...)
			cmd.Dir = dir
			return cmd
		})
	},
	Receiver: func(ctx context.Context, b *Broker, i int) (Receiver, error) {
		if b.Usage.Files {
			return newFolderReceiver(b, func(dir string, files int) (*exec.Cmd, error) {
				return b.command("get", b.destination(), dir, "--count", strconv.Itoa(files)), nil
			})
		}
		if b.subscription(i) == "" {
			return cliReceiver{b, i}, nil
		}
		first, err := GoSDK.Receiver(ctx, b, i) // the subscription has to be there before the first send
		if err != nil {
			return nil, err
		}
		return cliReceiver{b, i}, first.Finish()
	},
}

// AgentOnce sends each run of files by a run of the agent.
var AgentOnce = MessagingClient{
	Sender: func(_ context.Context, b *Broker) (Sender, error) {
		return newFolderSender(b, func(dir string, _ []string) *exec.Cmd {
			return b.command("agent", dir, "--to", b.destination(), "--state", dir+"-state", "--settle", "0s", "--once")
		})
	},
	Receiver: GoSDK.Receiver,
}

// command returns a dxp command of the node's app.
func (b *Broker) command(args ...string) *exec.Cmd {
	return b.Clients.Command(b.Clients.Ctx, append(args, "--profile", b.Node.ProfileFile)...)
}

type cliSender struct{ *Broker }

// Send runs a command for each transaction, or else one for all the bodies that have the same marks.
func (s cliSender) Send(bodies [][]byte, _ int) error {
	if s.Usage.Transaction > 0 {
		for group := range slices.Chunk(bodies, s.Usage.Transaction) {
			if err := s.sendLines(group, "--transaction"); err != nil {
				return err
			}
		}
		return nil
	}
	alike := map[marks][][]byte{}
	for _, body := range bodies {
		alike[s.Usage.marks(body)] = append(alike[s.Usage.marks(body)], body)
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
	return s.Clients.Together(len(jobs), jobs...)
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
	return ExpectCount("ids", bytes.Count(ids, []byte("\n")), len(bodies))
}

func (cliSender) Finish() error { return nil }

type cliReceiver struct {
	*Broker
	source int
}

func (r cliReceiver) Take(messages int, w *Workload) error {
	args := []string{"receive", r.destination(), "--count", strconv.Itoa(messages), "--prefetch", strconv.Itoa(Window)}
	for flag, value := range map[string]string{"--selector": r.selector(r.source), "--subscription": r.subscription(r.source)} {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	return receiveLines(r.command(args...), w)
}

func (cliReceiver) Finish() error { return nil }
