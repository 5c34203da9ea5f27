package rig

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"

	"dxp/bench/launch"
)

// pipeSize is what Linux lets a pipe hold.
const pipeSize = 64 << 10

// cliQueue is dxp through its commands, fed and read through pipes. Their start-up is timed too.
type cliQueue struct{ *Node }

// OpenCLI reaches a new hub through dxp send and dxp receive.
func OpenCLI(r *Round) (Queue, error) {
	h, err := r.StartHub(QueueConfig)
	return cliQueue{h}, err
}

// Send feeds a line only when an id has made room for it, because the command's own window is larger.
func (q cliQueue) Send(ctx context.Context, w *Workload, inFlight int) error {
	cmd := q.Round.Command(ctx, "send", WorkQueue, "--lines", "--profile", q.ProfileFile)
	lines, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	return readOutput(cmd, func(ids io.Reader) error {
		chunk := make([]byte, pipeSize)
		for fed, confirmed := 0, 0; confirmed < len(w.Bodies); {
			allowed := min(confirmed+inFlight, len(w.Bodies))
			if _, err := lines.Write(w.Lines[fed*lineSize : allowed*lineSize]); err != nil {
				return err
			}
			fed = allowed
			n, err := ids.Read(chunk)
			if err != nil {
				return err
			}
			confirmed += bytes.Count(chunk[:n], []byte("\n"))
		}
		return lines.Close()
	})
}

func (q cliQueue) Consume(ctx context.Context, w *Workload) error {
	cmd := q.Round.Command(ctx, "receive", WorkQueue, "--count", strconv.Itoa(len(w.Bodies)), "--prefetch", strconv.Itoa(Window), "--profile", q.ProfileFile)
	return receiveLines(cmd, w)
}

// receiveLines runs cmd, and gives w each line that it prints.
func receiveLines(cmd *exec.Cmd, w *Workload) error {
	return readOutput(cmd, func(bodies io.Reader) (err error) {
		lines := bufio.NewScanner(bodies)
		lines.Buffer(make([]byte, pipeSize), 64<<20)
		for err == nil && lines.Scan() {
			err = w.Receive(lines.Bytes())
		}
		return cmp.Or(err, lines.Err())
	})
}

// readOutput runs cmd to its end, while read takes its standard output.
func readOutput(cmd *exec.Cmd, read func(io.Reader) error) error {
	output, pipe, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()
	cmd.Stdout = pipe
	process, err := launch.Start(cmd)
	_ = pipe.Close() // the process has its own copy
	if err != nil {
		return err
	}
	if err = read(output); err != nil {
		process.Kill()
	}
	return errors.Join(err, process.Wait())
}
