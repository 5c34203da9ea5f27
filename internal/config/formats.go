package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"dxp/internal/convert"
	"dxp/internal/convert/builtin"
)

// builtinFormats are each read when they are first asked for.
var builtinFormats = func() map[string]func() convert.Format {
	formats := map[string]func() convert.Format{}
	for _, name := range builtin.Names() {
		formats[name] = sync.OnceValue(func() convert.Format { return readBuiltin(name) })
	}
	return formats
}()

// readBuiltin reads it as any configuration is read.
func readBuiltin(name string) (f convert.Format) {
	text, _ := builtin.Definition(name)
	found := &problems{file: name}
	if found.root = readYAML(text, found); found.root != nil {
		f = decodeDocument(found.root, found).Formats[name]
	}
	if err := found.err(); err != nil {
		panic(fmt.Sprint("config: a built-in format is not valid: ", err))
	}
	return f
}

// FormatNames lists the formats that can be named, built-in ones too, in order.
func (d *Document) FormatNames() []string {
	names := slices.AppendSeq(builtin.Names(), maps.Keys(d.Formats))
	slices.Sort(names)
	return slices.Compact(names)
}

// Format returns a format, with those that it extends laid under it. One of the document's own
// hides a built-in one of the same name.
func (d *Document) Format(name string) (convert.Format, error) { return d.formatBelow(name, nil) }

func (d *Document) formatBelow(name string, above []string) (convert.Format, error) {
	f, own := d.Formats[name]
	if !own || slices.Contains(above, name) {
		if read, found := builtinFormats[name]; found {
			return read(), nil
		} else if own {
			return f, fmt.Errorf("the formats %s extend each other in a circle", strings.Join(above, ", "))
		}
		return f, fmt.Errorf("there is no format %s; there are %s", quote(name), strings.Join(d.FormatNames(), ", "))
	}
	// To name a built-in format as the type can mean nothing else.
	if _, found := builtin.Definition(f.Type); found && f.Extends == "" && (len(f.Fields) == 0 || !slices.Contains(convert.Types(), f.Type)) {
		base := builtinFormats[f.Type]()
		f.Type = ""
		return f.Extend(base), nil
	}
	if f.Extends == "" {
		return f, nil
	}
	base, err := d.formatBelow(f.Extends, append(above, name))
	if err == nil && f.Unbinds(base) {
		err = fmt.Errorf("a standard record document would escape the way %s is bound to its sender: set `sender` or `take: sender` on a field that is not hidden", quote(f.Extends))
	}
	return f.Extend(base), err
}

// Converter compiles the format of a name.
func (d *Document) Converter(name string) (*convert.Converter, error) {
	f, err := d.Format(name)
	if err != nil {
		return nil, err
	}
	return convert.Compile(f)
}

func (c checker) format(at path, f convert.Format) {
	for _, field := range f.Fields {
		c.unreserved(at.to("fields", field.Name), field.Name)
	}
	if c.wasMisread(at) {
		return
	}
	_, err := c.doc.Converter(at[1])
	if bad, ok := errors.AsType[*convert.SettingError](err); ok {
		c.at(at.to(bad.Path...), "%s", bad.Message)
	} else if err != nil {
		c.at(at.to("extends"), "%v", err)
	}
}

// formatNamed checks that a setting names a format.
func (c checker) formatNamed(at path, name string) {
	if _, found := builtin.Definition(name); !found {
		reference(c, at, "format", name, c.doc.Formats)
	}
}

// fieldsOf returns the names of a format's fields, or none if it has a problem of its own.
func (c checker) fieldsOf(format string) (names []string) {
	if converter, err := c.doc.Converter(format); err == nil {
		for _, column := range converter.Columns() {
			names = append(names, column.Name)
		}
	} else if f := c.doc.Formats[format]; f.Extends == "" {
		for _, field := range f.Fields {
			names = append(names, field.Name)
		}
	}
	return names
}
