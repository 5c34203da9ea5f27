package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"dxp/internal/check"
	"dxp/internal/damage"
)

// shownLosses is how many are printed for one damaged thing, except as JSON.
const shownLosses = 20

func newCheckCommand() *cobra.Command {
	var dir, keyFile, salvageTo string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Find damage in a stopped node's data folder, and salvage the rest",
		Long: `Read and check all that a stopped node has stored, and say which messages and files any damage has cost.
It changes nothing in the folder, and fails if there is damage. With --salvage it makes a new data
folder of all that is sound, and fails only if it cannot.`,
		Example: "  dxp check --data /var/lib/dxp\n  dxp check --data /var/lib/dxp --salvage /var/lib/dxp-new",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			key, err := loadDataKey(keyFile, cmp.Or(salvageTo, dir))
			if err != nil {
				return err
			}
			report, err := check.Run(cmd.Context(), dir, key, salvageTo)
			if err == nil && asJSON {
				err = printJSON(cmd.OutOrStdout(), report)
			} else if err == nil {
				err = printReport(cmd.OutOrStdout(), report)
			}
			switch {
			case err != nil:
				return err
			case salvageTo != "":
				cmd.PrintErrf("That is now in %[1]s. Start the node with --data %[1]s, and never again on the old folder.\n", plain(salvageTo))
			case len(report.Damage) > 0 && report.Member:
				return fmt.Errorf("%s is damaged: start the member, and it fetches a new copy from the others", plain(dir))
			case len(report.Damage) > 0:
				return fmt.Errorf("%s is damaged: add --salvage NEW-FOLDER to save all that is sound, or restore a backup", plain(dir))
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&dir, "data", cmp.Or(os.Getenv("DXP_DATA"), defaultData), "the data `DIR`")
	flags.StringVar(&keyFile, "data-key", os.Getenv("DXP_DATA_KEY"), "its key `FILE`, if it is encrypted")
	flags.StringVar(&salvageTo, "salvage", "", "make a data folder of all that is sound in `DIR`, which is missing or empty")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printReport(out io.Writer, report check.Report) error {
	var text strings.Builder
	for _, f := range report.Damage {
		fmt.Fprintf(&text, "%s: %s\n", plain(f.Path), plain(f.Problem))
		if f.Effect != "" {
			fmt.Fprintf(&text, "  %s\n", plain(f.Effect))
		}
		for _, loss := range f.Lost[:min(len(f.Lost), shownLosses)] {
			fmt.Fprintf(&text, "  %s\n", plain(describeLoss(loss)))
		}
		if more := len(f.Lost) - shownLosses; more > 0 {
			fmt.Fprintf(&text, "  and %d more, which --json lists\n", more)
		}
	}
	if len(report.Damage) == 0 {
		text.WriteString("No damage. ")
	}
	if report.Member {
		text.WriteString("This is a cluster's member, so only its copy of the log was checked.\n")
	} else {
		fmt.Fprintf(&text, "%d messages and %d kept files are sound.\n", report.Messages, report.Kept)
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func describeLoss(loss damage.Loss) string {
	text := "lost: " + strings.TrimSpace(loss.ID+" "+loss.Name)
	if loss.Queue != "" {
		text += " in " + loss.Queue
	}
	if loss.Unsure {
		return "probably " + text
	}
	return text
}
