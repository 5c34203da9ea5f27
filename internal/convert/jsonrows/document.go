// Package jsonrows reads JSON and JSON Lines. docs/readers.md describes the paths that it takes.
package jsonrows

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"dxp/internal/convert/rows"
)

// JSON reads one JSON value, or several in a row, of any size.
var JSON = rows.Kind{Settings: []string{"records", "encoding"}, Compile: func(spec rows.Spec) (rows.Open, error) {
	p, err := compile(spec)
	if err != nil {
		return nil, err
	}
	return func(f *rows.File) (rows.Reader, error) { return openDocument(p, f) }, nil
}}

// document walks along `records`.
type document struct {
	record
	in     stream
	levels []level // the values that are open, outermost first
	// Members of an enclosing object may follow the records, so they are read ahead, from whole.
	whole io.ReaderAt
	ahead stream
	copy  rows.File
	// Where records fits nowhere, the file is not what the format expects.
	fitted, strayed bool
}

type level struct {
	object bool
	index  int
	fitted bool
}

func openDocument(p *plan, f *rows.File) (rows.Reader, error) {
	d := &document{record: newRecord(p)}
	text := f.Text()
	if !p.looksOut {
		d.open(text, nil, 1)
		return d, nil
	}
	start, err := io.ReadAll(io.LimitReader(text, rows.MaxRowBytes))
	if err != nil {
		return nil, err
	}
	whole := io.NewSectionReader(bytes.NewReader(start), 0, int64(len(start)))
	if len(start) == rows.MaxRowBytes {
		d.copy.Reader = io.MultiReader(whole, text)
		if whole, err = d.copy.Seekable(); err != nil {
			return nil, errors.Join(err, d.Close())
		}
	}
	d.open(whole, whole, 1)
	return d, nil
}

func (d *document) open(src io.Reader, whole io.ReaderAt, line int64) {
	limit := int64(rows.MaxRowBytes)
	if d.splits {
		limit = maxArrays
	}
	d.in.open(src, line, limit, &d.full)
	d.levels, d.whole, d.fitted, d.strayed = d.levels[:0], whole, false, false
}

func (d *document) Close() error { return d.copy.Close() }

func (d *document) Next() (*rows.Row, error) {
	for {
		if row := d.pending(); row != nil {
			return row, nil
		}
		err := d.advance()
		if err == nil {
			continue
		}
		if _, worded := errors.AsType[lookError](err); worded {
			return nil, errors.Unwrap(err)
		}
		if err != io.EOF || d.in.err != io.EOF || len(d.levels) > 0 { //nolint:errorlint // a wrapped EOF is not the end
			return nil, d.in.failure(err)
		}
		if d.strayed && !d.fitted {
			return nil, rows.BadFile(0, "nothing in the JSON fits the path in `records`")
		}
		return nil, io.EOF
	}
}

// advance reads a record, or takes one step towards the next.
func (d *document) advance() error {
	depth := len(d.levels)
	kind := d.in.PeekKind()
	if depth > 0 && (kind == '}' || kind == ']') {
		if top := d.levels[depth-1]; !top.fitted {
			if depth <= len(d.records) && d.records[depth-1].kind != every {
				d.strayed = true
			} else if depth >= len(d.records) {
				d.fitted = true // an empty list of records
			}
		}
		d.levels = d.levels[:depth-1]
		_, err := d.in.ReadToken()
		return err
	}
	if depth > 0 {
		if on, err := d.onPath(); err != nil || !on {
			return err
		}
		kind = d.in.PeekKind()
	}
	switch {
	case kind == 'n':
		d.fitted = d.fitted || depth >= len(d.records)
	case kind == 0 || kind == '}' || kind == ']': // the end, or an error
	case depth > len(d.records), depth == len(d.records) && (kind != '[' || !d.spreads()):
		return d.readRecord()
	case kind == '{' || kind == '[':
		if depth < len(d.records) && len(d.outer[depth].all) > 0 {
			if err := d.lookAhead(&d.outer[depth]); err != nil {
				return lookError{err}
			}
		}
		d.levels = append(d.levels, level{object: kind == '{'})
	default:
		d.strayed = true
	}
	_, err := d.in.ReadToken()
	return err
}

// onPath moves to the value of the next member or element if `records` leads into it, and else past it.
func (d *document) onPath() (on bool, err error) {
	depth := len(d.levels) - 1
	top := &d.levels[depth]
	var key []byte
	if top.object {
		if key, err = d.readName(&d.in.Decoder); err != nil {
			return false, err
		}
	}
	if top.index++; depth < len(d.records) {
		s := d.records[depth]
		named := top.object && (string(key) == s.name || !top.fitted && bytes.EqualFold(key, []byte(s.name)))
		if s.kind == byName && !named || s.kind == byIndex && (top.object || s.index != top.index-1) {
			return false, skip(&d.in.Decoder)
		}
		for _, cell := range d.keys[depth] {
			slot := &d.slots[cell]
			if slot.clear(); top.object {
				slot.text = append(slot.text, key...)
			} else {
				slot.text = strconv.AppendInt(slot.text, int64(top.index-1), 10)
			}
			slot.items = append(slot.items, item{end: int32(len(slot.text))})
		}
	}
	top.fitted = true
	return true, nil
}

func (d *document) readRecord() error {
	in := &d.in
	in.toValue()
	line, start := in.line, in.base
	in.held, d.fitted = true, true
	if err := d.read(&in.Decoder); err != nil {
		return err
	}
	text, size := in.head, in.InputOffset()-start
	if in.held {
		text, in.held = in.window[:size], false
	}
	var flaw error
	if size > in.limit {
		flaw = fmt.Errorf("the record is longer than the limit of %d MiB; does `records` lead to the rows?", in.limit>>20)
	}
	d.finish(line, start, text, flaw)
	return nil
}

// lookError is an error of reading ahead, which is already the source's or the file's.
type lookError struct{ error }

func (e lookError) Unwrap() error { return e.error }

// lookAhead takes what is wanted of the value that is about to be entered.
func (d *document) lookAhead(b *branch) error {
	d.in.toValue()
	d.ahead.open(io.NewSectionReader(d.whole, d.in.base, math.MaxInt64-d.in.base), d.in.line, rows.MaxRowBytes, &d.full)
	d.start(b, len(b.all))
	if err := d.value(&d.ahead.Decoder, b, place{}); err != nil && !errors.Is(err, errEnough) {
		return d.ahead.failure(err)
	}
	if d.flaw != nil {
		return rows.BadFile(d.in.line, "%v", d.flaw)
	}
	return nil
}
