package vault

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"dxp/fault"
	"dxp/internal/disk"
)

// File is a stored file: an *os.File if there is no key. Offsets and sizes are those of the content.
//
// Write only appends, so a file that is being written is read with ReadAt, never with Read or
// Seek. What was written before a Sync survives whatever happens to later writes. Another handle
// is sure to see only what was synced, or closed, before it was opened.
type File interface {
	io.ReadWriteSeeker
	io.ReaderAt
	io.Closer
	Sync() error
	Stat() (fs.FileInfo, error)
	Name() string
}

// Create makes a file that must not exist yet. The caller syncs its folder.
func (v *Vault) Create(path string) (File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if v == nil {
		return file, nil
	}
	return v.newFile(file), nil
}

// Open opens a file for reading.
func (v *Vault) Open(path string) (File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if v == nil {
		return file, nil
	}
	sealed, err := v.loadFile(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return sealed, nil
}

// Append opens a file to go on after its first length bytes, and drops the rest. With a length
// of 0 the file need not exist. One that is shorter than length is refused as damaged.
func (v *Vault) Append(path string, length int64) (File, error) {
	flags := os.O_RDWR
	if length == 0 {
		flags |= os.O_CREATE | os.O_TRUNC
	}
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	resumed, err := v.resume(file, length)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return resumed, nil
}

func (v *Vault) resume(file *os.File, length int64) (File, error) {
	if v != nil {
		sealed, err := v.loadFile(file)
		if err != nil {
			return nil, err
		}
		return sealed, sealed.cut(length)
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil || size == length {
		return file, err
	}
	if size < length {
		return nil, tooShort(file.Name(), size, length)
	}
	_, err = file.Seek(length, io.SeekStart)
	return file, errors.Join(err, file.Truncate(length))
}

func tooShort(path string, size, length int64) error {
	return fault.New(fault.Damaged, "%s has %d bytes, but %d were stored", path, size, length)
}

// Stat is os.Stat with the size of the content.
func (v *Vault) Stat(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if v == nil || err != nil || !info.Mode().IsRegular() {
		return info, err
	}
	file, err := v.Open(path)
	if err != nil {
		return nil, err
	}
	info, err = file.Stat()
	return info, errors.Join(err, file.Close())
}

// WriteBehind is disk.WriteBehind for a File.
func WriteBehind(file File) io.Writer {
	if sealed, ok := file.(*sealedFile); ok {
		sealed.mu.Lock()
		defer sealed.mu.Unlock()
		sealed.out = disk.WriteBehind(sealed.file)
		return sealed
	}
	return disk.WriteBehind(file.(*os.File))
}
