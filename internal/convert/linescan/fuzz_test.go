package linescan_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"dxp/internal/convert/linescan"
)

func FuzzLines(f *testing.F) {
	f.Add("a\r\nb\r\r\n\nc\n\rd")
	f.Add("a\rb\r\rc\r")
	f.Fuzz(func(t *testing.T, text string) {
		scan := func(from io.Reader) (found []string) {
			var lastLine int64
			for s := linescan.New(from); s.Next() == nil; lastLine = s.Line {
				if len(s.Text) == 0 || s.Line <= lastLine || !strings.HasPrefix(text[s.Offset:], string(s.Text)) || bytes.Contains(s.Text, []byte("\n")) {
					t.Fatalf("line %d at %d is %q", s.Line, s.Offset, s.Text)
				}
				found = append(found, fmt.Sprint(s.Line, s.Offset, string(s.Text)))
			}
			return found
		}
		if whole, dripped := scan(strings.NewReader(text)), scan(iotest.OneByteReader(strings.NewReader(text))); !slices.Equal(whole, dripped) {
			t.Errorf("%q at once, and %q byte by byte", whole, dripped)
		}
	})
}
