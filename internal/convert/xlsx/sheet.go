package xlsx

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"dxp/internal/convert/rows"
	"dxp/internal/convert/xmlscan"
)

type sheet struct {
	workbook
	in   *xmlscan.Scanner
	row  rows.Row
	text []byte // the row's cells, each followed by a tab
	ends []int  // of each cell in text
	raw  []byte // of the cell being read
}

func (s *sheet) Close() error {
	if s.zip != nil {
		s.zip.Close()
	}
	return nil
}

func (s *sheet) Next() (*rows.Row, error) {
	for s.in != nil {
		kind, err := s.in.Next()
		if kind == xmlscan.Start && s.in.Depth() == 3 && s.in.Is("row") {
			if err = s.readRow(); err == nil && (len(s.ends) > 0 || s.row.Reject != nil) {
				return &s.row, nil
			}
		}
		if err != nil {
			return nil, inPart(err)
		}
	}
	return nil, io.EOF
}

func (s *sheet) readRow() error {
	in, row := s.in, &s.row
	if n, ok := whole(in.Attr("r")); ok && n > 0 {
		row.Line = int64(n)
	} else {
		row.Line++
	}
	s.text, s.ends, row.Cells, row.Typed, row.Reject = s.text[:0], s.ends[:0], row.Cells[:0], row.Typed[:0], nil
	for column := 0; in.Depth() >= 3; {
		kind, err := in.Next()
		if kind == xmlscan.Start && in.Depth() == 4 && in.Is("c") && row.Reject == nil {
			if n := columnOf(in.Attr("r")); n > 0 {
				column = n
			} else {
				column++
			}
			err = s.readCell(column)
		}
		if err != nil {
			return err
		}
	}
	start := 0
	for _, end := range s.ends {
		row.Cells, start = append(row.Cells, s.text[start:end:end]), end+1
	}
	row.Text = s.text[:max(start-1, 0)]
	return nil
}

func (s *sheet) readCell(column int) error {
	in := s.in
	var kind byte // n for a number, s for a shared string, b for a truth value, d for an ISO date, t for text
	switch written := in.Attr("t"); len(written) {
	case 0:
		kind = 'n'
	case 1:
		kind = written[0]
	default:
		kind = 't'
	}
	var look style
	if n, _ := whole(in.Attr("s")); n < len(s.styles) {
		look = s.styles[n]
	}
	formula := false
	for s.raw = s.raw[:0]; in.Depth() >= 4; {
		token, err := in.Next()
		switch {
		case token != xmlscan.Start:
		case in.Is("v"):
			s.raw, err = appendContent(s.raw[:0], in)
		case in.Is("is"):
			s.raw, err = appendString(s.raw[:0], in)
			kind = 'i'
		case in.Is("f"):
			formula = true
		}
		if err != nil {
			return err
		}
	}
	switch {
	case formula && len(s.raw) == 0 && kind == 'n':
		s.raw, kind = append(s.raw, "#UNCALCULATED"...), 'e'
	case kind == 't':
		s.raw = unescape(s.raw, 0)
	case kind == 's' && len(s.raw) > 0:
		n, ok := whole(bytes.TrimSpace(s.raw))
		if !ok || n >= len(s.sharedEnds) {
			return rows.BadFile(0, "the workbook is damaged: row %d refers to a text that it lacks", s.row.Line)
		}
		s.raw = append(s.raw[:0], s.sharedString(n)...)
	}
	if len(s.raw) > 0 {
		s.row.Reject = s.addCell(column, kind, look)
	}
	return nil
}

func (s *sheet) addCell(column int, kind byte, look style) error {
	switch {
	case column <= len(s.ends):
		return errors.New("the workbook has this row's cells out of order; open it in a spreadsheet and save it again")
	case column > rows.MaxColumns:
		return fmt.Errorf("the row has more than the limit of %d columns", rows.MaxColumns)
	case len(s.text)+len(s.raw) > rows.MaxRowBytes:
		return fmt.Errorf("the row is longer than the limit of %d MiB", rows.MaxRowBytes>>20)
	}
	for len(s.ends) < column-1 {
		s.endCell(false)
	}
	switch kind {
	case 'n':
		s.text = look.appendNumber(s.text, s.raw, s.in1904)
	case 'b':
		s.text = strconv.AppendBool(s.text, s.raw[0] == '1' || s.raw[0] == 't')
	default:
		s.text = append(s.text, s.raw...)
	}
	s.endCell(kind == 'n' || kind == 'd')
	return nil
}

func (s *sheet) endCell(typed bool) {
	s.ends, s.text, s.row.Typed = append(s.ends, len(s.text)), append(s.text, '\t'), append(s.row.Typed, typed)
}

func (w *workbook) sharedString(n int) []byte {
	if n == 0 {
		return w.shared[:w.sharedEnds[0]]
	}
	return w.shared[w.sharedEnds[n-1]:w.sharedEnds[n]]
}

// whole reads up to nine digits.
func whole(text []byte) (n int, ok bool) {
	if len(text) > 9 {
		return 0, false
	}
	for _, c := range text {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + int(c-'0')
	}
	return n, len(text) > 0
}

// columnOf returns the column, from 1, of a reference such as AB12, or 0.
func columnOf(reference []byte) (n int) {
	for _, c := range reference[:min(len(reference), 4)] {
		if c |= 'a' - 'A'; c < 'a' || c > 'z' {
			break
		}
		n = n*26 + int(c-'a') + 1
	}
	return n
}

// appendContent appends the text up to the current element's end, stopping past the limit of a row.
func appendContent(dst []byte, in *xmlscan.Scanner) ([]byte, error) {
	for depth, from := in.Depth(), len(dst); in.Depth() >= depth; {
		if kind, err := in.Next(); err != nil {
			return dst, err
		} else if kind == xmlscan.Text && len(dst)-from <= rows.MaxRowBytes {
			dst = append(dst, in.Text...)
		}
	}
	return dst, nil
}

// appendString appends a string's runs, without the phonetic guides that Japanese ones carry.
func appendString(dst []byte, in *xmlscan.Scanner) ([]byte, error) {
	from := len(dst)
	for depth := in.Depth(); in.Depth() >= depth; {
		kind, err := in.Next()
		switch {
		case kind != xmlscan.Start:
		case in.Is("rPh"):
			err = in.Skip()
		case in.Is("t") && len(dst)-from <= rows.MaxRowBytes:
			dst, err = appendContent(dst, in)
		}
		if err != nil {
			return dst, err
		}
	}
	return unescape(dst, from), nil
}

// unescape replaces, from an index on, the _x000D_ by which a workbook writes a character that XML lacks.
func unescape(text []byte, from int) []byte {
	const size = len("_x000D_")
	first := bytes.Index(text[from:], []byte("_x"))
	if first < 0 {
		return text
	}
	out, rest := text[:from+first], text[from+first:]
	for len(rest) > 0 {
		if len(rest) >= size && rest[0] == '_' && rest[1] == 'x' && rest[size-1] == '_' {
			if n, err := strconv.ParseUint(string(rest[2:size-1]), 16, 16); err == nil {
				out, rest = utf8.AppendRune(out, rune(n)), rest[size:]
				continue
			}
		}
		out, rest = append(out, rest[0]), rest[1:]
	}
	return out
}
