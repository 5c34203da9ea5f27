package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"dxp/internal/audit"
	"dxp/internal/exchange"
	"dxp/internal/vault"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

func newAuditCommand() *cobra.Command {
	var out listing
	var filter pb.AuditFilter
	var within time.Duration
	cmd := &cobra.Command{
		Use: "audit", Short: "Show who signed in and who changed what", Args: cobra.NoArgs,
		Long:    "Show entries of the audit log, the newest first.",
		Example: "  dxp audit --who li --within 24h\n  dxp audit --action config --json\n  dxp audit verify",
	}
	flags := cmd.Flags()
	flags.StringVar(&filter.Who, "who", "", "only the account of this `NAME`")
	flags.StringVar(&filter.Action, "action", "", "only an `ACTION`, or those that start so")
	flags.StringVar(&filter.Outcome, "outcome", "", "only this `OUTCOME`: done, refused or failed")
	flags.StringVar(&filter.Text, "text", "", "only with this `TEXT` in the target, detail, reason or address")
	flags.DurationVar(&within, "within", 0, "only from this long ago on")
	flags.Uint32Var(&filter.Limit, "limit", 50, "the most entries; 0 is all")
	out.bind(cmd)
	serviceCommand(cmd, pb.NewAuditClient, func(log pb.AuditClient, _ []string) error {
		if within > 0 {
			filter.Since = wire.ToTime(time.Now().Add(-within))
		}
		out.start(cmd.OutOrStdout(), "ENTRY", "TIME", "WHO", "FROM", "ACTION", "TARGET", "OUTCOME", "DETAIL")
		stream, err := log.Search(cmd.Context(), &filter)
		err = each(stream, err, func(entry *pb.AuditEntry) error {
			var e audit.Entry
			if err := wire.Recast(entry, &e); err != nil {
				return err
			}
			return out.add(e, e.Seq, showTime(e.Time), cmp.Or(e.Who, "-"), strings.TrimSpace(e.Door+" "+e.From), e.Action, cmp.Or(e.Target, "-"),
				e.Outcome, cmp.Or(e.Reason, e.Detail))
		})
		if err != nil {
			return err
		}
		return out.finish(cmd, "No entry matches.")
	})
	cmd.AddCommand(newAuditExportCommand(), newAuditVerifyCommand())
	return cmd
}

func newAuditExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export", Short: "Print the whole audit log, to keep or verify elsewhere", Args: cobra.NoArgs,
		Long:    "Print the whole audit log as JSON lines, the oldest first, and on stderr the head to verify it by.",
		Example: "  dxp audit export > audit.jsonl",
	}
	serviceCommand(cmd, pb.NewAuditClient, func(log pb.AuditClient, _ []string) error {
		keepPrivate(cmd)
		stream, err := log.Export(cmd.Context(), &pb.ExportAuditRequest{})
		return each(stream, err, func(part *pb.AuditLines) error {
			if head := part.GetHead(); head != nil {
				cmd.PrintErrln("Its head is", plain(audit.Head{Seq: head.GetSeq(), Hash: head.GetHash()}.String()))
			}
			_, err := cmd.OutOrStdout().Write(part.GetLines())
			return err
		})
	})
	return cmd
}

func newAuditVerifyCommand() *cobra.Command {
	var heads []string
	var known []audit.Head
	var dir, keyFile string
	cmd := &cobra.Command{
		Use: "verify [FILE]", Short: "Check that no entry of the audit log was changed or removed", Args: cobra.MaximumNArgs(1),
		Long: `Check the audit log of the running node, of a stopped one with --data, or in an exported FILE, and
print its head. Keep that somewhere else: given as --head, it proves that nobody has since rewritten the
log up to there. A FILE needs a head, or a cut-off end would pass.`,
		Example: "  dxp audit verify\n  dxp audit verify --data /var/lib/dxp\n  dxp audit verify audit.jsonl --head 1204:9f2c…",
	}
	cmd.Flags().StringArrayVar(&heads, "head", nil, "a `NUMBER:HASH` that was printed earlier; repeatable")
	cmd.Flags().StringVar(&dir, "data", "", "the data `DIR` of a node that is stopped")
	cmd.Flags().StringVar(&keyFile, "data-key", os.Getenv("DXP_DATA_KEY"), "the key `FILE` of that folder")
	report := func(head audit.Head, err error) error {
		if err == nil {
			cmd.PrintErrf("The audit log is intact, and has %d entries. Its head is:\n", head.Seq)
			_, err = fmt.Fprintln(cmd.OutOrStdout(), plain(head.String()))
		}
		return err
	}
	serviceCommand(cmd, pb.NewAuditClient, func(log pb.AuditClient, _ []string) error {
		request := &pb.VerifyAuditRequest{}
		for _, head := range known {
			request.Known = append(request.Known, &pb.AuditHead{Seq: head.Seq, Hash: head.Hash})
		}
		head, err := log.Verify(cmd.Context(), request)
		return report(audit.Head{Seq: head.GetSeq(), Hash: head.GetHash()}, err)
	})
	askNode := cmd.RunE
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		switch known, err = audit.ParseHeads(heads); {
		case err != nil:
			return usageError{err}
		case len(args) > 0 && (dir != "" || len(known) == 0):
			return usagef("verify a file without --data, and with the --head that 'dxp audit export' printed")
		case len(args) > 0:
			return report(verifyExport(args[0], known))
		case dir == "":
			return askNode(cmd, args)
		}
		key, err := vault.Load(keyFile)
		if err != nil {
			return err
		}
		return report(exchange.VerifyAuditIn(cmd.Context(), exchange.Options{Dir: dir, Vault: key}, known...))
	}
	return cmd
}

func verifyExport(path string, known []audit.Head) (audit.Head, error) {
	file, err := os.Open(path)
	if err != nil {
		return audit.Head{}, err
	}
	defer func() { _ = file.Close() }()
	chain := audit.Chain{Known: known}
	if err := chain.Read(transform.NewReader(file, unicode.BOMOverride(transform.Nop))); err != nil { // as PowerShell's > saves it
		return audit.Head{}, err
	}
	return chain.End()
}
