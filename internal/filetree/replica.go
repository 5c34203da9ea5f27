package filetree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/singleflight"

	"dxp/fault"
	"dxp/internal/cluster"
	"dxp/internal/exchange"
	"dxp/internal/wait"
)

const (
	// maxMerged bounds what is stored again so that a file of many small appends has few extents.
	maxMerged = 4 << 20
	// strayInterval is how often the cluster is searched for extents that a failure has left behind.
	strayInterval = time.Hour
)

// extent is a stretch of a numbered file, as a file of the cluster's that never changes. It starts
// where the one before it ends. Its number is counted and released like that of a file.
type extent struct {
	number uint64
	end    int64
}

// stretches returns the extents of a content's file. A single node's went into the cluster as one.
func (c *content) stretches() []extent {
	if c.extents == nil && c.number != 0 {
		return []extent{{c.number, max(c.size, c.packSize)}}
	}
	return c.extents
}

// replica is where a cluster keeps content. The folder then holds only what this turn has written or read.
type replica struct {
	*cluster.Files
	life     context.Context
	fetching singleflight.Group

	// These are guarded by the store's lock.
	absent map[uint64][]extent // the files that are not in the folder
	doomed []uint64
}

func newNumber() uint64 { return rand.Uint64N(1<<63) + 1 }

func hexOf(number uint64) string { return fmt.Sprintf("%016x", number) }

// extend returns the extents of the draft as it is now, and a function that has the cluster store
// the new one once the file is synced.
func (d *draft) extend() (extents []extent, replicate func() error) {
	s, old, size := d.store, d.extents, d.size
	start := func(i int) int64 {
		if i == 0 {
			return 0
		}
		return old[i-1].end
	}
	kept := len(old)
	if s.replica == nil || start(kept) == size {
		return old, func() error { return nil }
	}
	for kept > 0 && size-start(kept-1) <= min(maxMerged, 3*(size-start(kept))) {
		kept--
	}
	added := extent{newNumber(), size}
	extents = append(slices.Clone(old[:kept]), added)
	return extents, func() error {
		s.retain(content{extents: extents})
		file, err := s.x.Vault.Open(s.path(d.number))
		if err == nil {
			err = errors.Join(s.replica.Put(s.replica.life, hexOf(added.number), io.NewSectionReader(file, start(kept), size-start(kept))), file.Close())
		}
		if err != nil {
			s.release(content{extents: extents})
			return err
		}
		d.extents = extents
		s.release(content{extents: old})
		return nil
	}
}

// fetch brings a file into the folder, if only the cluster has it.
func (s *store) fetch(number uint64) error {
	r := s.replica
	if r == nil {
		return nil
	}
	_, err, _ := r.fetching.Do(hexOf(number), func() (any, error) {
		s.mu.Lock()
		extents := r.absent[number]
		if s.mu.Unlock(); extents == nil {
			return nil, nil
		}
		file, err := s.x.Vault.Create(s.path(number))
		if err != nil {
			return nil, exchange.DiskFull(err)
		}
		if err = errors.Join(r.copyTo(file, extents), file.Sync(), file.Close()); err != nil {
			return nil, exchange.DiskFull(errors.Join(err, os.Remove(s.path(number))))
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(r.absent, number)
		return nil, nil
	})
	return err
}

func (r *replica) copyTo(file io.Writer, extents []extent) error {
	var start int64
	for _, e := range extents {
		from, err := r.Open(r.life, hexOf(e.number))
		if err == nil {
			_, err = io.CopyN(file, from, e.end-start)
		}
		if start = e.end; errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) {
			return errLost
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Fetch brings all content into Folder, of which a cluster's member may have only a part.
func (t *Tree) Fetch() error {
	s := t.store
	if s.replica == nil {
		return nil
	}
	s.mu.Lock()
	numbers := slices.Collect(maps.Keys(s.replica.absent))
	s.mu.Unlock()
	for _, number := range numbers {
		if err := s.fetch(number); fault.CodeOf(err) == fault.Damaged {
			s.log.Error("the cluster has lost the content of an upload", "error", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// tendReplica deletes the extents that are no longer needed, until the tree is closed.
func (s *store) tendReplica() {
	var searched time.Time
	for r := s.replica; wait.Pause(r.life, time.Second); {
		var names map[string]bool
		var err error
		if time.Since(searched) > strayInterval {
			if names, err = r.List(r.life); err == nil {
				searched = time.Now()
			}
		}
		if err = errors.Join(err, s.removeExtents(names)); err != nil && r.life.Err() == nil {
			s.log.Debug("cannot delete the cluster's copies of uploads; a later search finds them", "error", err)
		}
	}
}

// removeExtents deletes the doomed ones, and those of the listed that nothing uses.
func (s *store) removeExtents(listed map[string]bool) error {
	r := s.replica
	s.mu.Lock()
	doomed := r.doomed
	r.doomed = nil
	for name := range listed {
		if number, err := strconv.ParseUint(name, 16, 64); err == nil && s.users[number] == 0 && s.holds == 0 {
			doomed = append(doomed, number)
		}
	}
	if s.mu.Unlock(); len(doomed) == 0 {
		return nil
	}
	err := s.x.ProveActive(r.life)
	for i := 0; err == nil && i < len(doomed); i++ {
		err = r.Remove(r.life, hexOf(doomed[i]))
	}
	return err
}

// PrepareForCluster has a single node's records forget the extents of a cluster from which it was restored.
func PrepareForCluster(ctx context.Context, x *exchange.Exchange) error {
	for key, stored := range x.StoredUnder(recordPrefix) {
		r, err := decodeRecord(stored)
		if err == nil && r.extents != nil {
			r.extents = nil
			err = x.System().Store(ctx, recordPrefix+key, r.encode())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Seed gives a cluster the content in a single node's data folder.
func Seed(ctx context.Context, options exchange.Options) error {
	dir, to := filepath.Join(options.Dir, Folder), options.Member.Files(Folder).Sealed(options.Vault)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for i := 0; err == nil && i < len(entries); i++ {
		var file io.ReadCloser
		if file, err = options.Vault.Open(filepath.Join(dir, entries[i].Name())); err == nil {
			err = errors.Join(to.Put(ctx, entries[i].Name(), file), file.Close())
		}
	}
	return err
}
