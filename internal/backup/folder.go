package backup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/disk"
	"dxp/internal/vault"
)

// Folder is a folder within the data folder.
type Folder struct {
	// Path is from the data folder, with slashes.
	Path string
	// Plain says that its files are not stored through the vault.
	Plain bool
	// Pause, if set, keeps its files from changing while f runs. They are then copied aside first,
	// so that a slow reader does not prolong that. Otherwise each file is taken as it is when its turn comes.
	Pause func(f func() error) error
	// Hold is for a folder whose files only grow, and are named by values in the exchange. It keeps
	// them from being deleted until release.
	Hold func() (release func())
	// Fetch, if set, first brings in the files that only the cluster has.
	Fetch func() error
}

// asideName is the folder, within the data folder, for those copies.
const asideName = "backup-draft"

// RemoveDrafts removes what backups that a crash ended have left in the data folder.
func (s *Source) RemoveDrafts() error { return os.RemoveAll(filepath.Join(s.Exchange.Dir, asideName)) }

func (s *Source) addFolder(folder Folder, add func(string, io.Reader) error) error {
	if folder.Fetch != nil {
		if err := folder.Fetch(); err != nil {
			return err
		}
	}
	dir := filepath.Join(s.Exchange.Dir, filepath.FromSlash(folder.Path))
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if folder.Pause != nil {
		drafts := filepath.Join(s.Exchange.Dir, asideName)
		if err := os.MkdirAll(drafts, 0o700); err != nil {
			return err
		}
		aside, err := os.MkdirTemp(drafts, "")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(aside) }() // or else the next start does
		if err := folder.Pause(func() error { return os.CopyFS(aside, os.DirFS(dir)) }); err != nil {
			return err
		}
		dir = aside
	}
	kind, v := partFile, s.Exchange.Vault
	if folder.Plain {
		kind, v = partPlain, nil
	}
	return filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		relative, _ := disk.Relative(dir, file)
		name := path.Join(folder.Path, relative)
		switch {
		case err != nil:
		case entry.IsDir():
			err = add(partFolder+name, bytes.NewReader(nil))
		case entry.Type().IsRegular():
			err = addFile(v, file, func(content io.Reader) error { return add(kind+name, content) })
		}
		if fault.CodeOf(err) == fault.Damaged {
			s.leftOut(err)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// addFile stops at the size that the file has now, as it may be growing.
func addFile(v *vault.Vault, path string, add func(io.Reader) error) error {
	file, err := v.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return add(withTime(info.ModTime(), io.LimitReader(file, info.Size())))
}

func withTime(modified time.Time, content io.Reader) io.Reader {
	return io.MultiReader(bytes.NewReader(binary.BigEndian.AppendUint64(nil, uint64(modified.UnixMicro()))), content)
}

// restoreFile takes a part of one of the kinds for folders. With no dir it only checks the name.
func restoreFile(dir string, v *vault.Vault, name string, content io.Reader) error {
	kind, relative, _ := strings.Cut(name, "/")
	if relative = filepath.FromSlash(relative); !filepath.IsLocal(relative) {
		return damaged("it has a file %q, which is no path within a folder on this system", relative)
	}
	if dir == "" {
		_, err := io.Copy(io.Discard, content)
		return err
	}
	path := filepath.Join(dir, relative)
	switch kind + "/" {
	case partFolder:
		return disk.MakeDir(path, 0o700)
	case partPlain:
		v = nil
	}
	var micros int64
	if err := binary.Read(content, binary.BigEndian, &micros); err != nil {
		return err
	}
	file, err := v.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(vault.WriteBehind(file), content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return errors.Join(os.Chtimes(path, time.Time{}, time.UnixMicro(micros)), disk.SyncDir(filepath.Dir(path)))
}
