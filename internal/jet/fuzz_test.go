package jet

import (
	"encoding/binary"
	"slices"
	"testing"
)

// FuzzEntry wants an entry to lie within its block, and to read the same whatever follows it.
func FuzzEntry(f *testing.F) {
	for _, flag := range []uint32{0, hasHeader} {
		f.Add(append(binary.LittleEndian.AppendUint32(nil, 40|flag), make([]byte, 44)...))
	}
	f.Fuzz(func(t *testing.T, block []byte) {
		h := NewHash("journal-1")
		e := ReadEntry(block, h)
		if e.Size > len(block) || len(e.Data) > max(0, e.Size-SubjectAt-HashSize) {
			t.Fatalf("%d bytes hold an entry of %d, with %d of data", len(block), e.Size, len(e.Data))
		}
		if alone := ReadEntry(block[:e.Size], h); alone.Size != e.Size || alone.Sound != e.Sound || !slices.Equal(alone.Data, e.Data) {
			t.Errorf("%+v is %+v by itself", e, alone)
		}
	})
}
