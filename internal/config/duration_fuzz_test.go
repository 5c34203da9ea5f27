package config

import (
	"testing"
)

func FuzzDuration(f *testing.F) {
	for _, text := range []string{"0", "250ms", "1h30m", "0.5d", "36500d", "1d-0s", "1d+1ns"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var d, again Duration
		if d.UnmarshalText(text) != nil {
			return
		}
		if err := again.UnmarshalText([]byte(d.String())); err != nil || again != d || d < 0 {
			t.Errorf("%q is written as %s, and read back as %s: %v", text, d, again, err)
		}
	})
}
