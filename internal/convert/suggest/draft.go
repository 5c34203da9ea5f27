package suggest

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// draft is a format in the making. Every trial goes through its text, so what is printed is what was tried.
type draft struct {
	name     string
	settings []setting
	fields   []field
	doubts   []string // those about no one setting

	separator string // as found, whether or not it is a setting
}

// setting is a key with a value in YAML.
type setting struct {
	key, value string
	doubt      string // what the file does not tell, and how to mend the setting
}

type field struct {
	name     string
	settings []setting
	remark   string // such as its unit
	doubt    string
}

// set returns a setting of one value, or a list of several.
func set(key string, values ...string) setting {
	if len(values) == 1 {
		return setting{key: key, value: scalar(values[0])}
	}
	return list(key, values)
}

func list(key string, values []string) setting {
	written := make([]string, len(values))
	for i, value := range values {
		written[i] = scalar(value)
	}
	return setting{key: key, value: "[" + strings.Join(written, ", ") + "]"}
}

func (s setting) doubting(format string, args ...any) setting {
	s.doubt = fmt.Sprintf(format, args...)
	return s
}

// pattern is compiled when it is first used, so that no other command pays for it.
type pattern func() *regexp.Regexp

func lazy(expression string) pattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var plainScalar = lazy(`^(?:[\pL_][\pL\pN_/.-]*|-?(?:0|[1-9]\d{0,8}))$`)

func scalar(text string) string {
	if plainScalar().MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text) // YAML has Go's escapes
}

func (d *draft) add(settings ...setting) { d.settings = append(d.settings, settings...) }

func (d *draft) doubt(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(d.doubts, text) {
		d.doubts = append(d.doubts, text)
	}
}

// render returns the configuration, and the doubts in it.
func (d *draft) render() (text string, doubts []string) {
	var b strings.Builder
	check := func(indent, about, doubt string) {
		if doubt != "" {
			doubts = append(doubts, printable(about+doubt))
			b.WriteString(wrap(indent+"# ", "CHECK: "+printable(doubt)))
		}
	}
	fmt.Fprintf(&b, "formats:\n  %s:\n", scalar(d.name))
	for _, doubt := range d.doubts {
		check("    ", "", doubt)
	}
	for _, s := range slices.SortedStableFunc(slices.Values(d.settings), typeFirst) {
		check("    ", s.key+": ", s.doubt)
		fmt.Fprintf(&b, "    %s: %s\n", s.key, s.value)
	}
	if len(d.fields) > 0 {
		b.WriteString("    fields:\n")
	}
	for _, f := range d.fields {
		check("      ", "field "+f.name+": ", f.doubt)
		parts := make([]string, len(f.settings))
		for i, s := range f.settings {
			parts[i] = s.key + ": " + s.value
		}
		fmt.Fprintf(&b, "      %s: {%s}", scalar(f.name), strings.Join(parts, ", "))
		if f.remark != "" {
			b.WriteString("  # " + printable(f.remark))
		}
		b.WriteString("\n")
	}
	return b.String(), doubts
}

func typeFirst(a, b setting) int {
	first := []string{"type", "extends"}
	return slices.Index(first, b.key) - slices.Index(first, a.key)
}

func wrap(prefix, text string) (wrapped string) {
	const width = 100
	line := prefix
	for word := range strings.FieldsSeq(text) {
		if len(line)+len(word) > width && line != prefix {
			wrapped, line = wrapped+strings.TrimRight(line, " ")+"\n", prefix
		}
		line += word + " "
	}
	return wrapped + strings.TrimRight(line, " ") + "\n"
}

// printable keeps a file's text from ending a comment or steering a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

// maxName leaves room for a number within the 63 bytes of a column in PostgreSQL.
const maxName = 56

var notInName = lazy(`[^\pL\pN\pM]+`)

// slug makes a name that needs no quotes in a query, apart from its script.
func slug(text, otherwise string) string {
	name := strings.Trim(notInName().ReplaceAllString(text, "_"), "_")
	if before, _, bracketed := strings.Cut(text, "("); len(name) > maxName/2 && bracketed && before != "" {
		return slug(before, otherwise)
	}
	if name = strings.TrimRight(strings.ToValidUTF8(name[:min(len(name), maxName)], ""), "_"); name == "" {
		return otherwise
	}
	return name
}

// names hands out names that differ in more than case, as some databases need.
type names map[string]int

func (n names) unique(name string) string {
	for wanted := name; ; name = fmt.Sprintf("%s_%d", wanted, n[strings.ToLower(wanted)]) {
		if n[strings.ToLower(name)] == 0 {
			n[strings.ToLower(name)] = 1
			return name
		}
		n[strings.ToLower(wanted)]++
	}
}
