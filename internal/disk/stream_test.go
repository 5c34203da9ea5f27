package disk

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func TestAStreamIsTheSameHoweverItIsCut(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	for _, size := range []int{cachedPart + 6*BlockSize, cachedPart + 6*BlockSize + 777} {
		content := make([]byte, size)
		_, _ = source.Read(content)
		file, err := os.Create(filepath.Join(t.TempDir(), "f"))
		must(err)
		written := 0
		for _, end := range []int{cachedPart + BlockSize + 5, size} { // the second run resumes
			_, err := file.Seek(0, io.SeekEnd)
			must(err)
			out, err := NewAppender(file)
			must(err)
			for written < end {
				n, err := out.Write(content[written:min(end, written+random.IntN(BlockSize))])
				must(err)
				if written += n; random.IntN(6) == 0 {
					out.Flush()
					must(out.Wait())
					if info, err := file.Stat(); err != nil || info.Size() != int64(written) {
						t.Fatalf("after a flush at %d the file is %v, %v", written, info, err)
					}
				}
			}
			must(out.Close())
		}
		for _, from := range []int{0, size - BlockSize - 1, size, size + 9} {
			_, err := file.Seek(int64(from), io.SeekStart)
			must(err)
			in := ReadAhead(file)
			got, err := io.ReadAll(in)
			must(errors.Join(err, in.Close()))
			if !bytes.Equal(got, content[min(from, size):]) {
				t.Errorf("%d bytes read from %d differ", len(got), from)
			}
		}
		must(file.Close())
	}
}
