package convert

import (
	"errors"
	"fmt"
)

var (
	// errUnfinished says that the rest of a row may come with the next piece.
	errUnfinished = errors.New("the row is not finished")
	errNoBegin    = errors.New("the line belongs to no row, for none has started with `begin`")
	errNoEnd      = errors.New("the row breaks off before a line that matches `end`")
	errTooLong    = fmt.Errorf("the row is longer than the limit of %d lines or %d MiB; check `begin` and `end`", maxRowLines, maxRowBytes>>20)
)

// gather joins a line with those that continue its row. An error says why they make no row.
func (r *Reader) gather(first line) (line, error) {
	if r.isComment(first.Text) || len(trim(first.Text)) == 0 {
		return first, nil
	}
	count := r.countBetweenMarks
	if r.c.shape == spaced {
		first, count = r.firstOfSeveral(first), r.countWrapped
	}
	n, err := count(first)
	if n > 0 {
		first = r.joined(first, 0, n)
		r.lines.drop(n)
	}
	return first, err
}

// countBetweenMarks returns how many more lines the row has, by `begin` and `end`.
func (r *Reader) countBetweenMarks(first line) (int, error) {
	begin, end := r.c.begin, r.c.end
	if begin != nil && !begin.Match(first.Text) {
		return 0, errNoBegin
	}
	size := int64(len(first.Text))
	for n, last := 0, first; ; n++ {
		if end != nil && (end.Match(last.Text) || end.Match(trim(last.Text))) {
			return n, nil
		}
		next, ok := r.lines.peek(n)
		if !ok && r.mayGoOn() && (end != nil || !r.c.pattern.Match(r.joined(first, 0, n).Text)) {
			return 0, errUnfinished
		}
		if !ok || begin != nil && begin.Match(next.Text) {
			if end != nil {
				return n, errNoEnd
			}
			return n, nil
		}
		breaks := next.Number - first.Number
		if size += int64(len(next.Text)); breaks >= maxRowLines || size+breaks > maxRowBytes {
			return n, errTooLong
		}
		last = next
	}
}

// mayGoOn reports whether the input has ended only for now.
func (r *Reader) mayGoOn() bool { return r.piece && r.lines.failure() == nil }
