package cli

import (
	"bufio"
	"cmp"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	pb "dxp/proto/dxp/v1"
)

type rejectJSON struct {
	Load   string `json:"load"`
	ID     string `json:"id"`
	File   string `json:"file"`
	Sender string `json:"sender"`
	Line   int64  `json:"line"`
	Text   string `json:"text"`
	Reason string `json:"reason"`
}

func newRejectsCommand() *cobra.Command {
	var conn connection
	var list listing
	var choice fileChoice
	var filter pb.RejectFilter
	cmd := &cobra.Command{
		Use:     "rejects [ID-OR-FILE-NAME]",
		Short:   "List the rows that loads have set aside, newest file first",
		Example: "  dxp rejects 54511.csv --json\n  dxp rejects --sender station-54511 --since 2d --reason temp --export > rows.csv",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if filter.GetExport() && (list.asJSON || cmd.Flags().Changed("limit")) {
				return usagef("--export prints every row as it was written: leave out --json and --limit")
			}
			filter.Id, filter.Name = idOrName(args)
			filter.Queue, filter.Sender, filter.Since, filter.Until = choice.queue, choice.sender, choice.since.wire(), choice.until.wire()
			return conn.admin(cmd, func(admin pb.AdminClient) error {
				if filter.GetExport() {
					return exportRejects(cmd, admin, &filter)
				}
				list.start(cmd.OutOrStdout(), "LOAD", "FILE", "LINE", "REASON", "TEXT")
				stream, err := admin.ListRejects(cmd.Context(), &filter)
				err = each(stream, err, func(r *pb.RejectedRow) error {
					file, text := string(r.GetFile()), string(r.GetText())
					return list.add(rejectJSON{r.GetLoad(), r.GetId(), asText(file), r.GetSender(), r.GetLine(), asText(text), r.GetReason()},
						r.GetLoad(), cmp.Or(file, r.GetId()), r.GetLine(), r.GetReason(), text)
				})
				if err != nil {
					return err
				}
				if list.rows == int(filter.GetLimit()) {
					defer cmd.PrintErrln("There may be more: raise --limit.")
				}
				return list.finish(cmd, "No row was rejected.")
			})
		},
	}
	conn.bind(cmd)
	list.bind(cmd)
	choice.bind(cmd)
	cmd.Flags().StringVar(&filter.Reason, "reason", "", "only those whose reason holds this `TEXT`")
	cmd.Flags().BoolVar(&filter.Export, "export", false, "print just the rows, as they were written, oldest file first")
	cmd.Flags().StringVar(&filter.Load, "load", "", "only those of this `LOAD`")
	cmd.Flags().Uint32Var(&filter.Limit, "limit", 1000, "at most `N`")
	return cmd
}

// exportRejects spells out control characters only for a terminal, which would obey them.
func exportRejects(cmd *cobra.Command, admin pb.AdminClient, filter *pb.RejectFilter) error {
	file, isFile := cmd.OutOrStdout().(*os.File)
	isTerminal, out := isFile && term.IsTerminal(int(file.Fd())), bufio.NewWriter(cmd.OutOrStdout())
	stream, err := admin.ListRejects(cmd.Context(), filter)
	err = each(stream, err, func(r *pb.RejectedRow) error {
		text := string(r.GetText())
		if isTerminal {
			text = plain(text)
		}
		_, err := out.WriteString(text + "\n")
		return err
	})
	return cmp.Or(err, out.Flush())
}
