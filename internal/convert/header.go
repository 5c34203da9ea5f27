package convert

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"unicode"
)

// header is a line read as a header, which it is only if nothing is absent.
type header struct {
	naming
	separator byte
	cells     int
	columns   int // cells, less the trailing ones that have no name and that no field reads
}

// asHeader reads text as a header, with the separator that shows the most of the named columns.
func (r *Reader) asHeader(text []byte, separators []byte) (best header, err error) {
	for i, separator := range separators {
		if i > 0 && bytes.IndexByte(text, separator) < 0 {
			continue
		}
		r.spare, err = r.splitAt(r.spare, text, separator)
		if errors.Is(err, errTooWide) {
			return best, err
		}
		if err != nil {
			r.spare = r.spare[:0]
		}
		if r.c.shape == spaced && len(r.spare) > 0 && string(r.spare[0]) == "#" {
			r.spare = slices.Delete(r.spare, 0, 1) // it marks the line, and heads no column
		}
		h := header{naming: r.c.locate(r.spare), separator: separator, cells: len(r.spare)}
		for h.columns = h.cells; h.columns > r.c.minCells && len(trim(r.spare[h.columns-1])) == 0; {
			h.columns--
		}
		if i == 0 || h.found > best.found || h.found == best.found && h.cells > best.cells {
			best = h
		}
	}
	return best, nil
}

// fault says why h cannot serve as the header, or returns nil.
func (h *header) fault(c *Converter) error {
	switch {
	case len(h.absent) > 0:
		return fmt.Errorf("has no column %s", strings.Join(h.absent[:min(len(h.absent), 8)], ", "))
	case h.unclear != nil:
		return fmt.Errorf("is ambiguous: %w", h.unclear)
	case h.cells < c.minCells:
		return fmt.Errorf("has %d columns, but a field reads `column` %d", h.cells, c.minCells)
	}
	return nil
}

// findHeader passes over the preamble and the header. It reports false if a piece ends first.
func (r *Reader) findHeader() (bool, error) {
	var nearest header
	var nearestLine line
	size, empty := 0, true
	for i := 0; ; i++ {
		ln, ok := r.lines.peek(i)
		if !ok && r.lines.failure() != nil {
			return false, r.lines.failure()
		}
		if !ok && (empty || r.piece && !r.pastHeader(nearest)) {
			return false, nil
		}
		if !ok || i > maxPreambleLines || size > maxPreambleBytes {
			return false, r.noHeader(nearest, nearestLine, ok)
		}
		size += len(ln.Text)
		blank := len(bytes.Trim(ln.Text, " \t,;|")) == 0
		if empty = empty && blank; blank || ln.Number < r.c.headerLine {
			continue
		}
		h, err := r.asHeader(ln.Text, r.c.separators)
		more := 0
		if err == nil && len(h.absent) > 0 { // a spreadsheet may have wrapped a name
			if whole, n := r.joinLines(ln, i+1, nil); n > 0 {
				if wrapped, err := r.asHeader(whole.Text, r.c.separators); err == nil && wrapped.found > h.found {
					ln, h, more = whole, wrapped, n
				}
			}
		}
		if err != nil {
			return false, badFile(ln.Number, "%v", err)
		}
		if len(h.absent) == 0 {
			return true, r.firstHeader(ln, h, i, more)
		}
		if nearestLine.Text == nil || h.found > nearest.found || h.found == nearest.found && h.cells > nearest.cells {
			nearest, nearestLine = h, ln
		}
		if r.c.headerLine > 0 {
			return false, r.noHeader(nearest, nearestLine, false)
		}
	}
}

// pastHeader reports whether it is no use waiting for later pieces to bring the header: a line
// has half of its names, or the last lines are plainly a table.
func (r *Reader) pastHeader(nearest header) bool {
	if nearest.found > 0 && 2*nearest.found >= r.c.names {
		return true
	}
	if len(r.lines.ahead) < widthSample || r.c.headerLine > 0 {
		return false
	}
	last := r.lines.ahead[len(r.lines.ahead)-widthSample:]
	return slices.ContainsFunc(r.c.separators, func(separator byte) bool {
		want := bytes.Count(last[0].Text, []byte{separator})
		return separator != ' ' && want >= max(r.c.names-1, 2) &&
			!slices.ContainsFunc(last, func(ln line) bool { return bytes.Count(ln.Text, []byte{separator}) != want })
	})
}

