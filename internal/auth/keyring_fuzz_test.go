package auth

import (
	"testing"
	"time"
)

func FuzzKeyring(f *testing.F) {
	f.Add([]byte(NewKeyring([]Entry{{Key: KeyOf("a"), Retiring: true, Life: time.Hour}, {Key: KeyOf("b"), Kind: Password}})))
	f.Fuzz(func(t *testing.T, stored []byte) {
		for _, e := range Keyring(stored).Entries() {
			if found, is := Keyring(stored).Find(e.Key); !is || found.Key != e.Key {
				t.Errorf("%+v is listed, and not found", e)
			}
		}
	})
}
