package vault

import (
	"bytes"
	"io"
	"os"
	"runtime"
	"testing"
)

func TestAScratchFileShowsNothingOnDisk(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	content := bytes.Repeat([]byte("a secret "), 10_000)
	s, err := NewScratch()
	if err == nil {
		_, err = s.Write(content)
	}
	if err != nil {
		t.Fatal(err)
	}
	stored, err := io.ReadAll(io.NewSectionReader(s.file.file, 0, 1<<20))
	if err != nil || len(stored) < len(content)/2 || bytes.Contains(stored, []byte("secret")) {
		t.Errorf("the disk has %d bytes, %v: %.20q", len(stored), err, stored)
	}
	if names, err := os.ReadDir(dir); runtime.GOOS != "windows" && (err != nil || len(names) > 0) {
		t.Errorf("a kill would leave %v, %v", names, err)
	}
	if read, err := io.ReadAll(s.Content()); err != nil || !bytes.Equal(read, content) {
		t.Errorf("read %d of %d bytes, %v", len(read), len(content), err)
	}
	if err := s.Close(); err != nil {
		t.Error(err)
	}
}
