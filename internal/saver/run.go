package saver

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// A run holds a lock on a file of its own in partsDir, and marks its staged files with that one's
// name. So a later run can tell what a killed one has left from what a live one is writing.
const runSuffix = ".run"

func stagedPrefix(run string) string { return ".dxp-" + run + "-" }

func (f *Folder) runLock(run string) *flock.Flock {
	return flock.New(filepath.Join(f.root.Name(), partsDir, run+runSuffix))
}

func (f *Folder) beginRun() {
	f.run = rand.Text()
	f.running = f.runLock(f.run)
	if f.root.MkdirAll(partsDir, 0o777) != nil {
		return // Save says what is wrong with the folder
	}
	if locked, err := f.running.TryLock(); !locked && err == nil { // another has just taken it for dead
		f.beginRun()
	}
}

func endRun(lock *flock.Flock) {
	_ = lock.Unlock()
	_ = os.Remove(lock.Path())
}

// clearRun removes the staged files of a run that is dead. On a share without locks, that is one which began partLife ago.
func (f *Folder) clearRun(run string, began time.Time) {
	lock := f.runLock(run)
	if locked, err := lock.TryLock(); !locked && (err == nil || time.Since(began) < partLife) {
		return
	}
	defer endRun(lock)
	entries, _ := os.ReadDir(f.root.Name())
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stagedPrefix(run)) {
			_ = f.root.Remove(entry.Name())
		}
	}
}
