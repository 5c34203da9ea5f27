package agent

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"

	bolt "go.etcd.io/bbolt"
)

// Records are all or some of a state's, by a name that is opaque to others. A nil one has been deleted.
type Records map[string][]byte

// reflect gives the changes to the mirror, if there is one. That comes first, so the mirror has
// the ticket of whatever has been sent.
func (s *state) reflect() error {
	if s.mirror == nil {
		return nil
	}
	changed := Records{}
	for t, changes := range s.changes {
		for key, data := range changes {
			changed[string(t)+"/"+key] = data
		}
	}
	return s.mirror(changed)
}

// ExportState returns the records in the state folder of an agent that is not running.
func ExportState(dir string) (Records, error) {
	db, err := bolt.Open(filepath.Join(dir, StateFile), 0o600, &bolt.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	s, all := &state{dir: dir, db: db}, Records{}
	for _, t := range tables {
		s.view(t, func(b *bolt.Bucket) error {
			return b.ForEach(func(key, data []byte) error {
				all[string(t)+"/"+string(key)] = bytes.Clone(data)
				return nil
			})
		})
	}
	delete(all, string(headerTable)+"/"+headerKey) // it is about this machine
	return all, errors.Join(s.err, db.Close())
}

// ImportState replaces the state of an agent that is not running.
func ImportState(o Options, all Records) error {
	o, err := o.resolved()
	if err == nil {
		err = os.RemoveAll(o.State)
	}
	if err != nil {
		return err
	}
	s, err := openState(o.State, o.Dir)
	if err != nil {
		return err
	}
	for name, data := range all {
		t, key, _ := strings.Cut(name, "/")
		s.change(table(t), key, data)
	}
	return errors.Join(s.commit(), s.close())
}
