//go:build !linux

package command

// unmapStartUp is needed only on Linux.
func unmapStartUp() {}
