package jet

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"os"
	"slices"
	"time"

	"github.com/minio/highwayhash"
)

// An entry in one of the engine's blocks is
// length(4) sequence(8) time(8) subject length(2) subject [header length(4) header] data hash(8),
// where the length's top bit says that there is a header.
const (
	// SubjectAt is where an entry's subject starts.
	SubjectAt = 22
	// HashSize is that of its end.
	HashSize  = 8
	hasHeader = 1 << 31
	removed   = 3 << 62
	maxEntry  = 32 << 20
)

// Entry is a message in a block, or a note that one was removed.
type Entry struct {
	Size    int
	At      time.Time
	Data    []byte
	Removed bool
	Sound   bool // it matches its hash
}

// NewHash returns the engine's checksum: for a stream's description by the stream's name, and for
// a block by that name, a hyphen and the block's number.
func NewHash(name string) hash.Hash64 {
	key := sha256.Sum256([]byte(name))
	h, _ := highwayhash.New64(key[:]) // the key has the right size
	return h
}

// ReadBlock makes buffer hold the block at path.
func ReadBlock(path string, buffer *bytes.Buffer) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	buffer.Reset()
	_, err = buffer.ReadFrom(file)
	return err
}

// FirstSeq returns the sequence with which a block says that it starts, or 0 if it says none.
func FirstSeq(path string) uint64 {
	file, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer func() { _ = file.Close() }() // it was only read
	var raw [8]byte
	if _, err := file.ReadAt(raw[:], 4); err != nil || binary.LittleEndian.Uint64(raw[:])&removed != 0 {
		return 0
	}
	return binary.LittleEndian.Uint64(raw[:])
}

// MayBeTorn reports whether the rest of a block is at most one entry, or only zeros.
func MayBeTorn(rest []byte) bool {
	if len(rest) < SubjectAt+HashSize || !slices.ContainsFunc(rest, func(b byte) bool { return b != 0 }) {
		return true
	}
	size := int(binary.LittleEndian.Uint32(rest) &^ hasHeader)
	return len(rest) <= size && size <= maxEntry
}

// ReadEntry reads the entry at the start of rest. Its Size is 0 if its lengths do not fit.
func ReadEntry(rest []byte, h hash.Hash64) Entry {
	if len(rest) < SubjectAt+HashSize {
		return Entry{}
	}
	word := binary.LittleEndian.Uint32(rest)
	end, subjectEnd := int(word&^hasHeader)-HashSize, SubjectAt+int(binary.LittleEndian.Uint16(rest[20:]))
	hashed, headerSize := subjectEnd, uint32(0)
	if word&hasHeader != 0 {
		hashed += 4
	}
	if end < hashed || end > len(rest)-HashSize {
		return Entry{}
	}
	if word&hasHeader != 0 {
		if headerSize = binary.LittleEndian.Uint32(rest[subjectEnd:]); headerSize > uint32(end-hashed) {
			return Entry{}
		}
	}
	h.Reset()
	_, _ = h.Write(rest[4:20])
	_, _ = h.Write(rest[SubjectAt:subjectEnd])
	_, _ = h.Write(rest[hashed:end])
	return Entry{
		Size: end + HashSize, At: time.Unix(0, int64(binary.LittleEndian.Uint64(rest[12:]))), Data: rest[hashed+int(headerSize) : end],
		Removed: binary.LittleEndian.Uint64(rest[4:])&removed != 0, Sound: bytes.Equal(h.Sum(nil), rest[end:end+HashSize]),
	}
}
