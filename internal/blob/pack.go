package blob

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"dxp/fault"
	"dxp/internal/shrink"
)

const sumSize = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// AppendItem adds an item, followed by its checksum, to the content of a pack.
func AppendItem(pack, item []byte) []byte {
	return binary.LittleEndian.AppendUint32(append(pack, item...), crc32.Checksum(item, castagnoli))
}

// HasItem reports whether the content of a pack has a sound item of the given size at offset.
func HasItem(pack []byte, offset, size uint32) bool {
	end := uint64(offset) + uint64(size)
	return end+sumSize <= uint64(len(pack)) && binary.LittleEndian.Uint32(pack[end:]) == crc32.Checksum(pack[offset:end], castagnoli)
}

// PackReader reads items, and keeps the pack that it last used open.
type PackReader struct {
	store  *Store
	number uint64
	file   shrink.Content
}

// Packs returns a reader for one goroutine.
func (s *Store) Packs() PackReader { return PackReader{store: s} }

// Item reads the item of the given size that starts at offset in pack number.
func (r *PackReader) Item(number uint64, offset, size uint32) ([]byte, error) {
	if r.number != number {
		r.Close()
		file, err := r.store.Content(number)
		if err != nil {
			return nil, err
		}
		r.number, r.file = number, file
	}
	raw := make([]byte, size+sumSize)
	_, err := r.file.ReadAt(raw, int64(offset))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err != nil || !HasItem(raw, 0, size) {
		return nil, fault.New(fault.Damaged, "blob %016x does not match its checksum at byte %d", number, offset)
	}
	return raw[:size:size], nil
}

// Close releases the open pack.
func (r *PackReader) Close() {
	if r.file != nil {
		_ = r.file.Close() // it was only read
	}
	r.number, r.file = 0, nil
}
