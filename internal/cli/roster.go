package cli

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/internal/command"
	"dxp/internal/disk"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

// maxRoster bounds the apps on one list.
const maxRoster = 10_000

// nameHeadings are what the column of names may be called.
var nameHeadings = []string{"app", "id", "station", "name"}

// roster is the flags that name a list of apps.
type roster struct{ path, like, column, prefix string }

func (r *roster) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&r.path, "list", "", "make one for each app in this text or CSV `FILE`, in place of NAME")
	flags.StringVar(&r.like, "like", "", "declare the apps of --list with the settings of this `APP`")
	flags.StringVar(&r.column, "column", "", "the `HEADING` of the names in --list (default: "+strings.Join(nameHeadings, ", ")+")")
	flags.StringVar(&r.prefix, "prefix", "", "put `TEXT` before each name in --list")
	cmd.MarkFlagsRequiredTogether("list", "like")
}

// runList passes over the apps that have a file already, so it can be run again on a longer list.
func (i *issuing) runList(cmd *cobra.Command, issue issuer, suffix string) error {
	if i.path == "" {
		return usagef("say which folder the files of --list go to, with --out DIR")
	}
	text, err := command.ReadText(i.list.path, nil)
	if err != nil {
		return fmt.Errorf("read --list: %w", err)
	}
	apps, err := i.list.parse(text)
	if err != nil {
		return fmt.Errorf("%s: %w", i.list.path, err)
	}
	listed := len(apps)
	apps = slices.DeleteFunc(apps, func(app *pb.NewApp) bool {
		app.Gateway = cmp.Or(app.Gateway, i.via)
		_, err := os.Stat(filepath.Join(i.path, app.Name+suffix))
		return err == nil
	})
	if err := disk.MakeDir(i.path, 0o700); err != nil {
		return err
	}
	return i.conn.run(cmd, func(c *client.Client) error {
		if _, err := pb.NewCredentialsClient(c.Conn()).Declare(cmd.Context(), &pb.DeclareRequest{Like: i.list.like, Apps: apps}); err != nil {
			return wire.FromStatus(err)
		}
		for _, app := range apps {
			path := filepath.Join(i.path, app.Name+suffix)
			text, err := issue(cmd, c, i.request(app.Name, app.Gateway))
			if err == nil {
				err = disk.WriteFile(path, bytes.NewReader(text), 0o600)
			}
			if err != nil {
				return fmt.Errorf("%s: %w; then run this again, which goes on from there", app.Name, wire.FromStatus(err))
			}
			_, _ = fmt.Fprintln(cmd.OutOrStdout(), plain(path))
		}
		if kept := listed - len(apps); kept > 0 {
			cmd.PrintErrf("%d of the %d had a file already, and were left as they are\n", kept, listed)
		}
		return nil
	})
}

// parse reads names one to a line, or a table with headings.
func (r *roster) parse(text string) (apps []*pb.NewApp, err error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("it is not Unicode text: save it as CSV UTF-8")
	}
	table := csv.NewReader(strings.NewReader(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)))
	table.Comma, table.Comment, table.FieldsPerRecord = separatorOf(text), '#', -1
	var headings []string
	seen := map[string]int{}
	for {
		row, err := table.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		line, _ := table.FieldPos(0)
		for i := range row {
			row[i] = strings.TrimSpace(row[i])
		}
		for len(row) > 0 && row[len(row)-1] == "" {
			row = row[:len(row)-1]
		}
		if len(row) == 0 || headings == nil && strings.HasPrefix(row[0], "sep=") {
			continue
		}
		if headings == nil {
			var isData bool
			if headings, isData, err = r.headings(row); err != nil {
				return nil, err
			} else if !isData {
				continue
			}
		}
		app, err := r.app(headings, row)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		// Their files would be one where a file system ignores case.
		if earlier := seen[strings.ToLower(app.Name)]; earlier > 0 {
			return nil, fmt.Errorf("line %d: %s is on line %d too: remove one", line, plain(app.Name), earlier)
		}
		if seen[strings.ToLower(app.Name)], apps = line, append(apps, app); len(apps) > maxRoster {
			return nil, fmt.Errorf("a list is limited to %d apps", maxRoster)
		}
	}
	if len(apps) == 0 {
		return nil, errors.New("it lists no app: write one name on each line")
	}
	return apps, nil
}

// separatorOf goes by the first line that has any content.
func separatorOf(text string) rune {
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if strings.TrimSpace(line) != "" && line[0] != '#' {
			return slices.MaxFunc([]rune{',', ';', '\t'}, func(a, b rune) int { return strings.Count(line, string(a)) - strings.Count(line, string(b)) })
		}
	}
	return ','
}

// headings returns what each column holds, with "*" for the names.
func (r *roster) headings(first []string) (headings []string, isData bool, err error) {
	wanted := nameHeadings
	if r.column != "" {
		wanted = []string{strings.ToLower(r.column)}
	}
	for _, cell := range first {
		headings = append(headings, strings.ToLower(cell))
	}
	found := slices.DeleteFunc(slices.Clone(headings), func(heading string) bool { return !slices.Contains(wanted, heading) })
	switch {
	case len(found) == 1:
		headings[slices.Index(headings, found[0])] = "*"
		return headings, false, nil
	case len(first) == 1 && r.column == "":
		return []string{"*"}, true, nil
	}
	return nil, false, fmt.Errorf("it is not clear which of the columns %.200q has the names: start the file with headings, and choose one with --column", first)
}

func (r *roster) app(headings, row []string) (*pb.NewApp, error) {
	if len(row) > len(headings) {
		return nil, fmt.Errorf("it has %d cells, and the first line has %d", len(row), len(headings))
	}
	app := &pb.NewApp{}
	for i, cell := range row {
		switch headings[i] {
		case "*":
			app.Name = cell
		case "gateway":
			app.Gateway = cell
		case "from":
			app.From = strings.FieldsFunc(cell, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
		}
	}
	if err := message.CheckName(app.Name); err != nil {
		return nil, err
	}
	app.Name = r.prefix + app.Name
	return app, message.CheckName(app.Name)
}
