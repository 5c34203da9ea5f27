package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dxp/internal/config"
	"dxp/internal/convert"
)

type convertOptions struct {
	config, format, to string
	zone, accepted     string
	strict             bool
	properties         []string
	origin             convert.Origin
}

func newConvertCommand() *cobra.Command {
	var opts convertOptions
	cmd := &cobra.Command{
		Use:   "convert FILE [--config FILE] --format NAME",
		Short: "Read a file with a format and print its records",
		Long: `Read a file with a format and print its records, as a load would see them. It needs no node.
FILE may be - for standard input, and may be packed with gzip, bzip2, zstd, zip or tar.
A built-in format needs no --config; dxp format list names them.

Rejected rows go to standard error with their line, reason and text, and the good rows still print.
The exit status is 1 if the file cannot be read with the format, or if every row is rejected.`,
		Example: "  dxp convert station.csv --config dxp.yaml --format hourly\n" +
			"  dxp convert logger.dat --format toa5 --zone +08:00 --to csv\n" +
			"  dxp convert - --config dxp.yaml --name 54511_2026.csv --sender station-54511 --strict < sample",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return opts.run(cmd, args[0]) },
	}
	cmd.Flags().StringVar(&opts.config, "config", "", "the configuration `FILE` that defines the format")
	cmd.Flags().StringVar(&opts.format, "format", "", "the format's `NAME`; may be left out if there is only one")
	cmd.Flags().StringVar(&opts.to, "to", "jsonl", "the `FORM` of the output: jsonl, csv or xml")
	cmd.Flags().BoolVar(&opts.strict, "strict", false, "fail if any row is rejected")
	cmd.Flags().StringVar(&opts.zone, "zone", "", "the `ZONE` of times that have none, in place of the format's")
	cmd.Flags().StringVar(&opts.origin.Name, "name", "", "the `NAME` that the file would be sent under; by default its own")
	cmd.Flags().StringVar(&opts.origin.Sender, "sender", "", "the `APP` that would send it")
	cmd.Flags().StringVar(&opts.accepted, "accepted", "", "the `TIME` at which a node would accept it, such as 2026-01-31T12:00:00Z; by default now")
	cmd.Flags().StringArrayVarP(&opts.properties, "property", "p", nil, "a property of its message, `KEY=VALUE`; repeatable")
	cmd.Flags().StringVar(&opts.origin.Commands, "commands", "", "the `DIR` whose programs the format may run; none unless given")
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
	origin, err := o.describe(cmd.Context())
	if err != nil {
		return err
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
		if err := describeFile(&origin, file); err != nil {
			return err
		}
		in = file
	}
	reader := converter.Open(in, origin)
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

// describe returns what the flags say of the file, in place of what a node would know.
func (o convertOptions) describe(ctx context.Context) (origin convert.Origin, err error) {
	origin = o.origin
	origin.Context, origin.Accepted, origin.Properties = ctx, time.Now(), map[string]string{}
	if o.accepted != "" {
		if origin.Accepted, err = time.Parse(time.RFC3339, o.accepted); err != nil {
			return origin, usagef("--accepted: %q is not a time such as 2026-01-31T12:00:00Z", o.accepted)
		}
	}
	for _, property := range o.properties {
		key, value, found := strings.Cut(property, "=")
		if !found {
			return origin, usagef("--property: write %q as KEY=VALUE", property)
		}
		origin.Properties[key] = value
	}
	return origin, nil
}

func describeFile(origin *convert.Origin, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	origin.Name, origin.Size, origin.Modified = cmp.Or(origin.Name, info.Name()), info.Size(), info.ModTime()
	origin.Location, err = filepath.Abs(file.Name())
	return err
}

func (o convertOptions) converter() (*convert.Converter, error) {
	doc := &config.Document{}
	if o.config != "" {
		source, err := readSource(o.config)
		if err != nil {
			return nil, err
		}
		if doc, err = config.Parse(source); err != nil {
			return nil, err
		}
	}
	if own := slices.Collect(maps.Keys(doc.Formats)); o.format == "" && len(own) == 1 {
		o.format = own[0]
	} else if o.format == "" {
		return nil, usagef("choose a format with --format: %s", strings.Join(doc.FormatNames(), ", "))
	}
	format, err := doc.Format(o.format)
	if err != nil {
		return nil, err
	}
	format.Zone = cmp.Or(convert.Scalar(o.zone), format.Zone)
	return convert.Compile(format)
}

func printRecords(ctx context.Context, in *convert.Reader, out *convert.Writer, stderr io.Writer, name string) (good, bad int64, err error) {
	rejects, behind := bufio.NewWriter(stderr), out.Behind()
	defer func() { err = cmp.Or(err, behind.Wait()) }()
	for ctx.Err() == nil {
		batch, err := in.Next()
		if errors.Is(err, io.EOF) {
			if err := behind.Wait(); err != nil {
				return good, bad, err
			}
			return good, bad, out.Close()
		}
		if err != nil {
			return good, bad, err
		}
		for _, reject := range batch.Rejects {
			_, _ = fmt.Fprintf(rejects, "%s: line %d: %s\n    %s\n", name, reject.Line, plain(reject.Reason), plain(reject.Text))
		}
		if err := errors.Join(rejects.Flush(), behind.Write(batch.Records)); err != nil {
			return good, bad, err
		}
		good, bad = good+int64(len(batch.Records)), bad+int64(len(batch.Rejects))
	}
	return good, bad, context.Cause(ctx)
}
