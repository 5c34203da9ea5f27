package convert

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"dxp/internal/convert/rows"
	"dxp/internal/convert/unpack"
)

// The limits that docs/formats.md states.
const (
	maxRowBytes      = rows.MaxRowBytes
	maxRowLines      = rows.MaxRowLines
	maxColumns       = rows.MaxColumns
	maxPreambleLines = 1000
	maxPreambleBytes = 256 << 10
)

// Converter is a compiled Format. It is safe for concurrent use.
type Converter struct {
	mapping
	dialect
	kind
	typeName  string
	encoding  encoding.Encoding // nil if the format declares none
	unpacking unpack.Options
	openRows  rows.Open // if another package finds the rows
}

// dialect is how a text file is laid out.
type dialect struct {
	separators []byte // those that a file may use, the likeliest first
	quote      byte   // 0 for none
	headerless bool
	headerLine int64 // 0 to search for it
	skip       int
	comment    []byte
	ragged     bool
	anyWidth   bool // the number of cells says nothing about a row
	gathers    bool // a row may take several lines
	widths     []int
	widthGroup string // a group of the preamble, whose number is added to the one width

	fixed                        fixedLayout
	pattern                      rowPattern
	preamble, ignore, begin, end *regexp.Regexp
}

// Compile checks a format, which must not extend another: see Format.Extend. Its error is a *SettingError.
func Compile(f Format) (*Converter, error) {
	c, err := compile(f)
	if err == nil && (len(f.Pick) > 0 || f.unpivotsNone()) {
		if f, err = c.narrow(f); err == nil {
			c, err = compile(f)
		}
	}
	if err == nil {
		err = c.checkFields()
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

func compile(f Format) (*Converter, *SettingError) {
	c := &Converter{}
	for _, step := range []func(Format) *SettingError{
		c.compileKind, c.compileEncoding, c.compilePatterns, c.compileMapping, c.compileDialect, c.compileReader,
	} {
		if err := step(f); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Columns describes the values of each record. The caller must not change it.
func (c *Converter) Columns() []Column { return c.columns }

// Follows reports whether a file can be read in pieces as it grows.
func (c *Converter) Follows() bool { return c.follows }

func (c *Converter) compilePatterns(f Format) (err *SettingError) {
	for _, p := range []struct {
		key  string
		text Scalar
		into **regexp.Regexp
	}{
		{"preamble", f.Preamble, &c.preamble}, {"ignore", f.Ignore, &c.ignore},
		{"pattern", f.Pattern, &c.pattern.Regexp}, {"begin", f.Begin, &c.begin}, {"end", f.End, &c.end},
	} {
		if *p.into, err = compilePattern(p.key, p.text); err != nil {
			return err
		}
	}
	if c.shape != matched {
		return nil
	}
	if c.pattern.Regexp == nil || c.pattern.NumSubexp() == 0 {
		return badSetting("pattern", `give a regular expression with a group for each value, such as '^(?P<station>\w+) T=(?P<temp>\S+)$'`)
	}
	c.pattern = newRowPattern(c.pattern.Regexp)
	return nil
}

func (c *Converter) compileDialect(f Format) *SettingError {
	c.skip, c.comment = f.Skip, []byte(f.Comment)
	if f.Skip < 0 || f.Skip > maxPreambleLines {
		return badSetting("skip", "must be between 0 and %d", maxPreambleLines)
	}
	switch f.Quote {
	case "", `"`:
		c.quote = '"'
	case "'":
		c.quote = '\''
	case "none":
	default:
		return badSetting("quote", `must be '"', "'" or none`)
	}
	c.anyWidth, c.gathers = c.shape > spaced || len(f.Cells) > 0, len(f.Cells) > 0 || c.begin != nil || c.end != nil
	if err := c.compileCells(f.Cells); err != nil {
		return err
	}
	switch s := f.Separator; {
	case c.shape == grid:
		c.separators = []byte(",")
	case c.shape != delimited:
		c.separators = []byte(" ")
	case s == "" && f.Decimal == ",":
		c.separators = []byte(";\t|,")
	case s == "":
		c.separators = []byte(",;\t|")
	case s == "tab" || s == `\t`:
		c.separators = []byte("\t")
	case len(s) == 1 && s[0] < utf8.RuneSelf && s[0] != c.quote && !strings.ContainsAny(string(s), "\r\n\x00"):
		c.separators = []byte(s)
	default:
		return badSetting("separator", `must be one ASCII character, such as ";", or the word tab`)
	}
	return c.compileHeader(f)
}

func (c *Converter) compileHeader(f Format) *SettingError {
	if c.shape != delimited && c.shape != spaced && c.shape != grid {
		c.headerless = true
		return nil
	}
	if none := f.Header == "none" || f.Header == "false"; !none && (c.preamble != nil || c.gathers) {
		return badSetting("header", "must be none where `preamble` or `cells` is set")
	}
	switch f.Header {
	case "":
		if c.names == 0 && len(c.sources) > 0 {
			return badSetting("header", "no field names a column, so the header cannot be searched for; give its line number, or none")
		}
	case "none", "false":
		c.headerless = true
		if c.unpivotsOthers {
			return badSetting("unpivot", `"*" takes the names of a header, and there is none`)
		}
		if len(c.widths) > 0 && c.widthGroup == "" && slices.Max(c.widths) < c.minCells {
			return badSetting("cells", "is too few, for a field reads `column` %d", c.minCells)
		}
		if i := slices.IndexFunc(c.sources, source.named); i >= 0 {
			return badSetting("header", "is none, so no column is named %q; give each field a `column` number", c.sources[i].name)
		}
	default:
		n, err := strconv.ParseInt(string(f.Header), 10, 64)
		if err != nil || n < 1 || n > maxPreambleLines {
			return badSetting("header", "must be a line number from 1 to %d, or none; leave it out to search for the header", maxPreambleLines)
		}
		c.headerLine = n
	}
	return nil
}

// splitSetting names the setting that decides how a line falls into cells.
func (c *Converter) splitSetting() string {
	switch c.shape {
	case delimited:
		return "`separator`"
	case grid:
		return "`sheet`"
	}
	return "`type`"
}
