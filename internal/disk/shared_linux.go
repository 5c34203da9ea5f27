package disk

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// openVolume returns nil unless syncVolume can be trusted there.
func openVolume(dir string) *os.File {
	var system unix.Utsname
	var volume unix.Statfs_t
	var major, minor int
	if unix.Uname(&system) != nil || unix.Statfs(dir, &volume) != nil {
		return nil
	}
	_, _ = fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor)
	if major < 5 || major == 5 && minor < 8 { // whose syncfs does not report a failed write
		return nil
	}
	if kind := uint32(volume.Type); kind != unix.EXT4_SUPER_MAGIC && kind != unix.XFS_SUPER_MAGIC && kind != unix.BTRFS_SUPER_MAGIC {
		return nil
	}
	folder, err := os.Open(dir) // failures count from here
	if err != nil {
		return nil
	}
	return folder
}

func sameVolume(a, b *os.File) bool {
	var first, second unix.Stat_t
	return unix.Fstat(int(a.Fd()), &first) == nil && unix.Fstat(int(b.Fd()), &second) == nil && first.Dev == second.Dev
}

func syncVolume(folder *os.File) error {
	// Without a journal, ext4 writes the last of it after flushing the disk's cache. Sync flushes again.
	return errors.Join(os.NewSyscallError("syncfs", unix.Syncfs(int(folder.Fd()))), folder.Sync())
}
