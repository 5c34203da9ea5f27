// Package boltfile makes damage to a bbolt file show. By itself bbolt has no checksums on its pages,
// and goes back one transaction, in silence, if the newer of its two headers is damaged.
package boltfile

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"dxp/fault"
	"dxp/internal/disk"
)

// Create works under another name, so that a file which exists is complete or damaged.
func Create(path string, fill func(*bolt.Tx) error) error {
	draft := path + ".part"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	db, err := bolt.Open(draft, 0o600, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(db.Update(fill), db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return disk.SyncDir(filepath.Dir(path))
}

// Open opens a file that Create has made. Use its transactions within disk.Guard.
func Open(path string, options bolt.Options) (*bolt.DB, error) {
	if err := CheckHeaders(path); err != nil {
		return nil, err
	}
	return OpenAsItIs(path, options)
}

// OpenAsItIs is Open that makes do with one sound header.
func OpenAsItIs(path string, options bolt.Options) (db *bolt.DB, err error) {
	var file *os.File
	options.OpenFile = func(name string, flag int, perm fs.FileMode) (_ *os.File, err error) {
		file, err = os.OpenFile(name, flag, perm)
		return file, err
	}
	err = disk.Guard(func() (err error) {
		db, err = bolt.Open(path, 0o600, &options)
		return err
	})
	if _, ofTheSystem := errors.AsType[*fs.PathError](err); err == nil || ofTheSystem || errors.Is(err, bolterrors.ErrTimeout) {
		return db, err
	}
	if file != nil {
		_ = file.Close() // bbolt has, unless it panicked
	}
	return nil, fault.New(fault.Damaged, "%v", err)
}

// The first two pages each start with page header(16) magic(4) version(4) page size(4) flags(4)
// root(16) free list(8) page count(8) transaction(8), and the FNV-1a(8) of all but the page header.
const headerSize = 80

// CheckHeaders fails unless both are sound, and the file has all the pages that they count. A header
// lies within one sector, so a power cut does not tear it.
func CheckHeaders(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var header [headerSize]byte
	for page, pageSize := int64(0), int64(0); page < 2; page++ {
		if _, err := file.ReadAt(header[:], page*pageSize); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		sum := fnv.New64a()
		if _, _ = sum.Write(header[16:72]); sum.Sum64() != binary.NativeEndian.Uint64(header[72:]) {
			return fault.New(fault.Damaged, "header %d does not match its checksum", page+1)
		}
		pageSize = int64(binary.NativeEndian.Uint32(header[24:]))
		if info.Size()/pageSize < int64(binary.NativeEndian.Uint64(header[56:])) {
			return fault.New(fault.Damaged, "it is cut short")
		}
	}
	return nil
}

// Put changes a record, or deletes it for a nil value. It keeps the sum of the checksums of the
// bucket's records, in its sequence.
func Put(b *bolt.Bucket, key, value []byte) error {
	if err := b.SetSequence(b.Sequence() - checksum(key, b.Get(key)) + checksum(key, value)); err != nil {
		return err
	}
	if value == nil {
		return b.Delete(key)
	}
	return b.Put(key, value)
}

// Each visits the records of a bucket that only Put has changed, and then fails unless they were all there, unchanged.
func Each(b *bolt.Bucket, visit func(key, value []byte) error) error {
	var sum uint64
	err := b.ForEach(func(key, value []byte) error {
		if b.Get(key) == nil { // a walk does not read the keys that guide a search
			return fault.New(fault.Damaged, "a record cannot be found by its key")
		}
		sum += checksum(key, value)
		return visit(key, value)
	})
	if err == nil && sum != b.Sequence() {
		return fault.New(fault.Damaged, "some records are missing or changed")
	}
	return err
}

func checksum(key, value []byte) uint64 {
	if value == nil {
		return 0
	}
	// Another polynomial than that of a checksum which ends the value, or all would give the same.
	return uint64(crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value))
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)
