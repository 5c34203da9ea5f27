package linescan_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"dxp/internal/convert/linescan"
)

func TestLinesAndTheirPlaces(t *testing.T) {
	const text, want = "a\nb\r\n\r\nc\r\r\nd\r\ree", "1@0 a,2@2 b,4@7 c,5@11 d,7@14 ee,"
	for _, src := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		got := ""
		for s := linescan.New(src); s.Next() == nil; {
			got += fmt.Sprintf("%d@%d %s,", s.Line, s.Offset, s.Text)
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
