package saver

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"dxp/fault"
	"dxp/message"
)

const (
	// partsDir holds the large bodies that are still arriving, each under its message's id.
	partsDir = ".dxp-parts"
	// partLife is how long one is kept for a later run to go on with.
	partLife = 7 * 24 * time.Hour
)

// stagedFile is where an item is written before it has its name.
type stagedFile struct {
	name string
	// lock is set on one that a later run may go on with. It keeps another process out meanwhile.
	lock *flock.Flock
}

func (f *Folder) newStagedFile() stagedFile {
	return stagedFile{name: stagedPrefix(f.run) + rand.Text() + ".part"}
}

// resumable returns the message's own staged file, or a new one if that cannot be had.
func (f *Folder) resumable(id message.ID) stagedFile {
	name := filepath.Join(partsDir, id.String())
	lock := flock.New(filepath.Join(f.root.Name(), name+".lock"))
	if f.root.MkdirAll(partsDir, 0o777) == nil {
		if locked, _ := lock.TryLock(); locked { // some shares have no locks
			return stagedFile{name: name, lock: lock}
		}
	}
	return f.newStagedFile()
}

// resumes reports whether a body that has failed so may come again, and be sound.
func resumes(err error) bool {
	return fault.CodeOf(err) != fault.Damaged && fault.CodeOf(err) != fault.NotFound
}

// release removes what is left of a staged file, unless it is worth keeping and can be found again.
func (f *Folder) release(staged stagedFile, keep bool) {
	if !keep || staged.lock == nil {
		_ = f.root.Remove(staged.name) // it is gone if it was renamed
	}
	if staged.lock != nil {
		_ = staged.lock.Unlock()
		_ = f.root.Remove(staged.name + ".lock")
	}
}

// expireParts removes what dead runs have staged, and the parts that no run has come back for.
// What it misses, the next one finds.
func (f *Folder) expireParts() {
	entries, _ := os.ReadDir(filepath.Join(f.root.Name(), partsDir))
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue
		}
		if run, isRun := strings.CutSuffix(entry.Name(), runSuffix); isRun {
			f.clearRun(run, info.ModTime())
		} else if id, err := message.ParseID(entry.Name()); err == nil && time.Since(info.ModTime()) > partLife {
			f.release(f.resumable(id), false)
		}
	}
}
