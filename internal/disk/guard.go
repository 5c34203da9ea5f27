package disk

import (
	"runtime/debug"

	"dxp/fault"
)

// Guard runs use, which reads bytes that have no checksum. If these make it panic, or fault in a
// mapped file, that comes back as damage.
func Guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fault.New(fault.Damaged, "a page is unreadable: %v", cause)
		}
	}()
	return use()
}
