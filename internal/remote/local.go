package remote

import (
	"cmp"
	"context"
	"io"
	"os"
	"path"
	"path/filepath"
	"sync"

	"dxp/internal/disk"
)

// local is a folder on this machine. Its root keeps every name inside it, whatever links there are.
type local struct {
	ctx    context.Context
	root   *os.Root
	shared *disk.SharedSync
}

// claiming keeps two of the node's own writers from both finding a name free.
var claiming sync.Mutex

func openLocal(ctx context.Context, dir string) (Folder, error) {
	if err := disk.MakeDir(dir, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &local{ctx: ctx, root: root}, nil
}

// Together returns a folder in which to write so many files. They are synced only once finish has succeeded.
func Together(f Folder, files int) (_ Folder, finish func() error) {
	l, isLocal := f.(*local)
	if !isLocal {
		return f, func() error { return nil }
	}
	shared := disk.ShareSync(l.root.Name(), files)
	return &local{l.ctx, l.root, shared}, shared.Finish
}

func (l *local) List(dir string) ([]Entry, error) {
	file, err := l.root.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return entriesOf(file.Readdir(0))
}

func (l *local) Stat(name string) (Entry, error) { return entryOf(l.root.Lstat(name)) }

func (l *local) Read(name string, offset, length int64, use func(io.Reader) error) error {
	file, err := l.root.Open(name)
	if err != nil {
		return err
	}
	return readPart(file, offset, length, use)
}

func (l *local) Write(name string, fill func(io.Writer) error) error {
	file, err := create(l, name, func() (*os.File, error) { return l.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666) })
	if err != nil {
		return err
	}
	return cmp.Or(fill(interruptible{l.ctx, disk.WriteBehind(file)}), l.shared.Cover(file), file.Close())
}

// interruptible keeps a huge file from holding up the node's stop.
type interruptible struct {
	ctx  context.Context
	file io.Writer
}

func (w interruptible) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.file.Write(p)
}

func (l *local) Rename(from, to string, replace bool) error {
	if replace {
		return l.root.Rename(from, to)
	}
	claiming.Lock()
	defer claiming.Unlock()
	if err := checkFree(l, to); err != nil {
		return err
	}
	return l.root.Rename(from, to)
}

func (l *local) Remove(name string) error { return l.root.Remove(name) }

func (l *local) MakeDir(dir string) error {
	return makeDir(l, dir, func() error { return cmp.Or(l.root.Mkdir(dir, 0o777), l.Sync(path.Dir(dir))) })
}

func (l *local) Sync(dir string) error { return disk.SyncDir(filepath.Join(l.root.Name(), dir)) }

func (l *local) Parallel() int { return l.shared.Writers(parallel) }

func (l *local) Close() { _ = l.root.Close() }
