package bytesize

import (
	"testing"
)

func FuzzSize(f *testing.F) {
	for _, text := range []string{"500MB", "1.5 GiB", "7", "1e3kb", "NaNB", "0x1p4B"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var size, again Size
		if size.UnmarshalText(text) != nil {
			return
		}
		if err := again.UnmarshalText([]byte(size.String())); err != nil || again != size || size < 1 {
			t.Errorf("%q is %d, which is written as %s, and read back as %d: %v", text, size, size, again, err)
		}
	})
}
