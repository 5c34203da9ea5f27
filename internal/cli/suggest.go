package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"dxp/internal/convert"
	"dxp/internal/convert/rows"
	"dxp/internal/convert/suggest"
)

func newFormatSuggestCommand() *cobra.Command {
	var options suggest.Options
	cmd := &cobra.Command{
		Use:   "suggest FILE",
		Short: "Draft a format from a sample file",
		Long: `Print a configuration with one format that reads the file. It needs no node.
FILE may be - for standard input, and may be packed with gzip, bzip2, zstd, zip or tar.

What the file cannot tell, such as its zone, its encoding or the order of day and month, is marked
CHECK in the draft and repeated on standard error. Settle those before loading with it.`,
		Example: "  dxp format suggest station.csv > draft.yaml && dxp convert station.csv --config draft.yaml\n" +
			"  dxp format suggest 54511.txt --encoding gb18030 --zone Asia/Shanghai --name hourly",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return suggestFormat(cmd, args[0], options) },
	}
	cmd.Flags().StringVar(&options.Encoding, "encoding", "", "the file's encoding if it is not UTF-8: a `LABEL` such as gb18030, shift_jis or windows-1252")
	cmd.Flags().StringVar(&options.Zone, "zone", "", "the `ZONE` of times that have none, such as Asia/Shanghai or +08:00")
	cmd.Flags().StringVar(&options.Name, "name", "", "the format's `NAME`; by default it comes from the file's")
	return cmd
}

func suggestFormat(cmd *cobra.Command, name string, options suggest.Options) error {
	if err := options.Check(); err != nil {
		return usagef("--%w", err)
	}
	origin, sample := convert.Origin{Accepted: time.Now(), Context: cmd.Context()}, &rows.File{}
	defer func() { _ = sample.Close() }()
	if name == "-" {
		name, sample.Reader = "stdin", untilCancelled(cmd.Context(), cmd.InOrStdin())
	} else {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		if err := describeFile(&origin, file); err != nil {
			return err
		}
		sample.Reader = file
	}
	content, err := sample.Seekable()
	if err != nil {
		return err
	}
	name = plain(name)
	s, err := suggest.File(cmd.Context(), content, origin, options)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if _, err := io.WriteString(cmd.OutOrStdout(), s.YAML); err != nil {
		return err
	}
	for _, doubt := range s.Doubts {
		cmd.PrintErrf("%s: check: %s\n", name, doubt)
	}
	extent := "the file"
	if s.Partial {
		extent = "the start of the file"
	}
	cmd.PrintErrf("%s: records that the format %s reads from %s: %d\n", name, plain(s.Name), extent, s.Records)
	return nil
}
