package suggest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"dxp/internal/convert"
)

// column is one value of every row, or several that make a time.
type column struct {
	name string // for its field
	// from names it. Without that, or among columns of which one has none, position finds it.
	from       []string
	position   []int
	occurrence int
	heading    []string // all that stands above it, in which a unit or a zone may be
	unit       string

	cells  []string
	counts map[string]int

	timed   bool
	reading []setting
	doubt   string
}

// distinct counts each text in the column.
func (c *column) distinct() map[string]int {
	if c.counts == nil {
		c.counts = map[string]int{}
		for _, text := range c.cells {
			c.counts[text]++
		}
		delete(c.counts, "")
	}
	return c.counts
}

func (c *column) source(name string) []setting {
	switch {
	case len(c.from) == 0:
		positions := make([]string, len(c.position))
		for i, position := range c.position {
			positions[i] = strconv.Itoa(position)
		}
		return []setting{set("column", positions...)}
	case c.occurrence > 0:
		return []setting{set("from", c.from...), set("occurrence", strconv.Itoa(c.occurrence))}
	case slices.Equal(c.from, []string{name}):
		return nil
	}
	return []setting{set("from", c.from...)}
}

func (c *column) field(taken names) field {
	name := taken.unique(c.name)
	return field{name: name, settings: append(c.source(name), c.reading...), remark: c.unit, doubt: c.doubt}
}

// joined returns the column that some make together.
func joined(parts []*column) *column {
	if len(parts) == 1 {
		return &column{name: parts[0].name, from: parts[0].from, position: parts[0].position, occurrence: parts[0].occurrence,
			heading: parts[0].heading, cells: parts[0].cells}
	}
	whole := &column{cells: make([]string, len(parts[0].cells))}
	named := true
	for _, part := range parts {
		named = named && len(part.from) > 0 && part.occurrence == 0
		whole.from, whole.position = append(whole.from, part.from...), append(whole.position, part.position...)
		whole.heading = append(whole.heading, part.heading...)
		for i, text := range part.cells {
			whole.cells[i] = strings.TrimSpace(whole.cells[i] + " " + text)
		}
	}
	if !named {
		whole.from = nil
	}
	return whole
}

// survey reads every column as text, and returns those that are worth a field.
func (j *job) survey(d *draft, columns []*column) ([]*column, error) {
	plain := &draft{name: d.name, settings: d.settings}
	for i, c := range columns {
		name := fmt.Sprint("surveyed_", i)
		plain.fields = append(plain.fields, field{name: name, settings: c.source(name)})
	}
	_, err := j.try(plain, j.content(), func(r *convert.Record) {
		for i, c := range columns { // they follow the fields of any built-in format
			c.cells = append(c.cells, string(r.Values[len(r.Values)-len(columns)+i].Text))
		}
	})
	var left []string
	columns = slices.DeleteFunc(columns, func(c *column) bool {
		if j.undecoded && slices.ContainsFunc(c.cells, func(text string) bool { return !isASCII(text) }) {
			left = append(left, c.name)
			return true
		}
		return len(c.from) == 0 && len(c.heading) == 0 && len(c.distinct()) == 0
	})
	if len(left) > 0 {
		d.doubt("there is no field for %s until --encoding says how to read its text", quoteSome(left))
	}
	if err == nil && len(columns) == 0 {
		err = unfit("it is not in UTF-8, so run this again with --encoding")
	}
	return columns, err
}

// keepRows drops the other rows from every column.
func keepRows(columns []*column, keep []bool) {
	for _, c := range columns {
		var kept []string // joined columns share their cells
		for i, text := range c.cells {
			if keep[i] {
				kept = append(kept, text)
			}
		}
		c.cells, c.counts = kept, nil
	}
}
