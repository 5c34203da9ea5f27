package saver

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheNextRunRemovesWhatAKilledOneHasStaged(t *testing.T) {
	dir := t.TempDir()
	stage := func() (*Folder, string) {
		folder, err := Open(dir, false)
		must(t, err)
		name := folder.newStagedFile().name
		must(t, folder.stage(name, whole("a", "half"), nil))
		return folder, filepath.Join(dir, name)
	}
	live, beingWritten := stage()
	killed, _ := stage()
	must(t, killed.running.Unlock()) // as the system does
	must(t, killed.root.Close())

	_, err := run(t, dir, false)
	must(t, err)
	must(t, os.Remove(beingWritten))
	live.Close()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("the folder still has %v: %v", left, err)
	}
}
