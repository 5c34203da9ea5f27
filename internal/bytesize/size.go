// Package bytesize reads and writes numbers of bytes with their units.
package bytesize

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Size is a number of bytes, written as 4096, 500MB or 2GiB.
type Size int64

// sizeUnits are in the order in which String tries them.
var sizeUnits = []struct {
	name  string
	bytes int64
}{{"TiB", 1 << 40}, {"TB", 1e12}, {"GiB", 1 << 30}, {"GB", 1e9}, {"MiB", 1 << 20}, {"MB", 1e6}, {"KiB", 1 << 10}, {"kB", 1e3}, {"B", 1}, {"", 1}}

// UnmarshalText reads a number and a unit.
func (s *Size) UnmarshalText(text []byte) error {
	digits := strings.TrimRightFunc(string(text), unicode.IsLetter)
	n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	for _, unit := range sizeUnits {
		if size := n * float64(unit.bytes); err == nil && strings.EqualFold(unit.name, string(text[len(digits):])) && size >= 1 && size < 1<<53 {
			*s = Size(size)
			return nil
		}
	}
	return fmt.Errorf("%q is not a size: write a number above zero and a unit, such as 500MB or 2GiB", text)
}

// String returns the size in the largest unit that divides it.
func (s Size) String() string {
	i := 0
	for int64(s)%sizeUnits[i].bytes != 0 {
		i++
	}
	return fmt.Sprintf("%d%s", int64(s)/sizeUnits[i].bytes, sizeUnits[i].name)
}

// MarshalText writes the form that String returns.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
