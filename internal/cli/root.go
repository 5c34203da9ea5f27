// Package cli is the dxp command line. Each command has a file of its own.
package cli

import (
	"log/slog"

	"github.com/spf13/cobra"

	"dxp/internal/command"
)

// Main runs the command that the process was started with, and returns its exit status.
func Main() int { return command.Main(newRoot()) }

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "dxp",
		Short:         "dxp moves messages and files, and loads them into SQL tables",
		Example:       "  dxp init && dxp serve --apply dxp.yaml",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		command.NewAgent(&sharedConnection{}),
		command.NewSeal(&sharedConnection{}),
		command.NewService(root.Use, newRoot),
		newAgentsCommand(), newResendCommand(),
		newAlertsCommand(),
		newApplyCommand(),
		newAuditCommand(), newConfigCommand(), newUserCommand(),
		newBackupCommand(),
		newBenchCommand(),
		newCheckCommand(),
		newConvertCommand(),
		newDataKeyCommand(),
		newDeadCommand(),
		newExportCommand(),
		newFilesCommand(),
		newFormatCommand(),
		newGetCommand(),
		newInitCommand(),
		newKeyCommand(), newKeysCommand(), newTokenCommand(), command.NewEnrol("dxp"), newRevokeCommand(),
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
		newTraceCommand(), newBoardCommand(),
		newUnsubscribeCommand(),
		newVerifyCommand(),
	)
	sortIntoTopics(root)
	return command.Finish(root)
}

func group(name, short, example string, commands ...*cobra.Command) *cobra.Command {
	return command.Group(name, short, example, commands...)
}

// usageError marks an error as wrong usage.
type usageError struct{ error }

func (usageError) Is(target error) bool { return target == command.ErrUsage }

func usagef(format string, args ...any) error { return command.Usagef(format, args...) }

func newLogger(cmd *cobra.Command) *slog.Logger { return command.NewLogger(cmd) }
