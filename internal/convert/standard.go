package convert

import (
	"slices"
	"strings"
)

// standardType is the type of the standard record document.
const standardType = "records"

// asStandard returns the format of the document that holds the records of f. Its values have been
// converted, so only the checks are left of each field, and any binding to the sender.
func (f Format) asStandard() Format {
	c, err := Compile(f)
	if err != nil {
		return f
	}
	standard := Format{Type: standardType}
	for _, i := range c.shown {
		fd := &c.fields[i]
		spec := f.Fields[slices.IndexFunc(f.Fields, func(spec Field) bool { return spec.Name == fd.Name })]
		if !fd.bound && !slices.Equal(spec.Take, List{notedSenderFact}) {
			spec = Field{Name: spec.Name, Type: spec.Type, Sender: spec.Sender, Required: spec.Required, Min: spec.Min, Max: spec.Max}
		}
		if spec.Hidden = false; fd.zone != nil && fd.Type == Time && spec.Min+spec.Max != "" {
			spec.Zone = Scalar(fd.zone.String())
		}
		standard.Fields = append(standard.Fields, spec)
	}
	return standard
}

// StaysBound reports whether the standard record document of f is held to its sender as a file is,
// in a table with some key or none. A document brings its values ready made, so a binding that
// reaches them only through some other field would be lost.
func (f Format) StaysBound(key []string) bool {
	own, kept := f.boundFields(), f.asStandard().boundFields()
	keyIsBound := len(key) == 0 || slices.ContainsFunc(key, func(name string) bool { return slices.Contains(kept, name) })
	filtered := strings.Contains(string(f.Where), senderFact)
	return !filtered && slices.Equal(own, kept) && (keyIsBound || !f.derivesFromSender(key))
}

// derivesFromSender reports whether one of some fields is made from the sender, or from a field that is checked against it.
func (f Format) derivesFromSender(names []string) bool {
	c, err := Compile(f)
	if err != nil {
		return false
	}
	derived := make([]bool, len(c.fields))
	for i, fd := range c.fields {
		derived[i] = fd.sender != nil || fd.fact != nil && (fd.Name == senderFact || fd.Name == notedSenderFact) ||
			slices.ContainsFunc(fd.uses, func(used int) bool { return derived[used] })
		if derived[i] && slices.Contains(names, fd.Name) {
			return true
		}
	}
	return false
}

// Unbinds reports whether f, by extending base, would read documents from any sender where base binds its files.
func (f Format) Unbinds(base Format) bool {
	return f.Type == standardType && base.Type != standardType && len(f.boundFields()) == 0 && !base.StaysBound(nil)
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
