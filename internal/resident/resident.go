// Package resident makes an idle process small.
package resident

import "runtime/debug"

// Trim returns free memory to the system, and the pages of the binary with it.
func Trim() {
	debug.FreeOSMemory()
	unmapBinary()
}
