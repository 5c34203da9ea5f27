package archive

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"dxp/internal/boltfile"
	"dxp/internal/config"
)

// shelfShare is the part of a queue's age or size that one shelf spans, and so the step in which
// space is freed.
const shelfShare = 16

// memberPage bounds one transaction, and so the time for which it holds up Keep.
const memberPage = 2000

// goneSuffix marks the folder of a shelf whose removal has begun.
const goneSuffix = ".gone"

type shelf struct {
	Number         int64
	Queue          string
	Retention      time.Duration // that Keep was given
	Oldest, Newest time.Time     // when its first and last entries were kept
	Bytes          int64         // of bodies and records, before compression
	Packed         int64         // the length of its pack
	Compressed     bool          // as far as that pays

	// In a cluster:
	Origin   string `json:",omitempty"` // its name on every member
	Parcels  int    `json:",omitempty"`
	Arriving bool   `json:",omitempty"` // this member has only a part of it
}

// spans reports whether what is kept at a time belongs on the shelf.
func (sh shelf) spans(now time.Time, retention config.Retention) bool {
	return now.Sub(sh.Oldest).Abs() < min(max(retention.Age/shelfShare, time.Second), time.Hour)
}

// filler is the shelf that a queue is filling, if any. A shelf that has stopped being it, as all
// do at a restart, never takes more.
type filler struct {
	sync.Mutex
	number int64
}

func (s *Store) fillerOf(queue string) *filler {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fillers[queue] == nil {
		s.fillers[queue] = &filler{}
	}
	return s.fillers[queue]
}

// closeShelf returns a shelf as it will stay.
func (s *Store) closeShelf(sh shelf) shelf {
	f := s.fillerOf(sh.Queue)
	f.Lock()
	defer f.Unlock()
	if f.number == sh.Number {
		f.number = 0
	}
	return s.shelf(sh.Number)
}

func (s *Store) shelf(number int64) shelf {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shelves[number]
}

func (s *Store) newShelf(queue string, retention time.Duration, now time.Time) shelf {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastShelf++
	return shelf{Number: s.lastShelf, Queue: queue, Retention: retention, Oldest: now}
}

// allShelves returns the oldest first.
func (s *Store) allShelves() []shelf {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.shelves), func(a, b shelf) int {
		if s.replica != nil { // a member numbers the others' shelves as it fetches them
			return cmp.Or(a.Oldest.Compare(b.Oldest), cmp.Compare(a.Number, b.Number))
		}
		return cmp.Compare(a.Number, b.Number)
	})
}

func shelfKey(number int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(number)) }

// saveShelf writes a shelf, and some entries of it, to the index.
func (s *Store) saveShelf(sh shelf, records []record) error {
	row, err := json.Marshal(sh)
	if err != nil {
		return err
	}
	err = s.update(func(tx *bolt.Tx) error {
		return errors.Join(s.enter(tx, records), boltfile.Put(tx.Bucket(shelfBucket), shelfKey(sh.Number), s.vault.Seal(row)))
	})
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.shelves[sh.Number] = sh
	}
	return err
}

func (s *Store) readShelves() error {
	return s.view(func(tx *bolt.Tx) error {
		err := boltfile.Each(tx.Bucket(shelfBucket), func(_, sealed []byte) error {
			var sh shelf
			row, err := s.vault.Unseal(sealed)
			if err == nil {
				err = json.Unmarshal(row, &sh)
			}
			s.shelves[sh.Number], s.lastShelf = sh, sh.Number
			return err
		})
		if err != nil {
			clear(s.shelves)
			return damagedIndex(err)
		}
		return nil
	})
}

// loadShelves also removes the folders that a crash left unnamed, and finishes removing those that were due.
func (s *Store) loadShelves() error {
	if err := s.readShelves(); err != nil {
		return err
	}
	children, err := os.ReadDir(s.dir)
	for _, child := range children {
		name, gone := strings.CutSuffix(child.Name(), goneSuffix)
		if number, notShelf := strconv.ParseInt(name, 10, 64); notShelf == nil && gone && s.shelves[number].Number != 0 {
			_ = s.remove(number) // or else Tidy does, once the disk has room
		} else if notShelf == nil && s.shelves[number].Number == 0 {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, child.Name())))
		}
	}
	return err
}

func (s *Store) shelfPath(number int64) string {
	return filepath.Join(s.dir, strconv.FormatInt(number, 10))
}

func (s *Store) bodyPath(r *record) string {
	if r.offset == unpacked {
		return filepath.Join(s.shelfPath(r.shelf), r.ID.String())
	}
	return filepath.Join(s.shelfPath(r.shelf), packName)
}

// members returns a page of the member bucket's keys for a shelf, from the one after the given one.
func members(tx *bolt.Tx, number int64, after []byte) (keys [][]byte) {
	cursor, prefix := tx.Bucket(memberBucket).Cursor(), shelfKey(number)
	start := prefix
	if after != nil {
		start = append(slices.Clip(after), 0)
	}
	for key, _ := cursor.Seek(start); bytes.HasPrefix(key, prefix) && len(keys) < memberPage; key, _ = cursor.Next() {
		keys = append(keys, bytes.Clone(key))
	}
	return keys
}

// eachPage visits a shelf's records a page at a time, outside any transaction. It passes over
// those that are damaged.
func (s *Store) eachPage(number int64, visit func([]*record) error) error {
	for after := []byte(nil); ; {
		var keys [][]byte
		var page []*record
		err := s.view(func(tx *bolt.Tx) error {
			keys = members(tx, number, after)
			for _, key := range keys {
				// One that had expired may have been kept again, on a later shelf.
				if r, _ := s.find(tx, key[numberSize:]); r != nil && r.shelf == number {
					page = append(page, r)
				}
			}
			return nil
		})
		if err == nil && len(page) > 0 {
			err = visit(page)
		}
		if err != nil || len(keys) < memberPage {
			return err
		}
		after = keys[len(keys)-1]
	}
}
