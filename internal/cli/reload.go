package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

type reloadJSON struct {
	Load           string `json:"load"`
	Table          string `json:"table"`
	Files          int64  `json:"files"`
	Removed        int64  `json:"removed"`
	RejectedBefore int64  `json:"rejected_before"`
	Inserted       int64  `json:"inserted"`
	Replaced       int64  `json:"replaced"`
	Duplicates     int64  `json:"duplicates"`
	Superseded     int64  `json:"superseded"`
	Rejected       int64  `json:"rejected"`
	Failed         int64  `json:"failed"`
}

func newReloadCommand() *cobra.Command {
	var conn connection
	var list listing
	var choice fileChoice
	var request pb.ReloadRequest
	cmd := &cobra.Command{
		Use:   "reload [ID-OR-FILE-NAME]",
		Short: "Load kept files again, after their format is mended",
		Long: "Load kept files again, after their format is mended. The rows and rejects of each file's earlier run are replaced,\n" +
			"and a newer file's rows stay. Once begun, a reload goes on in the node until it is done, even across a restart.",
		Example: "  dxp reload --queue surface --sender station-54511 --since 2026-03-01 --dry-run",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if choice.queue == "" && request.GetLoad() == "" {
				return usagef("say which files to reload: give --queue or --load")
			}
			request.Id, request.Name = idOrName(args)
			request.Queue, request.Sender, request.Since, request.Until = choice.queue, choice.sender, choice.since.wire(), choice.until.wire()
			return conn.run(cmd, func(dialed *client.Client) error {
				response, err := pb.NewLoadsClient(dialed.Conn()).Reload(cmd.Context(), &request)
				if err = wire.FromStatus(err); err == nil {
					return showReload(cmd, &list, response.GetLoads(), request.GetDryRun())
				} else if !request.GetDryRun() && (cmd.Context().Err() != nil || fault.CodeOf(err) == fault.Unavailable) {
					return fmt.Errorf("%w; if the reload had begun, the node finishes it and logs the counts", err)
				}
				return err
			})
		},
	}
	conn.bind(cmd)
	list.bind(cmd)
	choice.bind(cmd)
	cmd.Flags().StringVar(&request.Load, "load", "", "only into this `LOAD`, of those that read the queue")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "do the work and print the counts, but commit nothing")
	return cmd
}

func showReload(cmd *cobra.Command, list *listing, reports []*pb.ReloadReport, dryRun bool) error {
	list.start(cmd.OutOrStdout(), "LOAD", "TABLE", "FILES", "REMOVED", "INSERTED", "REPLACED", "DUPLICATES", "SUPERSEDED", "REJECTED", "REJECTED BEFORE", "FAILED")
	var files, failed int64
	for _, p := range reports {
		r := reloadJSON{
			p.GetLoad(), p.GetTable(), p.GetFiles(), p.GetRemoved(), p.GetRejectedBefore(),
			p.GetInserted(), p.GetReplaced(), p.GetDuplicates(), p.GetSuperseded(), p.GetRejected(), p.GetFailed(),
		}
		files, failed = files+r.Files, failed+r.Failed
		if err := list.add(r, r.Load, r.Table, r.Files, r.Removed, r.Inserted, r.Replaced, r.Duplicates, r.Superseded, r.Rejected, r.RejectedBefore, r.Failed); err != nil {
			return err
		}
		for _, f := range p.GetFailures() {
			cmd.PrintErrln(plain(fmt.Sprintf("load %s: %s: %s", r.Load, cmp.Or(string(f.GetFile()), f.GetId()), f.GetReason())))
		}
	}
	if err := list.finish(cmd, ""); err != nil {
		return err
	}
	switch {
	case failed > 0:
		return fmt.Errorf("%d of %d files could not be loaded, and their rows are as they were: mend the format, and reload them", failed, files+failed)
	case files == 0:
		cmd.PrintErrln("No kept file fits: 'dxp files list' shows those that are kept.")
	case dryRun:
		cmd.PrintErrln("This was a dry run: nothing has changed.")
	}
	return nil
}
