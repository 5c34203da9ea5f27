package convert

import (
	"slices"
	"strings"
)

// standardType is the type of the standard record document.
const standardType = "records"

// lineage is how a compiled field stands to the sender.
type lineage struct {
	derived bool // it is made from the sender, or from a field that is checked against it
	remade  bool // and from nothing that a document lacks, so it is worked out again
	known   bool // the reader of a document has it
}

func (c *Converter) lineages() []lineage {
	all := make([]lineage, len(c.fields))
	for i, fd := range c.fields {
		if fd.fact != nil {
			isSender := fd.Name == senderFact || fd.Name == notedSenderFact
			all[i] = lineage{derived: isSender, known: isSender}
			continue
		}
		follows := slices.ContainsFunc(fd.uses, func(used int) bool { return all[used].derived })
		lacks := slices.ContainsFunc(fd.uses, func(used int) bool { return !all[used].known })
		remade := follows && !lacks && (len(fd.takes) > 0 || fd.formula != nil)
		all[i] = lineage{derived: follows || fd.sender != nil, remade: remade, known: remade || slices.Contains(c.shown, i)}
	}
	return all
}

// asStandard returns the format of the document that holds the records of f. Its values have been
// converted, so only the checks are left of each field, and what ties it to the sender.
func (f Format) asStandard() Format {
	c, err := Compile(f)
	if err != nil {
		return f
	}
	standard := Format{Type: standardType}
	for i, line := range c.lineages() {
		fd := &c.fields[i]
		if fd.fact != nil || !line.known {
			continue
		}
		spec := f.Fields[slices.IndexFunc(f.Fields, func(spec Field) bool { return spec.Name == fd.Name })]
		if !fd.bound && !line.remade {
			spec = Field{Name: spec.Name, Type: spec.Type, Sender: spec.Sender, Required: spec.Required, Min: spec.Min, Max: spec.Max}
		}
		needsZone := spec.Min+spec.Max != "" || line.remade && spec.ZoneFrom == ""
		if spec.Hidden = !slices.Contains(c.shown, i); fd.zone != nil && fd.Type == Time && needsZone {
			spec.Zone = Scalar(fd.zone.String())
		}
		standard.Fields = append(standard.Fields, spec)
	}
	return standard
}

// StaysBound reports whether the standard record document of f is held to its sender as a file is,
// in a table with some key or none. A binding that needs what only the file has would be lost.
func (f Format) StaysBound(key []string) bool {
	standard := f.asStandard()
	keyIsBound := len(key) == 0 || standard.tiesToSender(key, false)
	filtered := strings.Contains(string(f.Where), senderFact)
	return !filtered && slices.Equal(f.boundFields(), standard.boundFields()) && (keyIsBound || !f.tiesToSender(key, true))
}

// tiesToSender reports whether one of some fields is made from the sender, or from a field that is
// checked against it. With orFilter, it is enough that `where` looks at such a field.
func (f Format) tiesToSender(names []string, orFilter bool) bool {
	c, err := Compile(f)
	if err != nil {
		return false
	}
	for i, line := range c.lineages() {
		named := c.fields[i].fact == nil && slices.Contains(names, c.fields[i].Name)
		if line.derived && (named || orFilter && c.where != nil && slices.Contains(c.where.uses, i)) {
			return true
		}
	}
	return false
}

// Unbinds reports whether f, by extending base, would read documents from any sender where base
// binds its files, in a table with some key or none.
func (f Format) Unbinds(base Format, key ...string) bool {
	if f.Type != standardType || base.Type == standardType || base.StaysBound(key) {
		return false
	} else if len(key) > 0 {
		return base.tiesToSender(key, true) && !f.Extend(base).tiesToSender(key, false)
	}
	return len(f.boundFields()) == 0
}

func (f Format) boundFields() (names []string) {
	for _, field := range f.Fields {
		taken := slices.Contains(field.Take, senderFact) || slices.Contains(field.Take, notedSenderFact)
		if taken || field.Sender != "" || strings.Contains(string(field.Expr), senderFact) {
			names = append(names, field.Name)
		}
	}
	slices.Sort(names)
	return names
}
