package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	bolt "go.etcd.io/bbolt"

	"dxp/fault"
	"dxp/internal/boltfile"
	"dxp/internal/disk"
)

const advice = ": with the node stopped, 'dxp check' says what is lost, and can salvage the rest"

func damagedIndex(cause any) error {
	return fault.New(fault.Damaged, "the archive's index is damaged (%v)%s", cause, advice)
}

var errDamagedIndex = damagedIndex("a record does not match its checksum")

// view and update run a transaction, which a damaged page fails rather than crashes.
func (s *Store) view(f func(*bolt.Tx) error) error { return guarded(s.index.View, f) }

func (s *Store) update(f func(*bolt.Tx) error) error { return guarded(s.index.Update, f) }

func guarded(transact func(func(*bolt.Tx) error) error, f func(*bolt.Tx) error) (err error) {
	if crash := disk.Guard(func() error {
		err = transact(f)
		return nil
	}); crash != nil {
		return damagedIndex(crash)
	}
	return err
}

// hasShelves reports whether the archive's folder holds any.
func hasShelves(dir string) bool {
	children, _ := os.ReadDir(dir) // one that is missing holds none
	return slices.ContainsFunc(children, func(child fs.DirEntry) bool {
		_, notShelf := strconv.ParseInt(child.Name(), 10, 64)
		return notShelf == nil
	})
}

// createIndex makes one unless there is one, or should be.
func createIndex(dir string) error {
	path := filepath.Join(dir, indexName)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if hasShelves(dir) {
		return fault.New(fault.Damaged, "%s is missing", indexName)
	}
	return boltfile.Create(path, func(tx *bolt.Tx) error {
		for _, name := range [][]byte{metaBucket, entryBucket, idBucket, shelfBucket, memberBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return boltfile.Put(tx.Bucket(metaBucket), formatSetting, []byte(strconv.Itoa(formatVersion)))
	})
}

func (s *Store) checkFormat() error {
	var version int
	err := s.view(func(tx *bolt.Tx) error {
		if err := boltfile.Each(tx.Bucket(metaBucket), func(_, _ []byte) error { return nil }); err != nil {
			return damagedIndex(err)
		}
		version, _ = strconv.Atoi(string(tx.Bucket(metaBucket).Get(formatSetting)))
		return nil
	})
	if err != nil {
		return err
	}
	return disk.CheckVersion("its index", version, formatVersion)
}

// checkShelf fails if the index has lost any of a shelf's entries, which no single read would notice.
func (s *Store) checkShelf(sh shelf) error {
	if s.replica != nil { // a member may have only a part of it
		return nil
	}
	var weight int64
	for after, more := []byte(nil), true; more; {
		err := s.view(func(tx *bolt.Tx) error {
			keys := members(tx, sh.Number, after)
			for _, key := range keys {
				if r, _ := s.find(tx, key[numberSize:]); r != nil { // a damaged one is missed in the sum
					weight += r.weight()
				}
				after = key
			}
			more = len(keys) == memberPage
			return nil
		})
		if err != nil {
			return err
		}
	}
	if weight >= sh.Bytes || s.beingRemoved(sh.Number) {
		return nil
	}
	return damagedIndex(fmt.Sprintf("it lacks some of what queue %s has kept since %s", sh.Queue, sh.Oldest.UTC().Format("2006-01-02T15:04:05Z")))
}

func (s *Store) beingRemoved(number int64) bool {
	_, err := os.Stat(s.shelfPath(number))
	return errors.Is(err, fs.ErrNotExist)
}
