package archive

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	bolt "go.etcd.io/bbolt"

	"dxp/internal/disk"
	"dxp/internal/exchange"
	"dxp/internal/shrink"
	"dxp/internal/vault"
	"dxp/message"
)

// Item is a message to keep.
type Item struct {
	Message *message.Message
	// Open gives the body of a message that has a Blob. A vault.File must be of the archive's
	// vault, synced, and never change again, since it is linked to where that is possible.
	Open func() (io.ReadSeekCloser, error)
}

// Keep stores messages of one queue for a time, unless the queue has a retention of its own, and
// returns once they are on disk. One that is kept already for that queue stays as it is. After an
// error, such as a full disk, call it again.
func (s *Store) Keep(queue string, retention time.Duration, items []Item) error {
	f := s.fillerOf(queue)
	f.Lock()
	defer f.Unlock()
	rules := s.rules()
	items, err := s.missing(rules, queue, items)
	if err != nil {
		return err
	}
	records := make([]record, len(items))
	for i := range items {
		if m := *items[i].Message; m.Structured() {
			m.Body, m.Kind = m.Flat(), message.Text
			items[i].Message = &m
		}
		m := items[i].Message
		records[i] = record{since: rules.now, retention: retention, Entry: Entry{
			ID: m.ID, Queue: queue, Sender: m.Sender, Accepted: m.Accepted, File: FileOf(m), Kind: m.Kind, Properties: m.Properties,
		}}
	}
	limits := rules.of(queue, retention)
	fits := func(bytes int64) bool { return limits.Size == 0 || bytes <= limits.Size/shelfShare }
	for len(items) > 0 {
		sh := s.shelf(f.number)
		if sh.Number == 0 || sh.Retention != retention || !sh.spans(rules.now, limits) || !fits(sh.Bytes+records[0].weight()) {
			sh = s.newShelf(queue, retention, rules.now)
		}
		n := 1
		for bytes := sh.Bytes + records[0].weight(); n < len(items) && fits(bytes+records[n].weight()); n++ {
			bytes += records[n].weight()
		}
		if err := s.share(sh, items[:n], records[:n]); err != nil {
			return err
		}
		f.number, items, records = sh.Number, items[n:], records[n:]
	}
	return nil
}

func (s *Store) missing(rules rules, queue string, items []Item) (missing []Item, err error) {
	blinded := s.vault.Blind([]byte(queue))
	err = s.view(func(tx *bolt.Tx) error {
		for _, item := range items {
			r, err := s.find(tx, keyOf(item.Message.ID, blinded))
			if err != nil {
				return err
			}
			// An earlier turn may have ended before its member had this on its own shelf.
			if !rules.show(r) || s.replica != nil && !s.replica.began(s.shelf(r.shelf).Origin) {
				missing = append(missing, item)
			}
		}
		return nil
	})
	return missing, err
}

// put adds items to a shelf, which may be new, and notes in their records where each went.
func (s *Store) put(sh shelf, items []Item, records []record) error {
	isNew := sh.Bytes == 0
	for i := range records {
		r := &records[i]
		r.shelf, r.offset = sh.Number, unpacked
		if sh.Bytes += r.weight(); r.since.After(sh.Newest) {
			sh.Newest = r.since
		}
	}
	err := disk.MakeDir(s.shelfPath(sh.Number), 0o700)
	if err == nil {
		err = s.pack(&sh, items, records)
	}
	for i := 0; err == nil && i < len(items); i++ {
		if items[i].Message.Blob != nil {
			err = s.adopt(items[i], s.bodyPath(&records[i]))
		}
	}
	if err != nil {
		if isNew {
			_ = os.RemoveAll(s.shelfPath(sh.Number)) // only to give the room back: nothing names it
		}
		return fmt.Errorf("write to the archive: %w", err)
	}
	if err := s.saveShelf(sh, records); err != nil {
		return fmt.Errorf("write the archive's index: %w", err)
	}
	return nil
}

// pack appends the small bodies to the shelf's pack, in place of any that a failed call left.
func (s *Store) pack(sh *shelf, items []Item, records []record) (err error) {
	f, err := s.vault.Append(filepath.Join(s.shelfPath(sh.Number), packName), sh.Packed)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if sh.Packed == 0 {
		if err := disk.SyncDir(s.shelfPath(sh.Number)); err != nil {
			return err
		}
	}
	out := bufio.NewWriterSize(f, 64<<10)
	for i, item := range items {
		if m := item.Message; m.Blob == nil {
			records[i].offset = sh.Packed
			sh.Packed += int64(len(m.Body))
			_, _ = out.Write(m.Body) // Flush reports the error
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return f.Sync()
}

// adopt gives a large body a file of its own.
func (s *Store) adopt(item Item, path string) error {
	body, err := item.Open()
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	body = exchange.Unchecked(body) // its record has the SHA-256, for whoever reads it
	if f, ok := body.(vault.File); ok {
		// One that is there already is whole: an earlier attempt has left it.
		if err := os.Link(f.Name(), path); err == nil || errors.Is(err, fs.ErrExist) {
			return disk.SyncDir(filepath.Dir(path))
		}
	}
	return shrink.Write(s.vault, path, body)
}

// enter takes records of one queue.
func (s *Store) enter(tx *bolt.Tx, records []record) error {
	if len(records) == 0 {
		return nil
	}
	entries, ids, members := tx.Bucket(entryBucket), tx.Bucket(idBucket), tx.Bucket(memberBucket)
	// Keys come nearly in order, so pages need no room for later ones.
	entries.FillPercent, ids.FillPercent, members.FillPercent = 0.95, 0.95, 0.95
	blinded := s.vault.Blind([]byte(records[0].Queue))
	for i := range records {
		r := &records[i]
		key := keyOf(r.ID, blinded)
		place := append(timeKey(r.Accepted), key...)
		err := members.Put(append(shelfKey(r.shelf), key...), nil)
		// Of two copies the later counts, in whichever order a member has fetched them.
		if other, _ := s.find(tx, key); other == nil || !other.since.After(r.since) {
			err = errors.Join(err, forget(tx, key), entries.Put(place, s.vault.Seal(r.encode())), ids.Put(key, place))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// forget takes a key's entry out of the index, if it is there.
func forget(tx *bolt.Tx, key []byte) error {
	ids := tx.Bucket(idBucket)
	place := ids.Get(key)
	if place == nil {
		return nil
	}
	return errors.Join(tx.Bucket(entryBucket).Delete(place), ids.Delete(key))
}
