package blob

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"

	"dxp/internal/disk"
	"dxp/internal/shrink"
)

// Replica is where a cluster keeps its blobs, as they are stored. The folder is then only a cache.
type Replica interface {
	Put(ctx context.Context, name string, content io.Reader) error
	// Open fails with fs.ErrNotExist for a file that is not there.
	Open(ctx context.Context, name string) (io.Reader, error)
	Remove(ctx context.Context, name string) error
	List(ctx context.Context) (map[string]bool, error)
}

type replica struct {
	Replica
	life     context.Context
	fetching singleflight.Group

	mu     sync.Mutex
	doomed []uint64
}

// Replicate has each new blob go to a replica before it counts, and fetches those that are not here.
// Calls that wait for the replica fail once life ends.
func (s *Store) Replicate(life context.Context, to Replica) {
	s.replica = &replica{Replica: to, life: life}
}

// forms returns the paths that a blob may have.
func (s *Store) forms(number uint64) []string {
	return []string{s.path(number), s.path(number) + shrink.Suffix}
}

// replicate removes a new blob if it cannot be replicated.
func (s *Store) replicate(number uint64) error {
	if s.replica == nil {
		return nil
	}
	var err error
	for _, path := range s.forms(number) {
		if err = s.replica.put(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil {
		return errors.Join(err, s.Delete(number))
	}
	return nil
}

func (r *replica) put(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	return r.Put(r.life, filepath.Base(path), file)
}

func (s *Store) cached(number uint64) bool {
	for _, path := range s.forms(number) {
		if _, err := os.Stat(path); err == nil {
			return true
		}
	}
	return false
}

// fetch brings a blob into the folder, if the replica has it.
func (s *Store) fetch(number uint64) error {
	r := s.replica
	if r == nil || s.cached(number) {
		return nil
	}
	_, err, _ := r.fetching.Do(s.path(number), func() (any, error) {
		for _, path := range s.forms(number) {
			content, err := r.Open(r.life, filepath.Base(path))
			if err == nil {
				err = disk.WriteFile(path, content, 0o600)
			}
			if !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
		return nil, nil
	})
	return err
}

// Seed copies every blob in a single node's folder to a replica.
func Seed(ctx context.Context, dir string, to Replica) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if _, isBlob := numberOf(entry.Name()); isBlob && err == nil {
			err = (&replica{Replica: to, life: ctx}).put(filepath.Join(dir, entry.Name()))
		}
	}
	return err
}

func numberOf(name string) (number uint64, isBlob bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(name, shrink.Suffix), 16, 64)
	return number, err == nil
}

// Strays returns the blobs in the replica that are not in the folder, as one that is being written is.
// They are either owned, or were left behind.
func (s *Store) Strays() (numbers []uint64, err error) {
	names, err := s.replica.List(s.replica.life)
	for name := range names {
		if number, isBlob := numberOf(name); isBlob && !s.cached(number) {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

// doom has a blob's replica deleted later, since its caller may hold a lock.
func (r *replica) doom(number uint64) {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.doomed = append(r.doomed, number)
	}
}

// RemoveReplicas deletes the replicas of the blobs that have been removed from the folder.
func (s *Store) RemoveReplicas() error {
	r := s.replica
	r.mu.Lock()
	doomed := r.doomed
	r.doomed = nil
	r.mu.Unlock()
	for i, number := range doomed {
		for _, path := range s.forms(number) {
			if err := r.Remove(r.life, filepath.Base(path)); err != nil {
				for _, left := range doomed[i:] {
					r.doom(left)
				}
				return err
			}
		}
	}
	return nil
}
