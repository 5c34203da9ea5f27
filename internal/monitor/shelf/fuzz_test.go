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
	f.Fuzz(func(t *testing.T, piece []byte) {
		packed, at := Pack([]byte("before"), piece)
		if again, err := Unpack(nil, packed[at.Offset:]); err != nil || !bytes.Equal(again, piece) {
			t.Errorf("it came back as %q: %v", again, err)
		}
		// As something stored, with a checksum that holds.
		if _, err := Unpack(nil, binary.LittleEndian.AppendUint32(slices.Clone(piece), crc32.ChecksumIEEE(piece))); err != nil && fault.CodeOf(err) != fault.Damaged {
			t.Errorf("the refusal is not for damage: %v", err)
		}
	})
}
