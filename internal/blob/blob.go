// Package blob keeps bytes that do not belong in the journal: large bodies, and packs of small
// ones that have outstayed their records. A blob never changes. The journal says which exist.
package blob

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"dxp/fault"
	"dxp/internal/disk"
	"dxp/internal/vault"
	"dxp/message"
)

// Store is a folder of blobs.
type Store struct {
	dir     string
	vault   *vault.Vault
	replica *replica // nil on a single node
	spoilt  sync.Map // see Spoilt
}

// Open opens the folder and removes the blobs that a crash left without an owner.
func Open(dir string, v *vault.Vault, owned func(number uint64) bool) (*Store, error) {
	if err := disk.MakeDir(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, vault: v}
	for _, entry := range entries {
		if number, err := strconv.ParseUint(entry.Name(), 16, 64); err == nil && !owned(number) {
			if err := s.Remove(number); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (s *Store) path(number uint64) string {
	return filepath.Join(s.dir, fmt.Sprintf("%016x", number))
}

// newNumber is above zero and below 2^62.
func newNumber() uint64 { return rand.Uint64N(1<<62-1) + 1 }

// Write stores all of content durably.
func (s *Store) Write(content io.Reader) (*message.Blob, error) {
	blob := &message.Blob{Number: newNumber()}
	file, err := s.vault.Create(s.path(blob.Number))
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	out, err := appendTo(file)
	if err == nil {
		blob.Size, err = io.CopyBuffer(io.MultiWriter(out, hash), content, make([]byte, 256<<10))
		err = cmp.Or(err, out.Close())
	}
	if err == nil {
		err = errors.Join(file.Sync(), disk.SyncDir(s.dir))
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, errors.Join(err, s.Remove(blob.Number))
	}
	hash.Sum(blob.SHA256[:0])
	return blob, s.replicate(blob.Number)
}

// Link makes a blob, durably, of a synced file of the vault's that will never change.
func (s *Store) Link(path string) (uint64, error) {
	number := newNumber()
	if os.Link(path, s.path(number)) != nil { // as on FAT and on some shares
		return s.copy(path)
	}
	if err := disk.SyncDir(s.dir); err != nil {
		return 0, errors.Join(err, s.Remove(number))
	}
	return number, s.replicate(number)
}

func (s *Store) copy(path string) (uint64, error) {
	file, err := s.vault.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	blob, err := s.Write(file)
	if err != nil {
		return 0, err
	}
	return blob.Number, nil
}

// Open opens a blob for reading.
func (s *Store) Open(number uint64) (vault.File, error) {
	if err := s.fetch(number); err != nil {
		return nil, err
	}
	file, err := s.vault.Open(s.path(number))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.Damaged, "blob %016x is missing from the node's data folder", number)
	}
	return file, err
}

// Remove deletes a blob, if it is there.
func (s *Store) Remove(number uint64) error {
	s.replica.doom(number)
	s.spoilt.Delete(number)
	return remove(s.path(number))
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
