package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"dxp/internal/backup"
	"dxp/internal/vault"
)

type restoring struct {
	dir, keyFile, newKeyFile string
	verify, decrypt, asJSON  bool
}

func newRestoreCommand() *cobra.Command {
	var r restoring
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a data folder from a backup, or verify one",
		Long: `Make a new data folder from a backup, which is standard input for -. It needs no node.
With --data-key the folder is encrypted with that key, whether or not the backup was.`,
		Example: "  dxp restore hub.dxp-backup --data /var/lib/dxp\n  dxp restore hub.dxp-backup --verify --data-key /etc/dxp/data.key",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in := cmd.InOrStdin()
			if args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return err
				}
				defer func() { _ = file.Close() }()
				in = file
			}
			summary, err := r.run(cmd, in)
			if err != nil {
				return err
			} else if r.asJSON {
				return printJSON(cmd.OutOrStdout(), summary)
			}
			outcome := "It is sound."
			if !r.verify {
				outcome = "It is restored into " + plain(r.dir) + "."
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The backup of node %s from %s has %d messages, %d kept files and %d other files. %s\n",
				plain(summary.Node), showTime(summary.Taken), summary.Messages, summary.Kept, summary.Files, outcome)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&r.dir, "data", cmp.Or(os.Getenv("DXP_DATA"), defaultData), "the data `DIR` to make, which is missing or empty")
	flags.StringVar(&r.keyFile, "data-key", os.Getenv("DXP_DATA_KEY"), "the key `FILE` of the backup and of the new folder")
	flags.StringVar(&r.newKeyFile, "new-data-key", "", "another key `FILE` for the new folder")
	flags.BoolVar(&r.decrypt, "decrypt", false, "leave the new folder without encryption")
	flags.BoolVar(&r.verify, "verify", false, "only read and check the backup")
	flags.BoolVar(&r.asJSON, "json", false, "print the summary as JSON")
	cmd.MarkFlagsMutuallyExclusive("new-data-key", "decrypt", "verify")
	return cmd
}

func (r *restoring) run(cmd *cobra.Command, in io.Reader) (backup.Summary, error) {
	key, err := vault.Load(r.keyFile)
	if err != nil {
		return backup.Summary{}, err
	}
	if r.verify {
		return backup.Verify(cmd.Context(), in, key)
	}
	to := backup.Target{Dir: r.dir}
	if !r.decrypt {
		if to.Vault, err = loadDataKey(cmp.Or(r.newKeyFile, r.keyFile), r.dir); err != nil {
			return backup.Summary{}, err
		}
	}
	return backup.Restore(cmd.Context(), in, key, to)
}
