//go:build !linux

package disk

import "os"

func openDirect(*os.File, int) *os.File { return nil }
