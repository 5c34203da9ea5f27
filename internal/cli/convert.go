package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"dxp/internal/config"
	"dxp/internal/convert"
)

type convertOptions struct {
	config, format, to string
	strict             bool
}

func newConvertCommand() *cobra.Command {
	var opts convertOptions
	cmd := &cobra.Command{
		Use:   "convert FILE --config FILE --format NAME",
		Short: "Read a file with a format and print its records",
		Long: `Read a file with a format and print its records, as a load would see them. It needs no node.
FILE may be - for standard input.

Rejected rows go to standard error with their line, reason and text, and the good rows still print.
The exit status is 1 if the file cannot be read with the format, or if every row is rejected.`,
		Example: "  dxp convert station.csv --config dxp.yaml --format hourly\n" +
			"  gunzip -c old.csv.gz | dxp convert - --config dxp.yaml --format hourly --to xml --strict",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return opts.run(cmd, args[0]) },
	}
	cmd.Flags().StringVar(&opts.config, "config", "", "the configuration `FILE` that defines the format")
	cmd.Flags().StringVar(&opts.format, "format", "", "the format's `NAME`; may be left out if there is only one")
	cmd.Flags().StringVar(&opts.to, "to", "jsonl", "the `FORM` of the output: jsonl, csv or xml")
	cmd.Flags().BoolVar(&opts.strict, "strict", false, "fail if any row is rejected")
	_ = cmd.MarkFlagRequired("config")
	return cmd
}

func (o convertOptions) run(cmd *cobra.Command, name string) error {
	converter, err := o.converter()
	if err != nil {
		return err
	}
	out, err := convert.NewWriter(cmd.OutOrStdout(), o.to, converter.Columns())
	if err != nil {
		return usagef("--to: %w", err)
	}
	var in io.Reader
	if name == "-" {
		name, in = "stdin", untilCancelled(cmd.Context(), cmd.InOrStdin())
	} else {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		in = file
	}
	reader := converter.Open(in, convert.Origin{Name: name})
	defer reader.Close()

	name = plain(name)
	good, bad, err := printRecords(cmd.Context(), reader, out, cmd.ErrOrStderr(), name)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case bad > 0 && (o.strict || good == 0):
		return fmt.Errorf("%s: %d of %d rows rejected; mend the rows or the format", name, bad, good+bad)
	case bad > 0:
		cmd.PrintErrf("%s: %d of %d rows rejected\n", name, bad, good+bad)
	}
	return nil
}

func (o convertOptions) converter() (*convert.Converter, error) {
	source, err := readSource(o.config)
	if err != nil {
		return nil, err
	}
	doc, err := config.Parse(source)
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(doc.Formats))
	switch {
	case len(names) == 0:
		return nil, fmt.Errorf("%s defines no format; add one under `formats`", o.config)
	case o.format == "" && len(names) == 1:
		o.format = names[0]
	case o.format == "":
		return nil, usagef("choose a format with --format: %s", strings.Join(names, ", "))
	case !slices.Contains(names, o.format):
		return nil, fmt.Errorf("%s has no format %q; it has %s", o.config, o.format, strings.Join(names, ", "))
	}
	return convert.Compile(doc.Formats[o.format])
}

func printRecords(ctx context.Context, in *convert.Reader, out *convert.Writer, stderr io.Writer, name string) (good, bad int64, err error) {
	rejects := bufio.NewWriter(stderr)
	for ctx.Err() == nil {
		batch, err := in.Next()
		if errors.Is(err, io.EOF) {
			return good, bad, out.Close()
		}
		if err != nil {
			return good, bad, err
		}
		for _, reject := range batch.Rejects {
			_, _ = fmt.Fprintf(rejects, "%s: line %d: %s\n    %s\n", name, reject.Line, plain(reject.Reason), plain(reject.Text))
		}
		if err := errors.Join(rejects.Flush(), out.Write(batch.Records)); err != nil {
			return good, bad, err
		}
		good, bad = good+int64(len(batch.Records)), bad+int64(len(batch.Rejects))
	}
	return good, bad, context.Cause(ctx)
}
