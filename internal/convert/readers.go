package convert

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"slices"
)

// openSource starts the reader of another package on the file.
func (r *Reader) openSource() error {
	if r.source != nil {
		return nil
	}
	if r.piece {
		r.seen = &tally{}
		r.file.Reader = io.TeeReader(r.file.Reader, r.seen)
	}
	source, err := r.c.openRows(r.file)
	if err == nil {
		r.source = source
	}
	return err
}

// fillAddressed is fill for a reader that yields just the cells that the fields ask for.
func (r *Reader) fillAddressed() error {
	if !r.started {
		if err := r.openSource(); err != nil {
			return err
		}
		r.started, r.header = true, header{naming: r.c.locate(nil)}
	}
	for first := true; first || r.hasRoom(); first = false {
		found, err := r.source.Next()
		if err != nil {
			if r.seen != nil {
				r.lines.Line += cmp.Or(r.seen.feeds, r.seen.returns)
				r.lines.Offset += r.seen.size
			}
			return err
		}
		ln := line{Text: r.work.keep(found.Text), Number: r.lines.Line + found.Line, Offset: r.lines.Offset + found.Offset}
		if found.Reject != nil {
			r.reject(ln, found.Reject)
			continue
		}
		ascii := isASCII(ln.Text)
		r.cells = r.cells[:0]
		for _, cell := range found.Cells {
			r.cells, ascii = append(r.cells, r.work.keep(cell)), ascii && isASCII(cell)
		}
		cells := &r.row
		cells.cells, cells.at, cells.typed = r.cells, r.header.at, found.Typed
		values, _, err := r.readValues(cells)
		switch {
		case ascii:
			err = r.emit(ln, cells, values, err)
		case r.misfit(ln.Text) || slices.ContainsFunc(r.cells, undecoded):
			err = r.rejectMisfit(ln, err == nil)
		default:
			r.fitting++
			err = r.emit(ln, cells, values, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fillCatalogue makes the one row that stands for a whole file.
func (r *Reader) fillCatalogue() error {
	if r.origin.SHA256 == "" {
		sum := sha256.New()
		size, err := io.Copy(sum, r.file.Reader)
		if err != nil {
			return err
		}
		r.origin.Size, r.origin.SHA256 = size, hex.EncodeToString(sum.Sum(nil))
	}
	cells := &row{}
	values, _, err := r.readValues(cells)
	return cmp.Or(r.emit(line{Text: []byte(Storable(r.origin.Name)), Number: 1}, cells, values, err), io.EOF)
}

// sheetRow is what a row of a grid has besides its text.
type sheetRow struct {
	typed  []bool
	reject error
}

// readGrid gives a row of a grid as a line of CSV, so that titles, headers and totals are dealt
// with as in any other table.
func (l *lineReader) readGrid() (line, bool) {
	if l.err != nil {
		return line{}, false
	}
	found, err := l.grid.Next()
	if err != nil {
		l.err = err
		return line{}, false
	}
	start := len(l.text)
	for i, cell := range found.Cells {
		if i > 0 {
			l.text = append(l.text, ',')
		}
		if slices.ContainsFunc(cell, func(c byte) bool { return c == ',' || c == '"' || c == '\n' }) {
			l.text = append(append(append(l.text, '"'), bytes.ReplaceAll(cell, []byte(`"`), []byte(`""`))...), '"')
		} else {
			l.text = append(l.text, cell...)
		}
	}
	if found.Reject != nil {
		l.text = append(l.text[:start], found.Text...)
	}
	l.taken = len(l.text)
	return line{slices.Clip(l.text[start:]), found.Line, found.Offset, &sheetRow{slices.Clone(found.Typed), found.Reject}}, true
}
