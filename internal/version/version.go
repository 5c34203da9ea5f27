// Package version says which build of dxp is running.
package version

import "runtime/debug"

// release is set by scripts/release, with the linker's -X.
var release string

// String returns the release's version or else what Go has recorded, which in a clone names the commit.
func String() string {
	if release != "" {
		return release
	}
	if info, known := debug.ReadBuildInfo(); known && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
