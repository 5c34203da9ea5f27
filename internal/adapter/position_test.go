package adapter

import (
	"slices"
	"testing"
)

func FuzzPosition(f *testing.F) {
	stored, err := position{cursor: "2026-03-01", sent: []rowID{{1}, {'\n'}}}.bytes()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(stored)
	f.Add([]byte("\n0"))
	f.Fuzz(func(t *testing.T, stored []byte) {
		p, err := readPosition(stored)
		if err != nil {
			return
		}
		if written, err := p.bytes(); err == nil {
			if again, err := readPosition(written); err != nil || !slices.Equal(again.sent, p.sent) {
				t.Errorf("%v came back as %v: %v", p, again, err)
			}
		}
	})
}

func TestRowsWithOneCursorAreLimited(t *testing.T) {
	for count, refused := range map[int]bool{maxTies: false, maxTies + 1: true} {
		if _, err := (position{cursor: int64(1), sent: make([]rowID, count)}).bytes(); (err != nil) != refused {
			t.Errorf("%d rows gave %v", count, err)
		}
	}
}
