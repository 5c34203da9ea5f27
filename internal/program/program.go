// Package program runs a program from the folder that the node's --commands flag allows: without a
// shell, with nothing of the node's environment but PATH, and never outliving its context.
package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	maxStderr = 64 << 10
	// pipeWait is how long a program's children may keep its output open after it has ended.
	pipeWait = time.Second
)

// ErrNotStarted marks an error of Run after which the program is known to have done nothing.
var ErrNotStarted = errors.New("cannot start the command")

// ExitError says that a program ended by itself, and not with success.
type ExitError struct {
	Status error
	Stderr string
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("the command ended with %v: %s", e.Status, cmp.Or(e.Stderr, "it gave no reason"))
}

// Program is a file in the allowed folder.
type Program struct{ path string }

// CheckName refuses a name that could lead out of the folder.
func CheckName(name string) error {
	if !filepath.IsLocal(name) || filepath.Base(name) != name {
		return fmt.Errorf("%q is not the plain name of a command", name)
	}
	return nil
}

// Find returns the program with a name in a folder, which is "" if none is allowed.
func Find(folder, name string) (Program, error) {
	if folder == "" {
		return Program{}, errors.New("this node allows no commands: start it with 'dxp serve --commands DIR'")
	}
	if err := CheckName(name); err != nil {
		return Program{}, err
	}
	path, err := filepath.Abs(filepath.Join(folder, name))
	if err != nil {
		return Program{}, err
	}
	p := Program{path}
	return p, p.check()
}

// check refuses a link, which could lead out of the folder.
func (p Program) check() error {
	info, err := os.Lstat(p.path)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a plain file: put the program there, or a script that starts it", p.path)
	}
	return err
}

// Call is one run of a program.
type Call struct {
	Args   []string
	Env    []string // NAME=VALUE
	Stdin  io.Reader
	Stdout io.Writer
	// Output past MaxOutput bytes, like an error of Stdout, has the program killed. The cause is then TooLarge.
	MaxOutput int64
	TooLarge  error
}

// Run runs the program to its end. An error is ErrNotStarted, an *ExitError, or else why it was killed.
func (p Program) Run(ctx context.Context, call Call) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var reason strings.Builder
	stdout := &capped{to: call.Stdout, room: call.MaxOutput, stop: func(err error) { cancel(cmp.Or(err, call.TooLarge)) }}
	cmd := exec.CommandContext(ctx, p.path, call.Args...)
	// It runs elsewhere, so that no file which it writes becomes a command.
	cmd.Dir, cmd.Env = os.TempDir(), append([]string{"PATH=" + os.Getenv("PATH")}, call.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = call.Stdin, stdout, &capped{to: &reason, room: maxStderr, stop: func(error) {}}, pipeWait
	killWithChildren(cmd)
	err := p.check()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	err = cmd.Wait()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil && !stdout.stopped:
		return nil
	case ctx.Err() == nil && exited && exit.Exited():
		return &ExitError{err, strings.TrimSpace(reason.String())}
	case errors.Is(err, exec.ErrWaitDelay):
		_ = cmd.Cancel() // they may have ended just now
		err = errors.New("it left children that kept its output open")
	}
	return cmp.Or(context.Cause(ctx), err)
}

// capped passes on the start of what is written to it.
type capped struct {
	to      io.Writer
	room    int64
	stop    func(error)
	stopped bool
}

func (c *capped) Write(p []byte) (int, error) {
	if !c.stopped {
		n, err := c.to.Write(p[:min(c.room, int64(len(p)))])
		if c.room -= int64(n); n < len(p) {
			c.stopped = true
			c.stop(err)
		}
	}
	return len(p), nil
}
