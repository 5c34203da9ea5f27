package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	bolt "go.etcd.io/bbolt"

	"dxp/fault"
	"dxp/internal/boltfile"
	"dxp/internal/disk"
	"dxp/internal/shrink"
)

// Expire frees the space of what is past its limits and is due for no archive folder, which is
// quick. It writes nothing if there is none.
func (s *Store) Expire() error {
	if !s.isWhole() || !s.tidying.TryLock() {
		return nil // Tidy is at it, or soon will be
	}
	defer s.tidying.Unlock()
	return s.retire(func(_ shelf, folder string) (bool, error) { return folder == "", nil })
}

// Tidy is Expire for all queues: it first copies what is due to its archive folder, and removes
// nothing that has not arrived there. Then it compresses the shelves that take no more, asking
// room for the disk space. usable may refuse a folder.
func (s *Store) Tidy(ctx context.Context, usable func(folder string) error, room func(bytes int64) error) error {
	s.tidying.Lock()
	defer s.tidying.Unlock()
	troubles := map[string]error{}
	err := s.retire(func(sh shelf, folder string) (arrived bool, err error) {
		if folder == "" {
			return true, nil
		}
		if err = usable(folder); err == nil {
			arrived, err = s.copyOut(ctx, sh, folder)
		}
		if !arrived {
			troubles[sh.Queue] = err
			err = fmt.Errorf("queue %s keeps its files, since they cannot be copied to %s: %w", sh.Queue, folder, err)
		}
		return arrived, err
	})
	s.noteTroubles(troubles)
	return errors.Join(err, s.compress(ctx, room))
}

// retire removes the shelves that are past their queue's age or size, oldest first, as long as
// release lets it.
func (s *Store) retire(release func(sh shelf, folder string) (bool, error)) (failures error) {
	rules, shelves := s.rules(), s.allShelves()
	bytes, stuck := map[string]int64{}, map[string]bool{}
	for _, sh := range shelves {
		bytes[sh.Queue] += sh.Bytes
	}
	for _, sh := range shelves {
		limits := rules.of(sh.Queue, sh.Retention)
		due := func(sh shelf) bool {
			return !sh.Newest.Add(limits.Age).After(rules.now) || limits.Size > 0 && bytes[sh.Queue] > limits.Size
		}
		// It may have taken more just before it was closed. With no age, that is due as well.
		if stuck[sh.Queue] || !due(sh) || !due(s.closeShelf(sh)) && limits.Age > 0 {
			continue
		}
		released, err := release(sh, limits.Folder)
		if released {
			err = errors.Join(err, s.discard(sh))
			bytes[sh.Queue] -= sh.Bytes
		}
		stuck[sh.Queue], failures = !released, errors.Join(failures, err)
	}
	return failures
}

// remove takes the bodies first: on a full disk, the index may need their room to change.
func (s *Store) remove(number int64) error {
	path := s.shelfPath(number)
	if err := os.Rename(path, path+goneSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The empty folder stays until the index has changed, to tell this from a shelf that is lost.
	err := disk.SyncDir(s.dir)
	files, _ := os.ReadDir(path + goneSuffix) // there are none without it
	for _, file := range files {
		err = cmp.Or(err, os.RemoveAll(filepath.Join(path+goneSuffix, file.Name())))
	}
	if err != nil {
		return err
	}
	for more := true; more; {
		err := s.update(func(tx *bolt.Tx) (err error) {
			keys := members(tx, number, nil)
			for _, key := range keys {
				if r, damaged := s.find(tx, key[numberSize:]); damaged != nil || r != nil && r.shelf == number {
					err = errors.Join(err, forget(tx, key[numberSize:]))
				}
				err = errors.Join(err, tx.Bucket(memberBucket).Delete(key))
			}
			if more = len(keys) == memberPage; more {
				return err
			}
			return errors.Join(err, boltfile.Put(tx.Bucket(shelfBucket), shelfKey(number), nil))
		})
		if err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.shelves, number)
	return os.RemoveAll(path + goneSuffix)
}

// compress waits until a shelf's time is over, so that it takes nothing from a burst of loading.
func (s *Store) compress(ctx context.Context, room func(bytes int64) error) (failures error) {
	rules := s.rules()
	for _, sh := range s.allShelves() {
		if sh.Compressed || sh.spans(rules.now, rules.of(sh.Queue, sh.Retention)) {
			continue
		}
		sh = s.closeShelf(sh)
		files, err := os.ReadDir(s.shelfPath(sh.Number))
		if err == nil {
			err = s.replica.join(sh)
		}
		for i := 0; err == nil && i < len(files); i++ {
			path := filepath.Join(s.shelfPath(sh.Number), files[i].Name())
			if strings.HasSuffix(path, shrink.Suffix) || strings.HasSuffix(path, shrink.DraftSuffix) {
				continue
			}
			err = shrink.Compress(s.vault, path, func(bytes int64) error { return errors.Join(ctx.Err(), room(bytes)) })
			if fault.CodeOf(err) == fault.Damaged { // another try would end no better
				failures, err = errors.Join(failures, err), nil
			}
		}
		if sh.Compressed = true; err == nil {
			err = s.saveShelf(sh, nil)
		}
		if fault.CodeOf(err) == fault.Full {
			return failures // it is tried again when there is room
		} else if err != nil {
			return errors.Join(failures, fmt.Errorf("compress kept files: %w", err))
		}
	}
	return failures
}
