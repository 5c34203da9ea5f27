// Package saver writes delivered files into a folder: whole, durably, never outside it, and
// without replacing what is there.
package saver

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"dxp/internal/disk"
	"dxp/message"
)

// writers is how many files are written at once, so that their syncs overlap.
const writers = 16

// Folder is a place to save to. It is safe for concurrent use.
type Folder struct {
	root      *os.Root
	overwrite bool
	run       string
	running   *flock.Flock
	placing   sync.Mutex
	followed  map[string]string // where each followed file is growing, by its source
}

// Item is a message to save.
type Item struct {
	Message   *message.Message
	Repeat    bool // it may have been saved before
	WriteBody func(io.Writer) error
	// Complete, in place of WriteBody, is for a body that is worth resuming. The file holds
	// whatever an earlier try has left in it.
	Complete func(*os.File) error
}

// Open creates the folder if need be.
func Open(dir string, overwrite bool) (*Folder, error) {
	if err := disk.MakeDir(dir, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	f := &Folder{root: root, overwrite: overwrite, followed: map[string]string{}}
	f.expireParts()
	f.beginRun()
	return f, nil
}

// Close releases the folder.
func (f *Folder) Close() {
	endRun(f.running)
	_ = f.root.Remove(partsDir) // unless it holds some
	_ = f.root.Close()
}

// Save returns the names, within the folder, of as many of the first items as are on disk.
func (f *Folder) Save(items []Item) (names []string, err error) {
	staged, failures := make([]stagedFile, len(items)), make([]error, len(items))
	var group errgroup.Group
	shared := disk.ShareSync(f.root.Name(), len(items))
	group.SetLimit(shared.Writers(writers))
	for i := range items {
		if staged[i] = f.newStagedFile(); items[i].Complete != nil {
			staged[i] = f.resumable(items[i].Message.ID)
		}
		group.Go(func() error {
			failures[i] = f.stage(staged[i].name, items[i], shared)
			return nil
		})
	}
	_ = group.Wait()
	err = shared.Finish()

	folders := map[string]bool{".": true}
	for i, item := range items {
		if err = cmp.Or(err, failures[i]); err == nil {
			var name string
			if name, err = f.place(staged[i].name, item); err == nil {
				names = append(names, name)
			}
			for dir := filepath.Dir(name); !folders[dir]; dir = filepath.Dir(dir) {
				folders[dir] = true
			}
		}
		f.release(staged[i], err != nil && resumes(failures[i]))
	}
	for dir := range folders {
		if err := disk.SyncDir(filepath.Join(f.root.Name(), dir)); err != nil {
			return nil, err
		}
	}
	return names, err
}

func (f *Folder) stage(name string, item Item, shared *disk.SharedSync) error {
	file, err := f.root.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	if item.Complete != nil {
		err = item.Complete(file)
	} else {
		err = item.WriteBody(disk.WriteBehind(file))
	}
	if described := item.Message.File; err == nil && described != nil && !described.Modified.IsZero() {
		_ = f.root.Chtimes(name, described.Modified, described.Modified) // not every file system can
	}
	if err == nil {
		err = shared.Cover(file)
	}
	return cmp.Or(err, file.Close())
}

// place gives a staged file its name.
func (f *Folder) place(staged string, item Item) (string, error) {
	f.placing.Lock()
	defer f.placing.Unlock()
	m := item.Message
	if m.File == nil {
		return m.ID.String(), f.root.Rename(staged, m.ID.String())
	}
	name := filepath.FromSlash(m.File.Name)
	if top, _, _ := strings.Cut(m.File.Name, "/"); strings.EqualFold(top, partsDir) {
		name = "_" + name
	}
	source, distinct := sourceOf(m), marked(name, m.ID.String())
	if source != "" {
		// If its name is taken, a followed file is marked with its source, by which a later run finds it.
		own := marked(name, source)
		if _, err := f.root.Lstat(own); err == nil {
			name = own
		} else if m.File.Offset == 0 {
			distinct = own
		}
	}
	if m.File.Offset > 0 {
		grown := cmp.Or(f.followed[source], name)
		if joined, err := f.join(staged, grown, m.File); joined || err != nil {
			return grown, err
		}
	}
	if item.Repeat && f.holds(name, m.File) {
		return name, nil
	}
	// A name that this system cannot hold must not block the queue, so the id is the last resort.
	if m.File.Offset > 0 || f.claim(staged, name) != nil {
		if name = distinct; f.rename(staged, name) != nil {
			name = m.ID.String()
			return name, f.root.Rename(staged, name)
		}
	}
	if source != "" && m.File.Offset == 0 {
		f.followed[source] = name
	}
	return name, nil
}

// sourceOf returns a short name for the followed file that m is a piece of, if it is one.
func sourceOf(m *message.Message) string {
	if m.File.Identity == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(m.Sender + "/" + m.File.Identity))
	return fmt.Sprintf("%x", sum[:8])
}

func marked(name, mark string) string {
	extension := filepath.Ext(name)
	return strings.TrimSuffix(name, extension) + "." + mark + extension
}

func (f *Folder) rename(staged, name string) error {
	if err := f.root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	return f.root.Rename(staged, name)
}

// claim fails if the name is taken. A link decides that without a race, where there are links.
func (f *Folder) claim(staged, name string) error {
	if !f.overwrite {
		if f.root.Link(staged, name) == nil {
			return nil
		}
		if _, err := f.root.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
			return fs.ErrExist
		}
	}
	return f.rename(staged, name)
}

// holds reports whether the file called name has the described bytes at their offset.
func (f *Folder) holds(name string, described *message.File) bool {
	file, err := f.root.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	length := described.Size
	if described.Identity == "" {
		length++ // a whole file has no more
	}
	hash := sha256.New()
	_, err = io.Copy(hash, io.NewSectionReader(file, described.Offset, length))
	return err == nil && message.Digest(hash.Sum(nil)) == described.SHA256
}

// join appends a piece to the file that ends where it begins, or in which an earlier try was cut short.
func (f *Folder) join(staged, name string, piece *message.File) (joined bool, err error) {
	if f.holds(name, piece) { // but a run that was killed may not have synced it
		return true, f.appendTo(name, strings.NewReader(""))
	}
	info, err := f.root.Stat(name)
	if err != nil || info.Size() < piece.Offset || info.Size()-piece.Offset > piece.Size {
		return false, nil
	}
	from, err := f.root.Open(staged)
	if err != nil {
		return false, err
	}
	defer func() { _ = from.Close() }()
	if begun := info.Size() - piece.Offset; begun > 0 {
		hash := sha256.New()
		if _, err := io.CopyN(hash, from, begun); err != nil {
			return false, err
		}
		if !f.holds(name, &message.File{Offset: piece.Offset, Size: begun, SHA256: message.Digest(hash.Sum(nil))}) {
			return false, nil
		}
	}
	return true, f.appendTo(name, from)
}

func (f *Folder) appendTo(name string, from io.Reader) error {
	to, err := f.root.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return cmp.Or(err, to.Sync(), to.Close())
}
