package convert

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// source is a column that a field reads.
type source struct {
	name       string
	folded     string
	occurrence int // which of several with this name, from 1; 0 if there must be just one
	position   int // from 1; 0 if it goes by name
	optional   bool
}

func (s source) named() bool { return s.position == 0 }

// groupMark stands in a name for the label of each group.
const groupMark = "{group}"

// compileOrigin works out where a field's text comes from.
func (c *Converter) compileOrigin(fd *rule, spec Field) (err *SettingError) {
	if spec, err = withCellPlaced(spec); err != nil {
		return err
	}
	given, err := originOf(spec)
	if err != nil {
		return err
	}
	if given == "" && spec.Line == "" {
		given, spec.From = "from", List{Scalar(spec.Name)}
	}
	readsCells := given == "from" || given == "column" || given == "chars"
	switch {
	case spec.Occurrence > 0 && (given != "from" || c.shape == addressed) || spec.Occurrence < 0:
		return badSetting("occurrence", "counts the columns with the name in `from`, starting at 1")
	case spec.Step != 0 && (given != "column" && given != "chars" || len(c.groups) == 0 || spec.Line != ""):
		return badSetting("step", "needs `column` or `chars` here, and a list of groups in the format's `unpivot`")
	case spec.Line != "" && given != "" && !readsCells:
		return badSetting("line", "cannot go with `%s`", given)
	case spec.Pattern != "" && given == "value":
		return badSetting("pattern", "cannot go with `value`")
	}
	if fd.extract, err = compileExtraction(spec); err != nil {
		return err
	}
	switch {
	case spec.Line != "":
		return c.compileTop(fd, spec)
	case readsCells:
		return c.compileSources(fd, spec)
	case given == "expr":
		if fd.formula, err = c.compileFormula("expr", spec.Expr); err == nil {
			fd.uses = slices.Clone(fd.formula.uses)
		}
		return err
	}
	return c.compileTakes(fd, spec.Take)
}

// originOf returns the one setting that says where a field's text comes from, or "".
func originOf(spec Field) (given string, err *SettingError) {
	for _, way := range []struct {
		key string
		set bool
	}{
		{"from", len(spec.From) > 0}, {"column", len(spec.Column) > 0}, {"chars", len(spec.Chars) > 0},
		{"value", spec.Value != ""}, {"take", len(spec.Take) > 0}, {"expr", spec.Expr != ""},
	} {
		if way.set && given != "" {
			return "", badSetting(way.key, "give only one of from, column, chars, cell, value, take and expr")
		} else if way.set {
			given = way.key
		}
	}
	return given, nil
}

// compileTakes links a field to the others whose text it takes.
func (c *Converter) compileTakes(fd *rule, names List) *SettingError {
	for _, name := range names {
		i, err := c.input("take", string(name))
		if err != nil {
			return err
		}
		fd.takes, fd.uses = append(fd.takes, i), append(fd.uses, i)
		if c.fields[i].fact != nil && c.fields[i].Name == senderFact {
			fd.bound, fd.checked = true, true
			if fd.extract != nil { // station-(.*) must not find a station in no-station-7
				fd.extract.pattern = anchored(fd.extract.pattern)
			}
		}
	}
	return nil
}

// compileSources lists the cells that a field reads, in each group if they differ.
func (c *Converter) compileSources(fd *rule, spec Field) (err *SettingError) {
	marked := slices.ContainsFunc(spec.From, func(name Scalar) bool { return strings.Contains(string(name), groupMark) })
	switch {
	case !marked && spec.Step == 0:
		if fd.sources, err = c.sourcesOf(fd, spec, 0); fd.top == nil {
			fd.level = perRow
		}
		return err
	case !c.unpivots():
		return badSetting("from", "%s needs `unpivot` in the format", groupMark)
	case c.unpivotsOthers && !slices.Equal(spec.From, List{groupMark}):
		return badSetting("from", "with `unpivot: \"*\"`, write just %q for the group's column", groupMark)
	case c.unpivotsOthers:
		fd.byGroup = [][]int{{groupColumn}}
	}
	fd.level = perGroup
	for group := range c.groups {
		sources, err := c.sourcesOf(fd, spec, group)
		if err != nil {
			return err
		}
		fd.byGroup = append(fd.byGroup, sources)
	}
	return nil
}

