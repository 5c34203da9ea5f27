package unpack

import (
	"errors"
	"io"

	"dxp/internal/convert/rows"
)

// A file may unpack to freeSize, and past that to maxRatio times what has been read of it. Text
// shrinks some 10 to 100 times, and a run of one byte 1,000 times or more.
const (
	freeSize = 128 << 20
	maxRatio = 500
	maxSize  = 64 << 30
)

// meter compares what a file unpacks to with what was read of it, and remembers a failure that is
// not the file's, since decoders report those as they do damage.
type meter struct {
	packed, unpacked int64
	err              error
}

// source watches the outermost file. The result is an *io.SectionReader if src can be read at any offset.
func (m *meter) source(src io.Reader) io.Reader {
	if file, ok := src.(interface {
		io.ReaderAt
		io.Seeker
	}); ok {
		if start, err := file.Seek(0, io.SeekCurrent); err == nil {
			if end, err := file.Seek(0, io.SeekEnd); err == nil && end > start {
				return io.NewSectionReader(&watchedAt{file, m, end - start}, start, end-start)
			}
		}
	}
	return watched{src, m}
}

func (m *meter) note(err error) error {
	if err != nil && err != io.EOF && m.err == nil { //nolint:errorlint // a wrapped EOF is a broken source
		m.err = err
	}
	return err
}

// blame turns a decoder's error into the source's or the file's.
func (m *meter) blame(err error) error {
	if m.err != nil {
		return m.err
	}
	if bad, ok := errors.AsType[*rows.FileError](err); ok {
		return bad
	}
	if refused, ok := errors.AsType[*unreadable](err); ok {
		return badFile("%s", refused.reason)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return badFile("the packed file breaks off before its end; send it again")
	}
	return badFile("the packed file is damaged (%v); pack it and send it again", err)
}

func (m *meter) grow(n int) error {
	switch m.unpacked += int64(n); {
	case m.unpacked > maxSize:
		return badFile("the file unpacks to more than the limit of %d GiB; send it in parts", maxSize>>30)
	case m.unpacked > freeSize && m.unpacked > maxRatio*m.packed:
		return badFile("the file unpacks past the limit of %d MiB and %d times its packed size; send it unpacked, or in parts", freeSize>>20, maxRatio)
	}
	return nil
}

type watched struct {
	src   io.Reader
	meter *meter
}

func (w watched) Read(p []byte) (int, error) {
	n, err := w.src.Read(p)
	w.meter.packed += int64(n)
	return n, w.meter.note(err)
}

type watchedAt struct {
	src   io.ReaderAt
	meter *meter
	size  int64 // so that reading the same bytes again earns nothing; 0 for a temporary copy
}

func (w *watchedAt) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.src.ReadAt(p, offset)
	if w.size > 0 {
		w.meter.packed = min(w.meter.packed+int64(n), w.size)
	}
	return n, w.meter.note(err)
}

// metered counts what a decoder makes.
type metered struct {
	src   io.Reader
	meter *meter
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.src.Read(p)
	if over := m.meter.grow(n); over != nil {
		return 0, over
	}
	return n, err
}

// blamed is a member as its reader sees it.
type blamed struct {
	src   io.Reader
	meter *meter
}

func (b blamed) Read(p []byte) (int, error) {
	n, err := b.src.Read(p)
	if err != nil && (err != io.EOF || b.meter.err != nil) { //nolint:errorlint // a wrapped EOF is a broken source
		err = b.meter.blame(err)
	}
	return n, err
}

// unreadable is a member that is encrypted, or packed in an unknown way. It matters only if it is wanted.
type unreadable struct{ reason string }

func (u *unreadable) Error() string            { return u.reason }
func (u *unreadable) Read([]byte) (int, error) { return 0, u }
