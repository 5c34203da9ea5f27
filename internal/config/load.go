package config

import (
	"fmt"
	pathpkg "path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"dxp/message"
)

const defaultKeep = 7 * day

// Load says that the files in a queue become rows of a table.
type Load struct {
	Queue      string    `yaml:"queue"` // a bare name once parsed
	Files      []string  `yaml:"files"` // patterns; none takes every file and message
	Format     string    `yaml:"format"`
	Database   string    `yaml:"database"`
	Table      string    `yaml:"table"`
	Key        []string  `yaml:"key"`
	Append     bool      `yaml:"append"`
	MaxRejects *int      `yaml:"max_rejects"` // nil is no limit; 0 is all or nothing
	Keep       *Duration `yaml:"keep"`
}

// Retention returns how long a loaded file stays retrievable; 0 means not at all.
func (l Load) Retention() time.Duration { return l.Keep.or(defaultKeep) }

// Takes reports whether a file of its queue is for this load. Letter case does not count, and a
// pattern without a slash looks only at the name's last part.
func (l Load) Takes(name string) bool {
	name = strings.ToLower(name)
	return len(l.Files) == 0 || slices.ContainsFunc(l.Files, func(pattern string) bool {
		subject := name
		if !strings.Contains(pattern, "/") && name != "" {
			subject = pathpkg.Base(name)
		}
		return doublestar.MatchUnvalidated(strings.ToLower(pattern), subject)
	})
}

func (c checker) load(at path, l Load) {
	if c.required(at, "queue", l.Queue) {
		reference(c, at.to("queue"), "queue", l.Queue, c.readable)
	}
	c.filePatterns(at.to("files"), l.Files)
	if c.required(at, "format", l.Format) {
		c.formatNamed(at.to("format"), l.Format)
	}
	if c.required(at, "database", l.Database) {
		reference(c, at.to("database"), "database", l.Database, c.doc.Databases)
	}
	if c.required(at, "table", l.Table) {
		c.unreserved(at.to("table"), l.Table)
		if err := message.CheckName(l.Table); err != nil {
			c.at(at.to("table"), "%v", err)
		}
	}
	switch {
	case l.Append && len(l.Key) > 0:
		c.at(at.to("append"), "a load has key or append: true, not both: remove one")
	case !l.Append && len(l.Key) == 0 && !c.wasMisread(at):
		c.at(at, "a load needs key, the fields that identify a row, or append: true to keep every row")
	}
	c.key(at.to("key"), l)
}

func (c checker) key(at path, l Load) {
	names := c.fieldsOf(l.Format)
	if len(names) == 0 || len(l.Key) == 0 {
		return // an unknown or empty format has its own problem
	}
	used := make(map[string]bool, len(names))
	for _, name := range names {
		used[name] = false
	}
	for i, name := range l.Key {
		if repeated, known := used[name]; !known {
			c.unknown(at.item(i), "field", name, names)
			continue
		} else if repeated {
			c.at(at.item(i), "%s is in the key twice", quote(name))
		}
		used[name] = true
	}
	if c.doc.unbindsKey(l.Format, l.Key) {
		c.at(at, "a standard record document could name another sender's rows in this key: add a field that has `sender` or `take: sender`")
	}
}

// unbindsKey looks for the place where a format turns into one of documents.
func (d *Document) unbindsKey(format string, key []string) bool {
	resolved, err := d.Format(format)
	for seen := map[string]bool{}; err == nil && !seen[format] && d.Formats[format].Extends != ""; {
		seen[format], format = true, d.Formats[format].Extends
		if base, err := d.Format(format); err == nil && resolved.Unbinds(base, key...) {
			return true
		}
	}
	return false
}

// noLoadTwice catches a load that was renamed in its file, and so would run under both names.
func (c checker) noLoadTwice() {
	first := map[string]string{}
	for name, l := range sorted(c.doc.Loads) {
		work := fmt.Sprintf("%q %q", []string{l.Queue, l.Format, l.Database, l.Table}, l.Files)
		other, taken := first[work]
		if !taken || l.Queue == "" {
			first[work] = name
			continue
		}
		if _, steps := c.locate(path{"loads", name}); steps < 2 {
			name, other = other, name // point at the one that is in the file
		}
		c.at(path{"loads", name, "queue"}, "the load %s puts the same files of queue %s into the same table: remove one, with --prune if it has left the file", quote(other), quote(l.Queue))
	}
}

func (c checker) filePatterns(at path, patterns []string) {
	for i, pattern := range patterns {
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			c.at(at.item(i), "%s is not a file pattern such as *.csv or logs/**", quote(pattern))
		}
	}
}
