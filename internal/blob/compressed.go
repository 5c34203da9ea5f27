package blob

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"dxp/fault"
	"dxp/internal/disk"
	"dxp/internal/shrink"
	"dxp/internal/vault"
)

// Content opens a blob, whether or not it is compressed. If not, it comes as a vault.File.
func (s *Store) Content(number uint64) (shrink.Content, error) {
	if err := s.fetch(number); err != nil {
		return nil, err
	}
	content, err := shrink.Open(s.vault, s.path(number))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.Damaged, "blob %016x is missing from the node's data folder", number)
	}
	return content, err
}

// Compress is shrink.Compress for a blob.
func (s *Store) Compress(number uint64, proceed func(bytes int64) error) error {
	if s.replica != nil && !s.cached(number) {
		return nil
	}
	return shrink.Compress(s.vault, s.path(number), proceed)
}

// Delete is Remove for a blob that may be compressed.
func (s *Store) Delete(number uint64) error {
	return errors.Join(s.Remove(number), remove(s.path(number)+shrink.Suffix))
}

// RemoveCompressed removes the compressed blobs that a crash left unfinished or without an owner.
func (s *Store) RemoveCompressed(owned func(number uint64) bool) error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		name, isCompressed := strings.CutSuffix(entry.Name(), shrink.Suffix)
		number, notBlob := strconv.ParseUint(name, 16, 64)
		if isCompressed && notBlob == nil && !owned(number) || strings.HasSuffix(name, shrink.DraftSuffix) {
			err = errors.Join(err, remove(filepath.Join(s.dir, entry.Name())))
		}
	}
	return err
}

// WritePack stores a pack durably, compressed.
func (s *Store) WritePack(content []byte) (number uint64, err error) {
	number = newNumber()
	if err := shrink.Write(s.vault, s.path(number), bytes.NewReader(content)); err != nil {
		return 0, err
	}
	return number, s.replicate(number)
}

// Put stores a blob durably under the number that it had elsewhere.
func (s *Store) Put(number uint64, content io.Reader) error {
	file, err := s.vault.Create(s.path(number))
	if err != nil {
		return err
	}
	_, err = io.Copy(vault.WriteBehind(file), content)
	return errors.Join(err, file.Sync(), file.Close(), disk.SyncDir(s.dir))
}
