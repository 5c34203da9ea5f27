package resident

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapBinary lets go of the pages of the binary that the process has touched so far. Most are of
// packages that it has only initialised; those that it uses come back by themselves.
func unmapBinary() {
	binary, err := os.Executable()
	mappings, readErr := os.ReadFile("/proc/self/smaps")
	if err != nil || readErr != nil {
		return
	}
	var start, end uintptr
	for line := range strings.Lines(string(mappings)) {
		fields := strings.Fields(line)
		switch {
		case strings.HasSuffix(line, " "+binary+"\n") && !strings.Contains(fields[1], "w"):
			_, _ = fmt.Sscanf(fields[0], "%x-%x", &start, &end)
		case fields[0] == "Anonymous:":
			// A mapping with private copies, such as relocations, could not be read back from the file.
			if end > start && fields[1] == "0" {
				_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
			}
			start, end = 0, 0
		}
	}
}
