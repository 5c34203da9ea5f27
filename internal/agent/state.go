package agent

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	bolt "go.etcd.io/bbolt"

	"dxp/fault"
	"dxp/internal/boltfile"
	"dxp/internal/disk"
)

// StateFile is the one file in a state folder that holds records.
const StateFile = "state.db"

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
	// cleared has the folders that files have left. A file whose record has gone must not come back.
	cleared map[string]bool
}

func openState(dir, watched string) (*state, error) {
	if err := disk.MakeDir(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the agent's state folder: %w; name another with --state", err)
	}
	s := &state{dir: dir, lock: flock.New(filepath.Join(dir, "lock")), changes: map[table]map[string][]byte{}, cleared: map[string]bool{}}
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
	path := filepath.Join(s.dir, StateFile)
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = createState(path, watched)
	}
	if err != nil {
		return fmt.Errorf("cannot set up the agent's state in %q: %w", s.dir, err)
	}
	h, err := s.load(bolt.Options{})
	if err == nil && h.folder != watched {
		return fmt.Errorf("the state in %q belongs to the folder %q: give %q a --state of its own", s.dir, h.folder, watched)
	}
	return err
}

// load opens the file, and checks that no table has lost a record.
func (s *state) load(options bolt.Options) (h header, err error) {
	if s.db, err = boltfile.Open(filepath.Join(s.dir, StateFile), options); fault.CodeOf(err) == fault.Damaged {
		return h, s.damaged(err)
	} else if err != nil {
		return h, fmt.Errorf("cannot open the agent's state: %w", err)
	}
	if !s.get(headerTable, headerKey, &h) {
		return h, s.damaged(errors.New("its header is unreadable"))
	}
	if err := disk.CheckVersion(fmt.Sprintf("the agent's state in %q", s.dir), int(h.format), stateFormat); err != nil {
		return h, err
	}
	for _, t := range tables {
		s.view(t, func(b *bolt.Bucket) error { return boltfile.Each(b, func(_, _ []byte) error { return nil }) })
	}
	return h, s.err
}

// CheckState reads all of the state of an agent that is not running, and changes nothing.
func CheckState(dir string) error {
	s := &state{dir: dir}
	_, err := s.load(bolt.Options{ReadOnly: true, PreLoadFreelist: true})
	if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	return err
}

func createState(path, watched string) error {
	return boltfile.Create(path, func(tx *bolt.Tx) error {
		for _, t := range tables {
			if _, err := tx.CreateBucket([]byte(t)); err != nil {
				return err
			}
		}
		return boltfile.Put(tx.Bucket([]byte(headerTable)), []byte(headerKey), encode(headerKey, &header{stateFormat, watched}))
	})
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
	return fault.New(fault.Damaged, "the agent's state in %q is damaged (%v): restore that folder, or remove it to ship every file again", s.dir, cause)
}

func (s *state) view(t table, read func(*bolt.Bucket) error) {
	err := disk.Guard(func() error {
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
	for dir := range s.cleared {
		_ = disk.SyncDir(dir) // not every file system can, and the folder may have gone
	}
	clear(s.cleared)
	if err := s.reflect(); err != nil {
		s.err = fmt.Errorf("cannot store the agent's state: %w", err)
	} else if err := disk.Guard(func() error { return s.db.Update(s.write) }); fault.CodeOf(err) == fault.Damaged {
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
			if err := boltfile.Put(b, []byte(key), changes[key]); err != nil {
				return err
			}
		}
	}
	return nil
}
