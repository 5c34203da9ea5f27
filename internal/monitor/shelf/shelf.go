// Package shelf keeps files that never change, through the vault and on a majority of a cluster's
// members. Which of them count is for their owner to remember, in the journal.
package shelf

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"dxp/fault"
	"dxp/internal/cluster"
	"dxp/internal/disk"
	"dxp/internal/vault"
)

// Shelf is a folder of such files. One goroutine changes it, and any may read.
type Shelf struct {
	dir    string
	vault  *vault.Vault
	copies *cluster.Files // nil on a single node
	log    *slog.Logger

	fetching sync.Mutex

	mu       sync.Mutex
	present  map[string]bool
	doomed   map[string]int // by name, the last hold that may still read it
	holds    map[int]bool
	lastHold int
	lost     map[string]bool // so that each is reported once
}

// Open opens the folder. Call Keep before Reconcile.
func Open(dir string, v *vault.Vault, copies *cluster.Files, log *slog.Logger) (*Shelf, error) {
	s := &Shelf{dir: dir, vault: v, copies: copies, log: log, present: map[string]bool{}, doomed: map[string]int{}, holds: map[int]bool{}, lost: map[string]bool{}}
	return s, disk.MakeDir(dir, 0o700)
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

func (s *Shelf) path(name string) string { return filepath.Join(s.dir, name) }

// Put stores a file durably, under a name that no other has had.
func (s *Shelf) Put(ctx context.Context, content []byte) (name string, err error) {
	var random [8]byte
	_, _ = rand.Read(random[:]) // it never fails
	name = hex.EncodeToString(random[:])
	s.mu.Lock()
	s.present[name] = true // so that Keep clears up after a failure
	s.mu.Unlock()
	file, err := s.vault.Create(s.path(name))
	if err != nil {
		return "", err
	}
	_, err = file.Write(withChecksum(content))
	if err = errors.Join(err, file.Sync(), file.Close(), disk.SyncDir(s.dir)); err == nil && s.copies != nil {
		err = s.upload(ctx, name)
	}
	if err != nil {
		return "", errors.Join(err, os.Remove(s.path(name)))
	}
	return name, nil
}

// upload sends a file as it is on the disk, and so encrypted if the node is.
func (s *Shelf) upload(ctx context.Context, name string) error {
	file, err := os.Open(s.path(name))
	if err != nil {
		return err
	}
	return errors.Join(s.copies.Put(ctx, name, file), file.Close())
}

func (s *Shelf) fetch(ctx context.Context, name string) error {
	if _, err := os.Stat(s.path(name)); !errors.Is(err, fs.ErrNotExist) || s.copies == nil {
		return err
	}
	s.fetching.Lock()
	defer s.fetching.Unlock()
	content, err := s.copies.Open(ctx, name)
	if err != nil {
		return err
	}
	return disk.WriteFile(s.path(name), content, 0o600)
}

// Extent is where a piece that Pack has written lies in its file.
type Extent struct {
	Offset int64 `json:"offset,omitempty"`
	Size   int   `json:"size"`
}

// Read returns a piece of a file, in the room of scratch if that is enough. A piece that is damaged
// or gone is logged and read as nil, so that it costs only what it held.
func (s *Shelf) Read(ctx context.Context, name string, at Extent, scratch []byte) ([]byte, error) {
	piece, err := s.read(ctx, name, at, scratch)
	if !isLoss(err) {
		return piece, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.lost[name] {
		s.lost[name] = true
		s.log.Error("a part of the trace or the arrival board is lost: check the disk", "file", s.path(name), "error", err)
	}
	return nil, nil
}

func (s *Shelf) read(ctx context.Context, name string, at Extent, scratch []byte) ([]byte, error) {
	if err := s.fetch(ctx, name); err != nil {
		return nil, err
	}
	file, err := s.vault.Open(s.path(name))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	packed := make([]byte, at.Size)
	if n, err := file.ReadAt(packed, at.Offset); n < at.Size {
		return nil, fault.New(fault.Damaged, "it cannot be read to its end: %v", err)
	}
	return Unpack(scratch, packed)
}

// Hold keeps the files that are wanted now from being deleted until release.
func (s *Shelf) Hold() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastHold++
	hold := s.lastHold
	s.holds[hold] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.holds, hold)
	}
}

// Keep says which files are still wanted, once that is in the journal. Tidy deletes the others.
func (s *Shelf) Keep(wanted []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	set := setOf(wanted)
	for name := range s.present {
		if !set[name] {
			s.doomed[name] = s.lastHold
		}
	}
	s.present = set
}

// Tidy deletes the files that are neither wanted nor held.
func (s *Shelf) Tidy(ctx context.Context) error {
	s.mu.Lock()
	oldest := slices.Min(append(slices.Collect(maps.Keys(s.holds)), s.lastHold+1))
	doomed := maps.Clone(s.doomed)
	s.mu.Unlock()
	for name, hold := range doomed {
		if hold >= oldest {
			continue
		}
		if err := os.RemoveAll(s.path(name)); err != nil {
			return err
		}
		if s.copies != nil {
			if err := s.copies.Remove(ctx, name); err != nil {
				return err
			}
		}
		s.mu.Lock()
		delete(s.doomed, name)
		delete(s.lost, name)
		s.mu.Unlock()
	}
	return nil
}

// Reconcile marks what a failure has left behind for deletion, and then calls Fetch. After listing
// the cluster's files it calls prove, which must fail if another member has taken over meanwhile.
func (s *Shelf) Reconcile(ctx context.Context, prove func() error) error {
	s.fetching.Lock() // or a file that is being fetched would be listed under its temporary name
	local, err := os.ReadDir(s.dir)
	if s.fetching.Unlock(); err != nil {
		return err
	}
	var copied map[string]bool
	if s.copies != nil {
		if copied, err = s.copies.List(ctx); err == nil {
			err = prove()
		}
		if err != nil {
			return err
		}
	}
	found := slices.Collect(maps.Keys(copied))
	for _, entry := range local {
		found = append(found, entry.Name())
	}
	s.mu.Lock()
	for _, name := range found {
		if _, known := s.doomed[name]; !known && !s.present[name] {
			s.doomed[name] = s.lastHold
		}
	}
	s.mu.Unlock()
	return s.Fetch(ctx)
}

// Fetch brings in the files that only the cluster has, of those that are wanted or held.
func (s *Shelf) Fetch(ctx context.Context) error {
	defer s.Hold()()
	s.mu.Lock()
	names := slices.AppendSeq(slices.Collect(maps.Keys(s.present)), maps.Keys(s.doomed))
	s.mu.Unlock()
	for _, name := range names {
		if err := s.fetch(ctx, name); err != nil && !isLoss(err) {
			return err
		}
	}
	return nil
}

func isLoss(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || fault.CodeOf(err) == fault.Damaged
}

// Seed gives a new cluster the files of the single node that it starts from.
func (s *Shelf) Seed(ctx context.Context) error {
	entries, err := os.ReadDir(s.dir)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = s.upload(ctx, entries[i].Name())
	}
	return err
}
