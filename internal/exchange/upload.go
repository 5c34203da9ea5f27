package exchange

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"syscall"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"dxp/fault"
	"dxp/message"
)

// Upload stores the batch's only message, with a body of the given size that it reads from
// content. A body that breaks off is never stored. It may answer without reading it all.
func (s *Session) Upload(ctx context.Context, batch *Batch, content io.Reader, size int64) (Result, error) {
	return s.upload(ctx, batch, &exactReader{content: content, left: size}, size)
}

// UploadLarge is Upload for a body above message.MaxInline whose size is not known beforehand.
// The content must fail, rather than end, if it breaks off.
func (s *Session) UploadLarge(ctx context.Context, batch *Batch, content io.Reader) (Result, error) {
	var size int64
	return s.upload(ctx, batch, readerFunc(func(p []byte) (int, error) {
		n, err := content.Read(p)
		size += int64(n)
		return n, cmp.Or(batch.Messages[0].CheckSize(size), err)
	}), message.MaxInline+1)
}

// upload takes a size that is exact if the body is to be inline, and at least a lower bound otherwise.
func (s *Session) upload(ctx context.Context, batch *Batch, content io.Reader, size int64) (Result, error) {
	m := &batch.Messages[0]
	if result, err := s.admitUpload(ctx, batch, size, size); err != nil || result != (Result{}) {
		return result, err
	}
	var err error
	var body *message.Blob
	if size <= message.MaxInline {
		inline := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
		_, err = inline.ReadFrom(content)
		m.Body = inline.Bytes()
	} else {
		if m.Kind == message.Text {
			content = transform.NewReader(content, encoding.UTF8Validator)
		}
		body, err = s.x.writeBlob(content)
	}
	if err != nil {
		return asResult(err)
	}
	return s.sendOne(ctx, batch, body)
}

// admitUpload returns a result if the batch's only message needs no body, being a repeat or
// refused. Of the body's size, the disk must have room for what is still to come.
func (s *Session) admitUpload(ctx context.Context, batch *Batch, size, toCome int64) (Result, error) {
	m := &batch.Messages[0]
	m.Body, m.Blob = nil, nil
	if batch.Resend {
		if earlier, err := s.recall(ctx, batch.Sender, batch.First, 1); err != nil {
			return Result{}, err
		} else if earlier[0].Repeat {
			return earlier[0], nil
		}
	}
	_, err := s.admit(batch, toCome)
	if m.Structured() || m.Kind == message.Empty {
		err = cmp.Or(err, fault.New(fault.Invalid, "only a bytes, text or object body can be uploaded"))
	}
	return Result{Err: cmp.Or(err, m.Check(), m.CheckSize(size))}, nil
}

// asResult makes a result of an error that is the sender's to hear.
func asResult(err error) (Result, error) {
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		err = message.ErrNotText
	}
	if _, refused := errors.AsType[*fault.Error](err); refused {
		return Result{Err: err}, nil
	}
	return Result{}, err
}

// SendStored stores the batch's only message with a file as its body, without copying that. The
// file is one of the vault's, lies in the data folder, has been synced, and will never change. It
// stays the caller's, to rename or remove. Sum is its SHA-256, or zero to have that worked out.
func (s *Session) SendStored(ctx context.Context, batch *Batch, path string, sum message.Digest) (Result, error) {
	file, err := s.x.Vault.Open(path)
	if err != nil {
		return Result{}, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return Result{}, err
	}
	size := info.Size()
	if size <= message.MaxInline {
		return s.Upload(ctx, batch, file, size)
	}
	if result, err := s.admitUpload(ctx, batch, size, 0); err != nil || result != (Result{}) {
		return result, err
	}
	if isText := batch.Messages[0].Kind == message.Text; isText || sum == (message.Digest{}) {
		var content io.Reader = file
		if isText {
			content = transform.NewReader(content, encoding.UTF8Validator)
		}
		hash := sha256.New()
		if _, err := io.Copy(hash, content); err != nil {
			return asResult(err)
		}
		hash.Sum(sum[:0])
	}
	number, err := s.x.blobs.Link(path)
	if err != nil {
		return asResult(diskFull(err))
	}
	return s.sendOne(ctx, batch, &message.Blob{Number: number, Size: size, SHA256: sum})
}

// exactReader fails unless its content has just the length that was announced.
type exactReader struct {
	content io.Reader
	left    int64
}

func (r *exactReader) Read(p []byte) (int, error) {
	n, err := r.content.Read(p)
	if r.left -= int64(n); r.left < 0 || r.left > 0 && errors.Is(err, io.EOF) {
		return 0, fault.New(fault.Invalid, "the body does not have the size that was announced, so it was not stored")
	}
	return n, err
}

// writeBlob stores a body, and stops short of the disk's reserve.
func (x *Exchange) writeBlob(content io.Reader) (*message.Blob, error) {
	body, err := x.blobs.Write(readerFunc(func(p []byte) (int, error) {
		n, err := content.Read(p)
		if n == 0 {
			return n, err
		}
		if err := x.journal.Room(int64(n)); err != nil {
			return 0, err
		}
		return n, err
	}))
	return body, diskFull(err)
}

func diskFull(err error) error {
	if errors.Is(err, syscall.ENOSPC) {
		return fault.New(fault.Full, "the node's disk is full: the body was not stored; send it again once space is freed")
	}
	return err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// discard deletes the blobs of messages that will not be stored.
func (x *Exchange) discard(messages []message.Message) {
	for i := range messages {
		if body := messages[i].Blob; body != nil {
			x.removeBlob(body.Number)
		}
	}
}

func (x *Exchange) removeBlob(number uint64) {
	if err := x.blobs.Remove(number); err != nil {
		x.Log.Warn("cannot delete a blob; the next start tries again", "error", err)
	}
}
