// Package xmlrows reads XML: any document by XPath, and the standard record document.
// docs/readers.md describes the paths that it takes.
package xmlrows

import (
	"errors"
	"fmt"
	"io"

	"github.com/antchfx/xpath"

	"dxp/internal/convert/rows"
	"dxp/internal/convert/xmlscan"
)

// The limits on what is kept outside the record.
const (
	maxKeptNodes = 50_000
	maxKeptBytes = 8 << 20
)

// XML reads a document of any size, a record at a time.
var XML = rows.Kind{Settings: []string{"records", "namespaces", "encoding"}, Compile: func(spec rows.Spec) (rows.Open, error) {
	p, err := compile(spec)
	if err != nil {
		return nil, err
	}
	return p.open, nil
}}

var (
	errTooLong       = fmt.Errorf("the record is longer than the limit of %d MiB; does `records` lead to the rows?", rows.MaxRowBytes>>20)
	errNothingWanted = errors.New("the record has none of the elements and attributes that the fields name; check `records` and `from`")
)

type reader struct {
	*plan
	tree
	in          *xmlscan.Scanner
	expressions []*xpath.Expr // they hold state, so each reader has its own
	row         rows.Row
	current     int32  // the innermost open element
	holding     int    // how many of the open elements hold a record
	recordDepth int    // of the last record, or 0 before the first
	early       int32  // the nodes below this came before it
	missed      []bool // which fields found nothing for it
	stray       string // an element below the root, for the error if there is no record
}

func (p *plan) open(f *rows.File) (rows.Reader, error) {
	in, err := xmlscan.Open(f)
	if err != nil {
		return nil, err
	}
	n := len(p.wanted)
	r := &reader{plan: p, in: in, tree: tree{nodes: []node{{kind: xpath.RootNode}}}, expressions: make([]*xpath.Expr, n),
		row: rows.Row{Cells: make([][]byte, n), Typed: make([]bool, n)}, missed: make([]bool, n)}
	for i, plain := range p.paths {
		if plain == nil {
			r.expressions[i], _ = xpath.CompileWithNS(p.wanted[i], p.namespaces) // compile has checked it
		}
	}
	return r, nil
}

func (r *reader) Close() error { return nil }

func (r *reader) Next() (*rows.Row, error) {
	for {
		kind, err := r.in.Next()
		switch {
		case err == io.EOF && r.recordDepth == 0 && r.stray != "": //nolint:errorlint // a wrapped EOF is a broken source
			return nil, rows.BadFile(0, "no element fits the path in `records`; the document has %s", r.stray)
		case err != nil:
			return nil, err
		case kind == xmlscan.Start:
			r.current = r.addElement(r.current, r.in.Name, r.in.Attrs)
			if r.leadsTo(r.current, r.records.steps, r.records.absolute) {
				return r.readRecord()
			}
			r.noteStray()
		case kind == xmlscan.End:
			if err := r.leave(); err != nil {
				return nil, err
			}
		case r.looksOut && !xmlscan.IsSpace(r.in.Text):
			r.addText(r.current, r.in.Text)
		}
		if r.in.Flaw = nil; len(r.nodes) > maxKeptNodes || len(r.text) > maxKeptBytes {
			return nil, rows.BadFile(r.in.Line(), "what precedes a record in its enclosing elements passes the limit of %d nodes or %d MiB; does `records` lead to the rows?",
				maxKeptNodes, maxKeptBytes>>20)
		}
	}
}

// noteStray tells a document that `records` does not fit from one that is empty, which has only its root
// or only the elements on the way to the records.
func (r *reader) noteStray() {
	if r.recordDepth > 0 || r.stray != "" || r.in.Depth() == 1 && !r.records.absolute {
		return
	}
	for n := range r.records.steps {
		if r.leadsTo(r.current, r.records.steps[:n+1], r.records.absolute) {
			return
		}
	}
	if r.in.Depth() == 1 && r.records.steps[0].anyDepth {
		return
	}
	for id := r.current; id != 0; id = r.nodes[id].parent {
		r.stray = fmt.Sprintf("/%.60s%s", r.at(r.nodes[id].name), r.stray)
	}
}

// leave closes an element outside the records. It is kept for later ones unless it held some itself.
func (r *reader) leave() error {
	id, held := r.current, r.holding > r.in.Depth()
	if held {
		r.holding = r.in.Depth()
		if err := r.checkNothingCameLate(r.holding+1, false); err != nil {
			return err
		}
	}
	if r.current, r.nodes[id].open = r.nodes[id].parent, false; held || !r.looksOut || r.current == 0 {
		r.drop(id)
	}
	if held {
		r.early = int32(len(r.nodes))
	}
	return nil
}

func (r *reader) answer(p *path, record int32) (a answer) {
	if p.absolute {
		record = 0
	}
	r.follow(record, p.steps, &a)
	return a
}

func (r *reader) readRecord() (*rows.Row, error) {
	if err := r.checkNothingCameBetween(); err != nil {
		return nil, err
	}
	in, record := r.in, r.current
	r.row.Line, r.row.Offset, r.recordDepth = in.Line(), in.Offset(), in.Depth()
	in.Hold()
	for in.Depth() >= r.recordDepth {
		kind, err := in.Next()
		switch {
		case err != nil:
			return nil, err
		case in.Overflowed():
		case kind == xmlscan.Start:
			r.current = r.addElement(r.current, in.Name, in.Attrs)
		case kind == xmlscan.Text:
			r.addText(r.current, in.Text)
		case r.current != record:
			r.nodes[r.current].open, r.current = false, r.nodes[r.current].parent
		}
	}
	if r.row.Reject, in.Flaw = in.Flaw, nil; in.Overflowed() {
		r.row.Reject = errTooLong
	}
	if r.row.Text = in.Release(); r.row.Reject == nil {
		r.row.Reject = r.fillCells(record)
	}
	r.current, r.holding = r.nodes[record].parent, in.Depth()
	r.drop(record) // its text stays in place until the next is added
	r.early = int32(len(r.nodes))
	return &r.row, nil
}

func (r *reader) fillCells(record int32) (err error) {
	found := len(r.paths) == 0
	for i, p := range r.paths {
		var a answer
		if p != nil {
			a = r.answer(p, record)
		} else if a, r.row.Typed[i], err = evaluate(r.expressions[i], &cursor{&r.tree, record}); err != nil {
			return err
		}
		if a.ambiguous {
			return fmt.Errorf("%s finds several values; choose one, as with [1], or set `records` to the element that repeats", r.wanted[i])
		}
		r.row.Cells[i], r.missed[i], found = a.text, !a.found || p == nil && len(a.text) == 0, found || a.found
	}
	if !found {
		return errNothingWanted
	}
	return nil
}