func (c *Converter) sourcesOf(fd *rule, spec Field, group int) (sources []int, _ *SettingError) {
	switch {
	case c.shape == listed:
		return nil, badSetting("take", "a catalogue does not look into the file, so a field needs `take`, such as file.name")
	case c.shape == fixed && len(spec.Chars) == 0:
		return nil, badSetting("chars", "a field of a fixed-width format needs its characters, such as 14-19")
	case c.shape != fixed && len(spec.Chars) > 0:
		return nil, badSetting("chars", "needs a format of `type: fixed`; here, cut a cell with `pattern`")
	case c.shape == addressed && len(spec.Column) > 0:
		return nil, badSetting("column", "the type %s has no columns; use `from`", c.typeName)
	}
	add := func(s source) {
		s.optional = spec.Optional
		sources = append(sources, c.addSource(s))
	}
	for _, written := range spec.From {
		name := string(written)
		if group < len(c.groups) {
			name = strings.ReplaceAll(name, groupMark, string(c.groups[group]))
		}
		s, err := c.sourceNamed(name, spec)
		if err != nil {
			return nil, err
		}
		add(s)
	}
	shift := int(min(int64(group)*int64(spec.Step), maxRowBytes))
	for _, text := range spec.Column {
		n, err := parseColumn(text, shift)
		if err != nil {
			return nil, err
		}
		if c.shape == matched && n > c.pattern.NumSubexp() {
			return nil, badSetting("column", "`pattern` has only %d groups", c.pattern.NumSubexp())
		}
		add(source{position: n})
	}
	for _, text := range spec.Chars {
		s, err := parseSpan(text, shift)
		if err != nil {
			return nil, err
		}
		s.whole = fd.isNumber() && !c.ragged
		add(source{position: c.fixed.add(s)})
	}
	if len(c.sources) > 4*maxColumns {
		return nil, badSetting("from", "the fields read more than the limit of %d cells of a row", 4*maxColumns)
	}
	return sources, nil
}

func (c *Converter) sourceNamed(name string, spec Field) (source, *SettingError) {
	switch folded := foldName([]byte(name)); {
	case folded == "":
		return source{}, badSetting("from", "a name is empty; read a column that has no name with `column`")
	case c.shape == matched && c.pattern.SubexpIndex(name) < 0:
		return source{}, badSetting("from", "`pattern` has no group (?P<%s>...); name one so, or give a group's number in `column`", name)
	case c.shape == matched:
		return source{position: c.pattern.SubexpIndex(name)}, nil
	case c.shape != addressed:
		return source{name: name, folded: folded, occurrence: spec.Occurrence}, nil
	}
	if !slices.Contains(c.wanted, name) {
		c.wanted, c.wantedBy = append(c.wanted, name), append(c.wantedBy, spec.Name)
	}
	return source{position: slices.Index(c.wanted, name) + 1}, nil
}

func (m *mapping) addSource(s source) int {
	if i, known := m.indexOf[s]; known {
		return i
	}
	m.indexOf[s], m.sources = len(m.sources), append(m.sources, s)
	if s.named() {
		m.spelt[s.name] = true
	}
	if !s.optional {
		if m.minCells = max(m.minCells, s.position); s.named() {
			m.names++
		}
	}
	return len(m.sources) - 1
}

func parseColumn(text Scalar, shift int) (int, *SettingError) {
	n, err := strconv.Atoi(string(text))
	if err != nil || n < 1 || n > maxColumns-shift {
		return 0, badSetting("column", "%q is not a position from 1 to %d; a name goes in `from`", text, maxColumns)
	}
	return n + shift, nil
}

