package backup

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"dxp/internal/disk"
)

// draftPattern is how a backup's file is named until it is complete. It follows a dot and the name.
const draftPattern = ".*.part"

// Save has write fill a file that appears at path, durably, only if that succeeds.
func Save(path string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+draftPattern)
	if err != nil {
		return err
	}
	if err = write(disk.WriteBehind(file)); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return disk.SyncDir(filepath.Dir(path))
}
