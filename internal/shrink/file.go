package shrink

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"dxp/fault"
	"dxp/internal/disk"
	"dxp/internal/vault"
)

// A file is its blocks, the stored length(4) of each, the content's size(8), the format's version(1),
// and a checksum(4) of those numbers. A block that is stored at its full length is not compressed.
const (
	blockSize     = 64 << 10
	footerSize    = 13
	formatVersion = 1
	// Suffix ends the name of a file's compressed form.
	Suffix = ".z"
	// DraftSuffix ends the name of one that is being written, and that a crash may leave behind.
	DraftSuffix = Suffix + ".part"
)

// Content is a stored file's content, whether or not that is compressed.
type Content interface {
	io.ReadSeekCloser
	io.ReaderAt
}

// Open opens the file at path, or its compressed form. The former comes as a vault.File.
func Open(v *vault.Vault, path string) (Content, error) {
	// In this order, since Compress makes the one before it removes the other.
	file, err := v.Open(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if file, err = v.Open(path + Suffix); err != nil {
		return nil, err
	}
	blocks, err := readIndex(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return struct {
		*io.SectionReader
		io.Closer
	}{io.NewSectionReader(blocks, 0, blocks.size), file}, nil
}

// Write stores content durably as the compressed form of path.
func Write(v *vault.Vault, path string, content io.Reader) error {
	draft := path + DraftSuffix
	file, err := v.Append(draft, 0)
	if err != nil {
		return err
	}
	if err = writeBlocks(vault.WriteBehind(file), content); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(draft, path+Suffix)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	return disk.SyncDir(filepath.Dir(path))
}

// Compress replaces a file that never changes with its compressed form, if samples of it say that
// this pays. Those who have it open read on. It gives up once proceed, which is told of each
// read, fails.
func Compress(v *vault.Vault, path string, proceed func(bytes int64) error) error {
	file, err := v.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	worth, err := worthCompressing(file)
	if worth {
		err = Write(v, path, guarded{file, proceed})
	}
	if err = errors.Join(err, file.Close()); err != nil || !worth {
		return err
	}
	return os.Remove(path)
}

type guarded struct {
	io.Reader
	proceed func(bytes int64) error
}

func (g guarded) Read(p []byte) (int, error) {
	if err := g.proceed(int64(len(p))); err != nil {
		return 0, err
	}
	return g.Reader.Read(p)
}

func worthCompressing(file vault.File) (bool, error) {
	const samples = 8
	info, err := file.Stat()
	if err != nil {
		return false, err
	}
	block, stored := make([]byte, blockSize), []byte(nil)
	var plain, compressed int
	for at := int64(0); at < info.Size(); at += max(info.Size()/samples, blockSize) {
		n, err := file.ReadAt(block, at)
		if err != nil && !errors.Is(err, io.EOF) {
			return false, err
		}
		stored, _ = Append(stored[:0], block[:n])
		plain, compressed = plain+n, compressed+len(stored)
	}
	return pays(compressed, plain), nil
}

func writeBlocks(to io.Writer, content io.Reader) error {
	out, in := bufio.NewWriterSize(to, 4*blockSize), bufio.NewReaderSize(content, blockSize)
	var index, stored []byte
	var size int64
	for {
		block, err := in.Peek(blockSize)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if len(block) == 0 {
			break
		}
		stored, _ = Append(stored[:0], block)
		if _, err := out.Write(stored); err != nil {
			return err
		}
		index, size = binary.LittleEndian.AppendUint32(index, uint32(len(stored))), size+int64(len(block))
		_, _ = in.Discard(len(block)) // they are in the buffer
	}
	index = append(binary.LittleEndian.AppendUint64(index, uint64(size)), formatVersion)
	_, _ = out.Write(binary.LittleEndian.AppendUint32(index, crc32.ChecksumIEEE(index))) // Flush reports the error
	return out.Flush()
}

// blockFile reads a compressed file, and keeps the block that it last expanded.
type blockFile struct {
	file   vault.File
	size   int64
	starts []int64 // of each block, and of the index

	mu            sync.Mutex
	number        int64
	block, stored []byte
}

func damaged(file vault.File) error {
	return fault.New(fault.Damaged, "the compressed file %s is damaged", file.Name())
}

func readIndex(file vault.File) (*blockFile, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() < footerSize {
		return nil, damaged(file)
	}
	footer := make([]byte, footerSize)
	if _, err := file.ReadAt(footer, info.Size()-footerSize); err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint64(footer)
	count := size/blockSize + min(size%blockSize, 1)
	if count > uint64(info.Size()-footerSize)/4 {
		return nil, damaged(file)
	}
	index := make([]byte, 4*count+footerSize-crc32.Size)
	end := info.Size() - int64(len(index)) - crc32.Size
	if _, err := file.ReadAt(index, end); err != nil {
		return nil, err
	}
	f := &blockFile{file: file, size: int64(size), starts: make([]int64, count+1)}
	for i := range count {
		f.starts[i+1] = f.starts[i] + int64(min(binary.LittleEndian.Uint32(index[4*i:]), blockSize))
	}
	if crc32.ChecksumIEEE(index) != binary.LittleEndian.Uint32(footer[9:]) {
		return nil, damaged(file)
	}
	if err := disk.CheckVersion(file.Name(), int(footer[8]), formatVersion); err != nil {
		return nil, err
	}
	if f.starts[count] != end {
		return nil, damaged(file)
	}
	return f, nil
}

// ReadAt is only asked for what lies within the content.
func (f *blockFile) ReadAt(p []byte, offset int64) (n int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for n < len(p) {
		at := offset + int64(n)
		if len(f.block) == 0 || f.number != at/blockSize {
			if err := f.load(at / blockSize); err != nil {
				f.block = nil
				return n, err
			}
		}
		n += copy(p[n:], f.block[at%blockSize:])
	}
	return n, nil
}

func (f *blockFile) load(number int64) (err error) {
	if f.stored == nil {
		f.stored = make([]byte, blockSize)
	}
	stored, length := f.stored[:f.starts[number+1]-f.starts[number]], int(min(f.size-number*blockSize, blockSize))
	if _, err := f.file.ReadAt(stored, f.starts[number]); err != nil {
		return err
	}
	if f.number = number; len(stored) == length {
		f.block = append(f.block[:0], stored...)
	} else if f.block, err = Expand(f.block, stored); err != nil || len(f.block) != length {
		return damaged(f.file)
	}
	return nil
}
