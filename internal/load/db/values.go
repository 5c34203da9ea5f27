package db

import (
	"bytes"
	"fmt"
	"io"
	"strconv"

	"dxp/internal/convert"
)

const microsPerDay = 86_400 * 1_000_000

// Fit refuses what some databases would change without a word: a value with more digits after the
// point than its column keeps, and a missing value where the column needs one.
func Fit(t *Table, rows [][]convert.Value) error {
	var text []byte
	for i := range t.Columns {
		c := &t.Columns[i]
		mayRound := c.Rounds && c.Type != convert.Int && c.Type != convert.Bool && c.Type != convert.Date
		if !c.Required && !mayRound {
			continue
		}
		for _, row := range rows {
			v, lost := &row[i], false
			switch {
			case v.Null && c.Required:
				return &Refusal{Reason: c.Name + " is missing, and its column is NOT NULL"}
			case v.Null || !mayRound:
			case c.Type == convert.Time:
				lost = v.Int%c.microsPerStep() != 0
			default:
				text = AppendPlain(text[:0], v, c.Type)
				_, fraction, _ := bytes.Cut(text, []byte("."))
				lost = len(bytes.TrimRight(fraction, "0")) > c.Scale
			}
			if lost {
				return &Refusal{Reason: fmt.Sprintf("%s: its column, of type %s, would round %s", c.Name, c.Stored, v.Append(nil, c.Type))}
			}
		}
	}
	return nil
}

func (c *Column) microsPerStep() int64 {
	switch c.Stored {
	case "date":
		return microsPerDay
	case "smalldatetime":
		return 60 * 1_000_000
	}
	return [...]int64{1e6, 1e5, 1e4, 1e3, 100, 10, 1}[min(c.Scale, 6)]
}

// AppendPlain appends a value's standard text, but with no exponent, and 0 or 1 for a bool.
func AppendPlain(out []byte, v *convert.Value, t convert.Type) []byte {
	switch t {
	case convert.Float:
		return strconv.AppendFloat(out, v.Float, 'f', -1, 64)
	case convert.Bool:
		t = convert.Int
	}
	return v.Append(out, t)
}

// AppendEscaped appends text as the tab-separated bulk formats of PostgreSQL and MySQL take it.
func AppendEscaped(out, text []byte) []byte {
	for _, b := range text {
		switch b {
		case '\\':
			out = append(out, `\\`...)
		case '\t':
			out = append(out, `\t`...)
		case '\n':
			out = append(out, `\n`...)
		case '\r':
			out = append(out, `\r`...)
		default:
			out = append(out, b)
		}
	}
	return out
}

// Stream encodes rows as they are read, so that the server works on some while we encode more.
type Stream struct {
	Columns   []Column
	Rows      [][]convert.Value
	AppendRow func(out []byte, columns []Column, row []convert.Value) []byte
	// Pending comes before the rows, and Trailer after them.
	Pending []byte
	Trailer string
}

func (s *Stream) Read(p []byte) (int, error) {
	for len(s.Pending) < len(p) && len(s.Rows) > 0 {
		s.Pending, s.Rows = s.AppendRow(s.Pending, s.Columns, s.Rows[0]), s.Rows[1:]
	}
	if len(s.Rows) == 0 {
		s.Pending, s.Trailer = append(s.Pending, s.Trailer...), ""
	}
	if len(s.Pending) == 0 {
		return 0, io.EOF
	}
	n := copy(p, s.Pending)
	s.Pending = s.Pending[:copy(s.Pending, s.Pending[n:])]
	return n, nil
}
