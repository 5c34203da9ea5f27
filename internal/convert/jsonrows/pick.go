package jsonrows

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"dxp/internal/convert/rows"
)

// Checking all names for repeats would take memory without bound, and the mapping rejects bad UTF-8.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

var (
	errTooDeep = fmt.Errorf("values are nested deeper than the limit of %d", rows.MaxDepth)
	errEnough  = errors.New("all that is wanted has been found")
)

// slot holds what was found for one cell: one item, or one for each element of an array.
type slot struct {
	text   []byte
	items  []item
	approx bool // it was found under a name in another letter case
}

type item struct {
	end    int32
	number bool
}

func (s *slot) clear() { s.text, s.items = s.text[:0], s.items[:0] }

func (s *slot) add(value jsontext.Value) {
	kind := value.Kind()
	if kind != 'n' {
		s.text = appendText(s.text, value)
	}
	s.items = append(s.items, item{int32(len(s.text)), kind == '0'})
}

func (s *slot) at(i int) (text []byte, number bool) {
	if i >= len(s.items) {
		return nil, false
	}
	start := int32(0)
	if i > 0 {
		start = s.items[i-1].end
	}
	return s.text[start:s.items[i].end:s.items[i].end], s.items[i].number
}

// appendText appends a string's content, or any other value as it was written.
func appendText(dst []byte, value jsontext.Value) []byte {
	if value[0] != '"' {
		return append(dst, value...)
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return append(dst, value[1:len(value)-1]...)
	}
	dst, _ = jsontext.AppendUnquote(dst, value) // it marks what is not Unicode
	return dst
}

// memory decodes a value that is at hand.
type memory struct {
	jsontext.Decoder
	buffer bytes.Buffer
}

func (m *memory) open(value []byte) *jsontext.Decoder {
	m.buffer = *bytes.NewBuffer(value)
	m.Reset(&m.buffer, lenient...)
	return &m.Decoder
}

// picker takes the wanted values out of a stream of tokens.
type picker struct {
	*plan
	slots    []slot
	length   int   // of the parallel arrays
	sawArray bool  // there was one of them, even if empty
	flaw     error // why the record is bad
	full     bool  // the record is too large, so nothing more is kept
	awaited  int   // how many more values end the reading early; negative for never
	name     []byte
	spare    []*memory
}

// place is how a value was reached.
type place struct {
	index  int
	approx bool
}

func (p *picker) start(b *branch, awaited int) {
	for _, cell := range b.all {
		p.slots[cell].clear()
	}
	p.length, p.sawArray, p.flaw, p.full, p.awaited = 0, false, nil, false, awaited
}

// value reads one value, and keeps what b wants of it.
func (p *picker) value(d *jsontext.Decoder, b *branch, at place) error {
	if len(b.cells) == 0 {
		return p.inside(d, b, at)
	}
	value, err := d.ReadValue()
	if err != nil {
		return err
	}
	for _, cell := range b.cells {
		p.keep(cell, value, at)
	}
	if p.awaited == 0 {
		return errEnough
	}
	if len(b.branches) == 0 {
		return nil
	}
	return p.replay(value, func(d *jsontext.Decoder) error { return p.inside(d, b, at) })
}

func (p *picker) keep(cell int, value jsontext.Value, at place) {
	s := &p.slots[cell]
	if p.full {
		return
	}
	if len(s.items) > at.index {
		switch earlier, _ := s.at(at.index); {
		case at.approx && !s.approx:
			return
		case at.approx == s.approx:
			if !bytes.Equal(earlier, appendText(nil, value)) && (len(earlier) > 0 || value.Kind() != 'n') {
				p.flaw = fmt.Errorf("%s is there twice, with different values", p.wanted[cell])
			}
			return
		}
		s.items, s.text = s.items[:at.index], s.text[:0]
		if at.index > 0 {
			s.text = s.text[:s.items[at.index-1].end]
		}
	}
	for len(s.items) < at.index {
		s.items = append(s.items, item{end: int32(len(s.text))})
	}
	if s.add(value); !at.approx {
		p.awaited--
	}
	s.approx = at.approx
}

