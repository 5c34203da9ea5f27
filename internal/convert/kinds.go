package convert

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"dxp/internal/convert/command"
	"dxp/internal/convert/jsonrows"
	"dxp/internal/convert/metar"
	"dxp/internal/convert/rows"
	"dxp/internal/convert/synop"
	"dxp/internal/convert/unpack"
	"dxp/internal/convert/xlsx"
	"dxp/internal/convert/xmlrows"
)

// kinds are the types of format. A reader in a package of its own needs one line here.
var kinds = map[string]kind{
	"csv":        text(delimited, "separator", "quote", "header", "aliases", "ragged"),
	"whitespace": text(spaced, "quote", "header", "aliases", "ragged", "cells"),
	"fixed":      text(fixed, "wide", "ragged"),
	"regex":      text(matched, "pattern", "begin", "end"),
	"json":       readBy(jsonrows.JSON),
	"jsonl":      byLine(jsonrows.Lines),
	"xml":        readBy(xmlrows.XML),
	standardType: readBy(xmlrows.Standard),
	"xlsx":       readBy(xlsx.Sheet),
	"command":    readBy(command.Output),
	"metar":      readBy(metar.Reports),
	"synop":      readBy(synop.Reports),
	"catalogue":  {shape: listed},
}

// shape is the way in which a type of format finds its rows and cells.
type shape uint8

const (
	delimited shape = iota
	spaced
	fixed
	matched   // by a regular expression
	grid      // by a reader that yields every cell
	addressed // by a reader that yields the cells that fields ask for
	listed    // the file itself is the one row
)

// kind is one type of format.
type kind struct {
	shape    shape
	settings []string // those that it takes besides commonSettings
	reader   rows.Kind
	follows  bool // a file can be read in pieces
}

var commonSettings = []string{"type", "missing", "decimal", "thousands", "zone", "unpivot", "empty_groups", "where", "pick", "fields"}

// text is a kind whose lines this package reads.
func text(s shape, settings ...string) kind {
	return kind{shape: s, follows: true, settings: append(settings, "members", "encoding", "preamble", "skip", "comment", "ignore")}
}

// readBy is a kind whose rows another package finds.
func readBy(reader rows.Kind) kind {
	k := kind{shape: addressed, settings: append([]string{"members"}, reader.Settings...), reader: reader}
	if reader.Grid {
		k.shape, k.settings = grid, append(k.settings, "header", "aliases", "skip", "comment", "ignore")
	}
	return k
}

// byLine is readBy for a reader in whose files no line needs another.
func byLine(reader rows.Kind) kind {
	k := readBy(reader)
	k.follows = true
	return k
}

// Types returns the names that a format's `type` may have, in order.
func Types() []string { return slices.Sorted(maps.Keys(kinds)) }

func (c *Converter) compileKind(f Format) *SettingError {
	var known bool
	c.typeName = cmp.Or(f.Type, "csv")
	if c.kind, known = kinds[c.typeName]; !known {
		return badSetting("type", "%q is not a type of format; use one of %s", f.Type, strings.Join(Types(), ", "))
	}
	for setting, value := range reflect.ValueOf(f).Fields() {
		if key := keyOf(setting); !value.IsZero() && !c.takes(key) {
			takers := slices.DeleteFunc(Types(), func(name string) bool { return !kinds[name].takes(key) })
			return badSetting(key, "is no setting of the type %s, but of: %s", c.typeName, strings.Join(takers, ", "))
		}
	}
	c.unpacking = unpack.Options{Members: f.Members.strings(), Workbooks: c.reader.Zipped}
	if err := c.unpacking.Check(); err != nil {
		return badSetting("members", "%v", err)
	}
	return nil
}

func (k kind) takes(key string) bool {
	return slices.Contains(commonSettings, key) || slices.Contains(k.settings, key)
}

func keyOf(setting reflect.StructField) string {
	key, _, _ := strings.Cut(setting.Tag.Get("yaml"), ",")
	return key
}

// compileReader compiles the reader of another package, now that the fields say what is wanted of it.
func (c *Converter) compileReader(f Format) *SettingError {
	if c.reader.Compile == nil {
		return nil
	}
	spec := rows.Spec{Records: string(f.Records), Sheet: string(f.Sheet), Command: f.Command.strings(), Timeout: string(f.Timeout)}
	if len(f.Namespaces) > 0 {
		spec.Namespaces = map[string]string{}
	}
	for prefix, address := range f.Namespaces {
		spec.Namespaces[string(prefix)] = string(address)
	}
	if c.shape == addressed {
		spec.Wanted = c.wanted
	}
	var err error
	if c.openRows, err = c.reader.Compile(spec); err == nil {
		return nil
	}
	bad, ok := errors.AsType[*rows.SettingError](err)
	if !ok {
		return badSetting("type", "%v", err)
	}
	located := badSetting(bad.Key, "%s", bad.Message)
	if i := slices.Index(c.wanted, bad.Wanted); i >= 0 && bad.Key == "from" {
		return inField(c.wantedBy[i], located)
	}
	return located
}
