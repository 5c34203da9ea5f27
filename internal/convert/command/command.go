// Package command reads a file of any kind through a program that prints it as JSON Lines.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"dxp/internal/convert/jsonrows"
	"dxp/internal/convert/rows"
	"dxp/internal/duration"
	"dxp/internal/program"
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
	if out.file, err = os.CreateTemp("", "dxp-command-*"); err != nil {
		return nil, err
	}
	if err = r.run(p, f, out.file); err == nil {
		_, err = out.file.Seek(0, 0)
	}
	if err == nil {
		out.Reader, err = r.lines(&rows.File{Reader: out.file})
	}
	if err != nil {
		return nil, errors.Join(err, out.Close())
	}
	return out, nil
}

func (r *runner) run(p program.Program, f *rows.File, out *os.File) error {
	// With a copy as the input, a source that fails is not taken for a short file.
	path, err := f.Path()
	if err != nil {
		return err
	}
	in, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	args := slices.Clone(r.args)
	for i := range args {
		if args[i] == fileArgument {
			args[i] = path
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
	file *os.File
}

func (o *output) Close() (err error) {
	if o.Reader != nil {
		err = o.Reader.Close()
	}
	return errors.Join(err, o.file.Close(), os.Remove(o.file.Name()))
}
