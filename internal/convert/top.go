package convert

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// top is what is kept of the lines above a file's rows. Where a file repeats them, as joined files
// do, their text is renewed and their numbers stay.
type top struct {
	Above      []line            `json:"above,omitempty"` // one for each of state.Titles, if any field reads them
	HeaderLine int64             `json:"header_line,omitempty"`
	Below      []line            `json:"below,omitempty"`    // those that `skip` passed over below the header
	Passed     int               `json:"passed,omitempty"`   // how many of those came since the last header
	Base       int64             `json:"base,omitempty"`     // the line after which `skip` counts, without a header
	Matched    bool              `json:"matched,omitempty"`  // `preamble` has been passed,
	Captured   map[string][]byte `json:"captured,omitempty"` // with these groups
}

// place is where a field is among the lines above the rows.
type place struct {
	written  Scalar
	number   int64 // a line's number, or 0
	distance int   // else in lines that are not empty from the header,
	search   bool  // or else the first line that the field's pattern matches
	optional bool

	columns []int // from 1
	chars   fixedLayout
}

func (c *Converter) compileTop(fd *rule, spec Field) *SettingError {
	if c.shape > grid {
		return badSetting("line", "the type %s has no lines above its rows", c.typeName)
	}
	p := &place{written: spec.Line, search: spec.Line == "any", optional: spec.Optional, chars: fixedLayout{wide: c.fixed.wide}}
	text, relative := strings.CutPrefix(strings.ReplaceAll(string(spec.Line), " ", ""), "header")
	n, err := strconv.Atoi(text)
	switch {
	case p.search && (fd.extract == nil || len(spec.From)+len(spec.Column)+len(spec.Chars) > 0):
		return badSetting("line", "any goes with just a `pattern`, which finds the line and the value")
	case p.search, relative && text == "":
	case err != nil || max(n, -n) > maxPreambleLines || !relative && n < 1:
		return badSetting("line", "must be a line's number, header, a distance such as header-1 or header+2, or any")
	case relative:
		p.distance = n
	default:
		p.number = int64(n)
	}
	fd.top, c.readsTop = p, true
	for _, text := range spec.Column {
		n, err := parseColumn(text, 0)
		if err != nil {
			return err
		}
		p.columns = append(p.columns, n)
	}
	for _, text := range spec.Chars {
		s, err := parseSpan(text, 0)
		if err != nil {
			return err
		}
		p.columns = append(p.columns, p.chars.add(s))
	}
	if len(spec.From) == 0 {
		return nil
	}
	if !c.takes("header") {
		return badSetting("from", "the type %s has no header to name a column of that line", c.typeName)
	}
	return c.compileSources(fd, spec)
}

// topLine finds a field's line.
func (r *Reader) topLine(f *rule) ([]byte, bool) {
	s, p := &r.state, f.top
	lines := slices.Clone(s.Above)
	i := len(lines)
	if s.Header != nil {
		lines = append(lines, line{Text: s.Header, Number: s.HeaderLine})
	}
	lines = append(lines, s.Below...)
	switch {
	case p.search:
		i = slices.IndexFunc(lines, func(ln line) bool { return f.extract.pattern.Match(ln.Text) })
	case p.number > 0:
		i = slices.IndexFunc(lines, func(ln line) bool { return ln.Number == p.number })
	case p.distance >= 0:
		i += p.distance
	default:
		for left := -p.distance; left > 0 && i >= 0; {
			if i--; i >= 0 && len(bytes.Trim(lines[i].Text, " \t,;|\"")) > 0 {
				left--
			}
		}
	}
	if i < 0 || i >= len(lines) {
		return nil, false
	}
	return lines[i].Text, true
}

// topText returns a field's text from the lines above the rows.
func (r *Reader) topText(f *rule, cells *row, sources []int) ([]byte, error) {
	p := f.top
	parts, known := r.topCells[p]
	if !known {
		text, found := r.topLine(f)
		switch {
		case !found && p.optional:
		case !found && p.search:
			return nil, fmt.Errorf("no line above the rows matches the `pattern` %s", f.extract.pattern)
		case !found:
			return nil, fmt.Errorf("`line` %s is empty, or is not among the lines above the rows; check `line` and `skip`", p.written)
		default:
			var err error
			if parts, err = r.splitTop(p, text, len(sources) > 0); err != nil {
				return nil, fmt.Errorf("in `line` %s, %w", p.written, err)
			}
		}
		if r.topCells == nil {
			r.topCells = map[*place][][]byte{}
		}
		r.topCells[p] = parts
	}
	return f.join(max(len(sources), len(p.columns), 1), func(i int) []byte {
		if len(sources) > 0 {
			i = cells.index(sources[i])
		} else if len(p.columns) > 0 {
			i = p.columns[i] - 1
		}
		if i >= len(parts) {
			return nil
		}
		return trim(parts[i])
	}, &r.work)
}

func (r *Reader) splitTop(p *place, text []byte, named bool) ([][]byte, error) {
	own := &workspace{} // the cells outlast the batch
	switch {
	case len(p.chars.spans) > 0:
		return p.chars.split(nil, text, own)
	case len(p.columns) == 0 && !named:
		return [][]byte{text}, nil
	case r.c.shape == delimited || r.c.shape == grid:
		return split(nil, text, r.header.separator, r.c.quote, own)
	}
	return splitSpaced(nil, text, r.c.quote, own)
}

