package config

import (
	"bytes"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/token"
)

// exportWidth is the longest entry that an export writes on one line.
const exportWidth = 100

// Export returns YAML that Apply takes back with no changes. Variables stay as they were written,
// and a password that was written out is hidden.
func (d *Document) Export() ([]byte, error) {
	var out bytes.Buffer
	for _, section := range d.safeTree().Children {
		if len(section.Children) > 0 {
			writeBlock(&out, section, "")
		}
	}
	return out.Bytes(), nil
}

// safeTree is tree with the passwords hidden.
func (d *Document) safeTree() *value {
	safe := *d
	safe.Databases = make(map[string]string, len(d.Databases))
	for name, written := range d.Databases {
		safe.Databases[name] = HidePasswords(written)
	}
	safe.Bridges = withPasswordsHidden(d.Bridges)
	safe.hideTransferPasswords()
	return safe.tree()
}

// tree returns the document in its standard form: every section, entries sorted by name, and only
// the settings that are set. Two documents mean the same if their trees are equal.
func (d *Document) tree() *value {
	root, doc := &value{Shape: mapping}, reflect.ValueOf(d).Elem()
	for _, section := range settingsOf(doc.Type()) {
		root.Children = append(root.Children, encode(section.key, doc.FieldByIndex(section.index)))
	}
	return root
}

// encode is the reverse of decode.
func encode(key string, source reflect.Value) *value {
	v := &value{Key: key, Shape: mapping}
	switch source.Kind() {
	case reflect.Pointer:
		return encode(key, source.Elem())
	case reflect.Struct:
		for _, s := range settingsOf(source.Type()) {
			if field := source.FieldByIndex(s.index); !field.IsZero() {
				v.Children = append(v.Children, encode(s.key, field))
			}
		}
	case reflect.Map:
		for name, entry := range source.Seq2() {
			v.Children = append(v.Children, encode(name.String(), entry))
		}
		slices.SortFunc(v.Children, func(a, b *value) int { return strings.Compare(a.Key, b.Key) })
	case reflect.Slice:
		name, named := nameField(source.Type())
		for _, item := range source.Seq2() {
			child := encode("", item)
			if named {
				child.Key = item.Field(name).String()
			}
			v.Children = append(v.Children, child)
		}
		if !named {
			v.Shape = list
		}
	default:
		v.Shape, v.Text, v.bare = scalar, fmt.Sprint(source.Interface()), source.Kind() != reflect.String
	}
	return v
}

func writeBlock(out *bytes.Buffer, v *value, indent string) {
	start := indent + yamlText(v.Key) + ":"
	nested := slices.ContainsFunc(v.Children, func(child *value) bool { return child.Shape == mapping })
	if indent != "" && !nested {
		if line := start + " " + flow(v); v.Shape != mapping || len(v.Children) == 0 || len(line) <= exportWidth {
			out.WriteString(line + "\n")
			return
		}
	}
	out.WriteString(start + "\n")
	for _, child := range v.Children {
		writeBlock(out, child, indent+"  ")
	}
}

// flow writes v on one line.
func flow(v *value) string {
	items := make([]string, len(v.Children))
	for i, child := range v.Children {
		if items[i] = flow(child); v.Shape == mapping {
			items[i] = yamlText(child.Key) + ": " + items[i]
		}
	}
	switch {
	case v.Shape == mapping:
		return "{" + strings.Join(items, ", ") + "}"
	case v.Shape == list:
		return "[" + strings.Join(items, ", ") + "]"
	case v.bare:
		return v.Text
	}
	return yamlText(v.Text)
}

var plainText = regexp.MustCompile(`^[\pL_/][\pL\pN_/.-]*$`)

// yamlText quotes whatever any YAML reader might take for something other than text.
func yamlText(text string) string {
	if plainText.MatchString(text) && !token.IsNeedQuoted(text) {
		return text
	}
	return strconv.Quote(text)
}
