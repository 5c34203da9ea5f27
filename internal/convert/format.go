// Package convert streams a file into batches of typed records. It knows no database.
//
// A [Format] says how a file is read. [Compile] checks it and gives a [Converter], which opens a
// [Reader] on a whole file or on one piece of a growing one.
package convert

import (
	"fmt"
	"regexp"
	"strings"

	"dxp/internal/convert/rows"
)

// Format is one entry under `formats` in the configuration. docs/formats.md explains each setting.
type Format struct {
	Extends  string `yaml:"extends,omitempty" json:"extends,omitempty"`
	Type     string `yaml:"type,omitempty" json:"type,omitempty"`
	Members  List   `yaml:"members,omitempty" json:"members,omitempty"`
	Encoding Scalar `yaml:"encoding,omitempty" json:"encoding,omitempty"`

	Separator Scalar `yaml:"separator,omitempty" json:"separator,omitempty"`
	Quote     Scalar `yaml:"quote,omitempty" json:"quote,omitempty"`
	Header    Scalar `yaml:"header,omitempty" json:"header,omitempty"`
	Aliases   Map    `yaml:"aliases,omitempty" json:"aliases,omitempty"`
	Preamble  Scalar `yaml:"preamble,omitempty" json:"preamble,omitempty"`
	Skip      int    `yaml:"skip,omitempty" json:"skip,omitempty"`
	Comment   Scalar `yaml:"comment,omitempty" json:"comment,omitempty"`
	Ignore    Scalar `yaml:"ignore,omitempty" json:"ignore,omitempty"`
	Ragged    bool   `yaml:"ragged,omitempty" json:"ragged,omitempty"`
	Cells     List   `yaml:"cells,omitempty" json:"cells,omitempty"`
	Wide      int    `yaml:"wide,omitempty" json:"wide,omitempty"`
	Pattern   Scalar `yaml:"pattern,omitempty" json:"pattern,omitempty"`
	Begin     Scalar `yaml:"begin,omitempty" json:"begin,omitempty"`
	End       Scalar `yaml:"end,omitempty" json:"end,omitempty"`

	Records    Scalar `yaml:"records,omitempty" json:"records,omitempty"`
	Namespaces Map    `yaml:"namespaces,omitempty" json:"namespaces,omitempty"`
	Sheet      Scalar `yaml:"sheet,omitempty" json:"sheet,omitempty"`
	Command    List   `yaml:"command,omitempty" json:"command,omitempty"`
	Timeout    Scalar `yaml:"timeout,omitempty" json:"timeout,omitempty"`

	Missing     List   `yaml:"missing,omitempty" json:"missing,omitempty"`
	Decimal     Scalar `yaml:"decimal,omitempty" json:"decimal,omitempty"`
	Thousands   Scalar `yaml:"thousands,omitempty" json:"thousands,omitempty"`
	Zone        Scalar `yaml:"zone,omitempty" json:"zone,omitempty"`
	Unpivot     List   `yaml:"unpivot,omitempty" json:"unpivot,omitempty"`
	EmptyGroups Scalar `yaml:"empty_groups,omitempty" json:"empty_groups,omitempty"`
	Where       Scalar `yaml:"where,omitempty" json:"where,omitempty"`
	Pick        List   `yaml:"pick,omitempty" json:"pick,omitempty"`
	Fields      Fields `yaml:"fields,omitempty" json:"fields,omitempty"`
}

// Field says where one value of a record comes from and how it is read.
type Field struct {
	Name string `yaml:"-" json:"name"`

	From       List   `yaml:"from,omitempty" json:"from,omitempty"`
	Occurrence int    `yaml:"occurrence,omitempty" json:"occurrence,omitempty"`
	Column     List   `yaml:"column,omitempty" json:"column,omitempty"`
	Chars      List   `yaml:"chars,omitempty" json:"chars,omitempty"`
	Line       Scalar `yaml:"line,omitempty" json:"line,omitempty"`
	Cell       Scalar `yaml:"cell,omitempty" json:"cell,omitempty"`
	Step       int    `yaml:"step,omitempty" json:"step,omitempty"`
	Value      Scalar `yaml:"value,omitempty" json:"value,omitempty"`
	Take       List   `yaml:"take,omitempty" json:"take,omitempty"`
	Expr       Scalar `yaml:"expr,omitempty" json:"expr,omitempty"`
	Pattern    Scalar `yaml:"pattern,omitempty" json:"pattern,omitempty"`

	Type      string `yaml:"type,omitempty" json:"type,omitempty"`
	Layout    List   `yaml:"layout,omitempty" json:"layout,omitempty"`
	Zone      Scalar `yaml:"zone,omitempty" json:"zone,omitempty"`
	ZoneFrom  Scalar `yaml:"zone_from,omitempty" json:"zone_from,omitempty"`
	Reference List   `yaml:"reference,omitempty" json:"reference,omitempty"`
	Missing   List   `yaml:"missing,omitempty" json:"missing,omitempty"`
	Map       Map    `yaml:"map,omitempty" json:"map,omitempty"`
	Suffix    List   `yaml:"suffix,omitempty" json:"suffix,omitempty"`
	Scale     Scalar `yaml:"scale,omitempty" json:"scale,omitempty"`
	Offset    Scalar `yaml:"offset,omitempty" json:"offset,omitempty"`

	Default  Scalar `yaml:"default,omitempty" json:"default,omitempty"`
	Min      Scalar `yaml:"min,omitempty" json:"min,omitempty"`
	Max      Scalar `yaml:"max,omitempty" json:"max,omitempty"`
	Invalid  Scalar `yaml:"invalid,omitempty" json:"invalid,omitempty"`
	Sender   Scalar `yaml:"sender,omitempty" json:"sender,omitempty"`
	Optional bool   `yaml:"optional,omitempty" json:"optional,omitempty"`
	Required bool   `yaml:"required,omitempty" json:"required,omitempty"`
	Hidden   bool   `yaml:"hidden,omitempty" json:"hidden,omitempty"`
}

// Scalar is a setting that keeps its text as written: 001 and 99.00 stay what they are.
type Scalar string

// List is a setting that is written as one scalar or as a list of them.
type List []Scalar

func (l List) strings() []string {
	var texts []string
	for _, s := range l {
		texts = append(texts, string(s))
	}
	return texts
}

// Map replaces whole cells. Its keys and values keep their text as written.
type Map map[Scalar]Scalar

// Fields are a format's fields in the order in which they were written. In YAML they are a
// mapping from name to field.
type Fields []Field

// SettingError is a mistake in a Format.
type SettingError struct {
	Path    []string // the keys that lead to the setting, such as fields, temp, scale
	Message string
}

func (e *SettingError) Error() string { return strings.Join(e.Path, ".") + ": " + e.Message }

// inField places an error in a field's settings.
func inField(name string, err *SettingError) *SettingError {
	err.Path = append([]string{"fields", name}, err.Path...)
	return err
}

// compilePattern compiles the regular expression of a setting. It gives nil for no text.
func compilePattern(key string, text Scalar) (*regexp.Regexp, *SettingError) {
	if text == "" {
		return nil, nil
	}
	pattern, err := regexp.Compile(string(text))
	if err != nil {
		return nil, badSetting(key, "is not a regular expression in RE2's syntax: %s", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	return pattern, nil
}

func badSetting(key, format string, args ...any) *SettingError {
	return &SettingError{Path: []string{key}, Message: fmt.Sprintf(format, args...)}
}

// FileError says that a file cannot be read with a format, so that trying again is no use until
// one of them changes. Any other error from a Reader is its source's.
type FileError = rows.FileError

var badFile = rows.BadFile
