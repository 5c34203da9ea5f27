// Package rows is the interface between a reader of one kind of file and the mapping in package
// convert. A reader only finds rows and their cells, as text. The mapping trims, types and checks them.
package rows

import "fmt"

// The limits that every reader keeps. A row past one is rejected if the next row can still be
// found, and is otherwise a FileError.
const (
	MaxRowBytes = 1 << 20
	MaxRowLines = 1000
	MaxColumns  = 4096
	MaxDepth    = 100 // of elements or values inside each other
)

// Row is one row of a file. It and its slices are valid only until the reader's next Next.
type Row struct {
	Line   int64    // where it starts, from 1; in a sheet, the row's number
	Offset int64    // of its first byte, or 0 if that is not known
	Text   []byte   // as it was written, in UTF-8
	Cells  [][]byte // in UTF-8; an empty or absent cell is a missing value
	// Typed is nil, or marks the cells that the file stores as a number or a time and not as text.
	// Such a cell has a decimal point or is ISO 8601, whatever the format says of text.
	Typed []bool
	// Reject, if set, says why the row is bad and what to do about it. Cells is then not read.
	Reject error
}

// Reader yields the rows of one file.
type Reader interface {
	// Next returns the next row, or io.EOF after the last. An empty file has no rows. A *FileError
	// means that the file cannot be read. An error of the source is passed on, wrapped or as it is.
	Next() (*Row, error)
	// Close frees what the reader holds, whether or not it was read to the end. It leaves the File open.
	Close() error
}

// Open starts to read a file. It is safe for concurrent use.
type Open func(*File) (Reader, error)

// Kind is one `type` of format. A package exports one, and convert lists it under its name.
type Kind struct {
	// Grid says that the reader yields every cell of every row that is not empty, titles and header
	// too, and that the mapping searches for the header. A row may leave out its last cells.
	// Any other reader is addressed: cell i of each row answers Spec.Wanted[i].
	Grid bool
	// Zipped says that such a file is itself a zip archive, which must not be unpacked.
	Zipped bool
	// Settings are the keys in Spec that it takes, and "encoding" if it reads text. Others are refused.
	Settings []string
	// Compile checks the settings. Its error is a *SettingError.
	Compile func(Spec) (Open, error)
}

// Spec is what a format says to its reader.
type Spec struct {
	Wanted     []string          // the names or paths that fields read, each once; none for a grid
	Records    string            // "records": the path of the parts that are rows
	Namespaces map[string]string // "namespaces": the address of each prefix in a path
	Sheet      string            // "sheet": a name, or a number from 1
	Command    []string          // "command": a program in File.Commands, and its arguments
	Timeout    string            // "timeout": how long a command may run, such as 30s
}

// SettingError is a mistake in a Spec.
type SettingError struct {
	Key     string // the setting, or "from" for an entry of Wanted
	Wanted  string // that entry, so that the error can be shown at its field
	Message string
}

func (e *SettingError) Error() string { return e.Key + ": " + e.Message }

// BadSetting returns a *SettingError about the setting key.
func BadSetting(key, format string, args ...any) error {
	return &SettingError{Key: key, Message: fmt.Sprintf(format, args...)}
}

// BadWanted returns a *SettingError about an entry of Spec.Wanted.
func BadWanted(wanted, format string, args ...any) error {
	return &SettingError{Key: "from", Wanted: wanted, Message: fmt.Sprintf(format, args...)}
}

// FileError says that a file cannot be read with a format, so that trying again is no use until
// one of them changes. Its message names the cause and the setting or limit.
type FileError struct {
	Line    int64 // 0 if no one line is at fault
	Message string
}

func (e *FileError) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Message)
}

// BadFile returns a *FileError.
func BadFile(line int64, format string, args ...any) error {
	return &FileError{Line: line, Message: fmt.Sprintf(format, args...)}
}
