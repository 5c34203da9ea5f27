// Package builtin holds the formats that need no definition. Each is an ordinary configuration
// with one format, which has the name of its file.
package builtin

import (
	"embed"
	"strings"
)

//go:embed *.yaml
var files embed.FS

// Names lists the built-in formats in order.
func Names() (names []string) {
	entries, _ := files.ReadDir(".") // an embedded folder can always be read
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".yaml"))
	}
	return names
}

// Definition returns the YAML of a built-in format.
func Definition(name string) (text []byte, found bool) {
	text, err := files.ReadFile(name + ".yaml")
	return text, err == nil
}

// Summary says what a built-in format reads: its opening comment, up to the first colon.
func Summary(name string) string {
	text, _ := Definition(name)
	summary, _, _ := strings.Cut(strings.TrimPrefix(string(text), "# "), "\n")
	summary, _, _ = strings.Cut(summary, ":")
	return summary
}
