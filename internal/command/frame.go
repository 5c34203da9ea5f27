// Package command holds what the programs dxp and dxp-agent share: the frame of a command line,
// and the commands of a station. It links nothing of the node.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"dxp/client"
)

// Exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
)

// Main runs the command that the process was started with, and returns its exit status.
func Main(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	started := false
	noteStart(root, &started)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if started && logsJSON(cmd) && !errors.Is(err, ErrUsage) {
		NewLogger(cmd).Error("stopped", "error", err)
		return exitFailure
	}
	root.PrintErrln(root.Name()+":", err)
	if errors.Is(err, ErrUsage) || !started {
		root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailure
}

// noteStart records that a command's own code was reached. Any error before that is wrong usage.
func noteStart(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		noteStart(sub, started)
	}
}

// Group returns a command that only holds others.
func Group(name, short, example string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: example}
	cmd.AddCommand(commands...)
	return cmd
}

// ErrUsage matches wrong usage that only a command itself can detect.
var ErrUsage = errors.New("wrong usage")

type usageError struct{ error }

func (usageError) Is(target error) bool { return target == ErrUsage }

// Usagef returns an error that matches ErrUsage.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Connection is the flags by which a program's commands find their node.
type Connection interface {
	Bind(*cobra.Command)
	// ProfilePath returns the file of the profile that the flags choose.
	ProfilePath() string
	// Dial does not wait for the node.
	Dial(...client.Option) (*client.Client, error)
}
