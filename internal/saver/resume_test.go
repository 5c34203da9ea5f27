package saver

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"dxp/internal/disk"
)

func TestALargeBatchIsSavedWhole(t *testing.T) {
	dir, items := t.TempDir(), make([]Item, disk.WorthSharing)
	for i := range items {
		items[i] = whole(fmt.Sprint(i), fmt.Sprint(i))
	}
	names, err := run(t, dir, false, items...)
	if must(t, err); len(names) != len(items) {
		t.Fatalf("saved %v", names)
	}
	for _, name := range names {
		if body, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(body) != name {
			t.Errorf("%s holds %q: %v", name, body, err)
		}
	}
}

func TestAPartIsKeptForTheNextRunUntilItIsOld(t *testing.T) {
	dir, item := t.TempDir(), whole("big", "")
	item.Complete = func(file *os.File) error {
		info, err := file.Stat()
		if err == nil {
			_, _ = file.WriteAt([]byte("x"), info.Size())
			err = fmt.Errorf("found %d", info.Size())
		}
		return err
	}
	for i, want := range []string{"found 0", "found 1", "found 0"} {
		if old := time.Now().Add(-partLife - time.Hour); i == 2 {
			must(t, os.Chtimes(filepath.Join(dir, partsDir, item.Message.ID.String()), old, old))
		}
		if names, err := run(t, dir, false, item); len(names) > 0 || fmt.Sprint(err) != want {
			t.Errorf("run %d gave %v and %v", i, names, err)
		}
	}
}
