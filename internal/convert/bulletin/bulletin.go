// Package bulletin splits the text of weather bulletins into reports, and dates them. It is what the
// decoders of METAR and SYNOP share.
package bulletin

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"dxp/internal/convert/linescan"
	"dxp/internal/convert/rows"
)

// maxLines is the most that one report takes. Past it, the lines are taken for reports without an =.
const maxLines = 50

// Code is one kind of report.
type Code struct {
	Names []string // of the values that Decode may set
	// Preface returns how many groups, from a line's first on, hold for all the reports that follow.
	Preface func(groups []string) int
	// Starts reports whether a line can only be the start of a report.
	Starts func(groups []string) bool
	// Decode sets a report's values. Its error rejects the report.
	Decode func(*Report) error
}

// Kind returns the reader of a code. Beside the code's own, it offers the values that every report has.
func (c Code) Kind() rows.Kind {
	return rows.Kind{Settings: []string{"encoding"}, Compile: func(spec rows.Spec) (rows.Open, error) {
		names := append([]string{"station", "time", "day", "hour", "minute", "nil", "corrected", "heading", "report"}, c.Names...)
		wanted := new(cells)
		for i, name := range spec.Wanted {
			if !slices.Contains(names, name) {
				return nil, rows.BadWanted(name, "a report has no value %q; it has %s", name, strings.Join(names, ", "))
			}
			wanted[len(name)] = append(wanted[len(name)], cell{name, i})
		}
		return func(f *rows.File) (rows.Reader, error) {
			r := &reader{Code: c, lines: linescan.New(f.Text()), setting: setting{reference: referenceOf(f)}}
			r.report.cells, r.report.row = wanted, rows.Row{Cells: make([][]byte, len(spec.Wanted)), Typed: slices.Repeat([]bool{true}, len(spec.Wanted))}
			return r, nil
		}, nil
	}}
}

// setting is what the lines above a report say of it.
type setting struct {
	heading, preface []string
	reference        reference
}

// passage is a report, or one line of it.
type passage struct {
	setting
	line, offset int64
	text         string
	groups       []string
	flaw         error
}

type reader struct {
	Code
	setting
	lines   *linescan.Scanner
	pending []passage // lines that no = has ended yet
	ready   []passage
	taken   int  // of ready
	closes  bool // this bulletin ends its reports with =
	report  Report

	prefaceLength int
}

func (r *reader) Close() error { return nil }

func (r *reader) Next() (*rows.Row, error) {
	if r.taken == len(r.ready) {
		r.ready, r.taken = r.ready[:0], 0
	}
	for len(r.ready) == 0 {
		err := r.lines.Next()
		if err == nil {
			r.readLine()
		} else if r.flush(); len(r.ready) == 0 || err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken source
			return nil, err
		}
	}
	p := &r.ready[r.taken]
	r.taken++
	r.report.begin(p)
	if p.flaw == nil {
		p.flaw = r.Decode(&r.report)
	}
	if _, fatal := errors.AsType[*rows.FileError](p.flaw); fatal {
		return nil, p.flaw
	}
	r.report.row.Reject = p.flaw
	return &r.report.row, nil
}

func (r *reader) readLine() {
	text := string(r.lines.Text)
	if r.lines.TooLong {
		r.flush()
		r.ready = append(r.ready, passage{line: r.lines.Line, offset: r.lines.Offset, text: text,
			flaw: fmt.Errorf("the line is longer than the limit of %d MiB", rows.MaxRowBytes>>20)})
		return
	}
	for text != "" {
		end := strings.IndexAny(text, "=\x01\x03\x1e") // the last three frame a bulletin
		if end < 0 {
			r.add(text, text)
			return
		}
		if text[end] == '=' {
			r.add(text[:end], text[:end+1])
			r.closes = true
		} else {
			r.add(text[:end], text[:end])
		}
		r.flush()
		text = text[end+1:]
	}
}

func (r *reader) add(text, written string) {
	groups := strings.Fields(strings.ToUpper(strings.Trim(text, "\ufeff\x00\x1a")))
	if len(groups) == 0 {
		return
	}
	if groups[0] == "ZCZC" || groups[0] == "NNNN" || groups[0][0] == '#' {
		r.flush()
		return
	}
	if n := headingLength(groups); n > 0 {
		r.flush()
		r.heading, r.preface, r.prefaceLength, r.closes, groups = groups[:n], nil, 0, false, groups[n:]
	} else if stamp, rest, ok := cutStamp(groups); ok {
		r.flush()
		r.reference, groups = stamp, rest
	}
	if groups = r.cutPreface(groups); len(groups) == 0 {
		return
	}
	if len(r.pending) == maxLines {
		r.closes = false
	}
	if len(r.pending) == maxLines || r.Starts(groups) || len(written) > 4<<10 {
		r.flush()
	}
	r.pending = append(r.pending, passage{setting: r.setting, line: r.lines.Line, offset: r.lines.Offset, text: written, groups: groups})
}

func (r *reader) cutPreface(groups []string) []string {
	if len(groups) > 0 && r.Preface(groups) > 0 {
		r.flush()
		r.preface, r.prefaceLength = nil, r.Preface(groups)
	}
	n := min(r.prefaceLength-len(r.preface), len(groups))
	r.preface = append(slices.Clip(r.preface), groups[:n]...)
	return groups[n:]
}

// flush ends the pending lines. Where no = is used, each is a report unless it is indented.
func (r *reader) flush() {
	first := len(r.ready)
	for i, p := range r.pending {
		if last := len(r.ready) - 1; i > 0 && (r.closes || p.text[0] == ' ' || p.text[0] == '\t') {
			r.ready[last].text += "\n" + p.text
			r.ready[last].groups = append(r.ready[last].groups, p.groups...)
		} else {
			r.ready = append(r.ready, p)
		}
	}
	r.pending = r.pending[:0]
	r.ready = r.ready[:first+len(slices.DeleteFunc(r.ready[first:], isFraming))]
}

// isFraming knows a bulletin's serial number, its AWIPS name, and the NIL of one without reports.
func isFraming(p passage) bool {
	g := p.groups[0]
	return len(p.groups) == 1 && (g == "NIL" || Fits(g, "MTR???") || !strings.HasSuffix(p.text, "=") && (Fits(g, "999") || Fits(g, "99999")))
}

// headingLength returns how many groups make up a heading such as SMRO01 YRBK 171200 CCA, or 0.
func headingLength(groups []string) int {
	if len(groups) < 3 || !Fits(groups[0], "aaaa99") && !Fits(groups[0], "aaaa") || groups[0][0] != 'S' || !Fits(groups[1], "aaaa") || !Fits(groups[2], "999999") {
		return 0
	}
	if len(groups) > 3 && Fits(groups[3], "aaa") && groups[3] != "NIL" {
		return 4
	}
	return 3
}
