package vault

import (
	"bytes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"sync"

	"dxp/fault"
	"dxp/internal/disk"
)

// An encrypted file is two slots and then whole chunks, none of which shares a disk block with
// another. A chunk is sealed with its number and a fresh nonce, and is written once it is full.
// A slot is magic(4) salt(16) length(4) and, sealed, serial(8) size(8) and the content after the
// last whole chunk. The slots are written in turn, so a torn one leaves the previous Sync intact.
const (
	storedChunk = 16 << 10
	chunkSize   = storedChunk - aeadOverhead
	slotSize    = storedChunk + 4096
	// The magic ends with the format's version.
	slotMagic, formatVersion = "dxv1", 1
	slotHeader               = len(slotMagic) + saltSize + 4
	// batchChunks is how many chunks one system call moves.
	batchChunks = 16
)

func chunkOffset(number int64) int64 { return 2*slotSize + number*storedChunk }

func chunkLabel(number int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(number)) }

type sealedFile struct {
	file *os.File
	out  io.Writer // the file, whose position is after the last whole chunk
	salt []byte
	aead cipher.AEAD

	mu       sync.Mutex
	chunks   int64  // whole ones
	tail     []byte // the content after them
	serial   uint64 // of the next slot
	dirty    bool   // the newest slot is out of date
	unsynced bool   // chunks have been written since the last Sync
	placed   bool   // out is in position
	failed   error  // a write's, after which none is taken
	position int64  // of Read

	stored []byte // scratch
	plain  []byte // the chunks last read, from number first
	first  int64
}

func (v *Vault) newFile(file *os.File) *sealedFile {
	salt := newSalt()
	return &sealedFile{file: file, out: file, salt: salt, aead: v.cipher("file", salt)}
}

// loadFile reads the newest sound slot. A file that has none written is empty.
func (v *Vault) loadFile(file *os.File) (*sealedFile, error) {
	raw := make([]byte, 2*slotSize)
	if _, err := file.ReadAt(raw, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var newest *sealedFile
	for _, slot := range [][]byte{raw[:slotSize], raw[slotSize:]} {
		if f := v.parseSlot(slot); f != nil && (newest == nil || f.serial > newest.serial) {
			newest = f
		}
	}
	switch {
	case newest != nil:
		newest.file, newest.out = file, file
		return newest, nil
	case bytes.Count(raw, []byte{0}) == len(raw):
		return v.newFile(file), nil
	}
	for _, slot := range [][]byte{raw, raw[slotSize:]} {
		if version := slot[len(slotMagic)-1] - '0'; bytes.HasPrefix(slot, []byte(slotMagic[:len(slotMagic)-1])) && version > formatVersion && version <= 9 {
			return nil, fault.New(fault.Damaged, "%v, unless it is damaged", disk.CheckVersion(file.Name(), int(version), formatVersion))
		}
	}
	return nil, fault.New(fault.Damaged, "%s is damaged, or was not encrypted with this key", file.Name())
}

func (v *Vault) parseSlot(slot []byte) *sealedFile {
	length := binary.LittleEndian.Uint32(slot[slotHeader-4:])
	if !bytes.HasPrefix(slot, []byte(slotMagic)) || length > uint32(slotSize-slotHeader) {
		return nil
	}
	salt := bytes.Clone(slot[len(slotMagic):][:saltSize])
	aead := v.cipher("file", salt)
	content, err := aead.Open(nil, nil, slot[slotHeader:][:length], []byte(slotMagic))
	if err != nil {
		return nil
	}
	return &sealedFile{
		salt: salt, aead: aead, serial: binary.LittleEndian.Uint64(content) + 1,
		chunks: int64(binary.LittleEndian.Uint64(content[8:])) / chunkSize, tail: content[16:],
	}
}

func (f *sealedFile) size() int64 { return f.chunks*chunkSize + int64(len(f.tail)) }

// cut drops the content after length.
func (f *sealedFile) cut(length int64) error {
	if length > f.size() {
		return tooShort(f.Name(), f.size(), length)
	}
	if length == 0 {
		return nil // it was opened empty
	}
	// The slot that was loaded may be in the page cache only, and the other is the next to be overwritten.
	f.unsynced = true
	if length == f.size() {
		return f.commit()
	}
	tail := make([]byte, length%chunkSize)
	if _, err := f.readAt(tail, length-length%chunkSize); err != nil {
		return err
	}
	f.chunks, f.tail, f.plain = length/chunkSize, tail, nil
	// Both slots, so that neither names chunks that are about to be replaced.
	for range 2 {
		f.dirty = true
		if err := f.commit(); err != nil {
			return err
		}
	}
	return f.file.Truncate(chunkOffset(f.chunks))
}

func (f *sealedFile) Write(p []byte) (n int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for n < len(p) && f.failed == nil {
		batch := p[n:min(len(p), n+batchChunks*chunkSize)]
		if f.failed = f.write(batch); f.failed == nil {
			n += len(batch)
		}
	}
	return n, f.failed
}

func (f *sealedFile) write(p []byte) (err error) {
	f.dirty, f.stored = true, f.stored[:0]
	for len(f.tail)+len(p) >= chunkSize {
		chunk := p[:chunkSize-len(f.tail)]
		p = p[len(chunk):]
		if len(f.tail) > 0 {
			chunk = append(f.tail, chunk...)
			f.tail = chunk[:0]
		}
		f.stored = f.aead.Seal(f.stored, nil, chunk, chunkLabel(f.chunks))
		f.chunks++
	}
	f.tail = append(f.tail, p...)
	if len(f.stored) == 0 {
		return nil
	}
	if !f.placed {
		if _, err := f.file.Seek(chunkOffset(f.chunks)-int64(len(f.stored)), io.SeekStart); err != nil {
			return err
		}
	}
	f.placed, f.unsynced = true, true
	_, err = f.out.Write(f.stored)
	return err
}

func (f *sealedFile) Sync() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failed == nil {
		f.failed = f.commit()
	}
	return f.failed
}

