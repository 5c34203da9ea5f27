package collect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"dxp/internal/publish/naming"
	"dxp/internal/remote"
)

// leavingSuffix ends a file's name for the moment between its last check and its leaving, so that
// a version which has just taken its place is not cleared away in its stead.
const leavingSuffix = ".dxp-leaving.tmp"

// clearAway deletes or moves files that have just been read, and whose versions the node has.
func (c *collector) clearAway(ctx context.Context, files []*file) error {
	if !c.clearsAway() {
		return nil
	}
	failures, dirs := make([]error, len(files)), map[string]bool{}
	for i, f := range files {
		f.read = true
		failures[i] = c.makeArchive(f.path, dirs)
	}
	var clearers errgroup.Group
	clearers.SetLimit(c.folder.Parallel())
	for i, f := range files {
		if failures[i] == nil {
			clearers.Go(func() error {
				failures[i] = c.clear(f)
				return nil
			})
		}
	}
	_ = clearers.Wait()
	var cleared []string
	for i, f := range files {
		if failures[i] != nil {
			c.fail(f.path, fmt.Errorf("it was collected, but cannot be moved or deleted: %w", failures[i]))
			continue
		}
		cleared = append(cleared, f.path)
		delete(c.files, f.path)
	}
	return c.versions.forget(ctx, c.session, cleared)
}

func (c *collector) makeArchive(name string, known map[string]bool) error {
	if c.MoveTo == "" {
		return nil
	}
	return remote.MakeDirs(c.folder, path.Dir(path.Join(c.MoveTo, name)), known)
}

func (c *collector) clear(f *file) error {
	aside := f.path + leavingSuffix
	if err := c.folder.Rename(f.path, aside, false); err != nil {
		return err
	}
	now, err := c.folder.Stat(aside)
	if err != nil {
		return err
	}
	if !stampOf(f.Entry).stillIs(now) {
		return errors.Join(c.renameToFree(aside, f.path), errChanged)
	}
	return c.dispose(f.path)
}

// dispose takes a file that has been set aside the rest of its way.
func (c *collector) dispose(name string) error {
	if c.Delete {
		return c.folder.Remove(name + leavingSuffix)
	}
	return c.renameToFree(name+leavingSuffix, path.Join(c.MoveTo, name))
}

// finishLeaving deals with a file that was set aside when the node or the connection went.
func (c *collector) finishLeaving(aside string, e remote.Entry) error {
	name := strings.TrimSuffix(aside, leavingSuffix)
	if last, known := c.versions.all[name]; !known || !last.stillIs(e) || !c.clearsAway() {
		return c.renameToFree(aside, name)
	}
	if err := c.makeArchive(name, map[string]bool{}); err != nil {
		return err
	}
	return c.dispose(name)
}

// renameToFree never replaces: a name that is taken gets a number.
func (c *collector) renameToFree(from, to string) error {
	free, err := c.freeName(to)
	if err != nil {
		return err
	}
	return c.folder.Rename(from, free, false)
}

// freeName searches by halves, since a file that comes every hour under one name soon has thousands of numbers.
func (c *collector) freeName(name string) (_ string, err error) {
	numbered := func(n int) string {
		if n == 0 {
			return name
		}
		return naming.Marked(name, strconv.Itoa(n))
	}
	taken := func(n int) bool {
		_, statErr := c.folder.Stat(numbered(n))
		if statErr != nil && !errors.Is(statErr, fs.ErrNotExist) {
			err = statErr
		}
		return statErr == nil
	}
	low, free := -1, 0
	for taken(free) {
		if low, free = free, 2*free+1; free >= 1<<29 {
			return "", fs.ErrExist
		}
	}
	for free-low > 1 {
		if middle := (low + free) / 2; taken(middle) {
			low = middle
		} else {
			free = middle
		}
	}
	return numbered(free), err
}
