package jsonrows

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"dxp/internal/convert/rows"
)

var errNothingWanted = errors.New("the record has none of the members that the fields name; check `records` and `from`")

// record turns what a picker found into one row, or one for each element of the parallel arrays.
type record struct {
	picker
	row         rows.Row
	next, count int
	joined      []byte
}

func newRecord(p *plan) record {
	n := len(p.wanted)
	return record{picker: picker{plan: p, slots: make([]slot, n)}, row: rows.Row{Cells: make([][]byte, n), Typed: make([]bool, n)}}
}

func (r *record) read(d *jsontext.Decoder) error {
	r.start(&r.record, -1)
	return r.value(d, &r.record, place{})
}

// finish makes the rows of the record that was read ready. A flaw makes it one rejected row.
func (r *record) finish(line, offset int64, text []byte, flaw error) {
	if flaw == nil {
		flaw = r.flaw
	}
	found := func(cell int) bool { return len(r.slots[cell].items) > 0 }
	if flaw == nil && !r.sawArray && len(r.record.all) > 0 && (r.splits || !slices.ContainsFunc(r.record.all, found)) {
		if flaw = errNothingWanted; r.splits {
			flaw = errors.New("the record has none of the arrays that the fields name; check `records` and `from`")
		}
	}
	r.row.Line, r.row.Offset, r.row.Text, r.row.Reject = line, offset, text[:min(len(text), rows.MaxRowBytes)], flaw
	if r.next, r.count = 0, 1; r.splits && flaw == nil {
		r.count = r.length
	}
}

// pending returns the record's next row, or nil.
func (r *record) pending() *rows.Row {
	if r.next == r.count {
		return nil
	}
	for cell := range r.slots {
		index := 0
		if r.parallel[cell] {
			index = r.next
		}
		r.row.Cells[cell], r.row.Typed[cell] = r.slots[cell].at(index)
	}
	if r.next++; r.splits && r.row.Reject == nil {
		r.joined = r.joined[:0]
		for _, text := range r.row.Cells {
			r.joined = append(append(r.joined, text...), ',')
		}
		r.row.Text = r.joined[:len(r.joined)-1]
	}
	return &r.row
}
