package metrics

import (
	"fmt"
	"os"
	"syscall"
	"time"
)

// system leaves out what the system does not tell.
func (p *page) system() {
	var used syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &used) == nil {
		p.single("process_cpu_seconds_total", "Time on the processor.", time.Duration(used.Utime.Nano()+used.Stime.Nano()).Seconds())
	}
	var pages, resident int64
	text, _ := os.ReadFile("/proc/self/statm") // without it, the scan fails
	if _, err := fmt.Sscan(string(text), &pages, &resident); err == nil {
		p.single("process_resident_memory_bytes", "Resident memory.", float64(resident*int64(os.Getpagesize())))
	}
	if open, err := os.ReadDir("/proc/self/fd"); err == nil {
		p.single("process_open_fds", "Open files and connections.", float64(len(open)))
	}
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		p.single("process_max_fds", "The limit on open files and connections.", float64(limit.Cur))
	}
}
