package journal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"dxp/internal/disk"
)

// blockNames makes the names of the engine's files durable. The engine syncs what it writes to a
// new block, but not the folder that names it. A nil one does nothing, as in a cluster.
type blockNames struct {
	dir    string // the journal's
	next   string // the path that the next block will have
	purged atomic.Bool
}

// syncAll is for an engine that has just started, or has made its stream. A process that was
// killed may also have left its last record unsynced, which is now about to count.
func (n *blockNames) syncAll() error {
	for dir := blockDir(n.dir); dir != filepath.Dir(n.dir); dir = filepath.Dir(dir) {
		if err := disk.SyncDir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	blocks := blockFiles(n.dir)
	for _, path := range blocks[max(0, len(blocks)-2):] { // the last may be empty
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err == nil {
			err = errors.Join(file.Sync(), file.Close())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cover comes between the engine's answer and ours. It costs one look-up, and a sync for each new block.
func (n *blockNames) cover() error {
	if n == nil {
		return nil
	}
	if n.next != "" && !n.purged.Swap(false) {
		if _, err := os.Lstat(n.next); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	last := 0
	for _, path := range blockFiles(n.dir) {
		last = blockNumber(path)
	}
	n.next = filepath.Join(blockDir(n.dir), strconv.Itoa(last+1)+".blk")
	return disk.SyncDir(blockDir(n.dir))
}

// notePurge has cover look at all blocks again: a purge can both make and remove them.
func (n *blockNames) notePurge() {
	if n != nil {
		n.purged.Store(true)
	}
}
