// Package archive keeps loaded and delivered files retrievable, within limits of age and size.
//
// What one queue keeps at about the same time shares a shelf: a folder with one pack file for the
// small bodies and a file for each large one. A body is synced before the index names it, so a
// crash leaves at worst unnamed bytes. Shelves are compressed, copied out and removed whole.
package archive

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"dxp/fault"
	"dxp/internal/boltfile"
	"dxp/internal/config"
	"dxp/internal/disk"
	"dxp/internal/vault"
)

const (
	formatVersion = 1
	indexName     = "index.db"
	packName      = "pack"
)

// The index's buckets. A key is an id and a queue. A place is an accepted time and a key,
// so places sort by age. With a vault, queues are blinded, and records and shelves are sealed.
var (
	metaBucket    = []byte("meta")
	entryBucket   = []byte("entries") // place -> record
	idBucket      = []byte("ids")     // key -> place
	shelfBucket   = []byte("shelves") // number -> shelf
	memberBucket  = []byte("members") // a shelf's number and a key -> nothing
	formatSetting = []byte("format")
)

// Store is an archive in one folder. It is safe for concurrent use.
type Store struct {
	dir        string
	index      *bolt.DB
	now        func() time.Time
	vault      *vault.Vault
	retentions func() map[string]config.Retention
	replica    *replica // nil on a single node

	tidying sync.Mutex // held to compress or remove shelves

	mu        sync.Mutex
	shelves   map[int64]shelf // as the index has them
	lastShelf int64
	fillers   map[string]*filler // by queue
	troubles  map[string]error   // likewise
}

// Option adjusts Open.
type Option func(*Store)

// WithVault encrypts bodies and names. An archive has a vault from its first day, or never.
func WithVault(v *vault.Vault) Option { return func(s *Store) { s.vault = v } }

// WithRetentions gives the queues' own retentions as they are at each moment. These take the place
// of the time that Keep is given, also for what is kept already.
func WithRetentions(current func() map[string]config.Retention) Option {
	return func(s *Store) { s.retentions = current }
}

// Open opens the archive in dir, and creates it if there is none.
func Open(dir string, with ...Option) (*Store, error) {
	if err := disk.MakeDir(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the archive: %w", err)
	}
	var index *bolt.DB
	err := createIndex(dir)
	if err == nil {
		index, err = boltfile.Open(filepath.Join(dir, indexName), bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType})
	}
	if fault.CodeOf(err) == fault.Damaged {
		err = damagedIndex(err)
	}
	if err != nil {
		return nil, fmt.Errorf("open the archive in %s: %w", dir, err)
	}
	s := &Store{
		dir: dir, index: index, now: time.Now, retentions: func() map[string]config.Retention { return nil },
		shelves: map[int64]shelf{}, fillers: map[string]*filler{},
	}
	for _, option := range with {
		option(s)
	}
	if err = s.checkFormat(); err == nil {
		err = s.loadShelves()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the archive in %s: %w", dir, err), index.Close())
	}
	return s, nil
}

// Close closes the index. Bodies that are open stay readable.
func (s *Store) Close() error {
	if s.replica != nil {
		s.replica.end()
	}
	return s.index.Close()
}

// rules are the retentions and the time at one moment.
type rules struct {
	now     time.Time
	byQueue map[string]config.Retention
}

func (s *Store) rules() rules { return rules{s.now(), s.retentions()} }

// of returns a queue's retention, or else the time that Keep was given.
func (r rules) of(queue string, given time.Duration) config.Retention {
	if own, has := r.byQueue[queue]; has {
		return own
	}
	return config.Retention{Age: given}
}

// show gives a record its Expires, and says whether it is still kept. One that is due for an
// archive folder is, until it is there.
func (r rules) show(kept *record) bool {
	if kept == nil {
		return false
	}
	retention := r.of(kept.Queue, kept.retention)
	kept.Expires = kept.since.Add(retention.Age)
	return kept.Expires.After(r.now) || retention.Folder != ""
}