func (r *Reader) noHeader(nearest header, ln line, pastLimit bool) error {
	for _, seen := range r.lines.ahead {
		// Beside a row that is plainly the header, odd bytes in a title explain nothing.
		if (nearest.found == 0 || seen.Number == ln.Number) && (r.misfit(seen.Text) || bytes.IndexByte(seen.Text, 0) >= 0) {
			return badFile(seen.Number, "no header was found, and %v", r.errEncoding())
		}
	}
	if ln.Text == nil {
		return badFile(0, "no header was found where it should be; check `header`")
	}
	if r.c.headerLine > 0 {
		return badFile(ln.Number, "the header %v; it reads %q; check `header`, `from` and %s", nearest.fault(r.c), excerpt(ln.Text), r.c.splitSetting())
	}
	where := ""
	if pastLimit {
		where = fmt.Sprintf(" within the limit of %d lines or %d KiB", maxPreambleLines, maxPreambleBytes>>10)
	}
	return badFile(0, "no header holds the named columns%s: line %d comes nearest, but %v; it reads %q; check `from` and %s",
		where, ln.Number, nearest.fault(r.c), excerpt(ln.Text), r.c.splitSetting())
}

// firstHeader takes the header that follows some peeked lines and runs over more further ones.
func (r *Reader) firstHeader(ln line, h header, preamble, more int) (err error) {
	if r.misfit(ln.Text) {
		return badFile(ln.Number, "%v", r.errEncoding())
	}
	if r.c.names == 0 {
		if h.separator, err = r.separatorOf(ln); err != nil {
			return err
		}
		if h, err = r.asHeader(ln.Text, []byte{h.separator}); err != nil {
			return badFile(ln.Number, "%v", err)
		}
	}
	if err := h.fault(r.c); err != nil {
		return badFile(ln.Number, "the header %v", err)
	}
	r.useHeader(ln, h)
	for _, above := range r.lines.ahead[:preamble] {
		if good, typed := r.tryRow(above.Text); good && typed && r.c.headerLine == 0 {
			r.reject(above, errors.New("the row stands above the header, so its columns are not known"))
			continue
		}
		r.noteAbove(above)
	}
	r.state.HeaderLine = ln.Number
	r.lines.drop(preamble + 1 + more)
	return nil
}

func (r *Reader) useHeader(ln line, h header) {
	if !bytes.Equal(ln.Text, r.state.Header) {
		r.state.Header, r.state.Width, r.state.Votes = bytes.Clone(ln.Text), 0, 0
	}
	r.state.Separator = h.separator
	if r.state.HeaderEnd = ln.Number; ln.sheet == nil {
		r.state.HeaderEnd += int64(bytes.Count(ln.Text, []byte("\n")))
	}
	r.state.Passed, r.current = 0, false
	r.state.Skipped, r.state.Begun, r.state.Foreign, r.foreign = 0, false, nil, nil
	r.header, r.widthKnown = h, false
}

// separatorOf finds the separator of a file whose columns go by position, from one of its lines.
func (r *Reader) separatorOf(ln line) (byte, error) {
	var fits []byte
	for _, separator := range r.c.separators {
		var err error
		if r.spare, err = r.splitAt(r.spare, ln.Text, separator); err == nil && len(r.spare) >= max(2, r.c.minCells) {
			fits = append(fits, separator)
		}
	}
	if len(fits) > 1 && r.c.style.point == ',' {
		fits = slices.DeleteFunc(fits, func(c byte) bool { return c == ',' })
	}
	switch len(fits) {
	case 0:
		return r.c.separators[0], nil
	case 1:
		return fits[0], nil
	}
	return 0, badFile(ln.Number, "the separator could be %q or %q; set `separator`", fits[0], fits[1])
}

