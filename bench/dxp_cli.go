package main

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
type cliQueue struct{ *hub }

func openCLI(r *round) (queue, error) {
	h, err := r.startHub(queueConfig)
	return cliQueue{h}, err
}

// send feeds a line only when an id has made room for it, because the command's own window is larger.
func (q cliQueue) send(ctx context.Context, w *workload, inFlight int) error {
	cmd := q.round.Command(ctx, "send", dxpQueue, "--lines", "--profile", q.profile)
	lines, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	return readOutput(cmd, func(ids io.Reader) error {
		chunk := make([]byte, pipeSize)
		for fed, confirmed := 0, 0; confirmed < len(w.bodies); {
			allowed := min(confirmed+inFlight, len(w.bodies))
			if _, err := lines.Write(w.lines[fed*lineSize : allowed*lineSize]); err != nil {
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

func (q cliQueue) consume(ctx context.Context, w *workload) error {
	cmd := q.round.Command(ctx, "receive", dxpQueue, "--count", strconv.Itoa(len(w.bodies)), "--prefetch", strconv.Itoa(window), "--profile", q.profile)
	return receiveLines(cmd, w)
}

// receiveLines runs cmd, and gives w each line that it prints.
func receiveLines(cmd *exec.Cmd, w *workload) error {
	return readOutput(cmd, func(bodies io.Reader) (err error) {
		lines := bufio.NewScanner(bodies)
		lines.Buffer(make([]byte, pipeSize), 64<<20)
		for err == nil && lines.Scan() {
			err = w.receive(lines.Bytes())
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
