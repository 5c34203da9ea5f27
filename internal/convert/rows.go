package convert

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
)

// widthSample is how many rows show the usual number of cells.
const widthSample = 5

// readRow turns a line, and any that continue it, into a record, a reject or nothing.
func (r *Reader) readRow(ln line) error {
	var err error
	if r.c.gathers {
		if ln, err = r.gather(ln); errors.Is(err, errUnfinished) {
			r.lines.unread(ln)
			return io.EOF
		}
	}
	if r.cells = r.cells[:0]; err == nil {
		r.cells, err = r.split(r.cells, ln.Text)
	}
	if err != nil && errors.Is(err, errOpenQuote) && !r.isComment(ln.Text) {
		ln, err = r.continueRow(ln)
	}
	cells := &r.row
	cells.cells, cells.at = r.cells, r.header.at
	if ln.sheet != nil {
		cells.typed, err = ln.sheet.typed, cmp.Or(ln.sheet.reject, err)
	}
	if !r.state.Begun && r.skips(ln, cells) || err == nil && allEmpty(r.cells) {
		return nil
	}
	if r.isComment(ln.Text) {
		if !r.repeatsHeader(ln, false) && r.c.readsTop {
			r.noteComment(ln)
		}
		return nil
	}
	if r.c.ignore != nil && r.c.ignore.Match(ln.Text) {
		return nil
	}
	if err == nil && !r.c.anyWidth {
		if !r.widthKnown {
			r.settleWidth()
		}
		err = r.checkWidth(r.cells)
	}
	var values []Value
	typed, mapped := false, err == nil
	if mapped {
		values, typed, err = r.readValues(cells)
	}
	if !typed && (err == nil || !r.holdsTime(cells)) || bytes.Equal(ln.Text, r.state.Header) {
		if r.repeatsHeader(ln, err != nil) {
			return nil
		}
	}
	if !isASCII(ln.Text) {
		if r.misfit(ln.Text) {
			return r.rejectMisfit(ln, err == nil)
		}
		r.fitting++
	}
	if r.foreign != nil {
		err, mapped = r.foreign, false
	} else if err == nil && r.c.dated && r.isTotal(values) {
		err = errTotal
	}
	if !mapped {
		r.reject(ln, err)
		return nil
	}
	return r.emit(ln, cells, values, err)
}

var (
	errTotal   = errors.New("the row has no time and is labelled as a total, so it is not a record")
	totalWords = []string{"total", "totals", "subtotal", "grand total", "sum", "mean", "average", "合计", "总计", "平均"}
)

// isTotal reports whether the row is the summary that a spreadsheet puts below a table.
func (r *Reader) isTotal(values []Value) bool {
	for i := range values {
		if f := &r.c.fields[i]; f.isTime() && f.level == perRow && !values[i].Null {
			return false
		}
	}
	label := bytes.TrimSuffix(trim(r.cells[0]), []byte(":"))
	return slices.ContainsFunc(totalWords, func(word string) bool { return equalFold(label, word) })
}

func (r *Reader) split(cells [][]byte, text []byte) ([][]byte, error) {
	return r.splitAt(cells, text, r.header.separator)
}

// splitAt finds the cells of a row in the way of the format's type.
func (r *Reader) splitAt(cells [][]byte, text []byte, separator byte) ([][]byte, error) {
	switch r.c.shape {
	case spaced:
		return splitSpaced(cells[:0], text, r.c.quote, &r.work)
	case fixed:
		return r.c.fixed.split(cells[:0], text, &r.work)
	case matched:
		return splitMatched(cells[:0], text, &r.c.pattern, &r.work)
	}
	return split(cells[:0], text, separator, r.c.quote, &r.work)
}

func (r *Reader) isComment(text []byte) bool {
	return len(r.c.comment) > 0 && bytes.HasPrefix(trim(text), r.c.comment)
}

// skips reports whether a line is one of those that `skip` passes over below a header. Where rows
// have a time, that tells data from units, so that neither added empty lines nor removed units
// shift the count.
func (r *Reader) skips(ln line, cells *row) bool {
	if !r.c.dated {
		within := ln.Number <= r.state.HeaderEnd+int64(r.c.skip)
		if within {
			r.noteBelow(ln)
		}
		return within
	}
	if r.state.Skipped >= r.c.skip || r.holdsTime(cells) {
		r.state.Skipped = r.c.skip
		return false
	}
	// A line of units may be all empty cells, but then it is in its place.
	inPlace := ln.Number == r.state.HeaderEnd+int64(r.c.skip) && r.state.Skipped == r.c.skip-1
	if len(trim(ln.Text)) > 0 && (inPlace || len(cells.cells) == 0 || !allEmpty(cells.cells)) {
		r.state.Skipped++
		r.noteBelow(ln)
	}
	return true
}

// continueRow joins the lines that a quoted cell runs over, unless its quote is a stray one.
func (r *Reader) continueRow(ln line) (line, error) {
	whole, n := r.joinLines(ln, 0, func(text []byte) bool {
		// Text of one or two cells is too easily mistaken for a row.
		good, typed := r.tryRow(text)
		return good && (typed || len(r.spare) > 2)
	})
	if n == 0 {
		return ln, errOpenQuote
	}
	var err error
	if r.spare, err = r.split(r.spare, whole.Text); err != nil || !r.couldBeWidth(r.spare) {
		return ln, errOpenQuote
	}
	r.cells, r.spare = r.spare, r.cells
	r.lines.drop(n)
	return whole, nil
}

