package filetree

import (
	"bytes"
	"slices"
	"testing"
	"time"
)

func FuzzRecord(f *testing.F) {
	f.Add((&record{state: stored, content: content{size: 2, inline: []byte("ab")}, modified: time.Unix(1e9, 0)}).encode())
	f.Add((&record{state: followed, lines: true, identity: "i", content: content{size: 9, number: 3, hash: []byte{1}, extents: []extent{{4, 9}}}}).encode())
	f.Fuzz(func(t *testing.T, stored []byte) {
		r, err := decodeRecord(stored)
		if err != nil {
			return
		}
		if again, err := decodeRecord(r.encode()); err != nil || !bytes.Equal(again.encode(), r.encode()) || !slices.Equal(again.numbers(), r.numbers()) {
			t.Errorf("%+v came back as %+v: %v", r, again, err)
		}
	})
}
