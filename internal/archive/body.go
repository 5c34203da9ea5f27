package archive

import (
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"io/fs"
	"os"
	"sync"

	"dxp/fault"
	"dxp/internal/shrink"
	"dxp/message"
)

var errRemoved = fault.New(fault.NotFound, "the file has just passed its queue's limits, and is no longer kept")

func (s *Store) openContent(r *record) (shrink.Content, error) {
	content, err := shrink.Open(s.vault, s.bodyPath(r))
	if !errors.Is(err, fs.ErrNotExist) {
		return content, err
	}
	if _, err := os.Stat(s.shelfPath(r.shelf)); err != nil {
		return nil, errRemoved
	}
	return nil, fault.New(fault.Damaged, "the kept copy of %s is missing from the node's data folder", r.ID)
}

// bodies reads many bodies of one shelf, and opens its pack once. It is safe for concurrent use.
type bodies struct {
	store *Store
	mu    sync.Mutex
	pack  shrink.Content
}

func (s *Store) newBodies() *bodies { return &bodies{store: s} }

func (b *bodies) open(r *record) (_ io.ReadCloser, err error) {
	if r.offset == unpacked {
		return b.store.openBody(r)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pack == nil {
		if b.pack, err = b.store.openContent(r); err != nil {
			return nil, err
		}
	}
	return io.NopCloser(checked(io.NewSectionReader(b.pack, r.offset, r.Size), &r.Entry)), nil
}

func (b *bodies) copy(ctx context.Context, to io.Writer, r *record) error {
	body, err := b.open(r)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	const step = 8 << 20
	for left := r.Size; err == nil && left > 0; left -= step {
		if err = ctx.Err(); err == nil {
			_, err = io.CopyN(to, body, min(left, step))
		}
	}
	return err
}

func (b *bodies) close() {
	if b.pack != nil {
		_ = b.pack.Close() // it was only read
	}
}

func (s *Store) openBody(r *record) (io.ReadCloser, error) {
	content, err := s.openContent(r)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{checked(io.NewSectionReader(content, max(r.offset, 0), r.Size), &r.Entry), content}, nil
}

// checked fails, at the read that would have finished it, unless content is the entry's body.
func checked(content io.Reader, e *Entry) io.Reader {
	return &checkedBody{entry: e, content: content, left: e.Size, sum: sha256.New()}
}

type checkedBody struct {
	entry   *Entry
	content io.Reader
	left    int64
	sum     hash.Hash
}

func (b *checkedBody) Read(p []byte) (int, error) {
	n, err := b.content.Read(p)
	b.sum.Write(p[:n])
	b.left -= int64(n)
	if (b.left == 0 || err == io.EOF) && message.Digest(b.sum.Sum(nil)) != b.entry.SHA256 {
		return 0, fault.New(fault.Damaged, "the kept copy of %s does not match its checksum: check the disk, and take the file from its sender", b.entry.ID)
	}
	return n, err
}
