package convert

import (
	"math"
	"strconv"
	"time"
)

// Type is the type of a column.
type Type uint8

// The types, and where a Value keeps each.
const (
	Text    Type = iota // Value.Text: UTF-8 without NUL, never empty
	Int                 // Value.Int
	Float               // Value.Float: always finite
	Decimal             // Value.Text: an optional minus, digits, and optionally a point and digits
	Bool                // Value.Int: 0 or 1
	Date                // Value.Int: microseconds from 1970 to the day's midnight in UTC
	Time                // Value.Int: microseconds since 1970 in UTC
)

var typeNames = []string{"text", "int", "float", "decimal", "bool", "date", "time"}

// String returns the type's name in the configuration.
func (t Type) String() string { return typeNames[t] }

// Column describes one value of every record.
type Column struct {
	Name string
	Type Type
}

// Value is one value of a record. Its column's Type says which field holds it; the rest are zero.
type Value struct {
	Text  []byte
	Int   int64
	Float float64
	Null  bool // the value is missing
}

// Bool returns the value of a Bool column.
func (v *Value) Bool() bool { return v.Int != 0 }

// Time returns the value of a Time or Date column, in UTC.
func (v *Value) Time() time.Time { return time.UnixMicro(v.Int).UTC() }

// Append appends the standard text of a value of type t: RFC 3339 in UTC for a time,
// YYYY-MM-DD for a date, and nothing for a missing value.
func (v *Value) Append(dst []byte, t Type) []byte {
	if v.Null {
		return dst
	}
	switch t {
	case Int:
		return strconv.AppendInt(dst, v.Int, 10)
	case Float:
		return appendFloat(dst, v.Float)
	case Bool:
		return strconv.AppendBool(dst, v.Bool())
	case Date:
		return v.Time().AppendFormat(dst, time.DateOnly)
	case Time:
		return v.Time().AppendFormat(dst, time.RFC3339Nano)
	default:
		return append(dst, v.Text...)
	}
}

// appendFloat writes the shortest text that reads back as f.
func appendFloat(dst []byte, f float64) []byte {
	size := math.Abs(f)
	// Nearly every reading is a whole number of hundredths, which needs no search for its digits.
	if n := uint64(min(size, 1e12)*100 + 0.5); n > 0 && float64(n)/100 == size {
		if f < 0 {
			dst = append(dst, '-')
		}
		dst = strconv.AppendUint(dst, n/100, 10)
		switch tenths, hundredths := byte(n/10%10), byte(n%10); {
		case hundredths != 0:
			return append(dst, '.', '0'+tenths, '0'+hundredths)
		case tenths != 0:
			return append(dst, '.', '0'+tenths)
		}
		return dst
	}
	if size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// Record is one good row, or one group of a row that is unpivoted.
type Record struct {
	Line   int64   // where it starts, from 1
	Offset int64   // of its first byte in the file as stored, whatever the encoding
	Text   []byte  // as it was written, in UTF-8 and without its line end
	Values []Value // one for each column
}

// Reject is one bad row.
type Reject struct {
	Line   int64
	Offset int64
	Text   string // as it was written, in UTF-8 without NUL: other bytes appear as \xNN
	Reason string
}

// Batch is a run of rows, each list in the file's order. It and every slice in it are valid only
// until the reader's next Next or Close; a Reject may be copied and kept.
type Batch struct {
	Member  string // the name of the file that holds them, if that is inside a zip or a tar
	Records []Record
	Rejects []Reject
}
