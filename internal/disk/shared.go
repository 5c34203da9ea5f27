package disk

import (
	"errors"
	"os"
)

// WorthSharing is the number of files from which one sync of the whole disk is quicker than one of each.
const WorthSharing = 64

// SharedSync makes many files durable with one pass over their disk. A nil one syncs each by itself.
type SharedSync struct{ folder *os.File }

// ShareSync is called before so many files are written under dir. It returns nil unless sharing
// pays, and promises as much as a sync of each.
func ShareSync(dir string, files int) *SharedSync {
	if files >= WorthSharing {
		if folder := openVolume(dir); folder != nil {
			return &SharedSync{folder}
		}
	}
	return nil
}

// Writers returns how many files to write at once. With a shared sync they wait for nothing but each other.
func (s *SharedSync) Writers(otherwise int) int {
	if s == nil {
		return otherwise
	}
	return 2
}

// Cover sees to it that a file is durable once Finish has succeeded.
func (s *SharedSync) Cover(file *os.File) error {
	if s != nil && sameVolume(s.folder, file) { // a subfolder may be another disk
		return nil
	}
	return file.Sync()
}

// Finish must be called once.
func (s *SharedSync) Finish() error {
	if s == nil {
		return nil
	}
	return errors.Join(syncVolume(s.folder), s.folder.Close())
}
