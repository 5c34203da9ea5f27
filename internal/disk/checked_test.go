package disk

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
)

func TestNoOrderOfReadsGivesWrongBytesWhole(t *testing.T) {
	errSpoilt := errors.New("spoilt")
	random, content := rand.New(rand.NewPCG(1, 2)), bytes.Repeat([]byte("0123456"), 100)
	for round := range 600 {
		stored := bytes.Clone(content)
		switch at := random.IntN(len(stored)); round % 3 {
		case 1:
			stored[at] ^= 1
		case 2:
			stored = stored[:at]
		}
		r := Checked(bytes.NewReader(stored), int64(len(content)), sha256.Sum256(content), func() error { return errSpoilt })
		const piece = 64
		got, failed := make([]byte, len(content)), false
		for _, i := range random.Perm(len(content)/piece + 1) {
			_, err := r.ReadAt(got[i*piece:min(len(got), (i+1)*piece+random.IntN(piece))], int64(i*piece))
			failed = failed || errors.Is(err, errSpoilt)
			if err != nil && !errors.Is(err, errSpoilt) && !errors.Is(err, io.EOF) {
				t.Fatal(err)
			}
		}
		if failed != (round%3 > 0) || !failed && !bytes.Equal(got, content) {
			t.Fatalf("round %d: failed is %v", round, failed)
		}
	}
}
