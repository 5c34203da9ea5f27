package service

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzEnvironment(f *testing.F) {
	f.Add([]byte("\ufeffA=b=c\r\n# note\r\nB = \" d \"\nC='"))
	f.Add([]byte("\xff\xfeA\x00=\x001\x00"))
	path := filepath.Join(f.TempDir(), "env")
	f.Fuzz(func(t *testing.T, text []byte) {
		must(t, os.WriteFile(path, text, 0o600))
		variables, _ := LoadEnvironment(path)
		for name, value := range variables {
			if name == "" || strings.Contains(name, "=") || strings.Contains(name+value, "\n") {
				t.Errorf("%q=%q", name, value)
			}
		}
	})
}
