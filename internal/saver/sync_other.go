//go:build !linux

package saver

func beginSharedSync(string) func() error { return nil }
