package filetree

import (
	"bytes"
	"crypto/sha256"
	"encoding"
	"errors"
	"io"

	"dxp/internal/disk"
	"dxp/internal/exchange"
	"dxp/internal/vault"
	"dxp/message"
)

// summer is a SHA-256 whose state can be stored, so that a resume need not read what came before.
type summer interface {
	io.Writer
	Sum([]byte) []byte
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

func newSummer() summer { return sha256.New().(summer) }

func (c *content) digest() (sum message.Digest, err error) {
	hash := newSummer()
	if err = hash.UnmarshalBinary(c.hash); err == nil {
		hash.Sum(sum[:0])
	}
	return sum, err
}

// draft is content that is being written. It only grows, so what a record or a reader has of it
// never changes. It stays in memory while it is small.
type draft struct {
	store  *store
	size   int64
	small  int64 // the most that it keeps in memory
	buffer []byte

	number  uint64
	file    vault.File
	out     io.Writer
	hash    summer
	listed  bool     // the file's name is on disk
	extents []extent // that the cluster has
}

// draftFrom starts a draft with the first length bytes of c.
func (s *store) draftFrom(c content, length, small int64) (*draft, error) {
	d := &draft{store: s, small: small}
	if length == 0 {
		return d, nil
	}
	if length == c.size && c.growable() {
		d.hash = newSummer()
		if err := d.hash.UnmarshalBinary(c.hash); err != nil {
			return nil, err
		}
		if err := s.fetch(c.number); err != nil {
			return nil, err
		}
		file, err := s.x.Vault.Append(s.path(c.number), length)
		if err != nil {
			return nil, err
		}
		if s.replica != nil {
			d.extents = c.stretches()
		}
		s.retain(content{number: c.number, extents: d.extents})
		d.size, d.number, d.file, d.out, d.listed = length, c.number, file, vault.WriteBehind(file), true
		return d, nil
	}
	from, err := s.openChecked(c)
	if err != nil {
		return nil, err
	}
	_, err = io.CopyN(d, from, length)
	if err = errors.Join(err, from.Close()); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *draft) Write(p []byte) (int, error) {
	if err := d.store.x.Room(int64(len(p))); err != nil {
		return 0, err
	}
	if d.file == nil && d.size+int64(len(p)) <= d.small {
		d.buffer, d.size = append(d.buffer, p...), d.size+int64(len(p))
		return len(p), nil
	}
	if err := d.spill(); err != nil {
		return 0, err
	}
	if _, err := d.out.Write(p); err != nil {
		return 0, exchange.DiskFull(err)
	}
	d.size += int64(len(p))
	return d.hash.Write(p)
}

// spill gives the draft a file, if it has none.
func (d *draft) spill() error {
	if d.file != nil {
		return nil
	}
	number, file, err := d.store.create()
	if err != nil {
		return err
	}
	out := vault.WriteBehind(file)
	if _, err := out.Write(d.buffer); err != nil {
		_ = file.Close()
		d.store.release(content{number: number})
		return exchange.DiskFull(err)
	}
	d.number, d.file, d.out, d.hash = number, file, out, newSummer()
	_, err = d.hash.Write(d.buffer)
	d.buffer = nil
	return err
}

func (d *draft) ReadAt(p []byte, offset int64) (int, error) {
	if d.file == nil {
		return bytes.NewReader(d.buffer).ReadAt(p, offset)
	}
	return io.NewSectionReader(d.file, 0, d.size).ReadAt(p, offset)
}

// snapshot returns what has been written, and a function that makes it fit for a record. That
// may run beside later writes, but not beside another of its kind.
func (d *draft) snapshot() (c content, sync func() error, err error) {
	if d.file == nil && (d.size == 0 || d.store.inline.Load()+d.size <= maxInline) {
		return content{size: d.size, inline: d.buffer}, func() error { return nil }, nil
	}
	if err := d.spill(); err != nil {
		return content{}, nil, err
	}
	hash, err := d.hash.MarshalBinary()
	extents, replicate := d.extend()
	return content{size: d.size, number: d.number, hash: hash, extents: extents}, func() error {
		if err := d.sync(); err != nil {
			return err
		}
		return replicate()
	}, err
}

func (d *draft) sync() error {
	err := d.file.Sync()
	if err == nil && !d.listed {
		err = disk.SyncDir(d.store.dir)
		d.listed = err == nil
	}
	return exchange.DiskFull(err)
}

// close ends the draft. Its file stays if a record has it.
func (d *draft) close() {
	if d.file != nil {
		_ = d.file.Close() // whatever counts has been synced
		d.store.release(content{number: d.number, extents: d.extents})
	}
}
