package blob

import (
	"errors"
	"io"
	"io/fs"

	"dxp/fault"
	"dxp/internal/disk"
	"dxp/internal/shrink"
	"dxp/internal/vault"
	"dxp/message"
)

// Inspect returns the store in a folder as it is, for reading only.
func Inspect(dir string, v *vault.Vault) *Store { return &Store{dir: dir, vault: v} }

// Path returns the file that holds a blob, or would.
func (s *Store) Path(number uint64) string {
	if _, err := s.vault.Stat(s.path(number) + shrink.Suffix); !errors.Is(err, fs.ErrNotExist) {
		return s.path(number) + shrink.Suffix
	}
	return s.path(number)
}

// Body is a message's body, of which no read gives the end unless all of it matches its SHA-256.
type Body struct {
	*io.SectionReader
	content shrink.Content
}

// Close releases the file.
func (b Body) Close() error { return b.content.Close() }

// Unchecked returns the content itself, for a caller that sees to the SHA-256. Use either, not both.
func (b Body) Unchecked() io.ReadSeekCloser { return b.content }

// Body opens a message's body. Spoilt then tells of damage that has been met in it.
func (s *Store) Body(body *message.Blob) (Body, error) {
	number := body.Number
	note := func(err error) error {
		if fault.CodeOf(err) == fault.Damaged {
			s.spoilt.Store(number, err)
		}
		return err
	}
	content, err := s.Content(number)
	if err != nil {
		return Body{}, note(err)
	}
	checked := disk.Checked(content, body.Size, body.SHA256, func() error {
		return fault.New(fault.Damaged, "blob %016x does not match the SHA-256 that it was accepted with", number)
	})
	return Body{io.NewSectionReader(noting{checked, note}, 0, body.Size), content}, nil
}

type noting struct {
	io.ReaderAt
	note func(error) error
}

func (n noting) ReadAt(p []byte, offset int64) (int, error) {
	count, err := n.ReaderAt.ReadAt(p, offset)
	return count, n.note(err)
}

// Spoilt returns the damage that a reader has met in a body, once: the file may be put right.
func (s *Store) Spoilt(number uint64) error {
	cause, _ := s.spoilt.LoadAndDelete(number)
	err, _ := cause.(error)
	return err
}
