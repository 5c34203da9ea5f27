package saver

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"dxp/message"
)

var lastID atomic.Uint64

func piece(name, identity string, offset int64, body string) Item {
	m := &message.Message{
		ID:   message.ID{Node: 1, Seq: lastID.Add(1)},
		File: &message.File{Name: name, Identity: identity, Offset: offset, Size: int64(len(body)), SHA256: sha256.Sum256([]byte(body))},
	}
	return Item{Message: m, WriteBody: func(w io.Writer) error {
		_, err := io.WriteString(w, body)
		return err
	}}
}

func whole(name, body string) Item { return piece(name, "", 0, body) }

func again(item Item) Item {
	item.Repeat = true
	return item
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run saves as one run of a program does.
func run(t *testing.T, dir string, overwrite bool, items ...Item) ([]string, error) {
	folder, err := Open(dir, overwrite)
	must(t, err)
	defer folder.Close()
	return folder.Save(items)
}

// wantContents compares every file in the folder, whatever its name.
func wantContents(t *testing.T, dir string, want ...string) {
	t.Helper()
	var got []string
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		got = append(got, string(content))
		return err
	}))
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

func TestWhatTheFolderHoldsAfterwards(t *testing.T) {
	first, second, start, more := whole("a.csv", "1"), whole("a.csv", "2"), piece("log", "B", 0, "b1"), piece("log", "B", 2, "b2")
	for name, c := range map[string]struct {
		items     []Item
		overwrite bool
		want      []string
	}{
		"a taken name":         {items: []Item{first, second, whole("a.csv", "1")}, want: []string{"1", "1", "2"}},
		"overwriting":          {items: []Item{first, second}, overwrite: true, want: []string{"2"}},
		"repeats":              {items: []Item{first, second, again(first), again(second)}, want: []string{"1", "2"}},
		"impossible names":     {items: []Item{first, whole("a.csv/b", "2"), whole(strings.Repeat("n", 300), "3")}, want: []string{"1", "2", "3"}},
		"repeated pieces":      {items: []Item{start, more, again(start), again(more)}, want: []string{"b1b2"}},
		"a piece after a gap":  {items: []Item{start, piece("log", "B", 9, "b9")}, want: []string{"b1", "b9"}},
		"a join that was cut":  {items: []Item{start, piece("log", "B", 2, "b"), again(more), piece("log", "B", 4, "b3")}, want: []string{"b1b2b3"}},
		"another's end":        {items: []Item{start, piece("log", "B", 2, "x"), more}, want: []string{"b1x", "b2"}},
		"a rotated file":       {items: []Item{piece("log", "A", 0, "a1"), start, more, piece("log", "A", 2, "a2")}, want: []string{"a1a2", "b1b2"}},
		"repeats once rotated": {items: []Item{piece("log", "A", 0, "a1"), start, more, again(start)}, want: []string{"a1", "b1b2"}},
	} {
		for runs, size := range map[string]int{"one run": len(c.items), "a run for each": 1} {
			t.Run(name+" in "+runs, func(t *testing.T) {
				dir := t.TempDir()
				for items := range slices.Chunk(c.items, size) {
					_, err := run(t, dir, c.overwrite, items...)
					must(t, err)
				}
				wantContents(t, dir, c.want...)
			})
		}
	}
}

func TestAFailedBodyLeavesNothingOfItselfOrWhatFollows(t *testing.T) {
	dir, broken := t.TempDir(), whole("b", "")
	broken.WriteBody = func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return io.ErrUnexpectedEOF
	}
	names, err := run(t, dir, false, whole("a", "1"), broken, whole("c", "3"))
	if !errors.Is(err, io.ErrUnexpectedEOF) || !slices.Equal(names, []string{"a"}) {
		t.Errorf("saved %q, with the error %v", names, err)
	}
	wantContents(t, dir, "1")
}

func TestNothingIsWrittenOutsideTheFolder(t *testing.T) {
	outer := t.TempDir()
	dir := filepath.Join(outer, "in")
	must(t, os.Mkdir(dir, 0o700))
	must(t, os.Symlink(outer, filepath.Join(dir, "link")))
	_, err := run(t, dir, true, whole("../up", "1"), whole("link/through", "2"))
	must(t, err)
	wantContents(t, dir, "1", "2")
	wantContents(t, outer, "1", "2")
}
