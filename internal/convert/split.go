package convert

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"
)

var (
	errOpenQuote  = errors.New("a quote is opened and never closed; if quotes are plain text in these files, set `quote: none`")
	errStrayQuote = errors.New("a stray quote stands inside a cell; if quotes are plain text in these files, set `quote: none`")
	errTooWide    = fmt.Errorf("the row has more than the limit of %d columns", maxColumns)
)

// split appends the cells of a row to cells, unquoted but still padded. On an error it returns
// those before the fault.
func split(cells [][]byte, text []byte, separator, quote byte, w *workspace) ([][]byte, error) {
	if quote != 0 && bytes.IndexByte(text, quote) >= 0 {
		return splitQuoted(cells, text, separator, quote, w)
	}
	start := 0
	for i, c := range text {
		if c == separator {
			if cells = append(cells, text[start:i]); len(cells) == maxColumns {
				return cells, errTooWide
			}
			start = i + 1
		}
	}
	return append(cells, text[start:]), nil
}

func splitQuoted(cells [][]byte, text []byte, separator, quote byte, w *workspace) ([][]byte, error) {
	for len(cells) < maxColumns {
		end, quotes := cellEnd(text, separator, quote)
		cell := text[:end]
		if quotes > 0 && trim(cell)[0] == quote {
			var ok bool
			if cell, text, ok = unquote(text[bytes.IndexByte(text, quote)+1:], quote, w); !ok {
				return cells, errOpenQuote
			}
			if end, _ = cellEnd(text, separator, quote); len(trim(text[:end])) > 0 {
				return cells, errStrayQuote
			}
		} else if quotes%2 == 1 {
			return cells, errStrayQuote
		}
		if cells = append(cells, cell); end == len(text) {
			return cells, nil
		}
		text = text[end+1:]
	}
	return cells, errTooWide
}

// cellEnd finds the next separator, and counts the quotes before it.
func cellEnd(text []byte, separator, quote byte) (end, quotes int) {
	for ; end < len(text) && text[end] != separator; end++ {
		if text[end] == quote {
			quotes++
		}
	}
	return end, quotes
}

// unquote reads from just after an opening quote to just after the closing one.
func unquote(text []byte, quote byte, w *workspace) (cell, rest []byte, ok bool) {
	start := len(w.made)
	for {
		i := bytes.IndexByte(text, quote)
		switch {
		case i < 0:
			w.made = w.made[:start]
			return nil, nil, false
		case i+1 < len(text) && text[i+1] == quote:
			w.made = append(w.made, text[:i+1]...)
			text = text[i+2:]
		case len(w.made) == start:
			return text[:i], text[i+1:], true
		default:
			w.made = append(w.made, text[:i]...)
			return slices.Clip(w.made[start:]), text[i+1:], true
		}
	}
}

func allEmpty(cells [][]byte) bool {
	for _, cell := range cells {
		if len(trim(cell)) > 0 {
			return false
		}
	}
	return true
}

// splitSpaced appends the cells of a row in which any run of white space parts them.
func splitSpaced(cells [][]byte, text []byte, quote byte, w *workspace) ([][]byte, error) {
	for i := 0; i < len(text); {
		if text[i] == ' ' {
			i++
			continue
		}
		if n := spaceAt(text[i:]); n > 0 {
			i += n
			continue
		}
		if len(cells) == maxColumns {
			return cells, errTooWide
		}
		start := i
		if text[i] == quote && quote != 0 {
			cell, rest, ok := unquote(text[i+1:], quote, w)
			if !ok || len(rest) > 0 && spaceAt(rest) == 0 {
				return cells, errStrayQuote
			}
			cells, i = append(cells, cell), len(text)-len(rest)
			continue
		}
		for i < len(text) && (text[i]-'!' < 0x5e || text[i] != ' ' && spaceAt(text[i:]) == 0) {
			i++
		}
		cells = append(cells, text[start:i])
	}
	return cells, nil
}

// spaceAt returns the length of the white space character that text starts with, or 0.
func spaceAt(text []byte) int {
	if text[0]-'!' < 0x5e {
		return 0
	}
	if r, size := utf8.DecodeRune(text); unicode.IsSpace(r) {
		return size
	}
	return 0
}

var errNoMatch = errors.New("the row does not match `pattern`; lines that are not rows go in `ignore`")

// splitMatched appends what each group of a regular expression matched.
func splitMatched(cells [][]byte, text []byte, pattern *rowPattern, w *workspace) ([][]byte, error) {
	at := pattern.groups(w.starts, text)
	if at == nil { // padding may be all that is in the way of ^ or $
		if text = trim(text); len(text) == 0 {
			return cells, nil
		}
		if at = pattern.groups(w.starts, text); at == nil {
			return cells, errNoMatch
		}
	}
	for i := 0; i < len(at); i += 2 {
		cells = append(cells, text[max(at[i], 0):max(at[i+1], 0)])
	}
	w.starts = at
	return cells, nil
}
