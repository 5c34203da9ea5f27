package cli

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"dxp/internal/exchange"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

func newConfigCommand() *cobra.Command {
	return group("config", "See and undo changes of the configuration", "  dxp config history\n  dxp config diff 7\n  dxp config rollback 7",
		newHistoryCommand(), newDiffCommand(), newRollBackCommand())
}

// shownChanges is how many changes a line of the history names.
const shownChanges = 3

func newHistoryCommand() *cobra.Command {
	var out listing
	cmd := &cobra.Command{Use: "history", Short: "List the versions that are kept, the live one first", Example: "  dxp config history", Args: cobra.NoArgs}
	out.bind(cmd)
	serviceCommand(cmd, pb.NewVersionsClient, func(service pb.VersionsClient, _ []string) error {
		answer, err := service.List(cmd.Context(), &pb.ListVersionsRequest{})
		if err != nil {
			return err
		}
		var versions []exchange.Version
		if err := wire.Recast(answer.GetVersions(), &versions); err != nil {
			return err
		}
		out.start(cmd.OutOrStdout(), "VERSION", "TIME", "WHO", "HOW", "CHANGES")
		for _, v := range versions {
			if err := out.add(v, v.Number, showTime(v.Time), v.Who, strings.TrimSpace(v.How+" "+v.Source), v.Summary(shownChanges)); err != nil {
				return err
			}
		}
		return out.finish(cmd, "Nothing has been applied yet: run 'dxp apply FILE'.")
	})
	return cmd
}

func versionNumbers(args []string) (numbers [2]*int32, err error) {
	for i, arg := range args {
		number, err := strconv.ParseUint(arg, 10, 31)
		if err != nil {
			return numbers, usagef("%q is not the number of a version: 'dxp config history' shows them", arg)
		}
		numbers[i] = new(int32(number))
	}
	return numbers, nil
}

func newDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "diff [FROM [TO]]", Short: "Show what differs between two versions", Args: cobra.MaximumNArgs(2),
		Long:    "Show what differs between two versions, without secrets. TO is the live one unless given, and FROM the one before.",
		Example: "  dxp config diff\n  dxp config diff 3 7",
	}
	serviceCommand(cmd, pb.NewVersionsClient, func(service pb.VersionsClient, args []string) error {
		numbers, err := versionNumbers(args)
		if err != nil {
			return err
		}
		answer, err := service.Diff(cmd.Context(), &pb.DiffRequest{From: numbers[0], To: numbers[1]})
		if err != nil {
			return err
		}
		return printDifferences(cmd, answer)
	})
	return cmd
}

func newRollBackCommand() *cobra.Command {
	var request pb.RollBackRequest
	cmd := &cobra.Command{
		Use: "rollback VERSION", Short: "Make a new version that is like an earlier one", Args: cobra.ExactArgs(1),
		Long: `Make a new version that is like an earlier one, and print what that changes. It never drops
messages. An app that it removes loses its keys, and one that it brings back needs new ones.`,
		Example: "  dxp config rollback 7 --dry-run",
	}
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "only print what would change")
	serviceCommand(cmd, pb.NewVersionsClient, func(service pb.VersionsClient, args []string) error {
		numbers, err := versionNumbers(args)
		if err != nil {
			return err
		}
		request.To = *numbers[0]
		answer, err := service.RollBack(cmd.Context(), &request)
		if err != nil {
			return err
		}
		if err = printDifferences(cmd, answer); request.GetDryRun() {
			cmd.PrintErrln("This was a dry run: nothing has changed.")
		}
		return err
	})
	return cmd
}

func printDifferences(cmd *cobra.Command, answer *pb.Differences) error {
	if len(answer.GetDifferences()) == 0 {
		cmd.PrintErrln("Nothing differs.")
	}
	out := bufio.NewWriter(cmd.OutOrStdout()) // which keeps the first error
	for _, d := range answer.GetDifferences() {
		_, _ = fmt.Fprintf(out, "%s %s/%s\n", d.GetAction(), d.GetSection(), plain(d.GetName()))
		for _, line := range d.GetLines() {
			_, _ = fmt.Fprintln(out, plain(line))
		}
	}
	return out.Flush()
}
