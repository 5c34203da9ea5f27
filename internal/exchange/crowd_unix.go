//go:build !windows

package exchange

import (
	"math"
	"syscall"
)

// openFileLimit returns how many files the process may have open. Go has raised that as far as it can.
func openFileLimit() int {
	limit := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only for an unknown resource
	return int(min(limit.Cur, math.MaxInt32))
}
