package filetree

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"dxp/fault"
	"dxp/internal/disk"
	"dxp/internal/exchange"
	"dxp/internal/vault"
	"dxp/message"
)

// maxInline bounds the content of all records together, which stays in memory. Past it, even a
// small file gets a file of its own.
const maxInline = 16 << 20

// store is the numbered files that hold content. One is deleted when nothing refers to it.
type store struct {
	x       *exchange.Exchange
	dir     string
	log     *slog.Logger
	inline  atomic.Int64
	replica *replica // nil on a single node

	mu    sync.Mutex
	users map[uint64]int
	holds int
	held  []uint64 // to delete when the last hold ends
}

func newStore(x *exchange.Exchange, dir string, log *slog.Logger) *store {
	return &store{x: x, dir: dir, log: log, users: map[uint64]int{}}
}

func (s *store) path(number uint64) string { return filepath.Join(s.dir, hexOf(number)) }

// sweep removes the files that a crash left without a record. In a cluster that is all of them, as
// another member may have changed any since.
func (s *store) sweep() error {
	if s.replica != nil {
		if err := os.RemoveAll(s.dir); err != nil {
			return err
		}
	}
	if err := disk.MakeDir(s.dir, 0o700); err != nil {
		return err
	}
	files, err := os.ReadDir(s.dir)
	for _, file := range files {
		if number, err := strconv.ParseUint(file.Name(), 16, 64); err == nil && s.users[number] == 0 {
			s.remove(number)
		}
	}
	return err
}

func (s *store) remove(number uint64) {
	if r := s.replica; r != nil {
		s.mu.Lock()
		delete(r.absent, number)
		r.doomed = append(r.doomed, number)
		s.mu.Unlock()
	}
	if err := os.Remove(s.path(number)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.log.Warn("cannot delete a file; the next start tries again", "error", err)
	}
}

func (s *store) retain(c content) {
	s.inline.Add(int64(len(c.inline)))
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, number := range c.numbers() {
		s.users[number]++
	}
}

func (s *store) release(c content) {
	s.inline.Add(-int64(len(c.inline)))
	var unused []uint64
	s.mu.Lock()
	for _, number := range c.numbers() {
		if s.users[number]--; s.users[number] == 0 {
			delete(s.users, number)
			unused = append(unused, number)
		}
	}
	if s.holds > 0 {
		unused, s.held = nil, append(s.held, unused...)
	}
	s.mu.Unlock()
	for _, number := range unused {
		s.remove(number)
	}
}

func (s *store) hold() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds++
	return sync.OnceFunc(func() {
		var unused []uint64
		s.mu.Lock()
		if s.holds--; s.holds == 0 {
			unused, s.held = s.held, nil
		}
		s.mu.Unlock()
		for _, number := range unused {
			s.remove(number)
		}
	})
}

// create makes an empty file, which the caller releases.
func (s *store) create() (uint64, vault.File, error) {
	number := newNumber()
	file, err := s.x.Vault.Create(s.path(number))
	if err != nil {
		return 0, nil, exchange.DiskFull(err)
	}
	s.retain(content{number: number})
	return number, file, nil
}

// source reads one content.
type source struct {
	*io.SectionReader
	file io.Closer // nil if it is inline
}

func (s source) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

func (s *store) open(c content) (source, error) {
	if c.number == 0 {
		return source{SectionReader: io.NewSectionReader(bytes.NewReader(c.inline), 0, c.size)}, nil
	}
	if err := s.fetch(c.number); err != nil {
		return source{}, err
	}
	file, err := s.x.Vault.Open(s.path(c.number))
	if errors.Is(err, fs.ErrNotExist) {
		return source{}, errLost
	} else if err != nil {
		return source{}, err
	}
	if info, err := file.Stat(); err != nil || info.Size() < c.offset+c.size {
		return source{}, errors.Join(errLost, err, file.Close())
	}
	return source{io.NewSectionReader(file, c.offset, c.size), file}, nil
}

// openChecked is open for a reader that must not get wrong bytes whole.
func (s *store) openChecked(c content) (source, error) {
	from, err := s.open(c)
	if err != nil || c.number == 0 {
		return from, err
	}
	var sum message.Digest
	if copy(sum[:], c.sum); c.sum == nil {
		if sum, err = c.digest(); err != nil {
			return source{}, errors.Join(err, from.Close())
		}
	}
	return source{disk.Checked(from, c.size, sum, func() error { return errSpoilt }), from.file}, nil
}

var errSpoilt = fault.New(fault.Damaged, "the file's content does not match its checksum: upload it again from its start")

var errLost = fault.New(fault.Damaged, "the file's content is missing from the node's data folder: upload it again from its start")

// read returns up to length bytes of a content.
func (s *store) read(c content, offset, length int64) ([]byte, error) {
	from, err := s.open(c)
	if err != nil {
		return nil, err
	}
	part := make([]byte, min(length, c.size-offset))
	_, err = io.ReadFull(io.NewSectionReader(from, offset, length), part)
	return part, errors.Join(err, from.Close())
}

// trim drops what an upload that was cut has left in a file after its recorded content.
func (s *store) trim(c content) error {
	if err := s.fetch(c.number); err != nil {
		return err
	}
	if info, err := s.x.Vault.Stat(s.path(c.number)); err != nil || info.Size() == c.size {
		return err
	}
	file, err := s.x.Vault.Append(s.path(c.number), c.size)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
