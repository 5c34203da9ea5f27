package xmlrows

import (
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"

	"dxp/internal/convert/rows"
	"dxp/internal/convert/xmlscan"
)

const standardNamespace = "urn:dxp:records:1"

// Standard reads the standard record document, which docs/records.xsd describes. What is wanted of
// it are the names of its fields.
var Standard = rows.Kind{Settings: []string{"encoding"}, Compile: func(spec rows.Spec) (rows.Open, error) {
	return func(f *rows.File) (rows.Reader, error) { return openStandard(f, spec.Wanted) }, nil
}}

// Field is a field that a standard record document declares.
type Field struct{ Name, Type string }

// Fields reads the start of a standard record document, and returns its fields. An empty file has none.
func Fields(f *rows.File) ([]Field, error) {
	r, err := openStandard(f, nil)
	if err != nil {
		return nil, err
	}
	return r.fields, nil
}

type standard struct {
	in     *xmlscan.Scanner
	fields []Field
	places map[string]int // of each name in fields
	source []int          // for each cell, its place in fields
	values [][]byte       // for each field
	seen   []bool
	row    rows.Row
}

func openStandard(f *rows.File, wanted []string) (*standard, error) {
	in, err := xmlscan.Open(f)
	if err != nil {
		return nil, err
	}
	r := &standard{in: in, places: map[string]int{}}
	if _, err := in.Next(); err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken source
		return r, nil
	} else if err != nil {
		return nil, err
	}
	if err := r.readHead(); err != nil {
		return nil, err
	}
	for _, name := range wanted {
		place, ok := r.places[name]
		if !ok {
			if place = slices.IndexFunc(r.fields, func(f Field) bool { return strings.EqualFold(f.Name, name) }); place < 0 {
				return nil, rows.BadFile(in.Line(), "the document's <fields> do not include %q", name)
			}
		}
		r.source = append(r.source, place)
	}
	r.values, r.seen = make([][]byte, len(r.fields)), make([]bool, len(r.fields))
	r.row = rows.Row{Cells: make([][]byte, len(wanted)), Typed: slices.Repeat([]bool{true}, len(wanted))}
	return r, nil
}

func (r *standard) readHead() error {
	in := r.in
	root := tree{nodes: make([]node, 1)}
	if id := root.addElement(0, in.Name, in.Attrs); !in.Is("records") || string(root.namespace(id)) != standardNamespace {
		return rows.BadFile(in.Line(), "this is not a standard record document, whose root is <records xmlns=%q>; read other XML with `type: xml`", standardNamespace)
	}
	if found, err := r.child("fields"); err != nil {
		return err
	} else if !found {
		return rows.BadFile(in.Line(), "<records> must start with <fields>")
	}
	for size := 0; ; {
		if found, err := r.child("field"); !found {
			return err
		}
		field := Field{string(in.Attr("name")), strings.TrimSpace(string(in.Attr("type")))}
		if _, twice := r.places[field.Name]; twice || field.Name == "" || field.Type == "" {
			return rows.BadFile(in.Line(), "each <field> needs a type and a name of its own")
		}
		if size += len(field.Name) + len(field.Type); len(r.fields) == rows.MaxColumns || size > rows.MaxRowBytes {
			return rows.BadFile(in.Line(), "<fields> passes the limit of %d fields or %d MiB", rows.MaxColumns, rows.MaxRowBytes>>20)
		}
		r.places[field.Name], r.fields = len(r.fields), append(r.fields, field)
		if err := in.Skip(); err != nil {
			return err
		}
	}
}

// child moves to the next child of the open element, which must have a name, or to that element's end.
func (r *standard) child(name string) (bool, error) {
	for {
		switch kind, err := r.in.Next(); {
		case err != nil || kind == xmlscan.End:
			return false, err
		case kind == xmlscan.Start && r.in.Is(name):
			return true, nil
		case kind == xmlscan.Start || !xmlscan.IsSpace(r.in.Text):
			return false, rows.BadFile(r.in.Line(), "<%s> was expected here; check the document against records.xsd", name)
		}
	}
}

func (r *standard) Close() error { return nil }

func (r *standard) Next() (*rows.Row, error) {
	in := r.in
	if in.Depth() > 0 {
		if found, err := r.child("record"); err != nil {
			return nil, err
		} else if found {
			return r.readRecord()
		}
	}
	if _, err := in.Next(); err != nil {
		return nil, err
	}
	return nil, rows.BadFile(in.Line(), "the file goes on after </records>; send each document by itself")
}

func (r *standard) readRecord() (*rows.Row, error) {
	in := r.in
	r.row.Line, r.row.Offset, r.row.Reject = in.Line(), in.Offset(), nil
	in.Hold()
	for place, value := range r.values {
		if r.seen[place] = false; cap(value) > 4<<10 { // or each field would come to keep its longest value
			r.values[place] = nil
		}
	}
	place, encoded := -1, false
	for in.Depth() > 1 {
		switch kind, err := in.Next(); {
		case err != nil:
			return nil, err
		case r.row.Reject != nil || in.Overflowed():
		case kind == xmlscan.Start:
			place, encoded, r.row.Reject = r.startValue(place + 1)
		case kind == xmlscan.Text && in.Depth() == 3:
			r.values[place] = append(r.values[place], in.Text...)
		case kind == xmlscan.Text && !xmlscan.IsSpace(in.Text):
			r.row.Reject = fmt.Errorf("%.20q stands outside any <value>", in.Text)
		case kind == xmlscan.End && encoded && in.Depth() == 2:
			if r.values[place], err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(string(r.values[place])), "")); err != nil {
				r.row.Reject = fmt.Errorf("%s: the value is not Base64", r.fields[place].Name)
			}
		}
	}
	if in.Overflowed() {
		r.row.Reject = fmt.Errorf("the record is longer than the limit of %d MiB", rows.MaxRowBytes>>20)
	} else if in.Flaw != nil {
		r.row.Reject = in.Flaw
	}
	r.row.Text, in.Flaw = in.Release(), nil
	for cell, place := range r.source {
		if r.row.Cells[cell] = nil; r.seen[place] {
			r.row.Cells[cell] = r.values[place]
		}
	}
	return &r.row, nil
}

// startValue finds the field of a <value>, which is likely to be the one after the last.
func (r *standard) startValue(place int) (_ int, encoded bool, err error) {
	if !r.in.Is("value") || r.in.Depth() != 3 {
		return 0, false, fmt.Errorf("<%.40s> has no place here; a record holds <value> elements, and they hold text", r.in.Name)
	}
	name, known := r.in.Attr("name"), true
	if place >= len(r.fields) || r.fields[place].Name != string(name) {
		place, known = r.places[string(name)]
	}
	switch encoding := r.in.Attr("encoding"); {
	case !known:
		return 0, false, fmt.Errorf("the document's <fields> do not include %.60q", name)
	case r.seen[place]:
		return 0, false, fmt.Errorf("the record has two values of %q", name)
	case len(encoding) > 0 && string(encoding) != "base64":
		return 0, false, fmt.Errorf("%s: the only encoding is base64, not %.20q", name, encoding)
	default:
		r.seen[place], r.values[place] = true, r.values[place][:0]
		return place, len(encoding) > 0, nil
	}
}
