package convert

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// mapping turns a row's cells into values. It does not know how the cells were found.
type mapping struct {
	columns []Column
	fields  []rule   // in the order in which they can be worked out, with the facts that they use
	shown   []int    // the field of each column
	byLevel [3][]int // the fields of each level
	where   *formula
	style   numberStyle

	sources  []source
	indexOf  map[source]int
	spelt    map[string]bool // the names of the sources, as written
	aliases  []alias
	names    int // how many sources are named, and must be there
	minCells int // the highest position among the sources that must be there

	wanted, wantedBy []string // what an addressed reader is asked for, and by which field

	groups         [][]byte // the labels of `unpivot`
	unpivotsOthers bool
	keepsEmpty     bool
	lastGroupCell  int // the last field that reads a cell of the group

	plain    bool // every field just parses its cells, so that none needs another
	dated    bool // some field reads a time or date from the row
	readsTop bool // some field reads the lines above the rows
}

// level says how often a field's value changes.
type level uint8

const (
	perFile level = iota
	perRow
	perGroup
)

// rule is a compiled Field, or a fact that one uses.
type rule struct {
	field
	checks
	level    level
	hidden   bool
	direct   bool   // field.read gives its value
	standard *field // for numbers and times that no person wrote
	uses     []int  // the earlier fields that it needs

	// Where its text comes from, if not from field.sources in the row.
	byGroup [][]int // sources, for each group
	top     *place
	takes   []int
	formula *formula
	fact    func(*Reader, *row) Value

	extract   *extraction
	reference []int
	zoneFrom  int // a field, or -1
}

// alias is another name for a column. Both are folded.
type alias struct{ other, name string }

func (c *Converter) compileMapping(f Format) (err *SettingError) {
	if len(f.Fields) == 0 || len(f.Fields) > maxColumns {
		return badSetting("fields", "list from 1 to %d fields, such as temp: {from: TT, type: float}", maxColumns)
	}
	if c.style, err = compileNumberStyle(f); err != nil {
		return err
	}
	if _, err := compileZone(f.Zone); err != nil {
		return err
	}
	if f.Wide > 2 {
		return badSetting("wide", "is the positions that an East Asian character takes: 1 or 2")
	}
	if err := c.compileGroups(f); err != nil {
		return err
	}
	c.fixed.wide, c.indexOf, c.spelt = f.Wide == 2, map[source]int{}, map[string]bool{}
	for _, other := range slices.Sorted(maps.Keys(f.Aliases)) {
		c.aliases = append(c.aliases, alias{foldName([]byte(other)), foldName([]byte(f.Aliases[other]))})
	}
	seen := map[string]bool{}
	for _, spec := range f.Fields {
		// Most databases ignore case in a column's name.
		name := strings.ToLower(spec.Name)
		if strings.TrimSpace(name) == "" || strings.ContainsRune(name, 0) || seen[name] {
			return &SettingError{Path: []string{"fields", spec.Name}, Message: "each field needs a name of its own, whatever the letter case"}
		}
		seen[name] = true
		if err := c.addField(f, spec); err != nil {
			return inField(spec.Name, err)
		}
	}
	if f.Where != "" {
		if c.where, err = c.compileFormula("where", f.Where); err != nil {
			return err
		}
	}
	c.plain = c.where == nil && c.shape <= matched && !slices.ContainsFunc(c.fields, func(f rule) bool {
		return !f.direct || f.hidden || f.checked
	})
	return nil
}

// checkFields refuses fields that make no sense together.
func (c *Converter) checkFields() *SettingError {
	switch {
	case len(c.columns) == 0:
		return badSetting("fields", "every field is hidden")
	case len(c.sources) == 0 && c.shape != listed && !c.unpivotsOthers:
		return badSetting("fields", "no field reads the rows; at least one must read a column")
	case c.unpivots() && c.lastGroupCell < 0:
		return badSetting("unpivot", "no field reads the groups; give one a `step`, or {group} in its `from`")
	}
	return nil
}

