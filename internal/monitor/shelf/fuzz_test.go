package shelf

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"dxp/fault"
)

func FuzzPiece(f *testing.F) {
	packed, _ := Pack(nil, bytes.Repeat([]byte("event "), 200))
	f.Add(packed[:len(packed)-crc32.Size])
	f.Add([]byte("of a newer format\x02"))
	f.Fuzz(func(t *testing.T, piece []byte) {
		packed, at := Pack([]byte("before"), piece)
		if again, err := Unpack(nil, packed[at.Offset:]); err != nil || !bytes.Equal(again, piece) {
			t.Errorf("it came back as %q: %v", again, err)
		}
		// As something stored, with a checksum that holds.
		_, err := Unpack(nil, binary.LittleEndian.AppendUint32(slices.Clone(piece), crc32.ChecksumIEEE(piece)))
		if code := fault.CodeOf(err); err != nil && code != fault.Damaged && code != fault.Conflict {
			t.Errorf("the refusal is neither for damage nor for a newer format: %v", err)
		}
	})
}
