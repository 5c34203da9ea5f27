package shelf

import (
	"encoding/binary"
	"hash/crc32"

	"dxp/fault"
	"dxp/internal/shrink"
)

// A packed piece is its content, a byte that says how that is stored, and the checksum of both.
const (
	plain byte = iota
	compressed
)

// Pack appends a piece to a file's content, compressed if that pays.
func Pack(content, piece []byte) ([]byte, Extent) {
	start, how := len(content), plain
	content, shrunk := shrink.Append(content, piece)
	if shrunk {
		how = compressed
	}
	content = append(content, how)
	content = binary.LittleEndian.AppendUint32(content, crc32.ChecksumIEEE(content[start:]))
	return content, Extent{int64(start), len(content) - start}
}

// Unpack returns what Pack was given, in the room of scratch if that is enough.
func Unpack(scratch, packed []byte) ([]byte, error) {
	end := len(packed) - crc32.Size
	if end < 1 || binary.LittleEndian.Uint32(packed[end:]) != crc32.ChecksumIEEE(packed[:end]) {
		return nil, fault.New(fault.Damaged, "it does not match its checksum")
	}
	if packed[end-1] > compressed {
		return nil, fault.New(fault.Conflict, "the trace is stored in a way that this dxp does not know: run a newer dxp")
	} else if packed[end-1] == compressed {
		return shrink.Expand(scratch, packed[:end-1])
	}
	return packed[:end-1], nil
}
