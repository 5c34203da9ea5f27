package cluster

import (
	"encoding/binary"
	"slices"
	"testing"
)

func FuzzBlock(f *testing.F) {
	removed := append(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32(nil, 32), 1<<63), make([]byte, 20)...)
	f.Add(slices.Concat(removed, removed, removed[:9]))
	f.Fuzz(func(t *testing.T, block []byte) {
		key := make([]byte, 32)
		at := firstUnsound(block, key, false)
		if at >= len(block) || at > 0 && firstUnsound(block[:at], key, false) != -1 {
			t.Errorf("the damage is said to start at %d of %d", at, len(block))
		}
		if last := firstUnsound(block, key, true); last != at && last != -1 {
			t.Errorf("the damage is at %d, but as the last block at %d", at, last)
		}
	})
}
