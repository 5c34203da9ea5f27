package vault

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"dxp/fault"
)

var locked, other = New([KeySize]byte{1}), New([KeySize]byte{2})

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(seed byte, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

func read(v *Vault, path string) ([]byte, error) {
	file, err := v.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(file)
}

func extend(t *testing.T, v *Vault, path string, from int, more []byte) {
	t.Helper()
	file, err := v.Append(path, int64(from))
	must(t, err)
	_, err = WriteBehind(file).Write(more)
	must(t, err)
	must(t, file.Close())
}

func raw(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func TestAFileBehavesAlikeWithAndWithoutAKey(t *testing.T) {
	for _, v := range []*Vault{nil, locked} {
		random, path := rand.New(rand.NewPCG(1, 2)), filepath.Join(t.TempDir(), "f")
		size := func() int {
			return []int{0, 1, chunkSize, random.IntN(chunkSize), random.IntN(20 * chunkSize)}[random.IntN(5)]
		}
		var want []byte
		for round := range 25 {
			want = want[:len(want)-min(len(want), size())]
			file, err := v.Append(path, int64(len(want)))
			must(t, err)
			for range 3 {
				more := noise(byte(round), size())
				_, err = file.Write(more)
				must(t, err)
				want = append(want, more...)
				at := random.IntN(len(want) + 1)
				got := make([]byte, min(size(), len(want)-at))
				if n, err := file.ReadAt(got, int64(at)); n != len(got) || !bytes.Equal(got, want[at:at+n]) {
					t.Fatalf("round %d: %d bytes at %d differ: %v", round, len(got), at, err)
				}
			}
			must(t, file.Close())
			if got, err := read(v, path); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("round %d: read %d bytes of %d: %v", round, len(got), len(want), err)
			}
		}
		if info, err := v.Stat(path); err != nil || info.Size() != int64(len(want)) {
			t.Fatalf("Stat = %v, %v", info, err)
		}
		_, err := v.Append(path, int64(len(want)+1))
		if fault.CodeOf(err) != fault.Damaged {
			t.Fatalf("appending past the end: %v", err)
		}
		extend(t, v, path, 0, noise(1, 2*chunkSize+5))
		file, err := v.Open(path)
		must(t, err)
		must(t, iotest.TestReader(file, noise(1, 2*chunkSize+5)))
		must(t, file.Close())
	}
}

// A power cut may leave each disk block that was being written old, new or neither.
func TestATornWriteSparesWhatWasSynced(t *testing.T) {
	const block = 4096
	random, path := rand.New(rand.NewPCG(3, 4)), filepath.Join(t.TempDir(), "f")
	want := noise(0, 100)
	extend(t, locked, path, 0, want)
	for round := range 40 {
		before := raw(t, path)
		extend(t, locked, path, len(want), noise(byte(round), 1+random.IntN(2*chunkSize)))
		torn := raw(t, path)
		before = append(before, make([]byte, max(0, len(torn)-len(before)))...)
		// A slot is written only once the chunks are on disk.
		slotBegun := random.IntN(2) == 0
		for at := 0; at < len(torn); at += block {
			now, was := torn[at:min(at+block, len(torn))], before[at:min(at+block, len(torn))]
			switch isSlot := at < 2*slotSize; {
			case bytes.Equal(now, was):
			case isSlot && !slotBegun:
				copy(now, was)
			case isSlot == slotBegun:
				copy(now, [][]byte{now, was, noise(9, block)}[random.IntN(3)])
			}
		}
		must(t, os.WriteFile(path, torn, 0o600))

		more := noise(byte(100+round), 1+random.IntN(chunkSize))
		extend(t, locked, path, len(want), more)
		want = append(want, more...)
		if got, err := read(locked, path); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("round %d: read %d bytes of %d: %v", round, len(got), len(want), err)
		}
	}
}

func TestRewritingUsesNoNonceAgain(t *testing.T) {
	path, content := filepath.Join(t.TempDir(), "f"), make([]byte, 2*chunkSize)
	extend(t, locked, path, 0, content)
	first := raw(t, path)[chunkOffset(1):]
	extend(t, locked, path, chunkSize, content[chunkSize:])
	if second := raw(t, path)[chunkOffset(1):]; bytes.Equal(first[:12], second[:12]) || bytes.Equal(first[12:40], second[12:40]) {
		t.Fatal("the chunk was sealed alike twice")
	}
}

func TestChangesAreDetected(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	extend(t, locked, path+"2", 0, noise(1, 3*chunkSize+9))
	extend(t, locked, path, 0, noise(1, 3*chunkSize+9))
	sound := raw(t, path)
	if _, err := read(other, path); fault.CodeOf(err) != fault.Damaged {
		t.Errorf("another key: %v", err)
	}
	for name, change := range map[string]func([]byte) []byte{
		"a chunk's bit":  func(b []byte) []byte { b[chunkOffset(1)+99] ^= 1; return b },
		"the slot's bit": func(b []byte) []byte { b[slotHeader+20] ^= 1; return b },
		"cut":            func(b []byte) []byte { return b[:chunkOffset(2)] },
		"moved":          func(b []byte) []byte { copy(b[chunkOffset(0):], sound[chunkOffset(1):chunkOffset(2)]); return b },
		"another file's": func(b []byte) []byte { copy(b[chunkOffset(0):], raw(t, path+"2")[chunkOffset(0):]); return b },
		"plain":          func([]byte) []byte { return []byte("plain") },
	} {
		must(t, os.WriteFile(path, change(bytes.Clone(sound)), 0o600))
		if _, err := read(locked, path); fault.CodeOf(err) != fault.Damaged {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestValuesAndNames(t *testing.T) {
	value := []byte("a secret")
	sealed := locked.Seal(value)
	if got, err := locked.Unseal(sealed); err != nil || !bytes.Equal(got, value) || bytes.Contains(sealed, value) || bytes.Equal(sealed, locked.Seal(value)) {
		t.Fatalf("got %q, %v", got, err)
	}
	for _, bad := range [][]byte{nil, sealed[:len(sealed)-1], other.Seal(value)} {
		if _, err := locked.Unseal(bad); fault.CodeOf(err) != fault.Damaged {
			t.Errorf("%x: %v", bad, err)
		}
	}
	if name := locked.Blind(value); !bytes.Equal(name, locked.Blind(value)) || bytes.Equal(name, other.Blind(value)) {
		t.Error("a blinded name must depend on the name and the key alone")
	}
}

func TestKeyFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	must(t, Generate(path))
	if err := Generate(path); fault.CodeOf(err) != fault.Conflict {
		t.Fatalf("a key was replaced: %v", err)
	}
	first, err := Load(path)
	must(t, err)
	text := strings.TrimSpace(string(raw(t, path)))
	must(t, os.WriteFile(path, []byte("\ufeff"+strings.ToUpper(text)+"\r\n"), 0o600))
	if again, err := Load(path); err != nil || again.key != first.key {
		t.Fatalf("the key as an editor saves it: %v", err)
	}
	for _, bad := range []string{"", "a password", text[2:], text + "00"} {
		must(t, os.WriteFile(path, []byte(bad), 0o600))
		if _, err := Load(path); fault.CodeOf(err) != fault.Invalid {
			t.Errorf("%q: %v", bad, err)
		}
	}
}
