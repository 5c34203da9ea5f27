// Package command reads a file of any kind through a program that prints it as JSON Lines.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"dxp/internal/convert/jsonrows"
	"dxp/internal/convert/rows"
	"dxp/internal/duration"
	"dxp/internal/program"
	"dxp/internal/vault"
)

const (
	defaultTimeout = "1m"
	maxOutput      = 4 << 30
	// fileArgument stands for the path of a copy of the file.
	fileArgument = "{}"
)

// Output reads what a program prints. The program has ended with success before the first row is
// given, so that a failure loads nothing, and a slow database does not use up the timeout.
var Output = rows.Kind{Settings: []string{"command", "timeout", "records"}, Compile: compile}

type runner struct {
	name    string
	args    []string
	timeout time.Duration
	lines   rows.Open
}

func compile(spec rows.Spec) (_ rows.Open, err error) {
	if len(spec.Command) == 0 || program.CheckName(spec.Command[0]) != nil {
		return nil, rows.BadSetting("command", "write the plain name of a file in the folder of --commands, with no path, and then its arguments")
	}
	r := &runner{name: spec.Command[0], args: spec.Command[1:]}
	if r.timeout, err = duration.Parse(cmp.Or(spec.Timeout, defaultTimeout)); err != nil || r.timeout <= 0 {
		return nil, rows.BadSetting("timeout", "%q is not a length of time such as 30s or 5m", spec.Timeout)
	}
	if r.lines, err = jsonrows.Lines.Compile(spec); err != nil {
		return nil, err
	}
	return r.open, nil
}

func (r *runner) open(f *rows.File) (_ rows.Reader, err error) {
	p, err := program.Find(f.Commands, r.name)
	if err != nil {
		return nil, err
	}
	out := &output{}
	if out.file, err = vault.NewScratch(); err != nil {
		return nil, err
	}
	if err = r.run(p, f, out.file); err == nil {
		out.Reader, err = r.lines(&rows.File{Reader: out.file.Content()})
	}
	if err != nil {
		return nil, errors.Join(err, out.Close())
	}
	return out, nil
}

func (r *runner) run(p program.Program, f *rows.File, out io.Writer) error {
	// With a copy as the input, a source that fails is not taken for a short file.
	in, err := os.CreateTemp("", "dxp-command-*")
	if err != nil {
		return err
	}
	defer func() { _, _ = in.Close(), os.Remove(in.Name()) }()
	if _, err := io.Copy(in, f.Reader); err != nil {
		return err
	}
	if _, err := in.Seek(0, io.SeekStart); err != nil {
		return err
	}
	args := slices.Clone(r.args)
	for i := range args {
		if args[i] == fileArgument {
			args[i] = in.Name()
		}
	}
	wanted := cmp.Or(f.Context, context.Background())
	ctx, cancel := context.WithTimeoutCause(wanted, r.timeout, fmt.Errorf("it did not end within `timeout`, %s", r.timeout))
	defer cancel()
	err = p.Run(ctx, program.Call{Args: args, Env: []string{"DXP_FILE_NAME=" + strings.ReplaceAll(f.Name, "\x00", "")}, Stdin: in, Stdout: out,
		MaxOutput: maxOutput, TooLarge: fmt.Errorf("it printed more than the limit of %d GiB", maxOutput>>30)})
	_, diskFailed := errors.AsType[*fs.PathError](err)
	_, exited := errors.AsType[*program.ExitError](err)
	switch {
	case err == nil || wanted.Err() != nil || diskFailed || errors.Is(err, program.ErrNotStarted):
		return err
	case exited:
		return rows.BadFile(0, "%s: %.2000s", r.name, err)
	}
	return rows.BadFile(0, "%s: the command was killed: %v", r.name, err)
}

// output reads a temporary file, and removes it.
type output struct {
	rows.Reader
	file *vault.Scratch
}

func (o *output) Close() (err error) {
	if o.Reader != nil {
		err = o.Reader.Close()
	}
	return errors.Join(err, o.file.Close())
}
