package convert_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"dxp/internal/config"
	"dxp/internal/convert"
)

// parseFormats reads a configuration as a node does.
func parseFormats(text string) (map[string]convert.Format, error) {
	doc, err := config.Parse(config.Source{Path: "dxp.yaml", Text: []byte(text)})
	if err != nil {
		return nil, err
	}
	formats := map[string]convert.Format{}
	for name := range doc.Formats {
		if formats[name], err = doc.Format(name); err != nil {
			return nil, err
		}
	}
	return formats, nil
}

func parseFormat(text string) (convert.Format, error) {
	formats, err := parseFormats("formats:\n  f:\n" + strings.ReplaceAll("\n"+text, "\n", "\n    "))
	return formats["f"], err
}

func compileYAML(text string) (*convert.Converter, error) {
	f, err := parseFormat(text)
	if err != nil {
		return nil, err
	}
	return convert.Compile(f)
}

func mustCompile(t testing.TB, text string) *convert.Converter {
	t.Helper()
	c, err := compileYAML(text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// result is all that a reader gave. A row is its values with | between them, and ∅ for a missing one.
type result struct {
	rows    []string
	places  []string // line@offset of each row
	rejects []convert.Reject
	err     error
	origin  convert.Origin // of the pieces that it reads
}

func (r result) String() string { return fmt.Sprint(r.rows, r.places, r.rejects, r.err) }

func (r *result) drain(c *convert.Converter, in *convert.Reader) {
	for {
		batch, err := in.Next()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				r.err = err
			}
			return
		}
		for _, record := range batch.Records {
			cells := make([]string, len(record.Values))
			for i, v := range record.Values {
				if cells[i] = string(v.Append(nil, c.Columns()[i].Type)); v.Null {
					cells[i] = "∅"
				}
			}
			r.rows = append(r.rows, strings.Join(cells, "|"))
			r.places = append(r.places, fmt.Sprintf("%d@%d", record.Line, record.Offset))
		}
		r.rejects = append(r.rejects, batch.Rejects...)
	}
}

func readFrom(c *convert.Converter, src io.Reader) result { return readSent(c, src, convert.Origin{}) }

func readSent(c *convert.Converter, src io.Reader, from convert.Origin) (r result) {
	in := c.Open(src, from)
	defer in.Close()
	r.drain(c, in)
	return r
}

func readWhole(c *convert.Converter, text string) result { return readFrom(c, strings.NewReader(text)) }

func (r *result) piece(c *convert.Converter, text string, state []byte) []byte {
	in, err := c.OpenPiece(strings.NewReader(text), r.origin, state)
	if err != nil {
		r.err = err
		return nil
	}
	defer in.Close()
	r.drain(c, in)
	return in.State()
}

func readPieces(c *convert.Converter, pieces ...string) result {
	return readSentPieces(c, convert.Origin{}, pieces...)
}

func readSentPieces(c *convert.Converter, from convert.Origin, pieces ...string) result {
	r := result{origin: from}
	var state []byte
	for _, text := range pieces {
		if state = r.piece(c, text, state); r.err != nil {
			break
		}
	}
	return r
}

// readOne reads one cell with a field's settings, and gives its value, or "! " and why it has none.
func readOne(t testing.TB, field, cell string, settings ...string) string {
	t.Helper()
	c := mustCompile(t, "separator: '|'\n"+strings.Join(settings, "\n")+"\nfields: {v: "+field+"}")
	switch got := readWhole(c, "v|other\n"+cell+"|x\n"); {
	case got.err != nil:
		return "! " + got.err.Error()
	case len(got.rejects) > 0:
		return "! " + got.rejects[0].Reason
	default:
		return got.rows[0]
	}
}

// matches compares with a wanted value, or with a part of a wanted "! reason".
func matches(got, want string) bool {
	if part, refusal := strings.CutPrefix(want, "! "); refusal {
		return strings.HasPrefix(got, "! ") && strings.Contains(got, part)
	}
	return got == want
}
