package disk

import (
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"sync"
)

// Checked returns a reader of size bytes with the given SHA-256. If content has others, each read
// that would give the last byte fails with what mismatch returns. So nobody gets wrong bytes
// whole, in whatever order they are read. Read in order, they are read once.
func Checked(content io.ReaderAt, size int64, sum [sha256.Size]byte, mismatch func() error) *io.SectionReader {
	return io.NewSectionReader(&checked{content: content, size: size, sum: sum, mismatch: mismatch, hash: sha256.New()}, 0, size)
}

type checked struct {
	content  io.ReaderAt
	size     int64
	sum      [sha256.Size]byte
	mismatch func() error

	mu     sync.Mutex
	hash   hash.Hash
	hashed int64
}

func (c *checked) ReadAt(p []byte, offset int64) (int, error) {
	n, err := c.content.ReadAt(p, offset)
	if n < len(p) && errors.Is(err, io.EOF) {
		return 0, c.mismatch()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	end := offset + int64(n)
	if end == c.size && c.hashed < offset {
		skipped, err := io.Copy(c.hash, io.NewSectionReader(c.content, c.hashed, offset-c.hashed))
		if c.hashed += skipped; err != nil {
			return 0, err
		}
	}
	if offset <= c.hashed && c.hashed < end {
		c.hash.Write(p[c.hashed-offset : n])
		c.hashed = end
	}
	if end == c.size && [sha256.Size]byte(c.hash.Sum(nil)) != c.sum {
		return 0, c.mismatch()
	}
	return n, err
}