func (p *picker) replay(value []byte, read func(*jsontext.Decoder) error) error {
	var m *memory
	if last := len(p.spare) - 1; last >= 0 {
		m, p.spare = p.spare[last], p.spare[:last]
	} else {
		m = new(memory)
	}
	err := read(m.open(value))
	p.spare = append(p.spare, m)
	return err
}

func (p *picker) inside(d *jsontext.Decoder, b *branch, at place) error {
	switch d.PeekKind() {
	case '{':
		return p.object(d, b, at)
	case '[':
		return p.array(d, b, at)
	}
	return skip(d)
}

func (p *picker) object(d *jsontext.Decoder, b *branch, at place) error {
	_, err := d.ReadToken()
	for next := 0; err == nil && d.PeekKind() != '}'; {
		var name []byte
		if name, err = p.readName(d); err != nil {
			break
		}
		if i, approx := b.member(name, next); i < 0 {
			err = skip(d)
		} else {
			next, err = i+1, p.value(d, b.branches[i], place{at.index, at.approx || approx})
		}
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

// readName returns a member's name, which lasts until the next read.
func (p *picker) readName(d *jsontext.Decoder) ([]byte, error) {
	name, err := d.ReadValue()
	if err != nil {
		return nil, err
	}
	p.name = appendText(p.name[:0], name)
	return p.name, nil
}

// member finds the branch for a name. It tries likely first, as fields tend to be in the file's order.
func (b *branch) member(name []byte, likely int) (i int, approx bool) {
	if likely < len(b.branches) && b.branches[likely].kind == byName && b.branches[likely].name == string(name) {
		return likely, false
	}
	found := -1
	for i, other := range b.branches {
		if other.kind != byName || len(other.name) != len(name) {
			continue
		}
		if other.name == string(name) {
			return i, false
		}
		if bytes.EqualFold([]byte(other.name), name) {
			found = i
		}
	}
	return found, true
}

func (p *picker) array(d *jsontext.Decoder, b *branch, at place) error {
	_, err := d.ReadToken()
	count := 0
	for ; err == nil && d.PeekKind() != ']'; count++ {
		err = p.element(d, b, at, count)
	}
	if err != nil {
		return err
	}
	if slices.ContainsFunc(b.branches, func(b *branch) bool { return b.kind == every }) {
		if p.sawArray = true; count > 0 && p.length > 0 && p.length != count {
			p.flaw = fmt.Errorf("one array has %d elements and another %d, so they cannot be paired", p.length, count)
		}
		p.length = max(p.length, count)
	}
	_, err = d.ReadToken()
	return err
}

func (p *picker) element(d *jsontext.Decoder, b *branch, at place, index int) error {
	if len(b.branches) == 1 && b.branches[0].kind == every {
		return p.value(d, b.branches[0], place{index, at.approx})
	}
	value, err := d.ReadValue()
	var label []byte
	var labelName string
	for _, next := range b.branches {
		if err != nil {
			break
		}
		if next.kind == byValue && next.name != labelName {
			label, labelName = p.label(value, next.name), next.name
		}
		at := at
		if next.kind == every {
			at.index = index
		}
		if next.kind == every || next.kind == byIndex && next.index == index || next.kind == byValue && next.value == string(label) {
			err = p.replay(value, func(d *jsontext.Decoder) error { return p.value(d, next, at) })
		}
	}
	return err
}

// label returns the text of one member of a value that is known to be valid.
func (p *picker) label(object jsontext.Value, member string) (text []byte) {
	if object.Kind() != '{' {
		return nil
	}
	_ = p.replay(object, func(d *jsontext.Decoder) error {
		for _, _ = d.ReadToken(); d.PeekKind() == '"' && text == nil; {
			name, _ := p.readName(d)
			if value, _ := d.ReadValue(); string(name) == member {
				text = appendText(nil, value)
			}
		}
		return nil
	})
	return text
}

// skip reads past a value of any size.
func skip(d *jsontext.Decoder) error {
	for depth := d.StackDepth(); ; {
		if _, err := d.ReadToken(); err != nil || d.StackDepth() == depth {
			return err
		}
		if d.StackDepth() > rows.MaxDepth {
			return errTooDeep
		}
	}
}
