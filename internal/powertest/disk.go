//go:build peers && linux

package powertest

import (
	"context"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// Size is what a disk says that it has, and has free.
const Size = 64 << 20

// Disk is a mounted one.
type Disk struct {
	// Unplug unmounts it, which the end of the test does too. That leaves an empty folder.
	Unplug func()

	dir    string
	inodes atomic.Uint64 // the last one's number

	mu     sync.Mutex
	root   *node
	onSync func(path string) bool
}

// Mount mounts an empty disk on a new folder.
func Mount(t testing.TB, dir string) *Disk {
	t.Helper()
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	d := &Disk{}
	d.mount(t, dir, &Image{})
	return d
}

// Reboot unplugs the disk, and mounts in its folder what a cut has left of it. Each file keeps
// its inode and its times, as on a real disk.
func (d *Disk) Reboot(t testing.TB, image *Image) *Disk {
	t.Helper()
	d.Unplug()
	next := &Disk{}
	next.inodes.Store(d.inodes.Load())
	next.mount(t, d.dir, image)
	return next
}

func (d *Disk) mount(t testing.TB, dir string, image *Image) {
	t.Helper()
	d.dir, d.root = dir, d.newNode(syscall.S_IFDIR|0o700)
	cached := time.Hour // nothing changes behind the kernel's back
	_, err := fs.Mount(dir, d.root, &fs.Options{
		EntryTimeout: &cached, AttrTimeout: &cached, NegativeTimeout: &cached,
		OnAdd:        func(ctx context.Context) { d.root.fill(ctx, image) },
		MountOptions: fuse.MountOptions{DirectMountStrict: true, DisableXAttrs: true, MaxWrite: 512 << 10, FsName: "powertest"},
	})
	if err != nil {
		t.Fatalf("this test needs root and /dev/fuse for its disk: %v", err)
	}
	d.Unplug = sync.OnceFunc(func() {
		d.OnSync(nil)
		// By force, since a namespace that another test has made meanwhile holds a copy of the mount.
		if err := syscall.Unmount(dir, syscall.MNT_FORCE|syscall.MNT_DETACH); err != nil {
			t.Errorf("unmount the disk: %v", err)
		}
	})
	t.Cleanup(d.Unplug)
}

// OnSync has each sync wait for f, which gets the path within the disk. If f returns false, the
// disk lies: the sync succeeds and does nothing. Syncs may overlap.
func (d *Disk) OnSync(f func(path string) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.onSync = f
}

// Cut returns what the disk would hold if it lost power now, and lets it run on. That is what has
// been synced and, with luck, any half of the other pages, lengths and names.
func (d *Disk) Cut(luck *rand.Rand) *Image {
	d.mu.Lock()
	defer d.mu.Unlock()
	return (&cut{luck: luck, fates: map[*fate]bool{}, images: map[*inode]*Image{}}).image(&d.root.inode)
}
