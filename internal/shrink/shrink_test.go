package shrink

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"

	"dxp/fault"
	"dxp/internal/vault"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func text(size int) []byte { return bytes.Repeat([]byte("54511,21.5\n"), size/11+1)[:size] }

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return content
}

func read(v *vault.Vault, path string) ([]byte, error) {
	content, err := Open(v, path)
	if err != nil {
		return nil, err
	}
	all, err := io.ReadAll(content)
	return all, errors.Join(err, content.Close())
}

func TestContentIsReadAtAnyOffset(t *testing.T) {
	for _, v := range []*vault.Vault{nil, vault.New([vault.KeySize]byte{})} {
		for _, want := range [][]byte{nil, text(1), text(blockSize), append(noise(blockSize+7), text(blockSize)...)} {
			path := filepath.Join(t.TempDir(), "f")
			must(t, Write(v, path, bytes.NewReader(want)))
			content, err := Open(v, path)
			must(t, err)
			must(t, errors.Join(iotest.TestReader(content, want), content.Close()))
		}
	}
}

func TestOnlyWhatPaysIsCompressed(t *testing.T) {
	refusal := errors.New("no room")
	for name, c := range map[string]struct {
		content []byte
		proceed error
		stays   string
	}{
		"text":      {text(20 * blockSize), nil, "f" + Suffix},
		"noise":     {noise(20 * blockSize), nil, "f"},
		"abandoned": {text(20 * blockSize), refusal, "f"},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "f")
		must(t, os.WriteFile(path, c.content, 0o600))
		if err := Compress(nil, path, func(int64) error { return c.proceed }); !errors.Is(err, c.proceed) {
			t.Errorf("%s: %v", name, err)
		}
		if files, _ := os.ReadDir(dir); len(files) != 1 || files[0].Name() != c.stays {
			t.Errorf("%s: the folder has %v", name, files)
		}
		if got, err := read(nil, path); err != nil || !bytes.Equal(got, c.content) {
			t.Errorf("%s: the content differs: %v", name, err)
		}
	}
}

func TestDamageIsReported(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	must(t, Write(nil, path, bytes.NewReader(text(2*blockSize))))
	sound, err := os.ReadFile(path + Suffix)
	must(t, err)
	for at := range sound {
		flipped := bytes.Clone(sound)
		flipped[at] ^= 0x81
		for _, bad := range [][]byte{flipped, sound[:at]} {
			must(t, os.WriteFile(path+Suffix, bad, 0o600))
			if got, err := read(nil, path); fault.CodeOf(err) != fault.Damaged && !bytes.Equal(got, text(2*blockSize)) {
				t.Fatalf("byte %d: %v", at, err)
			}
		}
	}
}

func FuzzOpen(f *testing.F) {
	var seed bytes.Buffer
	must(f, writeBlocks(&seed, bytes.NewReader(text(blockSize+5))))
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		path := filepath.Join(t.TempDir(), "f")
		must(t, os.WriteFile(path+Suffix, data, 0o600))
		if _, err := read(nil, path); err != nil && fault.CodeOf(err) != fault.Damaged {
			t.Fatal(err)
		}
	})
}
