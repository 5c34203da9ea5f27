//go:build unix

package client

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner gives a rewritten file back to its owner, who would be locked out once root had renewed it.
func keepOwner(path string, was fs.FileInfo) error {
	if owner, ok := was.Sys().(*syscall.Stat_t); ok {
		if err := os.Chown(path, int(owner.Uid), int(owner.Gid)); os.Geteuid() == 0 {
			return err // others may not be allowed to, and own it now
		}
	}
	return nil
}
