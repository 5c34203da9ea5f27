package xlsx

import (
	"testing"
)

func FuzzNumberFormat(f *testing.F) {
	for _, code := range []string{`yyyy\-mm\-dd hh:mm`, `[$-409]h:mm AM/PM;@`, `[h]:mm:ss.00`, `0.0"d";[Red]_(0%`} {
		f.Add(code)
	}
	f.Fuzz(func(t *testing.T, code string) {
		if look, quoted := parseFormat(code), parseFormat(`"dmyhs"`+code); quoted.date != look.date || quoted.clock != look.clock {
			t.Errorf("%q is %v, and after a quoted text %v", code, look, quoted)
		}
	})
}
