package adapter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"dxp/internal/adapter/mapper"
	"dxp/internal/config"
	"dxp/internal/program"
)

type commandTarget struct {
	program   program.Program
	args, env []string
	stdin     *mapper.Writer
}

func newCommand(settings *config.CommandCall, folder string) (_ target, err error) {
	t := &commandTarget{args: settings.Args}
	if t.program, err = program.Find(folder, settings.Name); err != nil {
		return nil, err
	}
	for name, written := range settings.Env {
		value, err := config.Expand(written)
		if err != nil {
			return nil, err
		}
		t.env = append(t.env, name+"="+value)
	}
	if t.stdin, err = settings.Stdin.Compile(); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *commandTarget) close() {}

func (t *commandTarget) prepare(in input) (call, error) {
	stdin, err := in.write(t.stdin)
	return func(ctx context.Context) (result, error) { return t.run(ctx, in.scope.Headers.ID, stdin.body) }, err
}

func (t *commandTarget) run(ctx context.Context, id string, stdin []byte) (r result, err error) {
	var stdout bytes.Buffer
	err = t.program.Run(ctx, program.Call{
		Args: t.args, Env: slices.Concat(t.env, []string{"DXP_MESSAGE_ID=" + id}), Stdin: bytes.NewReader(stdin), Stdout: &stdout,
		MaxOutput: mapper.MaxSize, TooLarge: fmt.Errorf("its output was cut off: %w", mapper.ErrTooLarge),
	})
	_, exited := errors.AsType[*program.ExitError](err)
	switch {
	case err == nil:
		return result{payload: payload{body: stdout.Bytes()}}, nil
	case errors.Is(err, program.ErrNotStarted):
		return r, fail(down, "%w", err)
	case exited:
		return r, fail(refused, "%w", err)
	}
	return r, fail(unknown, "the command was killed: %w", err)
}