// startHeaderless passes over the lines to skip and settles the separator. It reports false if
// the input ends first.
func (r *Reader) startHeaderless() (bool, error) {
	r.header = header{naming: r.c.locate(nil), separator: r.c.separators[0]}
	if passed, err := r.passPreamble(); !passed {
		return false, err
	}
	ln, ok := r.lines.peek(0)
	for ; ok; ln, ok = r.lines.peek(0) {
		skipped := ln.Number-r.state.Base <= int64(r.c.skip)
		if !skipped && !r.isComment(ln.Text) && len(trim(ln.Text)) > 0 {
			break
		}
		if skipped || r.c.readsTop {
			r.noteAbove(ln)
		}
		r.lines.drop(1)
		r.lines.release()
	}
	if !ok {
		return false, r.lines.failure()
	}
	// The first line may be a damaged one that shows no separator.
	for i := 1; ok && i <= widthSample; i++ {
		var err error
		if r.state.Separator, err = r.separatorOf(ln); err != nil {
			return false, err
		}
		if bytes.IndexByte(ln.Text, r.state.Separator) >= 0 {
			break
		}
		ln, ok = r.lines.peek(i)
	}
	r.header = header{naming: r.c.locate(nil), separator: r.state.Separator}
	r.state.Begun = true
	return true, nil
}

// title remembers a line above the header, by checksums of it and of its first word.
type title [2]uint32

func titleOf(text []byte) title {
	word := bytes.TrimLeft(text, "\"' \t")
	if i := bytes.IndexFunc(word, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }); i >= 0 {
		word = word[:max(i, 1)]
	}
	return title{crc32.ChecksumIEEE(text), crc32.ChecksumIEEE(word)}
}

// repeatsHeader deals with a row that offers no data, if it is a header or the title above one.
// bad says that the row would otherwise be rejected.
func (r *Reader) repeatsHeader(ln line, bad bool) bool {
	if r.c.headerless {
		return bad && r.repeatsTop(ln)
	}
	if bytes.Equal(ln.Text, r.state.Header) {
		r.useHeader(ln, r.header)
		return true
	}
	if r.c.names > 0 && (bad || r.mentionsName()) {
		h, err := r.asHeader(ln.Text, r.c.separators)
		if err == nil && 2*h.found >= r.c.names && (len(h.absent) == 0 || h.found > 1 || bad && r.state.Begun) {
			return r.changeHeader(ln, h)
		}
	}
	return len(r.state.Titles) > 0 && r.isTitle(ln, bad)
}

// changeHeader goes over to a new header, and reports whether it serves. If not, rows are refused
// until one does: reading on with the old columns would put values under the wrong names.
func (r *Reader) changeHeader(ln line, h header) bool {
	err := h.fault(r.c)
	if err == nil {
		r.useHeader(ln, h)
		return true
	}
	ln.Text = bytes.Clone(ln.Text)
	r.state.Foreign = &ln
	r.foreign = fmt.Errorf("line %d starts a new header, which %w; check `from`, or `skip` if that line holds units", ln.Number, err)
	return false
}

// mentionsName is a quick test that every header passes and few rows of text do.
func (r *Reader) mentionsName() bool {
	return slices.ContainsFunc(r.cells, func(cell []byte) bool {
		cell = trim(bytes.TrimPrefix(cell, []byte("#")))
		return slices.ContainsFunc(r.c.sources[:min(len(r.c.sources), 8)], func(s source) bool {
			return s.named() && equalFold(cell, s.name)
		})
	})
}

// isTitle reports whether a line was seen above the first header, or starts like one that was
// and has a header close below it: a logger's title changes with its program.
func (r *Reader) isTitle(ln line, bad bool) bool {
	this := titleOf(ln.Text)
	if i := slices.Index(r.state.Titles, this); i >= 0 {
		r.renewAbove(i, ln)
		return true
	}
	if !bad || !slices.ContainsFunc(r.state.Titles, func(t title) bool { return t[1] == this[1] }) {
		return false
	}
	for i := range min(len(r.state.Titles), 50) {
		below, ok := r.lines.peek(i)
		if !ok {
			break
		}
		h, err := r.asHeader(below.Text, r.c.separators)
		if bytes.Equal(below.Text, r.state.Header) || err == nil && r.c.names > 0 && h.fault(r.c) == nil {
			r.renewAbove(len(r.state.Titles)-1-i, ln)
			return true
		}
	}
	return false
}
