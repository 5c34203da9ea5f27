package archive

import (
	"bytes"
	"context"
	"io"
	"path"
	"time"

	bolt "go.etcd.io/bbolt"

	"dxp/fault"
	"dxp/message"
)

// Filter chooses entries. A zero field allows any.
type Filter struct {
	ID message.ID
	// Name is a file's whole name, or the part after its last slash.
	Name   string
	Queue  string
	Sender string
	// Since and Until bound the accepted time. Since is included, and Until is not.
	Since, Until time.Time
	Limit        int
}

func (f *Filter) allows(e *Entry) bool {
	return (f.Name == "" || f.Name == e.Name || f.Name == path.Base(e.Name)) &&
		(f.Queue == "" || f.Queue == e.Queue) &&
		(f.Sender == "" || f.Sender == e.Sender) &&
		!e.Accepted.Before(f.Since) &&
		(f.Until.IsZero() || e.Accepted.Before(f.Until))
}

// List returns the entries that have not expired and that filter allows, the newest first.
func (s *Store) List(filter Filter) ([]Entry, error) {
	records, err := s.list(filter)
	entries := make([]Entry, len(records))
	for i, r := range records {
		entries[i] = r.Entry
	}
	return entries, err
}

func (s *Store) list(filter Filter) (records []*record, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), catchUpPatience)
	defer cancel()
	if err := s.AwaitWhole(ctx); err != nil {
		return nil, err
	}
	rules := s.rules()
	consider := func(r *record) (more bool) {
		if rules.show(r) && filter.allows(&r.Entry) {
			records = append(records, r)
		}
		return filter.Limit <= 0 || len(records) < filter.Limit
	}
	err = s.view(func(tx *bolt.Tx) error {
		if !filter.ID.IsZero() {
			cursor, id := tx.Bucket(idBucket).Cursor(), appendID(nil, filter.ID)
			for key, _ := cursor.Seek(id); bytes.HasPrefix(key, id); key, _ = cursor.Next() {
				if r, err := s.find(tx, key); !consider(r) || err != nil {
					return err
				}
			}
			return nil
		}
		cursor, oldest := tx.Bucket(entryBucket).Cursor(), timeKey(filter.Since)
		place, value := newestBefore(cursor, filter.Until)
		for ; place != nil && bytes.Compare(place, oldest) >= 0; place, value = cursor.Prev() {
			if r, err := s.unsealRecord(value); !consider(r) || err != nil {
				return err
			}
		}
		return nil
	})
	return records, err
}

// newestBefore moves to the last entry that may have been accepted before until.
func newestBefore(cursor *bolt.Cursor, until time.Time) (place, value []byte) {
	if !until.IsZero() {
		if place, _ = cursor.Seek(timeKey(until.Add(time.Microsecond))); place != nil {
			return cursor.Prev()
		}
	}
	return cursor.Last()
}

// find returns nil for a key that is not in the index.
func (s *Store) find(tx *bolt.Tx, key []byte) (*record, error) {
	place := tx.Bucket(idBucket).Get(key)
	if place == nil {
		return nil, nil
	}
	return s.unsealRecord(tx.Bucket(entryBucket).Get(place))
}

// Open returns a kept file and its body, or fault.NotFound. If the body does not match its
// checksum, the read that would have finished it fails with fault.Damaged.
func (s *Store) Open(id message.ID) (Entry, io.ReadCloser, error) {
	var records []*record
	if !id.IsZero() {
		var err error
		if records, err = s.list(Filter{ID: id}); err != nil {
			return Entry{}, nil, err
		}
	}
	if len(records) == 0 {
		return Entry{}, nil, fault.New(fault.NotFound, "no file %s is kept: its queue keeps none, or it has passed the limits", id)
	}
	body, err := s.openBody(records[0])
	return records[0].Entry, body, err
}
