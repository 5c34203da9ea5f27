//go:build !linux

package resident

// unmapBinary is needed only on Linux.
func unmapBinary() {}
