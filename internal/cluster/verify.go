package cluster

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/highwayhash"

	"dxp/fault"
)

// verify checks every entry in the engine's folder against its checksum. The engine itself would
// cut a damaged block short, report itself healthy, and could then lead.
func verify(dir string) error {
	stores := map[string][]int{} // the numbers of the blocks, by folder
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		name, isBlock := strings.CutSuffix(filepath.Base(path), ".blk")
		if number, notNumber := strconv.Atoi(name); isBlock && notNumber == nil && filepath.Base(filepath.Dir(path)) == "msgs" {
			stores[filepath.Dir(path)] = append(stores[filepath.Dir(path)], number)
		}
		return err
	})
	if os.IsNotExist(err) {
		return nil
	}
	var block bytes.Buffer
	for folder, numbers := range stores {
		last := slices.Max(numbers)
		for _, number := range numbers {
			path := filepath.Join(folder, fmt.Sprintf("%d.blk", number))
			if err := readInto(&block, path); err != nil {
				return fault.New(fault.Damaged, "%v", err)
			}
			key := sha256.Sum256(fmt.Appendf(nil, "%s-%d", filepath.Base(filepath.Dir(folder)), number))
			if at := firstUnsound(block.Bytes(), key[:], number == last); at >= 0 {
				return fault.New(fault.Damaged, "%s does not match its checksum at byte %d", path, at)
			}
		}
	}
	return err
}

// Verify checks the copy of the log in the folder of a member that is stopped.
func Verify(dir string) error { return verify(filepath.Join(dir, storeName)) }

func readInto(buffer *bytes.Buffer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	buffer.Reset()
	_, err = buffer.ReadFrom(file)
	return err
}

// firstUnsound returns the offset of the first bad entry in a block, or -1. An entry is
// length(4) sequence(8) time(8) subject length(2) subject [header length(4) header] data hash(8).
// The last one of the last block may have been torn by a power cut, before it counted.
func firstUnsound(block, key []byte, last bool) int {
	const fixed, hashSize, hasHeader, removed, maxEntry = 22, 8, 1 << 31, 3 << 62, 32 << 20
	hash, _ := highwayhash.New64(key) // the key has the right size
	for at := 0; at < len(block); {
		rest := block[at:]
		if len(rest) < fixed+hashSize {
			return tornOr(at, last)
		}
		word := binary.LittleEndian.Uint32(rest)
		length, start := int(word&^hasHeader), fixed+int(binary.LittleEndian.Uint16(rest[20:]))
		data := start
		if word&hasHeader != 0 {
			data += 4
		}
		switch {
		case length < data+hashSize || length > maxEntry:
			return tornOr(at, last && !slices.ContainsFunc(rest, func(b byte) bool { return b != 0 }))
		case length > len(rest):
			return tornOr(at, last)
		}
		hash.Reset()
		_, _ = hash.Write(rest[4:20])
		_, _ = hash.Write(rest[fixed:start])
		_, _ = hash.Write(rest[data : length-hashSize])
		if binary.LittleEndian.Uint64(rest[4:])&removed == 0 && !bytes.Equal(hash.Sum(nil), rest[length-hashSize:length]) {
			return tornOr(at, last && length == len(rest))
		}
		at += length
	}
	return -1
}

func tornOr(at int, torn bool) int {
	if torn {
		return -1
	}
	return at
}

func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // what cannot be read counts for nothing
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
