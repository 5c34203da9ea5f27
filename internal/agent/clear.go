package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"dxp/internal/disk"
)

// leavingName is where a file stays for the moment between its last check and its deletion.
const leavingName = ".dxp-leaving"

func (a *agent) clearsAway() bool { return a.Delete || a.MoveTo != "" }

// clearAway moves or deletes a file, if it is still the version that the node acknowledged.
func (a *agent) clearAway(e *entry) {
	if a.entries[e.path] != e || e.phase != idle || !a.acknowledged(e) {
		return
	}
	path := a.abs(e.path)
	if st, _, err := statPath(path); err != nil || st != e.version.stamp {
		a.lookAfresh(e)
		return
	}
	err := a.confine(path)
	if err == nil && a.Delete {
		err = deleteVersion(path, e.version.stamp)
	} else if target := filepath.Join(a.MoveTo, filepath.FromSlash(e.path)); err == nil {
		if err = a.confine(target); err == nil {
			err = moveVersion(path, target, e.version.stamp)
			a.state.cleared[filepath.Dir(target)] = true
		}
	}
	switch {
	case err == nil:
		a.state.cleared[filepath.Dir(path)] = true
		a.forgetVersion(e)
		a.vanish(e)
	case errors.Is(err, errChanged):
		a.lookAfresh(e)
	default:
		a.fail(e, fmt.Errorf("shipped, but it cannot be moved or deleted: %w", causeOf(err)))
	}
}

func deleteVersion(path string, st stamp) error {
	aside := filepath.Join(filepath.Dir(path), leavingName)
	if err := renameVersion(path, aside, st); err != nil {
		return err
	}
	return os.Remove(aside)
}

// moveVersion never overwrites: a name that is taken gets a number.
func moveVersion(path, target string, st stamp) error {
	if err := disk.MakeDir(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	free, ext := target, filepath.Ext(target)
	for n := 1; ; n++ {
		if _, _, err := statPath(free); absent(err) {
			return renameVersion(path, free, st)
		} else if err != nil {
			return err
		}
		free = target[:len(target)-len(ext)] + "." + strconv.Itoa(n) + ext
	}
}

// renameVersion checks what it has renamed, since a writer may have replaced the file just
// before, and puts back any other version than st.
func renameVersion(path, target string, st stamp) error {
	if err := os.Rename(path, target); err != nil {
		return err
	}
	if got, _, err := statPath(target); err != nil || got.sameButForRename(st) {
		return err
	}
	if _, _, err := statPath(path); absent(err) { // else a still later version has replaced it
		if err := os.Rename(target, path); err != nil {
			return err
		}
	}
	return errChanged
}
