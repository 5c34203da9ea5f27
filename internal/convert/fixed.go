package convert

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// fixedLayout cuts a line at given positions.
type fixedLayout struct {
	spans []span
	last  int  // where the furthest span ends
	wide  bool // an East Asian wide character takes two positions
}

// span is a run of positions, from 0 and without its end.
type span struct {
	from, to int
	whole    bool // a line must not end inside it, for half a number is another number
}

var errTab = errors.New("the line holds a tab, so its positions are not sure; save the file with spaces, or use `type: whitespace`")

// parseSpan reads 14-19 or 7, and moves it by shift.
func parseSpan(text Scalar, shift int) (span, *SettingError) {
	first, last, isRange := strings.Cut(strings.ReplaceAll(string(text), " ", ""), "-")
	if !isRange {
		last = first
	}
	from, fromErr := strconv.Atoi(first)
	to, toErr := strconv.Atoi(last)
	if fromErr != nil || toErr != nil || from < 1 || to < from || to > maxRowBytes-shift {
		return span{}, badSetting("chars", "%q is not a range such as 14-19, counted from 1 with both ends in it", text)
	}
	return span{from: from - 1 + shift, to: to + shift}, nil
}

// add returns the position of a span's cell, from 1.
func (l *fixedLayout) add(s span) int {
	l.spans, l.last = append(l.spans, s), max(l.last, s.to)
	return len(l.spans)
}

func (l *fixedLayout) split(cells [][]byte, text []byte, w *workspace) ([][]byte, error) {
	if i := bytes.IndexByte(text, '\t'); i >= 0 && utf8.RuneCount(text[:i]) < l.last && len(trim(text[i:])) > 0 {
		return cells, errTab
	}
	length, starts := len(text), []int(nil)
	if !isASCII(text) {
		w.starts = l.starts(w.starts[:0], text)
		length, starts = len(w.starts)-1, w.starts
	}
	for _, s := range l.spans {
		from, to := min(s.from, length), min(s.to, length)
		if starts != nil {
			if from, to = starts[from], starts[to]; from < 0 || to < 0 {
				return cells, fmt.Errorf("characters %d-%d start or end inside a wide character; check `wide` and `chars`", s.from+1, s.to)
			}
		}
		if s.to > length && s.whole && from < to && len(trim(text[from:to])) > 0 {
			return cells, fmt.Errorf("the line ends inside the number at characters %d-%d; if lines may be that short, set `ragged: true`", s.from+1, s.to)
		}
		cells = append(cells, text[from:to])
	}
	return cells, nil
}

// starts appends the byte at which each position starts, or -1 for the second half of a character.
func (l *fixedLayout) starts(starts []int, text []byte) []int {
	starts = slices.Grow(starts, len(text)+1)
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		if starts = append(starts, i); l.wide && size > 1 && isWide(r) {
			starts = append(starts, -1)
		}
		i += size
	}
	return append(starts, len(text))
}

// isWide counts as East Asian encodings do, in which ℃ and ° take two bytes as well.
func isWide(r rune) bool {
	kind := width.LookupRune(r).Kind()
	return kind == width.EastAsianWide || kind == width.EastAsianFullwidth || kind == width.EastAsianAmbiguous
}
