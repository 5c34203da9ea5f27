package portal

import (
	"strings"
	"testing"
)

func FuzzLogLine(f *testing.F) {
	f.Add(`time=2026-03-01T08:00:00.000Z level=WARN msg="a \"b\"" queue=q`)
	f.Fuzz(func(t *testing.T, text string) {
		if line := readLogLine(text); !strings.Contains(text, line.Rest) {
			t.Errorf("%q is not in the line", line.Rest)
		}
	})
}
