package seal_test

import (
	"testing"

	"dxp/seal"
)

func FuzzPublicKey(f *testing.F) {
	key, err := new(seal.Keys).Generate()
	must(f, err)
	f.Add(key.String())
	f.Fuzz(func(t *testing.T, text string) {
		if key, err := seal.ParsePublicKey(text); err == nil {
			if again, err := seal.ParsePublicKey(key.String()); err != nil || again.String() != key.String() {
				t.Errorf("%v came back as %v: %v", key, again, err)
			}
		}
	})
}
