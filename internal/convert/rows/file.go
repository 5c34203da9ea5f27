package rows

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"dxp/internal/vault"
)

// File is what a reader reads: a whole file, or one member of a container. A reader takes its
// content in just one way: by Read, Text or Seekable. Whoever made the File closes it.
type File struct {
	io.Reader                   // the bytes as stored
	Name      string            // a member's path in its container, or the file's name; may be empty
	Modified  time.Time         // zero if it is not known
	Accepted  time.Time         // when a node took it, or zero
	Encoding  encoding.Encoding // what the format declares; nil if it declares none; Nop for UTF-8
	Commands  string            // the folder of the programs that may be run; empty if none may
	Context   context.Context   // ends when the work is no longer wanted; nil for never

	copied *vault.Scratch
}

// Time returns when the file was last changed, or else accepted. It is zero if neither is known.
func (f *File) Time() time.Time {
	if f.Modified.IsZero() {
		return f.Accepted
	}
	return f.Modified
}

// Text returns the content in UTF-8, without a byte order mark, which overrules Encoding. Bytes
// that do not fit come as U+FFFD or as they are, and the mapping rejects a row that holds them.
func (f *File) Text() io.Reader {
	enc := f.Encoding
	if enc == nil {
		enc = encoding.Nop
	}
	return transform.NewReader(f.Reader, unicode.BOMOverride(enc.NewDecoder()))
}

// Seekable returns the content for reading in any order. A stream is first copied to a temporary file.
func (f *File) Seekable() (*io.SectionReader, error) {
	if src, ok := f.Reader.(interface {
		io.ReaderAt
		io.Seeker
	}); ok && f.copied == nil {
		// A pipe has these methods too, but they fail.
		if size, err := src.Seek(0, io.SeekEnd); err == nil {
			return io.NewSectionReader(src, 0, size), nil
		}
	}
	if f.copied == nil {
		var err error
		if f.copied, err = vault.NewScratch(); err != nil {
			return nil, err
		}
		if _, err := io.Copy(f.copied, f.Reader); err != nil {
			return nil, errors.Join(err, f.Close())
		}
	}
	return f.copied.Content(), nil
}

// Close removes the temporary copy, if there is one. It does not close the source.
func (f *File) Close() error {
	copied := f.copied
	if copied == nil {
		return nil
	}
	f.copied = nil
	return copied.Close()
}

// Members yields the files inside a container, at any depth. A file that is no container is its
// own only member, with the same Reader if that can seek.
type Members interface {
	// Next returns the next member, or io.EOF after the last. It has its own Name and Modified, and
	// the container's other settings. It is valid until the next Next or Close, which closes it.
	// Damage and passed limits are a *FileError, here or from reading the member.
	Next() (*File, error)
	Close() error
}