// commit makes the chunks durable before the slot that counts them.
func (f *sealedFile) commit() error {
	if f.unsynced {
		if err := f.file.Sync(); err != nil {
			return err
		}
		f.unsynced = false
	}
	if !f.dirty {
		return nil
	}
	content := binary.LittleEndian.AppendUint64(make([]byte, 0, 16+len(f.tail)), f.serial)
	content = append(binary.LittleEndian.AppendUint64(content, uint64(f.size())), f.tail...)
	slot := binary.LittleEndian.AppendUint32(append([]byte(slotMagic), f.salt...), uint32(len(content)+aeadOverhead))
	slot = f.aead.Seal(slot, nil, content, []byte(slotMagic))
	if _, err := f.file.WriteAt(slot, int64(f.serial%2)*slotSize); err != nil {
		return err
	}
	f.serial, f.dirty = f.serial+1, false
	return f.file.Sync()
}

// Close syncs what has not been, since only a slot makes it readable.
func (f *sealedFile) Close() (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failed == nil {
		err = f.commit()
	}
	f.failed = fs.ErrClosed
	return errors.Join(err, f.file.Close())
}

func (f *sealedFile) ReadAt(p []byte, offset int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.readAt(p, offset)
}

func (f *sealedFile) Read(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.readAt(p, f.position)
	if f.position += int64(n); n > 0 {
		return n, nil // the next call meets the error again
	}
	return 0, err
}

func (f *sealedFile) readAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	for n < len(p) {
		at := offset + int64(n)
		switch cached := at - f.first*chunkSize; {
		case at >= f.size():
			return n, io.EOF
		case at >= f.chunks*chunkSize:
			n += copy(p[n:], f.tail[at%chunkSize:])
		case cached >= 0 && cached < int64(len(f.plain)):
			n += copy(p[n:], f.plain[cached:])
		default:
			last := min(offset+int64(len(p))-1, f.chunks*chunkSize-1) / chunkSize
			if err := f.load(at/chunkSize, int(min(last-at/chunkSize+1, batchChunks))); err != nil {
				return n, err
			}
		}
	}
	return n, nil
}

// load decrypts count chunks, or as many as are sound. It fails unless the first is.
func (f *sealedFile) load(first int64, count int) error {
	if cap(f.stored) < count*storedChunk {
		f.stored = make([]byte, count*storedChunk)
	}
	n, err := f.file.ReadAt(f.stored[:count*storedChunk], chunkOffset(first))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	f.first, f.plain = first, f.plain[:0]
	for i := range n / storedChunk {
		plain, err := f.aead.Open(f.plain, nil, f.stored[i*storedChunk:(i+1)*storedChunk], chunkLabel(first+int64(i)))
		if err != nil {
			break
		}
		f.plain = plain
	}
	if len(f.plain) == 0 {
		return fault.New(fault.Damaged, "%s is damaged at byte %d of its content", f.Name(), first*chunkSize)
	}
	return nil
}

func (f *sealedFile) Seek(offset int64, whence int) (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch whence {
	case io.SeekCurrent:
		offset += f.position
	case io.SeekEnd:
		offset += f.size()
	}
	if offset < 0 || offset > math.MaxInt64/2 {
		return 0, fs.ErrInvalid
	}
	f.position = offset
	return offset, nil
}

func (f *sealedFile) Name() string { return f.file.Name() }

func (f *sealedFile) Stat() (fs.FileInfo, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	info, err := f.file.Stat()
	if err != nil {
		return nil, err
	}
	return contentInfo{FileInfo: info, size: f.size()}, nil
}

type contentInfo struct {
	fs.FileInfo
	size int64
}

func (i contentInfo) Size() int64 { return i.size }
