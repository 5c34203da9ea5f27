package disk

import (
	"cmp"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// A very large file goes to and from the disk in blocks, beside the page cache. Through it, the
// file would cost a copy and a fresh page for every 4 KiB, and push out all that is worth caching.
const (
	// cachedPart is how much of a file's start takes the usual way, since most are no longer and are soon read.
	cachedPart = 16 << 20
	// BlockSize is the unit. A Flush at a multiple of it costs nothing.
	BlockSize      = 1 << 20
	blocksUnderWay = 3
	alignment      = 4096
)

var blocks = sync.Pool{New: func() any {
	room := make([]byte, BlockSize+alignment)
	skip := -uintptr(unsafe.Pointer(&room[0])) % alignment
	return (*[BlockSize]byte)(room[skip:])
}}

// Appender writes the rest of a file, and keeps the disk busy while more is coming. Only Wait may
// be called while another method runs. The file is whole after Close, and still needs its Sync.
type Appender struct {
	file, direct *os.File
	cached       io.Writer
	offset       int64 // of the next byte
	tried        bool  // to open direct

	block  *[BlockSize]byte // holds the last filled bytes, from its start
	filled int
	room   chan struct{}

	mu   sync.Mutex
	last chan struct{} // closed once the latest block, and all before it, are written
	err  error
}

// NewAppender goes on from the file's position.
func NewAppender(file *os.File) (*Appender, error) {
	offset, err := file.Seek(0, io.SeekCurrent)
	a := &Appender{file: file, cached: WriteBehind(file), offset: offset, room: make(chan struct{}, blocksUnderWay-1), last: make(chan struct{})}
	close(a.last)
	return a, err
}

func (a *Appender) Write(p []byte) (int, error) {
	if !a.tried && a.offset >= cachedPart {
		a.tried, a.direct = true, openDirect(a.file, os.O_WRONLY)
	}
	if a.direct == nil {
		n, err := a.cached.Write(p)
		a.offset += int64(n)
		return n, err
	}
	for rest := p; len(rest) > 0; {
		if a.block == nil {
			a.block = blocks.Get().(*[BlockSize]byte)
		}
		n := copy(a.block[a.filled:], rest[:min(len(rest), BlockSize-int(a.offset%BlockSize))])
		rest, a.filled, a.offset = rest[n:], a.filled+n, a.offset+int64(n)
		if a.offset%BlockSize == 0 {
			a.Flush()
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err != nil {
		return 0, a.err
	}
	return len(p), nil
}

// Flush sets all that was written on its way to the file.
func (a *Appender) Flush() {
	if a.filled == 0 {
		return
	}
	block, size, at, done := a.block, a.filled, a.offset-int64(a.filled), make(chan struct{})
	a.block, a.filled = nil, 0
	a.room <- struct{}{}
	a.mu.Lock()
	before := a.last
	a.last = done
	a.mu.Unlock()
	go func() {
		// In order, and none after a failure, so that the file never has a hole.
		<-before
		if a.fail(nil) == nil {
			_ = a.fail(a.store(block[:size], at))
		}
		blocks.Put(block)
		close(done)
		<-a.room
	}()
}

func (a *Appender) store(data []byte, at int64) error {
	if len(data) == BlockSize {
		if _, err := a.direct.WriteAt(data, at); !errors.Is(err, syscall.EINVAL) { // which says that this disk will not
			return err
		}
	}
	_, err := a.file.WriteAt(data, at)
	return err
}

func (a *Appender) fail(err error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.err = cmp.Or(a.err, err)
	return a.err
}

// Wait returns once the file has all that was flushed before the call.
func (a *Appender) Wait() error {
	a.mu.Lock()
	last := a.last
	a.mu.Unlock()
	<-last
	return a.fail(nil)
}

// Close finishes the writing, and leaves the file open.
func (a *Appender) Close() error {
	a.Flush()
	err := a.Wait()
	if a.direct != nil {
		err = errors.Join(err, a.direct.Close())
		a.direct = nil
	}
	return err
}

// ReadAhead returns a reader of the rest of a file that will not change, which keeps the disk busy
// while its caller is. Closing it leaves the file open.
func ReadAhead(file *os.File) io.ReadCloser {
	offset, err := file.Seek(0, io.SeekCurrent)
	info, statErr := file.Stat()
	if err != nil || statErr != nil || info.Size() <= cachedPart {
		return io.NopCloser(file)
	}
	direct := openDirect(file, os.O_RDONLY)
	if direct == nil {
		return io.NopCloser(file)
	}
	return &aheadReader{file: file, direct: direct, next: offset - offset%BlockSize, skip: int(offset % BlockSize)}
}

type aheadReader struct {
	file, direct *os.File
	next         int64 // of the first block not asked for
	skip         int   // in the first of asked
	asked        []*askedBlock
}

type askedBlock struct {
	data *[BlockSize]byte
	size int
	err  error
	done chan struct{}
}

func (r *aheadReader) ask() {
	b, at := &askedBlock{data: blocks.Get().(*[BlockSize]byte), done: make(chan struct{})}, r.next
	r.asked, r.next = append(r.asked, b), at+BlockSize
	go func() {
		defer close(b.done)
		// The end of the file is not a whole block, and some disks refuse any.
		if b.size, b.err = r.direct.ReadAt(b.data[:], at); errors.Is(b.err, syscall.EINVAL) {
			b.size, b.err = r.file.ReadAt(b.data[:], at)
		}
	}()
}

func (r *aheadReader) Read(p []byte) (n int, err error) {
	for n < len(p) {
		for len(r.asked) < blocksUnderWay {
			r.ask()
		}
		b := r.asked[0]
		<-b.done
		copied := copy(p[n:], b.data[min(r.skip, b.size):b.size])
		if n, r.skip = n+copied, r.skip+copied; r.skip < b.size {
			break
		} else if b.err != nil {
			return n, b.err
		}
		blocks.Put(b.data)
		r.asked, r.skip = r.asked[1:], 0
	}
	return n, nil
}

func (r *aheadReader) Close() error {
	for _, b := range r.asked {
		<-b.done
		blocks.Put(b.data)
	}
	r.asked = nil
	return r.direct.Close()
}
