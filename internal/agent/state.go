package agent

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	bolt "go.etcd.io/bbolt"

	"dxp/internal/disk"
)

// stateFormat rises with every change to the records.
const stateFormat = 1

// table is one kind of record in the state.
type table string

const (
	headerTable  table = "header"
	senderTable  table = "senders"  // the ids that are not yet retired
	versionTable table = "versions" // by path
	streamTable  table = "streams"  // by identity
	markTable    table = "marks"    // by identity
)

var tables = []table{headerTable, senderTable, versionTable, streamTable, markTable}

// header says what a state is for. Its layout is the same in every format.
type header struct {
	format uint64
	folder string
}

const headerKey = "header"

func (h *header) fields(c *codec) {
	integer(c, &h.format)
	c.text(&h.folder)
}

// state is the agent's durable memory. Changes gather until commit writes them all at once.
// Its first error sticks: the agent sends nothing that it cannot record.
type state struct {
	dir     string
	lock    *flock.Flock
	db      *bolt.DB
	changes map[table]map[string][]byte // a nil value deletes
	size    int                         // of the changes
	err     error
	mirror  func(Records) error
}

func openState(dir, watched string) (*state, error) {
	if err := disk.MakeDir(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the agent's state folder: %w; name another with --state", err)
	}
	s := &state{dir: dir, lock: flock.New(filepath.Join(dir, "lock")), changes: map[table]map[string][]byte{}}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("cannot lock the agent's state: %w; name another folder with --state", err)
	} else if !locked {
		return nil, fmt.Errorf("another agent is using the state in %q: stop that one first", dir)
	}
	if err := s.open(watched); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *state) open(watched string) error {
	path := filepath.Join(s.dir, "state.db")
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = createState(path, watched)
	} else if err == nil && info.Size() == 0 {
		return s.damaged(errors.New("its file is empty"))
	}
	if err != nil {
		return fmt.Errorf("cannot set up the agent's state in %q: %w", s.dir, err)
	}
	err = guard(func() (err error) {
		s.db, err = bolt.Open(path, 0o600, nil)
		return err
	})
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return fmt.Errorf("cannot open the agent's state: %w", err)
	} else if err != nil {
		return s.damaged(err)
	}
	var h header
	switch {
	case !s.get(headerTable, headerKey, &h):
		return s.damaged(errors.New("its header is unreadable"))
	case h.format != stateFormat:
		return fmt.Errorf("the agent's state in %q has format %d, and this dxp reads format %d: use the dxp that wrote it", s.dir, h.format, stateFormat)
	case h.folder != watched:
		return fmt.Errorf("the state in %q belongs to the folder %q: give %q a --state of its own", s.dir, h.folder, watched)
	}
	return nil
}

// createState works under another name, so that a state which exists is complete or damaged.
func createState(path, watched string) error {
	draft := path + ".part"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	db, err := bolt.Open(draft, 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		for _, t := range tables {
			if _, err := tx.CreateBucket([]byte(t)); err != nil {
				return err
			}
		}
		return tx.Bucket([]byte(headerTable)).Put([]byte(headerKey), encode(headerKey, &header{stateFormat, watched}))
	})
	if err = errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return disk.SyncDir(filepath.Dir(path))
}

// identity returns what tells the agent from its app's others. It lasts as long as the state.
func (s *state) identity() (string, error) {
	var id label
	if !s.get(headerTable, identityKey, &id) {
		id = label(strings.ToLower(rand.Text()[:16]))
		s.put(headerTable, identityKey, &id)
	}
	return string(id), s.commit()
}

const identityKey = "identity"

type label string

func (l *label) fields(c *codec) { c.text((*string)(l)) }

func (s *state) close() error {
	var err error
	if s.db != nil {
		err = s.db.Close()
	}
	return errors.Join(err, s.lock.Unlock())
}

func (s *state) damaged(cause error) error {
	return fmt.Errorf("the agent's state in %q is damaged (%w): restore that folder, or remove it to ship every file again", s.dir, cause)
}

// errPage is how bbolt's panics and memory faults on a damaged file come back.
var errPage = errors.New("a page is unreadable")

func guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errPage, cause)
		}
	}()
	return use()
}

func (s *state) view(t table, read func(*bolt.Bucket) error) {
	err := guard(func() error {
		return s.db.View(func(tx *bolt.Tx) error { return read(tx.Bucket([]byte(t))) })
	})
	if err != nil && s.err == nil {
		s.err = s.damaged(err)
	}
}

// get reads one record, committed or not, and reports whether there was one.
func (s *state) get(t table, key string, into record) (found bool) {
	s.view(t, func(b *bolt.Bucket) error {
		data, changed := s.changes[t][key]
		if !changed {
			data = b.Get([]byte(key))
		}
		if data == nil {
			return nil
		}
		err := decode(key, data, into)
		found = err == nil
		return err
	})
	return found
}

// each visits a table's committed records.
func each[R any, P interface {
	*R
	record
}](s *state, t table, visit func(key string, r P)) {
	s.view(t, func(b *bolt.Bucket) error {
		return b.ForEach(func(k, data []byte) error {
			key, r := string(k), P(new(R))
			if err := decode(key, data, r); err != nil {
				return err
			}
			visit(key, r)
			return nil
		})
	})
}

func (s *state) put(t table, key string, r record) { s.change(t, key, encode(key, r)) }

func (s *state) delete(t table, key string) { s.change(t, key, nil) }

func (s *state) change(t table, key string, data []byte) {
	if s.changes[t] == nil {
		s.changes[t] = map[string][]byte{}
	}
	s.size += len(data) - len(s.changes[t][key])
	s.changes[t][key] = data
}

func (s *state) dirty() bool { return len(s.changes) > 0 }

// commit makes the changes so far durable.
func (s *state) commit() error {
	if s.err != nil || !s.dirty() {
		return s.err
	}
	if err := s.reflect(); err != nil {
		s.err = fmt.Errorf("cannot store the agent's state: %w", err)
	} else if err := guard(func() error { return s.db.Update(s.write) }); errors.Is(err, errPage) {
		s.err = s.damaged(err)
	} else if err != nil {
		s.err = fmt.Errorf("cannot write the agent's state in %q: %w; mend that and start it again, and it will go on where it stopped", s.dir, err)
	}
	clear(s.changes)
	s.size = 0
	return s.err
}

// spill bounds the memory that changes take. Call it only between one file and the next.
func (s *state) spill() {
	const maxChanges = 1 << 20
	if s.size > maxChanges {
		_ = s.commit() // the error sticks
	}
}

func (s *state) write(tx *bolt.Tx) error {
	for t, changes := range s.changes {
		b := tx.Bucket([]byte(t))
		b.FillPercent = 0.9 // names mostly arrive in order
		for _, key := range slices.Sorted(maps.Keys(changes)) {
			var err error
			if data := changes[key]; data == nil {
				err = b.Delete([]byte(key))
			} else {
				err = b.Put([]byte(key), data)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
