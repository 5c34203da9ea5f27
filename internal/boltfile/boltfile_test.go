package boltfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"

	"dxp/fault"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDamageToAKeyThatOnlyGuidesSearchesShows(t *testing.T) {
	path, name := filepath.Join(t.TempDir(), "file"), []byte("bucket")
	must(t, Create(path, func(tx *bolt.Tx) error {
		b, err := tx.CreateBucket(name)
		for i := 0; i < 500 && err == nil; i++ {
			err = Put(b, fmt.Appendf(nil, "key-%03d", i), make([]byte, 100))
		}
		return err
	}))
	var root int
	walk := func() error {
		db, err := Open(path, bolt.Options{ReadOnly: true})
		must(t, err)
		return errors.Join(db.View(func(tx *bolt.Tx) error {
			root = int(tx.Bucket(name).Root()) * db.Info().PageSize
			return Each(tx.Bucket(name), func(_, _ []byte) error { return nil })
		}), db.Close())
	}
	must(t, walk())

	content, err := os.ReadFile(path)
	must(t, err)
	content[root+bytes.Index(content[root:], []byte("key-2"))+len("key-")] = '3'
	must(t, os.WriteFile(path, content, 0o600))
	if err := walk(); fault.CodeOf(err) != fault.Damaged {
		t.Fatalf("the walk says %v", err)
	}
}
