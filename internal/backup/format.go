// Package backup writes a running node into one stream, and builds a data folder from that.
//
// A backup is a header and frames. The header is magic, version(2), encrypted(1) and a random
// id(16). A frame is length(4), content and checksum(4), where the checksum runs over all that has
// come so far; an empty frame ends the backup. So it can be checked without the key. The content,
// sealed if the node has a key, is the id, the frame's number(8), compressed(1) and a block.
//
// The first block is empty, and proves the key. The others together are a series of parts: a name,
// and pieces of content. Each has its length(4) in front, and a length of 0 ends the content or,
// for a name, the series.
package backup

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"

	"dxp/fault"
	"dxp/internal/disk"
	"dxp/internal/shrink"
	"dxp/internal/vault"
)

const (
	magic         = "dxp backup\n"
	formatVersion = 1
	idSize        = 16
	headerSize    = len(magic) + 3 + idSize

	blockSize = 1 << 20
	maxFrame  = blockSize + 1024
	maxName   = 64 << 10
	// withdrawn, in place of a piece's length, ends a part whose source failed. It does not count.
	withdrawn = math.MaxUint32
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errWithdrawn = errors.New("the part was withdrawn")
	errCut       = fault.New(fault.Damaged, "the backup is cut short: it was not written or copied to its end")
)

func damaged(format string, args ...any) error {
	return fault.New(fault.Damaged, "the backup is damaged: "+format, args...)
}

// writer writes a backup. Its first error sticks.
type writer struct {
	out    io.Writer
	vault  *vault.Vault
	id     []byte
	frames uint64
	sum    uint32
	err    error

	block, piece, content, frame []byte
}

func newWriter(out io.Writer, v *vault.Vault) *writer {
	w := &writer{out: out, vault: v, id: make([]byte, idSize), piece: make([]byte, 256<<10)}
	_, _ = rand.Read(w.id) // it never fails
	header := binary.BigEndian.AppendUint16([]byte(magic), formatVersion)
	header = append(append(header, flag(v != nil)), w.id...)
	w.sum = crc32.Checksum(header, castagnoli)
	_, w.err = out.Write(header)
	w.flush()
	return w
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// add writes a part. If content fails, the part is withdrawn, and others may follow.
func (w *writer) add(name string, content io.Reader) error {
	w.writePiece([]byte(name))
	for w.err == nil {
		n, err := content.Read(w.piece)
		if n > 0 {
			w.writePiece(w.piece[:n])
		}
		if errors.Is(err, io.EOF) {
			w.writePiece(nil)
			break
		} else if err != nil {
			w.write(binary.BigEndian.AppendUint32(nil, withdrawn))
			return err
		}
	}
	return w.err
}

func (w *writer) writePiece(piece []byte) {
	w.write(binary.BigEndian.AppendUint32(nil, uint32(len(piece))))
	w.write(piece)
}

func (w *writer) write(p []byte) {
	for len(p) > 0 {
		n := min(len(p), blockSize-len(w.block))
		if w.block, p = append(w.block, p[:n]...), p[n:]; len(w.block) == blockSize {
			w.flush()
		}
	}
}

func (w *writer) flush() {
	head := append(binary.BigEndian.AppendUint64(append(w.content[:0], w.id...), w.frames), 0)
	content, compressed := shrink.Append(head, w.block)
	content[len(head)-1] = flag(compressed)
	w.content, w.block, w.frames = content, w.block[:0], w.frames+1
	w.writeFrame(w.vault.AppendSealed(append(w.frame[:0], 0, 0, 0, 0), content))
}

// writeFrame takes content with room for its length in front.
func (w *writer) writeFrame(frame []byte) {
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	w.sum = crc32.Update(w.sum, castagnoli, frame)
	if w.frame = binary.BigEndian.AppendUint32(frame, w.sum); w.err == nil {
		_, w.err = w.out.Write(w.frame)
	}
}

func (w *writer) finish() error {
	w.writePiece(nil)
	w.flush()
	w.writeFrame(make([]byte, 4))
	return w.err
}

// frames reads a backup's frames, and checks them.
type frames struct {
	in        *bufio.Reader
	encrypted bool
	id        []byte
	sum       uint32
	offset    int64
	frame     []byte
}

func readHeader(in io.Reader) (*frames, error) {
	f := &frames{in: bufio.NewReader(in)}
	header := make([]byte, headerSize)
	err := f.fill(header)
	if !bytes.HasPrefix(header, []byte(magic)) && (err == nil || errors.Is(err, errCut)) {
		return nil, fault.New(fault.Invalid, "this is not a backup that dxp wrote")
	} else if err != nil {
		return nil, err
	}
	if err := disk.CheckVersion("the backup", int(binary.BigEndian.Uint16(header[len(magic):])), formatVersion); err != nil {
		return nil, err
	}
	f.encrypted, f.id, f.sum = header[len(magic)+2] != 0, header[headerSize-idSize:], crc32.Checksum(header, castagnoli)
	return f, nil
}

func (f *frames) fill(p []byte) error {
	n, err := io.ReadFull(f.in, p)
	if f.offset += int64(n); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCut
	}
	return err
}

// next returns a frame's content, which is valid until the next call, or io.EOF at a sound end.
func (f *frames) next() ([]byte, error) {
	if f.frame == nil {
		f.frame = make([]byte, 4+maxFrame+4)
	}
	start := f.offset
	if err := f.fill(f.frame[:4]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(f.frame)
	if length > maxFrame {
		return nil, damaged("the length at byte %d is impossible", start)
	}
	if err := f.fill(f.frame[4 : 4+length+4]); err != nil {
		return nil, err
	}
	if f.sum = crc32.Update(f.sum, castagnoli, f.frame[:4+length]); f.sum != binary.BigEndian.Uint32(f.frame[4+length:]) {
		return nil, damaged("bytes %d to %d do not match their checksum", start, f.offset)
	}
	if length > 0 {
		return f.frame[4 : 4+length], nil
	}
	if _, err := f.in.Peek(1); err != nil {
		return nil, err
	}
	return nil, damaged("something follows its end, at byte %d", f.offset)
}

// Copy copies a backup, and fails unless that is whole. It needs no key.
func Copy(to io.Writer, from io.Reader) (size int64, err error) {
	f, err := readHeader(io.TeeReader(from, to))
	if err != nil {
		return 0, err
	}
	for err == nil {
		_, err = f.next()
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return f.offset, err
}
