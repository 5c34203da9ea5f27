// Package powertest is a disk whose power a test can cut. It is a file system in memory that keeps
// no more than POSIX promises: a file's content counts once the file is synced, and its name once
// its folder is. So it is stricter than ext4, on which any sync commits all names.
//
// It needs Linux, FUSE and root, and so the tag peers. Only other processes should map its files or
// work in its folders: this one could then wait for itself.
package powertest
