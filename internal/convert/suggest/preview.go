package suggest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"dxp/internal/convert"
)

// A preview shows this much.
const (
	shownRecords = 20
	shownRejects = 20
	shownText    = 300 // bytes of a value or a row
)

// Preview is how a format reads a file.
type Preview struct {
	Columns []convert.Column
	// Shown and Rejected are the first of Records and Rejects.
	Shown            []Row
	Rejected         []convert.Reject
	Records, Rejects int
	Partial          bool // it ended before the file did
}

// Row is a record as text. A missing value is "".
type Row struct {
	Line   int64
	Values []string
}

// Try reads as much of a file as File would, and never runs a program. With an error, the preview
// has what came before it.
func Try(ctx context.Context, converter *convert.Converter, content io.Reader, origin convert.Origin) (p Preview, err error) {
	origin.Commands, origin.Context, p.Columns = "", ctx, converter.Columns()
	reader := converter.Open(content, origin)
	defer reader.Close()
	for text := 0; !p.Partial; p.Partial = (p.Records+p.Rejects)*len(p.Columns) > maxCells || text > maxText {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err = cmp.Or(ctx.Err(), err); err != nil {
			return p, err
		}
		for _, record := range batch.Records {
			if text += len(record.Text); len(p.Shown) < shownRecords {
				p.Shown = append(p.Shown, p.row(record))
			}
		}
		for _, reject := range batch.Rejects {
			if text += len(reject.Text); len(p.Rejected) < shownRejects {
				reject.Text = shorten(reject.Text)
				p.Rejected = append(p.Rejected, reject)
			}
		}
		p.Records, p.Rejects = p.Records+len(batch.Records), p.Rejects+len(batch.Rejects)
	}
	return p, nil
}

func (p *Preview) row(record convert.Record) Row {
	row := Row{Line: record.Line}
	for i := range record.Values {
		row.Values = append(row.Values, shorten(string(record.Values[i].Append(nil, p.Columns[i].Type))))
	}
	return row
}

func shorten(text string) string {
	if len(text) <= shownText {
		return text
	}
	return strings.ToValidUTF8(text[:shownText], "") + "…"
}

// Settings returns the format's own lines of YAML, without the section and the name above them.
func (s *Suggestion) Settings() string {
	return strings.TrimPrefix(strings.ReplaceAll(s.YAML[strings.Index(s.YAML, "\n    "):], "\n    ", "\n"), "\n")
}
