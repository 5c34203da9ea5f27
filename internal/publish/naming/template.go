// Package naming turns templates, and what senders have called their files, into names that are safe
// on any file system.
package naming

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"
)

const defaultLayout = "%Y%m%d-%H%M%S"

// Values are what a template's fields stand for.
type Values struct {
	Name        string // a relative path
	ID          string
	Sender      string
	Publication string
	Time        time.Time
	Properties  map[string]any
}

// Template is text with fields such as {name} or {time:%Y%m%d}.
type Template []func(*Values) string

// Parse reads a template.
func Parse(text string) (t Template, err error) {
	for rest := text; rest != ""; {
		literal, after, opens := strings.Cut(rest, "{")
		written, next, closes := strings.Cut(after, "}")
		if opens != closes || strings.Contains(literal, "}") {
			return nil, fmt.Errorf("the braces in %.100q do not pair up", text)
		}
		t, rest = append(t, func(*Values) string { return literal }), next
		if opens {
			fill := field(written)
			if fill == nil {
				return nil, fmt.Errorf("{%.100s} is not a field: write {name}, {base}, {stem}, {ext}, {id}, {sender}, {publication}, {time:%%Y%%m%%d} or {property:KEY}", written)
			}
			t = append(t, fill)
		}
	}
	return t, nil
}

func field(written string) func(*Values) string {
	switch kind, argument, _ := strings.Cut(written, ":"); {
	case kind == "time":
		return func(v *Values) string { return timefmt.Format(v.Time, cmp.Or(argument, defaultLayout)) }
	case kind == "property" && argument != "":
		return func(v *Values) string {
			if v.Properties[argument] == nil {
				return ""
			}
			return strings.ReplaceAll(fmt.Sprint(v.Properties[argument]), "/", "_")
		}
	}
	return map[string]func(*Values) string{
		"name":        func(v *Values) string { return v.Name },
		"base":        func(v *Values) string { return path.Base(v.Name) },
		"stem":        func(v *Values) string { return strings.TrimSuffix(path.Base(v.Name), path.Ext(v.Name)) },
		"ext":         func(v *Values) string { return path.Ext(v.Name) },
		"id":          func(v *Values) string { return v.ID },
		"sender":      func(v *Values) string { return v.Sender },
		"publication": func(v *Values) string { return v.Publication },
	}[written]
}

// Text fills the template in.
func (t Template) Text(v *Values) string {
	var text strings.Builder
	for _, part := range t {
		text.WriteString(part(v))
	}
	return text.String()
}

// Path fills the template in, and makes that a safe relative path. The id stands in for an empty one.
func (t Template) Path(v *Values) string { return cmp.Or(Safe(t.Text(v)), v.ID) }
