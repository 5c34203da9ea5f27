// Package remote is one interface over folders on this machine and on FTP, SFTP and SMB servers.
package remote

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"sync"
	"time"

	"dxp/internal/config"
)

const (
	// parallel is how many calls overlap their round trips or syncs.
	parallel = 16
	// window is the most bytes of one file that are on their way at a time.
	window = 1 << 20
)

// Folder is an open connection to a folder. Names are relative to it, with forward slashes, and
// "." is the folder itself. A name that is not there gives fs.ErrNotExist.
type Folder interface {
	// List returns what a subfolder holds, by base name.
	List(dir string) ([]Entry, error)
	// Stat describes a file, and follows no link where the protocol can tell.
	Stat(name string) (Entry, error)
	// Read gives use a part of a file. The reader ends early if the file does.
	Read(name string, offset, length int64, use func(io.Reader) error) error
	// Write makes a new file in place of any that has the name, and syncs it where the protocol can.
	Write(name string, fill func(io.Writer) error) error
	// Rename fails if the new name is taken, unless it may replace that file.
	Rename(from, to string, replace bool) error
	Remove(name string) error
	// MakeDir makes sure of a subfolder whose parent exists. A link will not do.
	MakeDir(dir string) error
	// Sync makes the names in a subfolder durable, where the protocol can.
	Sync(dir string) error
	// Parallel returns how many goroutines may call at once.
	Parallel() int
	Close()
}

// Kind is what a name stands for.
type Kind uint8

// The kinds.
const (
	Other Kind = iota // a link, a pipe, a device
	File
	Dir
)

// Entry describes a name in a folder.
type Entry struct {
	Name     string
	Kind     Kind
	Size     int64
	Modified time.Time // by the server's clock, or zero if it does not say
	// Coarse says that Modified is only right to the minute.
	Coarse bool
}

// Open connects to the folder at a URL of the configuration. The connection ends when ctx does.
func Open(ctx context.Context, address *url.URL, trust config.Trust) (Folder, error) {
	switch address.Scheme {
	case "file":
		return openLocal(ctx, config.LocalPath(address))
	case "ftp", "ftpes", "ftps":
		return openFTP(ctx, address, trust)
	case "sftp":
		return openSFTP(ctx, address, trust)
	case "smb":
		return openSMB(ctx, address, trust)
	}
	return nil, fmt.Errorf("%s: is not a kind of folder", address.Scheme)
}

// MakeDirs makes sure of a subfolder and its parents. It notes them in known, and asks for none twice.
func MakeDirs(f Folder, dir string, known map[string]bool) error {
	for end := 1; dir != "." && end <= len(dir); end++ {
		if parent := dir[:end]; (end == len(dir) || dir[end] == '/') && !known[parent] {
			if err := f.MakeDir(parent); err != nil {
				return err
			}
			known[parent] = true
		}
	}
	return nil
}

func entryOf(info fs.FileInfo, err error) (Entry, error) {
	if err != nil {
		return Entry{}, err
	}
	e := Entry{Name: info.Name(), Size: info.Size(), Modified: info.ModTime()}
	switch info.Mode().Type() {
	case 0:
		e.Kind = File
	case fs.ModeDir:
		e.Kind = Dir
	}
	return e, nil
}

func entriesOf(infos []fs.FileInfo, err error) ([]Entry, error) {
	entries := make([]Entry, len(infos))
	for i, info := range infos {
		entries[i], _ = entryOf(info, nil)
	}
	return entries, err
}

// makeDir is Folder.MakeDir for a protocol whose Stat knows folders and links.
func makeDir(f Folder, dir string, mkdir func() error) error {
	e, err := f.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return mkdir()
	} else if err == nil && e.Kind != Dir {
		return notAFolder(dir)
	}
	return err
}

func notAFolder(name string) error {
	return fmt.Errorf("%q is a file or a link at the target, not a folder", name)
}

func missingFolder(name string, cause error) error {
	return fmt.Errorf("cannot use the folder %q: %w; create it on the server, or correct the URL", name, cause)
}

// create makes a file that is new, so that nothing is written through a link that had its name.
func create[T any](f Folder, name string, exclusive func() (T, error)) (T, error) {
	file, err := exclusive()
	if err != nil && f.Remove(name) == nil {
		return exclusive()
	}
	return file, err
}

// checkFree fails if a name is taken.
func checkFree(f Folder, name string) error {
	if _, err := f.Stat(name); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fs.ErrExist)
	}
	return nil
}

// renameOver is Folder.Rename for a server whose own rename replaces nothing.
func renameOver(f Folder, from, to string, replace bool, rename func() error) error {
	err := rename()
	if err == nil || !replace {
		return err
	}
	_, lost := f.Stat(from)
	if old, absent := f.Stat(to); lost != nil || absent != nil || old.Kind == Dir {
		return err
	}
	if err := f.Remove(to); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return rename()
}

var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, window) }}

// fillBuffered spares a server small writes.
func fillBuffered(file io.Writer, fill func(io.Writer) error) error {
	buffer := writeBuffers.Get().(*bufio.Writer)
	defer writeBuffers.Put(buffer)
	buffer.Reset(struct{ io.Writer }{file}) // or it would hand over to the file's own ReadFrom
	if err := fill(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

type readableFile interface {
	io.ReaderAt
	io.Closer
}

// readPart is Folder.Read for a file that has just been opened.
func readPart(file readableFile, offset, length int64, use func(io.Reader) error) error {
	defer func() { _ = file.Close() }() // nothing was written
	return use(bufio.NewReaderSize(io.NewSectionReader(file, offset, length), int(min(length, window))))
}
