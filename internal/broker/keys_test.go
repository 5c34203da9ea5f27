package broker

import (
	"testing"
)

func TestOnlyTheLatestKeysAreRemembered(t *testing.T) {
	b, seq := New(), uint64(1e15)
	repeats := func(key uint64) bool {
		seq++
		return b.admit([]byte("app"), nil, 0, key, seq).Repeat
	}
	for key := range uint64(MaxKeysPerApp + 1) {
		repeats(key + 1)
	}
	if second, first := repeats(2), repeats(1); !second || first {
		t.Errorf("the first key is remembered: %t, and the second: %t", first, second)
	}
}
