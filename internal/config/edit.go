package config

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	"dxp/fault"
	"dxp/internal/convert"
)

// Edit sets or removes one entry.
type Edit struct {
	Section, Name string
	// Value is the whole entry: of the section's own type, such as an App, or as YAML. Nil removes it.
	Value any
	// New refuses to replace an entry.
	New bool
}

// YAML is an entry's settings as a person writes them, without its name.
type YAML string

// Edit returns the state after edits, all or none. It leaves what files held when they were applied,
// so applying those again undoes nothing. Relative paths start at the folder of beside.
func (s State) Edit(beside string, edits ...Edit) (State, []Change, error) {
	found, live := &problems{root: &value{Shape: mapping}}, s.Document().tree()
	sections, written := live.byKey(), map[string]*value{}
	for _, e := range edits {
		if err := e.check(sections[e.Section]); err != nil {
			return s, nil, err
		}
		if e.Value == nil {
			continue
		}
		if written[e.Section] == nil {
			written[e.Section] = &value{Key: e.Section, Shape: mapping}
			found.root.Children = append(found.root.Children, written[e.Section])
		}
		entry := e.entry(found)
		if entry == nil {
			return s, nil, found.err()
		}
		written[e.Section].Children = append(written[e.Section].Children, entry)
	}
	file := Source{Path: beside}.place(found)
	placed := file.tree().byKey()
	for _, section := range live.Children {
		section.Children = append(slices.DeleteFunc(section.Children, func(entry *value) bool {
			return slices.ContainsFunc(edits, func(e Edit) bool { return e.Section == section.Key && e.Name == entry.Key })
		}), placed[section.Key].Children...)
	}
	return s.become(live, file, found)
}

func (e Edit) check(section *value) error {
	if section == nil {
		return fault.New(fault.Invalid, "the configuration has no section %s", quote(e.Section))
	}
	exists := slices.ContainsFunc(section.Children, func(entry *value) bool { return entry.Key == e.Name })
	if exists && e.New {
		return fault.New(fault.Conflict, "%s has an entry %s already: choose another name", e.Section, quote(e.Name))
	} else if !exists && e.Value == nil {
		return fault.New(fault.NotFound, "%s has no entry %s", e.Section, quote(e.Name))
	}
	return nil
}

// entry returns nil for text that is not YAML.
func (e Edit) entry(found *problems) *value {
	text, isText := e.Value.(YAML)
	if !isText {
		return encode(e.Name, reflect.ValueOf(e.Value))
	}
	entry := readYAML([]byte(text), found)
	if entry != nil {
		entry.Key = e.Name
	}
	return entry
}

// Replace is Apply with prune for a text that is no file, such as an editor's.
func (s State) Replace(src Source) (State, []Change, error) {
	found := &problems{}
	file := src.decode(found)
	if file == nil {
		return s, nil, found.err()
	} else if found.root.Shape == empty {
		found.atLine(0, "the text is empty, and would remove everything: write {} if you mean that")
	}
	return s.become(file.tree(), file, found)
}

// RollBack returns the state with an earlier document, which must still pass every check.
func (s State) RollBack(to *Document) (State, []Change, error) {
	return s.become(to.tree(), to, &problems{})
}

// become returns the state whose document is merged, in which file is what has just been written.
func (s State) become(merged *value, file *Document, found *problems) (State, []Change, error) {
	doc, err := s.resolve(merged, file, found)
	if err != nil {
		return s, nil, err
	}
	return State{doc: doc, applied: s.applied}, changes(s.Document().tree(), doc.tree()), nil
}

// Marshal returns the document alone, for UnmarshalState.
func (d *Document) Marshal() ([]byte, error) { return State{doc: d}.Marshal() }

// Entry returns an entry's settings for an editor, as safe as Export, or "" if there is none.
func (d *Document) Entry(section, name string) YAML {
	entry := d.safeTree().byKey()[section].byKey()[name]
	if entry == nil {
		return ""
	} else if entry.Shape != mapping || len(entry.Children) == 0 {
		return YAML(flow(entry) + "\n")
	}
	var text strings.Builder
	for _, line := range entryLines(entry.Children...) {
		text.WriteString(strings.TrimPrefix(line, entryIndent) + "\n")
	}
	return YAML(text.String())
}

const entryIndent = "  "

func entryLines(values ...*value) []string {
	var out bytes.Buffer
	for _, v := range values {
		if v != nil {
			writeBlock(&out, v, entryIndent)
		}
	}
	return strings.FieldsFunc(out.String(), func(r rune) bool { return r == '\n' })
}

// Difference is a change with the entry's lines, as safe as Export. Each starts with +, - or a space.
type Difference struct {
	Change
	Lines []string `json:"lines"`
}

// Diff returns the entries that differ, in the document's order. One in which only a hidden password
// differs has no line with + or -.
func Diff(before, after *Document) (all []Difference) {
	index := func(d *Document) map[string]map[string]*value {
		sections := map[string]map[string]*value{}
		for _, section := range d.safeTree().Children {
			sections[section.Key] = section.byKey()
		}
		return sections
	}
	old, now := index(before), index(after)
	for _, c := range changes(before.tree(), after.tree()) {
		all = append(all, Difference{c, diffLines(entryLines(old[c.Section][c.Name]), entryLines(now[c.Section][c.Name]))})
	}
	return all
}

// diffLines takes time in step with its input. It is always right, if not always the shortest.
func diffLines(before, after []string) (lines []string) {
	toCome := map[string]int{}
	for _, line := range after {
		toCome[line]++
	}
	for len(before)+len(after) > 0 {
		if len(before) > 0 && toCome[before[0]] == 0 {
			lines, before = append(lines, "-"+before[0]), before[1:]
			continue
		}
		mark := "+"
		if len(before) > 0 && before[0] == after[0] {
			mark, before = " ", before[1:]
		}
		toCome[after[0]]--
		lines, after = append(lines, mark+after[0]), after[1:]
	}
	return lines
}

// TryFormat returns a draft of a format as Format would if it were stored, whatever it would mean for the loads.
func (d *Document) TryFormat(name string, settings YAML) (convert.Format, error) {
	state, _, err := State{doc: &Document{Formats: d.Formats}}.Edit("", Edit{Section: "formats", Name: name, Value: settings})
	if err != nil {
		return convert.Format{}, err
	}
	return state.Document().Format(name)
}

// Section is a kind of entry, and the names of those that there are, in order.
type Section struct {
	Name    string
	Entries []string
}

// Sections returns every section, in the document's order.
func (d *Document) Sections() (all []Section) {
	for _, settings := range d.tree().Children {
		section := Section{Name: settings.Key}
		for _, entry := range settings.Children {
			section.Entries = append(section.Entries, entry.Key)
		}
		all = append(all, section)
	}
	return all
}