// withCellPlaced turns a `cell` such as B3 into its line and column.
func withCellPlaced(spec Field) (Field, *SettingError) {
	if spec.Cell == "" {
		return spec, nil
	}
	name := strings.ToUpper(string(spec.Cell))
	digits := strings.TrimLeft(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	letters := strings.TrimSuffix(name, digits)
	if n, err := strconv.Atoi(digits); err != nil || n < 1 || n > maxPreambleLines || letters == "" || len(letters) > 2 ||
		spec.Line != "" || len(spec.Column) > 0 {
		return spec, badSetting("cell", "must name a cell above the rows, such as B3, in place of `line` and `column`")
	}
	column := 0
	for _, letter := range letters {
		column = column*26 + int(letter-'A') + 1
	}
	spec.Line, spec.Column = Scalar(digits), List{Scalar(strconv.Itoa(column))}
	return spec, nil
}

func (m *mapping) unpivots() bool { return len(m.groups) > 0 || m.unpivotsOthers }

func (f Format) unpivotsNone() bool { return slices.Equal(f.Unpivot, List{"none"}) }

func (c *Converter) compileGroups(f Format) *SettingError {
	c.lastGroupCell, c.ragged, c.keepsEmpty = -1, f.Ragged, f.EmptyGroups == "keep"
	if !slices.Contains(List{"", "skip", "keep"}, f.EmptyGroups) {
		return badSetting("empty_groups", "must be skip or keep")
	}
	if slices.Equal(f.Unpivot, List{"*"}) {
		if c.unpivotsOthers = true; !c.takes("header") {
			return badSetting("unpivot", `"*" takes the names of a header, and the type %s has none`, c.typeName)
		}
		return nil
	}
	for _, label := range f.Unpivot {
		first, last, isRange := strings.Cut(string(label), "..")
		from, fromErr := strconv.ParseUint(first, 10, 30)
		to, toErr := strconv.ParseUint(last, 10, 30)
		if !isRange || fromErr != nil || toErr != nil {
			c.groups = append(c.groups, []byte(label))
			continue
		}
		if to < from || len(c.groups)+int(to-from) >= maxColumns {
			return badSetting("unpivot", "%q must count upwards, to at most %d groups in all", label, maxColumns)
		}
		for n := from; n <= to; n++ {
			c.groups = append(c.groups, fmt.Appendf(nil, "%0*d", len(first), n))
		}
	}
	if len(c.groups) > maxColumns {
		return badSetting("unpivot", "lists more than the limit of %d groups", maxColumns)
	}
	return nil
}

// extraction takes a part of a field's text.
type extraction struct {
	pattern  *regexp.Regexp
	mismatch error
}

func compileExtraction(spec Field) (*extraction, *SettingError) {
	pattern, err := compilePattern("pattern", spec.Pattern)
	if pattern == nil {
		return nil, err
	}
	return &extraction{pattern, fmt.Errorf("does not match the `pattern` %s", spec.Pattern)}, nil
}

// anchored returns a pattern that must match all of a text.
func anchored(pattern *regexp.Regexp) *regexp.Regexp {
	whole, err := regexp.Compile(`\A(?:` + pattern.String() + `)\z`)
	if err != nil { // the pattern ends inside \Q
		return regexp.MustCompile(`\A(?:` + pattern.String() + `\E)\z`)
	}
	return whole
}

// part returns what the pattern's groups match, with spaces between, or the whole match if it has none.
func (e *extraction) part(text []byte, w *workspace) ([]byte, error) {
	groups := e.pattern.FindSubmatch(text)
	switch len(groups) {
	case 0:
		return text, e.mismatch
	case 1, 2:
		return trim(groups[len(groups)-1]), nil
	}
	start := len(w.made)
	for _, group := range groups[1:] {
		if len(group) > 0 {
			w.made = append(append(w.made, group...), ' ')
		}
	}
	return trim(w.made[start:]), nil
}
