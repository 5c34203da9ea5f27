package convert

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// errInput is the error of a field that needs another, which has an error of its own.
var errInput = errors.New("a value that this one is made from cannot be read")

// readValues works out the fields that are the same for the whole row, and returns a value for
// each field. typed reports that some value other than text was read, which titles and headers do
// not offer.
func (r *Reader) readValues(cells *row) (values []Value, typed bool, err error) {
	fields := r.c.fields
	if r.c.plain {
		values = r.nextValues()
		for i := range fields {
			f := &fields[i]
			if err := f.read(&values[i], cells, &r.work, &r.work.timings[i]); err != nil {
				return nil, false, err
			}
			typed = typed || f.Type != Text && !values[i].Null && f.level == perRow
		}
		return values, typed, nil
	}
	if !r.current {
		r.deriveForFile(cells)
	}
	for _, i := range r.c.byLevel[perRow] {
		if failure := r.derive(i, cells); failure != nil {
			err = cmp.Or(err, failure)
		} else {
			typed = typed || fields[i].Type != Text && !r.all[i].Null && len(fields[i].sources) > 0
		}
	}
	return r.all, typed && err == nil, err
}

// nextValues returns room for the values of the next record.
func (r *Reader) nextValues() []Value {
	width := len(r.c.columns)
	if len(r.free) < width {
		r.free = make([]Value, batchValues)
	}
	return r.free[:width:width]
}

func (r *Reader) deriveForFile(cells *row) {
	clear(r.topCells)
	r.current, r.fileErr = true, nil
	for _, i := range r.c.byLevel[perFile] {
		r.fileErr = cmp.Or(r.fileErr, r.derive(i, cells))
		r.all[i].Text = bytes.Clone(r.all[i].Text) // it outlasts the batch
	}
}

// holdsTime reports whether a time or date can be read from a row, whatever else is wrong with it.
func (r *Reader) holdsTime(cells *row) bool {
	if !r.c.plain {
		_, _, _ = r.readValues(cells)
	}
	return slices.ContainsFunc(r.c.byLevel[perRow], func(i int) bool {
		if f := &r.c.fields[i]; !f.isTime() || r.c.plain && r.derive(i, cells) != nil {
			return false
		}
		return !r.failed[i] && !r.all[i].Null
	})
}

// emit makes records of a row, or a reject, from what readValues gave.
func (r *Reader) emit(ln line, cells *row, values []Value, err error) error {
	if r.c.plain && err == nil {
		r.accept(ln, values)
		return nil
	}
	if r.fileErr != nil {
		// A sender's mistake is not the format's, and its rows are kept as rejects.
		if _, ok := errors.AsType[senderError](r.fileErr); !ok && r.c.shape != listed {
			return badFile(0, "%v", r.fileErr)
		}
		err = r.fileErr
	}
	where := r.c.where
	if where != nil && where.level < perGroup {
		// A row that is not wanted need not be good.
		keep, failure := r.keeps(where)
		if failure == nil && !keep {
			r.state.Begun = r.state.Begun || err == nil
			return nil
		}
		err = cmp.Or(err, failure)
	}
	if err == nil && r.c.unpivots() {
		err = r.emitGroups(ln, cells)
	} else if err == nil {
		r.acceptShown(ln)
	}
	if err != nil {
		r.reject(ln, err)
	}
	return nil
}

// emitGroups makes a record of each good group, and returns an error about the others.
func (r *Reader) emitGroups(ln line, cells *row) (first error) {
	bad := 0
	for g := range max(len(r.c.groups), len(r.header.others)) {
		if r.c.unpivotsOthers {
			cells.label, cells.other = r.header.others[g].name, r.header.others[g].at
		} else {
			cells.label, cells.group = r.c.groups[g], g
		}
		if keep, err := r.readGroup(cells); err != nil {
			if bad++; first == nil {
				first = fmt.Errorf("group %s: %w", cells.label, err)
			}
		} else if keep {
			r.acceptShown(ln)
		}
	}
	if bad > 1 {
		return fmt.Errorf("%w (and %d more groups are bad)", first, bad-1)
	}
	return first
}

// readGroup works out the fields of one group, and reports whether it is a record.
func (r *Reader) readGroup(cells *row) (keep bool, err error) {
	empty := true
	for _, i := range r.c.byLevel[perGroup] {
		err = cmp.Or(err, r.derive(i, cells))
		if f := &r.c.fields[i]; empty && f.readsGroup() {
			empty = r.all[i].Null
		}
		if empty && i == r.c.lastGroupCell && !r.c.keepsEmpty {
			return false, nil
		}
	}
	if empty && errors.Is(err, errNoSuchDate) {
		return false, nil // the filler for 30 February
	}
	if where := r.c.where; where != nil && where.level == perGroup {
		keep, failure := r.keeps(where)
		if failure == nil && !keep {
			return false, nil
		}
		err = cmp.Or(err, failure)
	}
	return err == nil, err
}

