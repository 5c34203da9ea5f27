package convert

import (
	"reflect"
	"slices"
	"strings"
)

// Extend returns base with the settings of f laid over it. A field that both have keeps those of
// its settings that f does not give, and new fields come last.
func (f Format) Extend(base Format) Format {
	if f.Type == standardType && base.Type != standardType {
		base = base.asStandard()
	}
	merged := base
	overlay(&merged, f)
	merged.Extends, merged.Fields = "", slices.Clone(base.Fields)
	if f.Type != "" && f.Type != base.Type {
		merged.dropForeignSettings(f)
	}
	addsColumn := false
	for _, field := range f.Fields {
		if len(merged.Pick) > 0 && !field.Hidden && !slices.Contains(merged.Pick, Scalar(field.Name)) {
			merged.Pick = append(slices.Clip(merged.Pick), Scalar(field.Name))
		}
		i := slices.IndexFunc(merged.Fields, func(old Field) bool { return old.Name == field.Name })
		if i < 0 {
			merged.Fields, addsColumn = append(merged.Fields, field), addsColumn || field.readsOneColumn()
			continue
		}
		old := &merged.Fields[i]
		if field.hasOrigin() {
			addsColumn = addsColumn || field.readsOneColumn() && (old.Expr != "" || slices.Contains(old.From, groupMark))
			old.From, old.Column, old.Chars, old.Take, old.Occurrence, old.Step = nil, nil, nil, nil, 0, 0
			old.Line, old.Cell, old.Value, old.Expr, old.Pattern, old.Hidden = "", "", "", "", "", false
		}
		overlay(old, field)
	}
	// Whoever names columns wants them side by side, and not one record for each of the rest.
	if addsColumn && len(f.Unpivot) == 0 && slices.Equal(base.Unpivot, List{"*"}) {
		merged.Unpivot = List{"none"}
	}
	return merged
}

// dropForeignSettings clears what the type does not take, unless own sets it.
func (f *Format) dropForeignSettings(own Format) {
	for setting, value := range reflect.ValueOf(f).Elem().Fields() {
		if !kinds[f.Type].takes(keyOf(setting)) && setting.Name != "Extends" {
			value.Set(reflect.ValueOf(own).FieldByIndex(setting.Index))
		}
	}
}

func overlay[T any](base *T, over T) {
	for setting, value := range reflect.ValueOf(over).Fields() {
		if !value.IsZero() {
			reflect.ValueOf(base).Elem().FieldByIndex(setting.Index).Set(value)
		}
	}
}

func (f Field) hasOrigin() bool {
	return len(f.From)+len(f.Column)+len(f.Chars)+len(f.Take) > 0 || f.Line+f.Cell+f.Value+f.Expr != ""
}

func (f Field) readsOneColumn() bool {
	byGroup := slices.ContainsFunc(f.From, func(name Scalar) bool { return strings.Contains(string(name), groupMark) })
	return len(f.Take) == 0 && f.Line+f.Cell+f.Value+f.Expr == "" && !byGroup && !f.Hidden
}

// narrow returns the format that c was compiled from, without the fields that `pick` or
// `unpivot: none` leave out. Those that others need, or that check the sender, are only hidden.
func (c *Converter) narrow(f Format) (Format, *SettingError) {
	none := f.unpivotsNone()
	for _, name := range f.Pick {
		if !slices.ContainsFunc(f.Fields, func(field Field) bool { return field.Name == string(name) }) {
			return f, badSetting("pick", "there is no field %q", name)
		}
	}
	needed := make([]bool, len(c.fields))
	if c.where != nil {
		for _, i := range c.where.uses {
			needed[i] = true
		}
	}
	var kept Fields
	specs := f.Fields
	for i, fd := range slices.Backward(c.fields) {
		if fd.fact != nil {
			continue
		}
		spec := specs[len(specs)-1]
		specs = specs[:len(specs)-1]
		if len(f.Pick) > 0 {
			spec.Hidden = !slices.Contains(f.Pick, Scalar(spec.Name))
		}
		// Beside "*", a field that is left out still keeps its column from being a group.
		claims := c.unpivotsOthers && fd.level == perRow
		if none && fd.level == perGroup || spec.Hidden && !needed[i] && !claims && fd.sender == nil && !fd.bound {
			continue
		}
		for _, used := range fd.uses {
			needed[used] = true
		}
		kept = append(kept, spec)
	}
	slices.Reverse(kept)
	if f.Fields, f.Pick = kept, nil; none {
		f.Unpivot = nil
	}
	return f, nil
}