// joinLines adds peeked lines to first, from the one at index from, until its quotes pair up. It
// returns how many it added: none if that does not happen within the limits or before a line
// that is a row of its own.
func (r *Reader) joinLines(first line, from int, ownRow func([]byte) bool) (line, int) {
	quote := []byte{r.c.quote}
	if r.c.quote == 0 || r.c.shape != delimited || bytes.Count(first.Text, quote)%2 == 0 {
		return first, 0
	}
	size := int64(len(first.Text))
	for n := 0; ; n++ {
		next, ok := r.lines.peek(from + n)
		breaks := next.Number - first.Number
		if size += int64(len(next.Text)); !ok || breaks >= maxRowLines || size+breaks > maxRowBytes {
			return first, 0
		}
		if bytes.Count(next.Text, quote)%2 == 0 {
			if ownRow != nil && ownRow(next.Text) {
				return first, 0
			}
			continue
		}
		return r.joined(first, from, n+1), n + 1
	}
}

// joined returns first and n peeked lines, from the one at index from, as one text.
func (r *Reader) joined(first line, from, n int) line {
	number := first.Number
	first.Text = slices.Clip(first.Text)
	for _, part := range r.lines.ahead[from : from+n] {
		for ; number < part.Number; number++ {
			first.Text = append(first.Text, '\n')
		}
		first.Text = append(first.Text, part.Text...)
	}
	return first
}

// tryRow reports whether text would be a good row, and one with more than text in it.
func (r *Reader) tryRow(text []byte) (good, typed bool) {
	var err error
	if r.spare, err = r.split(r.spare, text); err != nil || !r.couldBeWidth(r.spare) {
		return false, false
	}
	_, typed, err = r.readValues(&row{cells: r.spare, at: r.header.at})
	return err == nil, typed
}

// couldBeWidth is checkWidth for a time when the usual width may not be known yet.
func (r *Reader) couldBeWidth(cells [][]byte) bool {
	switch {
	case r.c.shape == grid:
		return len(cells) >= r.header.columns
	case r.c.anyWidth:
		return true
	case r.widthKnown:
		return r.checkWidth(cells) == nil
	case r.c.headerless:
		return len(cells) >= r.c.minCells
	}
	return len(cells) >= r.header.columns && allEmpty(cells[min(len(cells), r.header.cells):])
}

// settleWidth finds how many cells this file's rows usually have. That is not always the header's
// number, since many writers end each row, or only the header, with a separator.
func (r *Reader) settleWidth() {
	votes := map[int]int{r.state.Width: r.state.Votes}
	if r.state.Votes < widthSample {
		if r.couldBeWidth(r.cells) {
			votes[len(r.cells)]++
		}
		for i := range widthSample - 1 {
			ln, ok := r.lines.peek(i)
			if !ok {
				break
			}
			var err error
			if r.spare, err = r.split(r.spare, ln.Text); err == nil && r.couldBeWidth(r.spare) && !allEmpty(r.spare) &&
				!r.isComment(ln.Text) && !bytes.Equal(ln.Text, r.state.Header) {
				votes[len(r.spare)]++
			}
		}
	}
	r.state.Width, r.state.Votes = max(r.header.columns, r.c.minCells), 0
	for width, n := range votes {
		// In a tie, a header vouches for the fewer cells; without one, rows are more often cut short.
		if n > r.state.Votes || n > 0 && n == r.state.Votes && (width < r.state.Width) != r.c.headerless {
			r.state.Width, r.state.Votes = width, n
		}
	}
	if r.c.headerless {
		r.header.columns, r.header.cells = r.state.Width, r.state.Width
	}
	r.widthKnown = r.state.Votes > 0
}

// checkWidth refuses a row whose values may have slipped into other columns. An empty cell too
// many counts, for that is what "1,5" unquoted does to a row whose last value is missing.
func (r *Reader) checkWidth(cells [][]byte) error {
	n, h := len(cells), &r.header
	switch {
	case n > h.cells && !allEmpty(cells[h.cells:]):
	case n == r.state.Width || r.c.ragged:
		return nil
	case n == h.columns && len(trim(cells[n-1])) > 0:
		return nil
	}
	want, whose := r.state.Width, "other rows have"
	if !r.c.headerless && (want == h.cells || n > h.cells && !allEmpty(cells[h.cells:])) {
		want, whose = h.cells, "the header has"
	}
	if n < want {
		return fmt.Errorf("the row has only %d of the %d cells that %s; if rows may leave out their last cells, set `ragged: true`", n, want, whose)
	}
	if r.c.shape == spaced {
		return fmt.Errorf("the row has %d cells but %s %d; a value that holds a space needs quotes", n, whose, want)
	}
	return fmt.Errorf("the row has %d cells but %s %d; a value that holds the separator %q needs quotes", n, whose, want, h.separator)
}

func (r *Reader) reject(ln line, reason error) {
	if r.zoneless == nil && errors.Is(reason, errNoZone) {
		r.zoneless = badFile(ln.Number, "%v", reason)
	}
	why := reason.Error()
	if r.member != "" {
		why = r.member + ": " + why
	}
	r.batch.Rejects = append(r.batch.Rejects, Reject{ln.Number, ln.Offset, Storable(string(ln.Text)), Storable(why)})
}