func (r *Reader) acceptShown(ln line) {
	values := r.nextValues()
	for column, i := range r.c.shown {
		values[column] = r.all[i]
	}
	r.accept(ln, values)
}

// accept adds a record whose values are those of nextValues.
func (r *Reader) accept(ln line, values []Value) {
	r.free = r.free[len(values):]
	r.state.Begun, r.state.Loaded = true, true
	r.batch.Records = append(r.batch.Records, Record{ln.Number, ln.Offset, ln.Text, values})
}

// derive works out and checks one field's value.
func (r *Reader) derive(i int, cells *row) (err error) {
	f, v, t := &r.c.fields[i], &r.all[i], &r.work.timings[i]
	switch {
	case f.direct && cells.typed == nil:
		err = f.read(v, cells, &r.work, t)
	case f.fact != nil:
		*v = f.fact(r, cells)
	case r.anyFailed(f.uses):
		*v, r.failed[i] = Value{Null: true}, true
		return errInput
	default:
		err = r.parseText(f, v, cells, t)
	}
	if err != nil {
		*v = Value{} // it is wrong, which is not missing
	}
	if f.checked {
		err = r.check(f, v, err)
	}
	r.failed[i] = err != nil
	return err
}

func (r *Reader) anyFailed(fields []int) bool {
	for _, i := range fields {
		if r.failed[i] {
			return true
		}
	}
	return false
}

// parseText finds a field's text, wherever it is, and parses it.
func (r *Reader) parseText(f *rule, v *Value, cells *row, t *timing) (err error) {
	sources := f.sources
	if f.byGroup != nil {
		sources = f.byGroup[cells.group]
	}
	var text []byte
	standard := false
	switch {
	case f.top != nil:
		if text, err = r.topText(f, cells, sources); err != nil && text == nil {
			return fmt.Errorf("%s: %w", f.Name, err)
		}
		standard = r.c.shape == grid
	case f.formula != nil:
		if text, standard, err = r.compute(f.formula); err != nil {
			return fmt.Errorf("%s: %w", f.Name, err)
		}
	case f.takes != nil:
		text, standard, err = r.takeText(f)
	case len(sources) == 0:
		*v = f.constant
		return nil
	case len(sources) == 1:
		text, standard = cells.cell(sources[0]), cells.anyTyped(sources)
	default:
		text, err = f.join(len(sources), func(i int) []byte { return cells.cell(sources[i]) }, &r.work)
		standard = cells.anyTyped(sources)
	}
	if err == nil && f.extract != nil && len(text) > 0 && !f.byText[string(text)].Null {
		text, err = f.extract.part(text, &r.work)
	}
	if f.top != nil && r.misfit(text) {
		return fmt.Errorf("%s: %w", f.Name, r.errEncoding())
	}
	parser := &f.field
	if standard {
		parser = f.standard
	}
	if err == nil && f.isTime() && len(text) > 0 {
		err = r.prepareTime(f, t)
	}
	if err == nil {
		err = parser.parse(v, text, &r.work, t)
	}
	if err != nil {
		return parser.retry(v, text, err, &r.work, t)
	}
	return nil
}

// takeText joins the standard text of the values that a field takes.
func (r *Reader) takeText(f *rule) (text []byte, standard bool, err error) {
	r.parts = r.parts[:0]
	for _, i := range f.takes {
		part := r.all[i].Text
		if typ := r.c.fields[i].Type; typ != Text {
			var room [40]byte
			part, standard = r.work.keep(r.all[i].Append(room[:0], typ)), true
		}
		r.parts = append(r.parts, part)
	}
	if len(r.parts) == 1 {
		return r.parts[0], standard, nil
	}
	text, err = f.join(len(r.parts), func(i int) []byte { return r.parts[i] }, &r.work)
	return text, standard, err
}

// prepareTime gives a time the reference and the zone that other fields hold for it.
func (r *Reader) prepareTime(f *rule, t *timing) error {
	for _, i := range f.reference {
		if t.reference, t.referToDate = r.all[i], r.c.fields[i].Type == Date; !t.reference.Null {
			break
		}
	}
	if f.zoneFrom < 0 || string(r.all[f.zoneFrom].Text) == t.zoneName {
		return nil
	}
	name := string(r.all[f.zoneFrom].Text)
	zone, err := compileZone(Scalar(name))
	if err != nil {
		return fmt.Errorf("has no zone, for %s", err.Message)
	}
	t.zone, t.zoneName, t.span = zone, name, zoneSpan{}
	return nil
}
