// Package cli is the dxp command line. Each command has a file of its own.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
)

// Main runs the command that the process was started with, and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	root := newRoot()
	started := false
	noteStart(root, &started)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	root.PrintErrln("dxp:", err)
	if _, usage := errors.AsType[usageError](err); usage || !started {
		root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailure
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "dxp",
		Short:         "dxp moves messages and files, and loads them into SQL tables",
		Example:       "  dxp init && dxp serve --apply dxp.yaml",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newAgentCommand(),
		newApplyCommand(),
		newBackupCommand(),
		newBenchCommand(),
		newConvertCommand(),
		newDataKeyCommand(),
		newDeadCommand(),
		newExportCommand(),
		newFilesCommand(),
		newFormatCommand(),
		newGetCommand(),
		newInitCommand(),
		newKeyCommand(),
		newPublishCommand(),
		newPutCommand(),
		newQueueCommand(),
		newReceiveCommand(),
		newRejectsCommand(),
		newReloadCommand(),
		newRequestCommand(),
		newRespondCommand(),
		newRestoreCommand(),
		newSendCommand(),
		newServeCommand(),
		newSharesCommand(),
		newStatusCommand(), newRoutesCommand(), newClusterCommand(), newLogCommand(),
		newUnsubscribeCommand(),
	)
	return root
}

// group returns a command that only holds others.
func group(name, short, example string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Example: example, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("%s needs a command after it", name) },
	}
	cmd.AddCommand(commands...)
	return cmd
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

// usageError is wrong usage that only a command itself can detect.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// newLogger returns the log of a long-running command.
func newLogger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}
