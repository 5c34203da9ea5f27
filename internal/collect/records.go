package collect

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"dxp/internal/exchange"
	"dxp/internal/remote"
)

const (
	storedPrefix = "collection:" // and its name, a colon, and a table's letter
	// goneMemory is how long a file that went missing is remembered, in case its disk comes back.
	goneMemory = 7 * 24 * time.Hour
	// batchFiles is how many files share a transaction.
	batchFiles = 512
)

// stamp only tells when to read a file again; content decides the rest.
type stamp struct {
	Size     int64
	Modified int64 // in nanoseconds since 1970, or 0
}

func stampOf(e remote.Entry) stamp {
	if e.Modified.IsZero() {
		return stamp{Size: e.Size}
	}
	return stamp{e.Size, e.Modified.UnixNano()}
}

// stillIs allows for an FTP server that dates files only in its lists.
func (s stamp) stillIs(now remote.Entry) bool {
	return now.Kind == remote.File && (s == stampOf(now) || now.Modified.IsZero() && s.Size == now.Size)
}

// table is records that are kept in the journal, and a copy of them.
type table[T any] struct {
	prefix string
	all    map[string]T
}

func loadTable[T any](x *exchange.Exchange, prefix string) (table[T], error) {
	t := table[T]{prefix, map[string]T{}}
	for key, stored := range x.StoredUnder(prefix) {
		var record T
		if err := json.Unmarshal(stored, &record); err != nil {
			return t, fmt.Errorf("read the record of %q: %w", key, err)
		}
		t.all[key] = record
	}
	return t, nil
}

// commit stores records along with all else in a transaction.
func (t table[T]) commit(ctx context.Context, tx *exchange.Transaction, records map[string]T) error {
	for key, record := range records {
		stored, err := json.Marshal(record)
		tx.Fail(err)
		tx.Store(t.prefix+key, stored)
	}
	if err := tx.Finish(ctx); err != nil {
		return err
	}
	for key, record := range records {
		t.all[key] = record
	}
	return nil
}

// update is commit for any number of records that have no messages.
func (t table[T]) update(ctx context.Context, session *exchange.Session, keys []string, change func(*T)) error {
	for some := range slices.Chunk(keys, batchFiles) {
		records := map[string]T{}
		for _, key := range some {
			record := t.all[key]
			change(&record)
			records[key] = record
		}
		if err := t.commit(ctx, session.Begin(), records); err != nil {
			return err
		}
	}
	return nil
}

func (t table[T]) forget(ctx context.Context, session *exchange.Session, keys []string) error {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = t.prefix + key
		delete(t.all, key)
	}
	return forget(ctx, session, names)
}

func forget(ctx context.Context, session *exchange.Session, names []string) error {
	for some := range slices.Chunk(names, batchFiles) {
		tx := session.Begin()
		for _, name := range some {
			tx.Store(name, nil)
		}
		if err := tx.Finish(ctx); err != nil {
			return err
		}
	}
	return nil
}