// noteAbove remembers a line above the header, or above the rows if there is none.
func (r *Reader) noteAbove(ln line) {
	s := &r.state
	if len(s.Titles) > maxPreambleLines {
		return
	}
	if s.Titles = append(s.Titles, titleOf(ln.Text)); r.c.readsTop {
		size := len(ln.Text)
		for _, above := range s.Above {
			size += len(above.Text)
		}
		if ln.Number -= s.Base; size > maxRowBytes {
			ln.Text = nil
		}
		s.Above, r.current = append(s.Above, line{Text: ln.Text, Number: ln.Number}), false
	}
}

func (r *Reader) renewAbove(i int, ln line) {
	if i >= 0 && i < len(r.state.Above) {
		r.state.Above[i].Text, r.current = bytes.Clone(ln.Text), false
	}
}

// noteBelow remembers a line that `skip` passes over below a header.
func (r *Reader) noteBelow(ln line) {
	s := &r.state
	if !r.c.readsTop || len(ln.Text)*(s.Passed+1) > maxRowBytes {
		return
	}
	if s.Passed == len(s.Below) {
		s.Below = append(s.Below, line{Number: ln.Number})
	}
	s.Below[s.Passed].Text, r.current = bytes.Clone(ln.Text), false
	s.Passed++
}

// noteComment lets a comment among the rows give a new value to the fields that search for their line.
func (r *Reader) noteComment(ln line) {
	for i := range r.c.fields {
		if f := &r.c.fields[i]; f.top != nil && f.top.search && f.extract.pattern.Match(ln.Text) {
			r.renewAbove(slices.IndexFunc(r.state.Above, func(above line) bool { return f.extract.pattern.Match(above.Text) }), ln)
		}
	}
}

// startsTop reports whether a line in a file without a header begins as the lines at its top did,
// where those give values to the rows below them.
func (r *Reader) startsTop(ln line) bool {
	if len(r.state.Titles) == 0 || r.c.preamble == nil && (!r.c.readsTop || r.c.skip == 0) {
		return false
	}
	this, first := titleOf(ln.Text), r.state.Titles[0]
	letter, _ := utf8.DecodeRune(bytes.TrimLeft(ln.Text, "\"' \t"))
	return this == first || this[1] == first[1] && !unicode.IsDigit(letter)
}

// repeatsTop deals with a bad row in a file without a header, if it is the top of a further file.
func (r *Reader) repeatsTop(ln line) bool {
	if !r.startsTop(ln) {
		return !r.c.readsTop && slices.Contains(r.state.Titles, titleOf(ln.Text))
	}
	base := ln.Number - 1
	if len(r.state.Above) > 0 {
		base = ln.Number - r.state.Above[0].Number
	}
	r.lines.unread(ln)
	r.state.top, r.state.Titles, r.state.Separator = top{Base: base}, nil, 0
	r.state.Width, r.state.Votes = 0, 0
	r.started, r.current, r.widthKnown = false, false, false
	return true
}

var errAbovePreamble = errors.New("the row stands above the `preamble`, so the values that go with it are not known")

// passPreamble passes over the lines up to where `preamble` has matched. It reports false if the
// input ends first.
func (r *Reader) passPreamble() (bool, error) {
	if r.c.preamble == nil || r.state.Matched {
		return true, nil
	}
	var text []byte
	for n := 1; ; n++ {
		ln, ok := r.lines.peek(n - 1)
		if ok {
			text = append(append(text, ln.Text...), '\n')
		}
		last := !ok || n > maxPreambleLines || len(text) > maxPreambleBytes
		// Past the first lines, trying at each would take the square of the time.
		if n <= 32 || last || bits.OnesCount(uint(n)) == 1 {
			if at := r.c.preamble.FindSubmatchIndex(text); at != nil && len(text) > 0 {
				r.takePreamble(text, at)
				return true, nil
			}
		}
		switch {
		case !last:
		case !ok && (r.lines.failure() != nil || r.piece || len(trim(text)) == 0):
			return false, r.lines.failure()
		default:
			first := r.lines.ahead[0]
			return false, badFile(first.Number, "the file does not start as `preamble` says; it reads %q; check the format and its `encoding`", excerpt(text))
		}
	}
}

func (r *Reader) takePreamble(text []byte, at []int) {
	first := bytes.Count(text[:min(at[0], len(text)-1)], []byte("\n"))
	end := max(bytes.Count(text[:max(at[1]-1, 0)], []byte("\n")), first) + 1
	r.state.Matched, r.state.Captured, r.current = true, map[string][]byte{}, false
	for i, name := range r.c.preamble.SubexpNames() {
		if name != "" && at[2*i] >= 0 {
			r.state.Captured[name] = text[at[2*i]:at[2*i+1]]
		}
	}
	lines := r.lines.ahead[:end]
	for _, ln := range lines[first:] {
		r.noteAbove(ln)
	}
	for _, ln := range lines[:first] {
		if good, typed := r.tryRow(ln.Text); good && typed {
			r.reject(ln, errAbovePreamble)
		}
	}
	r.state.Base = lines[end-1].Number
	r.lines.drop(end)
}
