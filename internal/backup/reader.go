package backup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"dxp/fault"
	"dxp/internal/shrink"
	"dxp/internal/vault"
)

// reader reads the parts of a backup. Read gives the content of the current one.
type reader struct {
	frames   *frames
	vault    *vault.Vault
	number   uint64 // of the next frame
	block    []byte // what is left of the current one
	expanded []byte

	left uint32 // of the current piece
	end  error  // of the current part, once it is reached
}

// newReader takes the key of the backup, which it ignores if that is not encrypted.
func newReader(in io.Reader, key *vault.Vault) (*reader, error) {
	f, err := readHeader(in)
	if err != nil {
		return nil, err
	}
	r := &reader{frames: f, end: io.EOF}
	if f.encrypted {
		r.vault = key
	}
	return r, r.nextBlock()
}

func (r *reader) nextBlock() error {
	content, err := r.frames.next()
	if errors.Is(err, io.EOF) {
		return damaged("it ends within a part")
	} else if err != nil {
		return err
	}
	if r.frames.encrypted && r.vault == nil {
		return fault.New(fault.Conflict, "the backup is encrypted: give its node's key with --data-key")
	}
	if content, err = r.vault.Unseal(content); err != nil && r.number == 0 {
		return fault.New(fault.Conflict, "the backup was encrypted with another key: give that one with --data-key")
	}
	content, inPlace := bytes.CutPrefix(content, binary.BigEndian.AppendUint64(bytes.Clone(r.frames.id), r.number))
	if err != nil || !inPlace || len(content) == 0 {
		return damaged("frame %d has been changed or moved", r.number)
	}
	if r.block = content[1:]; content[0] != 0 {
		if r.expanded, err = shrink.Expand(r.expanded, r.block); err != nil {
			return damaged("frame %d: %v", r.number, err)
		}
		r.block = r.expanded
	}
	r.number++
	return nil
}

func (r *reader) fill(p []byte) error {
	for len(p) > 0 {
		if len(r.block) == 0 {
			if err := r.nextBlock(); err != nil {
				return err
			}
		}
		n := copy(p, r.block)
		p, r.block = p[n:], r.block[n:]
	}
	return nil
}

func (r *reader) length() (uint32, error) {
	var raw [4]byte
	err := r.fill(raw[:])
	return binary.BigEndian.Uint32(raw[:]), err
}

// next moves to the next part, and returns its name, or io.EOF at the backup's sound end.
func (r *reader) next() (string, error) {
	if _, err := io.Copy(io.Discard, r); err != nil && !errors.Is(err, errWithdrawn) {
		return "", err
	}
	length, err := r.length()
	switch {
	case err != nil:
		return "", err
	case length > maxName:
		return "", damaged("a part's name is too long")
	case length == 0:
		if _, err := r.frames.next(); err != nil && len(r.block) == 0 {
			return "", err
		}
		return "", damaged("something follows its last part")
	}
	name := make([]byte, length)
	r.end = nil
	err = r.fill(name)
	return string(name), err
}

func (r *reader) Read(p []byte) (int, error) {
	if r.end == nil && r.left == 0 {
		switch r.left, r.end = r.length(); {
		case r.end != nil:
		case r.left == 0:
			r.end = io.EOF
		case r.left == withdrawn:
			r.left, r.end = 0, errWithdrawn
		}
	}
	if r.end != nil {
		return 0, r.end
	}
	p = p[:min(uint64(len(p)), uint64(r.left))]
	if r.end = r.fill(p); r.end != nil {
		return 0, r.end
	}
	r.left -= uint32(len(p))
	return len(p), nil
}
