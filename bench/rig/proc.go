package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"dxp/bench/launch"
)

// clockTick is the unit of CPU time in /proc, which Linux fixes for its user interface.
const clockTick = 10 * time.Millisecond

// CPUTime returns the CPU time of some processes and all their descendants, living or waited for.
func CPUTime(roots ...int) (time.Duration, error) {
	files, err := filepath.Glob("/proc/[0-9]*/stat")
	if err != nil {
		return 0, err
	}
	spent, children := map[int]time.Duration{}, map[int][]int{}
	for _, file := range files {
		stat, err := os.ReadFile(file)
		if err != nil {
			continue // it has just ended
		}
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		parent, _ := strconv.Atoi(fields[1])
		children[parent] = append(children[parent], pid)
		for _, field := range fields[11:15] { // utime, stime, cutime, cstime
			ticks, _ := strconv.ParseInt(field, 10, 64)
			spent[pid] += time.Duration(ticks) * clockTick
		}
	}
	var total time.Duration
	var add func(pid int)
	add = func(pid int) {
		total += spent[pid]
		for _, child := range children[pid] {
			add(child)
		}
	}
	for _, pid := range roots {
		if _, runs := spent[pid]; !runs {
			return 0, fmt.Errorf("the server with process id %d is not in /proc", pid)
		}
		add(pid)
	}
	return total, nil
}

// Memory is a process's resident set, in MB (a million bytes).
type Memory struct{ Now, Peak float64 }

// MemoryOf reads how much a process has resident.
func MemoryOf(pid int) (Memory, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return Memory{}, err
	}
	var m Memory
	for key, megabytes := range map[string]*float64{"VmRSS:": &m.Now, "VmHWM:": &m.Peak} {
		_, rest, _ := strings.Cut(string(status), key)
		var kibibytes float64
		if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
			return Memory{}, fmt.Errorf("reading %s of process %d: %w", key, pid, err)
		}
		*megabytes = kibibytes * 1024 / 1e6
	}
	return m, nil
}

// RunWatched runs a command, and returns the last that was seen of its memory.
func RunWatched(cmd *exec.Cmd) (seen Memory, err error) {
	process, err := launch.Start(cmd)
	if err != nil {
		return seen, err
	}
	ended := make(chan error)
	go func() { ended <- process.Wait() }()
	for look := time.Tick(50 * time.Millisecond); ; {
		select {
		case err := <-ended:
			return seen, err
		case <-look:
			if now, err := MemoryOf(process.ID()); err == nil { // or it has just ended
				seen = now
			}
		}
	}
}
