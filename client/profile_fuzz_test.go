package client_test

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"dxp/client"
)

func FuzzProfile(f *testing.F) {
	f.Add([]byte(`{"urls": ["https://hub:8470", "https://[::1]"], "name": "a", "secret": "s", "ca": ""}`))
	f.Add([]byte("\ufeff" + `{"urls": ["http://hub"], "name": "a", "certificate": "c", "key": "k"}`))
	path := filepath.Join(f.TempDir(), "profile.json")
	load := func(t *testing.T, text []byte) (client.Profile, error) {
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return client.LoadProfile(path)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		p, err := load(t, text)
		if err != nil || p.Check() != nil {
			return
		}
		if again, err := load(t, p.JSON()); err != nil || !reflect.DeepEqual(again, p) {
			t.Errorf("%+v came back as %+v: %v", p, again, err)
		}
	})
}
