//go:build !linux

package disk

import "os"

func openVolume(string) *os.File { return nil }

func sameVolume(_, _ *os.File) bool { return false }

func syncVolume(*os.File) error { return nil }
