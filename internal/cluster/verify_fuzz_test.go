package cluster

import (
	"encoding/binary"
	"slices"
	"testing"

	"dxp/internal/jet"
)

func TestOnlyTheEndOfTheLastBlockMayBeTorn(t *testing.T) {
	entry := func(seq uint64) []byte {
		return append(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32(nil, 40), seq), make([]byte, 28)...)
	}
	removed, unsound := entry(1<<63), entry(1)
	for name, c := range map[string]struct {
		rest   []byte
		asLast int
	}{
		"cut in its head": {unsound[:9], -1},
		"cut in its data": {unsound[:35], -1},
		"zeros":           {make([]byte, 100), -1},
		"unsound":         {unsound, -1},
		"followed":        {slices.Concat(unsound, removed), len(removed)},
	} {
		block, h := slices.Concat(removed, c.rest), jet.NewHash("journal-1")
		if early, last := firstUnsound(block, h, false), firstUnsound(block, h, true); early != len(removed) || last != c.asLast {
			t.Errorf("%s: the damage is at %d, and in the last block at %d", name, early, last)
		}
	}
}

func FuzzBlock(f *testing.F) {
	removed := append(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32(nil, 32), 1<<63), make([]byte, 20)...)
	f.Add(slices.Concat(removed, removed, removed[:9]))
	f.Fuzz(func(t *testing.T, block []byte) {
		key := jet.NewHash("journal-1")
		at := firstUnsound(block, key, false)
		if at >= len(block) || at > 0 && firstUnsound(block[:at], key, false) != -1 {
			t.Errorf("the damage is said to start at %d of %d", at, len(block))
		}
		if last := firstUnsound(block, key, true); last != at && last != -1 {
			t.Errorf("the damage is at %d, but as the last block at %d", at, last)
		}
	})
}
