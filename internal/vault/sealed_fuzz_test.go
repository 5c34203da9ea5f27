package vault

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"dxp/fault"
)

// FuzzChangedFile wants an encrypted file that was changed or cut to give nothing but a start of its content.
func FuzzChangedFile(f *testing.F) {
	v, content := New([KeySize]byte{1}), bytes.Repeat([]byte("0123456789"), 4000)
	path := filepath.Join(f.TempDir(), "file")
	file, err := v.Create(path)
	if err == nil {
		_, err = file.Write(content)
		err = errors.Join(err, file.Sync(), file.Close())
	}
	sound, readErr := os.ReadFile(path)
	if err != nil || readErr != nil {
		f.Fatal(err, readErr)
	}
	for _, at := range []int{0, slotHeader - 4, slotSize + slotHeader - 4, 2 * slotSize, len(sound) - 1} {
		f.Add(uint32(at), []byte{0xff, 0xff, 0, 0}, uint32(0))
		f.Add(uint32(0), []byte{}, uint32(at))
	}
	f.Fuzz(func(t *testing.T, at uint32, change []byte, cut uint32) {
		changed := slices.Clone(sound)
		copy(changed[at%uint32(len(sound)):], change)
		if err := os.WriteFile(path, changed[:len(sound)-int(cut%uint32(len(sound)))], 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := v.Unseal(change); err == nil {
			t.Errorf("%q passes as sealed", change)
		}
		var got []byte
		file, err := v.Open(path)
		if err == nil {
			got, err = io.ReadAll(file)
			_ = file.Close()
		}
		if !bytes.HasPrefix(content, got) || err != nil && fault.CodeOf(err) != fault.Damaged {
			t.Errorf("got %d bytes and %v", len(got), err)
		}
	})
}
