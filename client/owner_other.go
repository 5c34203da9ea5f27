//go:build !unix

package client

import "io/fs"

// keepOwner has nothing to do where a new file inherits its folder's permissions.
func keepOwner(string, fs.FileInfo) error { return nil }