func (c *Converter) addField(f Format, spec Field) (err *SettingError) {
	typ := slices.Index(typeNames, cmp.Or(spec.Type, "text"))
	if typ < 0 {
		return badSetting("type", "%q is not a type; use one of %s", spec.Type, strings.Join(typeNames, ", "))
	}
	fd := rule{field: field{Column: Column{spec.Name, Type(typ)}, style: c.style}, hidden: spec.Hidden, zoneFrom: -1}
	if len(spec.Take) > 0 || spec.Expr != "" {
		f.Missing = nil // the markers of cells have been dealt with
	}
	if err := fd.compile(f, spec); err != nil {
		return err
	}
	for _, step := range []func(*rule, Field) *SettingError{c.compileOrigin, c.compileTimeInputs, (*rule).compileChecks} {
		if err := step(&fd, spec); err != nil {
			return err
		}
	}
	standard := fd.field
	standard.style, standard.orISO, fd.standard = numberStyle{point: '.'}, true, &standard
	fd.direct = len(fd.uses) == 0 && fd.level != perGroup && fd.top == nil && fd.formula == nil && fd.extract == nil
	c.add(fd)
	return nil
}

// add appends a field, and returns its index.
func (m *mapping) add(fd rule) int {
	i := len(m.fields)
	for _, used := range fd.uses {
		fd.level = max(fd.level, m.fields[used].level)
	}
	if fd.readsGroup() {
		m.lastGroupCell = i
	}
	m.fields, m.byLevel[fd.level] = append(m.fields, fd), append(m.byLevel[fd.level], i)
	m.dated = m.dated || fd.isTime() && fd.level == perRow
	if !fd.hidden {
		m.columns, m.shown = append(m.columns, fd.Column), append(m.shown, i)
	}
	return i
}

func (f *rule) readsGroup() bool { return f.byGroup != nil && f.top == nil }

func (c *Converter) compileTimeInputs(fd *rule, spec Field) *SettingError {
	for _, name := range spec.Reference {
		i, err := c.input("reference", string(name))
		if err != nil {
			return err
		}
		if !fd.isTime() || !c.fields[i].isTime() {
			return badSetting("reference", "%q and this field must be of type time or date", name)
		}
		fd.reference, fd.uses = append(fd.reference, i), append(fd.uses, i)
	}
	if spec.ZoneFrom != "" {
		i, err := c.input("zone_from", string(spec.ZoneFrom))
		if err != nil {
			return err
		}
		if fd.Type != Time || c.fields[i].Type != Text {
			return badSetting("zone_from", "%q must be of type text, and this field of type time", spec.ZoneFrom)
		}
		fd.zoneFrom, fd.uses = i, append(fd.uses, i)
	}
	return nil
}

// row is the cells of one row, and where each source is among them.
type row struct {
	cells [][]byte
	at    []int
	typed []bool // as in rows.Row

	// The group that is being read.
	group int
	label []byte
	other int // its column, if the groups are the other columns
}

// groupColumn is the source that stands for the group's own column.
const groupColumn = -1

func (r *row) index(source int) int {
	if source == groupColumn {
		return r.other
	}
	return r.at[source]
}

func (r *row) cell(source int) []byte {
	if i := r.index(source); i < len(r.cells) {
		return trim(r.cells[i])
	}
	return nil
}

// anyTyped reports whether the file stores the cell of some source as a number or a time.
func (r *row) anyTyped(sources []int) bool {
	return r.typed != nil && slices.ContainsFunc(sources, func(source int) bool {
		i := r.index(source)
		return i < len(r.typed) && r.typed[i]
	})
}

// workspace is what one reader keeps between values.
type workspace struct {
	made    []byte // text that is not in the file as it stands; it lasts for a batch
	timings []timing
	starts  []int
}

// keep returns a copy of text that lasts for the batch.
func (w *workspace) keep(text []byte) []byte {
	w.made = append(w.made, text...)
	return slices.Clip(w.made[len(w.made)-len(text):])
}
