// Package recent keeps the last lines of a node's log in memory, for an operator who is elsewhere.
package recent

import (
	"log/slog"
	"slices"
	"sync"
)

// Topic is the question by which a node asks one below it for its lines.
const Topic = "log"

const (
	maxLines = 1000
	maxLine  = 2000 // bytes
)

// Log is safe for concurrent use.
type Log struct {
	mu    sync.Mutex
	lines []string
	next  int // the oldest, once there are maxLines
}

// Tee returns a logger that writes to log, and also keeps what it writes.
func Tee(log *slog.Logger) (*slog.Logger, *Log) {
	kept := &Log{}
	return slog.New(slog.NewMultiHandler(log.Handler(), slog.NewTextHandler(kept, nil))), kept
}

// Write takes one line.
func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if text := string(line[:min(len(line), maxLine)]); len(l.lines) < maxLines {
		l.lines = append(l.lines, text)
	} else {
		l.lines[l.next], l.next = text, (l.next+1)%maxLines
	}
	return len(line), nil
}

// Lines returns the lines, the oldest first.
func (l *Log) Lines() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Concat(l.lines[l.next:], l.lines[:l.next])
}
