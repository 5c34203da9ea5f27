// Package convert streams a file into batches of typed records. It knows no database.
//
// A [Format] says how a file is read. [Compile] checks it and gives a [Converter], which opens a
// [Reader] on a whole file or on one piece of a growing one.
package convert

import (
	"fmt"
	"strings"

	"dxp/internal/convert/rows"
)

// Format is one entry under `formats` in the configuration. docs/formats.md explains each setting.
type Format struct {
	Type      string `yaml:"type,omitempty" json:"type,omitempty"`
	Encoding  Scalar `yaml:"encoding,omitempty" json:"encoding,omitempty"`
	Separator Scalar `yaml:"separator,omitempty" json:"separator,omitempty"`
	Quote     Scalar `yaml:"quote,omitempty" json:"quote,omitempty"`
	Header    Scalar `yaml:"header,omitempty" json:"header,omitempty"`
	Skip      int    `yaml:"skip,omitempty" json:"skip,omitempty"`
	Comment   Scalar `yaml:"comment,omitempty" json:"comment,omitempty"`
	Ragged    bool   `yaml:"ragged,omitempty" json:"ragged,omitempty"`
	Missing   List   `yaml:"missing,omitempty" json:"missing,omitempty"`
	Decimal   Scalar `yaml:"decimal,omitempty" json:"decimal,omitempty"`
	Thousands Scalar `yaml:"thousands,omitempty" json:"thousands,omitempty"`
	Zone      Scalar `yaml:"zone,omitempty" json:"zone,omitempty"`
	Fields    Fields `yaml:"fields,omitempty" json:"fields,omitempty"`
}

// Field says where one value of a record comes from and how it is read.
type Field struct {
	Name       string `yaml:"-" json:"name"`
	From       List   `yaml:"from,omitempty" json:"from,omitempty"`
	Occurrence int    `yaml:"occurrence,omitempty" json:"occurrence,omitempty"`
	Column     List   `yaml:"column,omitempty" json:"column,omitempty"`
	Value      Scalar `yaml:"value,omitempty" json:"value,omitempty"`
	Type       string `yaml:"type,omitempty" json:"type,omitempty"`
	Layout     Scalar `yaml:"layout,omitempty" json:"layout,omitempty"`
	Zone       Scalar `yaml:"zone,omitempty" json:"zone,omitempty"`
	Missing    List   `yaml:"missing,omitempty" json:"missing,omitempty"`
	Map        Map    `yaml:"map,omitempty" json:"map,omitempty"`
	Suffix     List   `yaml:"suffix,omitempty" json:"suffix,omitempty"`
	Scale      Scalar `yaml:"scale,omitempty" json:"scale,omitempty"`
}

// Scalar is a setting that keeps its text as written: 001 and 99.00 stay what they are.
type Scalar string

// List is a setting that is written as one scalar or as a list of them.
type List []Scalar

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

func badSetting(key, format string, args ...any) *SettingError {
	return &SettingError{Path: []string{key}, Message: fmt.Sprintf(format, args...)}
}

// FileError says that a file cannot be read with a format, so that trying again is no use until
// one of them changes. Any other error from a Reader is its source's.
type FileError = rows.FileError

var badFile = rows.BadFile
