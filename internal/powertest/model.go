//go:build peers && linux

package powertest

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const pageSize = 4096

// content is a file's bytes. A page never changes, so copies share them. A nil one is zeros.
type content struct {
	pages []*[pageSize]byte
	size  int64
}

func (c content) clone() content { return content{slices.Clone(c.pages), c.size} }

func (c *content) resize(size int64) {
	if tail := size % pageSize; size < c.size && tail > 0 {
		c.write(make([]byte, min(pageSize-tail, c.size-size)), size)
	}
	count := int((size + pageSize - 1) / pageSize)
	c.pages = append(c.pages[:min(count, len(c.pages))], make([]*[pageSize]byte, max(0, count-len(c.pages)))...)
	c.size = size
}

func (c *content) write(data []byte, at int64) {
	if end := at + int64(len(data)); end > c.size {
		c.resize(end)
	}
	for len(data) > 0 {
		page := new([pageSize]byte)
		if old := c.pages[at/pageSize]; old != nil {
			*page = *old
		}
		n := copy(page[at%pageSize:], data)
		c.pages[at/pageSize], data, at = page, data[n:], at+int64(n)
	}
}

func (c content) read(into []byte, at int64) []byte {
	into = into[:max(0, min(int64(len(into)), c.size-at))]
	clear(into)
	for done := int64(0); done < int64(len(into)); done += pageSize - (at+done)%pageSize {
		if page := c.pages[(at+done)/pageSize]; page != nil {
			copy(into[done:], page[(at+done)%pageSize:])
		}
	}
	return into
}

// state is what a sync makes durable of a file or a folder.
type state struct {
	content
	entries map[string]*inode // nil for a file
	changes int               // how many there have been
}

type inode struct {
	now, synced state
	unsynced    []edit // of a folder
	number      uint64
	mode        uint32
	modified    time.Time
}

// edit gives a name to an inode, or takes it away. Those with one fate reach the disk together.
type edit struct {
	name   string
	target *inode
	number int // among its folder's changes
	fate   *fate
}

type fate struct{ synced bool }

func (n *inode) isFolder() bool { return n.now.entries != nil }

func (n *inode) touch() {
	n.now.changes++
	n.modified = time.Now()
}

func (n *inode) name(name string, target *inode, with *fate) {
	n.touch()
	e := edit{name, target, n.now.changes, with}
	e.apply(n.now.entries)
	n.unsynced = append(n.unsynced, e)
}

func (e edit) apply(entries map[string]*inode) {
	if entries[e.name] = e.target; e.target == nil {
		delete(entries, e.name)
	}
}

// beginSync returns what completes it. Changes made in between are not covered.
func (n *inode) beginSync() (complete func()) {
	covered := state{n.now.clone(), maps.Clone(n.now.entries), n.now.changes}
	return func() {
		if covered.changes < n.synced.changes {
			return
		}
		n.synced = covered
		for len(n.unsynced) > 0 && n.unsynced[0].number <= covered.changes {
			n.unsynced[0].fate.synced = true
			n.unsynced = n.unsynced[1:]
		}
	}
}

// Image is a file or a folder as a cut has left it.
type Image struct {
	content
	entries  map[string]*Image
	number   uint64
	mode     fs.FileMode
	modified time.Time
}

// cut decides what survives.
type cut struct {
	luck   *rand.Rand // nil for none
	fates  map[*fate]bool
	images map[*inode]*Image
}

func (c *cut) lucky() bool { return c.luck != nil && c.luck.IntN(2) == 0 }

func (c *cut) image(n *inode) *Image {
	if c.images[n] != nil {
		return c.images[n]
	}
	image := &Image{content: n.synced.content, number: n.number, mode: fs.FileMode(n.mode).Perm(), modified: n.modified}
	c.images[n] = image
	if n.isFolder() {
		image.entries = map[string]*Image{}
		entries := c.entries(n)
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			image.entries[name] = c.image(entries[name])
		}
	} else if c.luck != nil && n.now.changes > n.synced.changes {
		if image.content = n.synced.clone(); c.lucky() {
			image.resize(n.now.size)
		}
		for i := range min(len(image.pages), len(n.now.pages)) {
			if c.lucky() {
				image.pages[i] = n.now.pages[i]
			}
		}
	}
	return image
}

func (c *cut) entries(folder *inode) map[string]*inode {
	entries := maps.Clone(folder.synced.entries)
	for _, e := range folder.unsynced {
		if _, decided := c.fates[e.fate]; !decided {
			c.fates[e.fate] = e.fate.synced || c.lucky()
		}
		if c.fates[e.fate] {
			e.apply(entries)
		}
	}
	return entries
}

// Files returns the content of each file below a folder, by its path with slashes.
func (i *Image) Files() map[string]string {
	files := map[string]string{}
	for name, child := range i.entries {
		if child.entries == nil {
			files[name] = string(child.read(make([]byte, child.size), 0))
		}
		for below, text := range child.Files() {
			files[name+"/"+below] = text
		}
	}
	return files
}

// Save writes the image to a path on a real disk, where its files get other inodes.
func (i *Image) Save(path string) error {
	if i.entries == nil {
		if err := os.WriteFile(path, i.read(make([]byte, i.size), 0), i.mode); err != nil {
			return err
		}
		return os.Chtimes(path, time.Time{}, i.modified)
	}
	if err := os.MkdirAll(path, i.mode); err != nil {
		return err
	}
	for name, child := range i.entries {
		if err := child.Save(filepath.Join(path, name)); err != nil {
			return err
		}
	}
	return nil
}
