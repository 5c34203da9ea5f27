package disk

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// openDirect opens a file again so that it bypasses the page cache. It returns nil where that cannot be done.
func openDirect(file *os.File, flag int) *os.File {
	direct, _ := os.OpenFile(fmt.Sprintf("/proc/self/fd/%d", file.Fd()), flag|unix.O_DIRECT, 0)
	return direct
}
