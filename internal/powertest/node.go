//go:build peers && linux

package powertest

import (
	"context"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// node answers the kernel for one inode. The library keeps the tree of names that programs see.
type node struct {
	fs.Inode
	inode
	disk *Disk
}

func (d *Disk) newNode(mode uint32) *node {
	n := &node{disk: d, inode: inode{number: d.inodes.Add(1), mode: mode, modified: time.Now()}}
	if mode&syscall.S_IFDIR != 0 {
		n.now.entries, n.synced.entries = map[string]*inode{}, map[string]*inode{}
	}
	return n
}

func (n *node) lock() (unlock func()) {
	n.disk.mu.Lock()
	return n.disk.mu.Unlock
}

func (n *node) describe(out *fuse.Attr) {
	out.Mode, out.Size, out.Nlink = n.mode, uint64(n.now.size), 1
	out.SetTimes(&n.modified, &n.modified, &n.modified)
}

func (n *node) Statfs(_ context.Context, out *fuse.StatfsOut) syscall.Errno {
	*out = fuse.StatfsOut{Bsize: pageSize, Frsize: pageSize, NameLen: 255, Blocks: Size / pageSize, Bfree: Size / pageSize, Bavail: Size / pageSize}
	return 0
}

func (n *node) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	defer n.lock()()
	n.describe(&out.Attr)
	return 0
}

func (n *node) Setattr(_ context.Context, _ fs.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	defer n.lock()()
	if size, set := in.GetSize(); set {
		n.now.resize(int64(size))
		n.touch()
	}
	if mode, set := in.GetMode(); set {
		n.mode = n.mode&syscall.S_IFMT | mode
	}
	if modified, set := in.GetMTime(); set {
		n.modified = modified
	}
	n.describe(&out.Attr)
	return 0
}

func (n *node) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) {
	return nil, fuse.FOPEN_KEEP_CACHE, 0
}

func (n *node) Read(_ context.Context, _ fs.FileHandle, into []byte, at int64) (fuse.ReadResult, syscall.Errno) {
	defer n.lock()()
	return fuse.ReadResultData(n.now.read(into, at)), 0
}

func (n *node) Write(_ context.Context, _ fs.FileHandle, data []byte, at int64) (uint32, syscall.Errno) {
	defer n.lock()()
	n.now.write(data, at)
	n.touch()
	return uint32(len(data)), 0
}

// Fsync serves folders too, and writes with O_SYNC.
func (n *node) Fsync(context.Context, fs.FileHandle, uint32) syscall.Errno {
	unlock := n.lock()
	complete, onSync := n.beginSync(), n.disk.onSync
	unlock()
	if onSync == nil || onSync(n.Path(nil)) {
		defer n.lock()()
		complete()
	}
	return 0
}

func (n *node) add(ctx context.Context, name string, mode uint32, out *fuse.EntryOut) *fs.Inode {
	defer n.lock()()
	child := n.disk.newNode(mode)
	n.name(name, &child.inode, &fate{})
	child.describe(&out.Attr)
	return n.show(ctx, child)
}

func (n *node) show(ctx context.Context, child *node) *fs.Inode {
	return n.NewPersistentInode(ctx, child, fs.StableAttr{Mode: child.mode & syscall.S_IFMT, Ino: child.number})
}

// fill gives an empty folder the entries of an image, as synced.
func (n *node) fill(ctx context.Context, from *Image) {
	for name, image := range from.entries {
		mode := uint32(image.mode) | syscall.S_IFREG
		if image.entries != nil {
			mode = uint32(image.mode) | syscall.S_IFDIR
		}
		child := n.disk.newNode(mode)
		child.number, child.modified = image.number, image.modified
		child.now.content, child.synced.content = image.clone(), image.content
		n.now.entries[name], n.synced.entries[name] = &child.inode, &child.inode
		n.AddChild(name, n.show(ctx, child), false)
		child.fill(ctx, image)
	}
}

func (n *node) Create(ctx context.Context, name string, _, mode uint32, out *fuse.EntryOut) (*fs.Inode, fs.FileHandle, uint32, syscall.Errno) {
	return n.add(ctx, name, syscall.S_IFREG|mode, out), nil, fuse.FOPEN_KEEP_CACHE, 0
}

func (n *node) Mkdir(ctx context.Context, name string, mode uint32, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return n.add(ctx, name, syscall.S_IFDIR|mode, out), 0
}

func (n *node) Link(_ context.Context, target fs.InodeEmbedder, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	defer n.lock()()
	linked := target.(*node)
	n.name(name, &linked.inode, &fate{})
	linked.describe(&out.Attr)
	return &linked.Inode, 0
}

func (n *node) Unlink(_ context.Context, name string) syscall.Errno {
	defer n.lock()()
	if len(n.now.entries[name].now.entries) > 0 {
		return syscall.ENOTEMPTY
	}
	n.name(name, nil, &fate{})
	return 0
}

func (n *node) Rmdir(ctx context.Context, name string) syscall.Errno { return n.Unlink(ctx, name) }

func (n *node) Rename(_ context.Context, name string, parent fs.InodeEmbedder, newName string, flags uint32) syscall.Errno {
	defer n.lock()()
	to, moved, together := parent.(*node), n.now.entries[name], &fate{}
	if flags&fs.RENAME_EXCHANGE != 0 {
		return syscall.EINVAL
	} else if old := to.now.entries[newName]; old != nil && len(old.now.entries) > 0 {
		return syscall.ENOTEMPTY
	}
	n.name(name, nil, together)
	to.name(newName, moved, together)
	return 0
}
