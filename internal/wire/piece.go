package wire

import (
	"hash/crc32"
	"io"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"dxp/fault"
)

const (
	// firstPiece grows to ChunkSize as a stream lasts, so that even a slow line that keeps
	// breaking gets whole pieces through.
	firstPiece = 16 << 10
	// maxSpare bounds the time that a sender may spend on packing before the line has kept it waiting.
	maxSpare = 100 * time.Millisecond
	// maxSkipped is how many pieces go as they are after a run of those that would not shrink.
	maxSkipped = 64
)

// The codec's tables are built on first use, which spares an idle agent. Its options are valid.
var (
	castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })
	encoders   = sync.Pool{New: func() any {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(ChunkSize), zstd.WithEncoderCRC(false), zstd.WithLowerEncoderMem(true))
		return encoder
	}}
	decoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(8<<20), zstd.WithDecodeAllCapLimit(true))
		return decoder
	})
)

// Piece is a part of a body as it travels.
type Piece struct {
	Data []byte
	// Unpacked is 0, or the length of what Data holds as a Zstandard frame.
	Unpacked uint32
	// CRC is the CRC-32C of the unpacked bytes, if the sender gave it.
	CRC *uint32
}

// Cutter cuts a body into pieces. It packs those that shrink, but only in time that it would have
// spent waiting for the line, so packing never slows a transfer.
type Cutter struct {
	body io.Reader
	pack bool
	cut  int64

	plain, packed []byte
	crc           uint32
	returned      time.Time // the last piece
	spare         time.Duration
	skip, pause   int
}

// NewCutter returns a cutter, which packs nothing unless told to.
func NewCutter(body io.Reader, pack bool) *Cutter {
	return &Cutter{body: body, pack: pack, spare: maxSpare, returned: time.Now()}
}

// Next returns a piece, which is valid until the next call, and the bytes that it stands for.
// It returns io.EOF after the last.
func (c *Cutter) Next() (Piece, []byte, error) {
	c.spare = min(c.spare+time.Since(c.returned), maxSpare)
	size := firstPiece
	for size < ChunkSize && int64(4*size) <= c.cut {
		size *= 2
	}
	// Just under a power of two, so that with its framing it fits a buffer of that size.
	if size -= 64; len(c.plain) < size {
		c.plain = make([]byte, size)
	}
	n, err := io.ReadAtLeast(c.body, c.plain, 1)
	if err != nil {
		return Piece{}, nil, err
	}
	plain := c.plain[:n]
	c.cut, c.crc = c.cut+int64(n), crc32.Checksum(plain, castagnoli())
	piece := Piece{Data: plain, CRC: &c.crc}
	if c.shrink(plain) {
		piece.Data, piece.Unpacked = c.packed, uint32(n)
	}
	c.returned = time.Now()
	return piece, plain, nil
}

// Worked says that the time since Next went on work rather than on waiting for the line.
func (c *Cutter) Worked() { c.returned = time.Now() }

func (c *Cutter) shrink(plain []byte) bool {
	if c.skip = max(c.skip-1, 0); !c.pack || c.skip > 0 || c.spare <= 0 {
		return false
	}
	start, encoder := time.Now(), encoders.Get().(*zstd.Encoder)
	c.packed = encoder.EncodeAll(plain, c.packed[:0])
	encoders.Put(encoder)
	c.spare -= time.Since(start)
	if len(c.packed) > len(plain)-len(plain)/10 {
		c.pause = min(2*c.pause+2, maxSkipped)
		c.skip = c.pause
		return false
	}
	c.pause = 0
	return true
}

// Unpacker checks pieces, and undoes their packing.
type Unpacker struct{ plain []byte }

// errBadPiece has a client send or fetch the piece again.
var errBadPiece = fault.New(fault.Unavailable, "a piece of the body was damaged on its way")

// Unpack returns a piece's bytes, which are valid until the next call.
func (u *Unpacker) Unpack(piece Piece) ([]byte, error) {
	plain := piece.Data
	if piece.Unpacked > ChunkSize {
		return nil, fault.New(fault.TooLarge, "a packed piece is limited to %d KiB once unpacked", ChunkSize>>10)
	} else if piece.Unpacked > 0 {
		if u.plain == nil {
			u.plain = make([]byte, 0, ChunkSize)
		}
		var err error
		if plain, err = decoder().DecodeAll(piece.Data, u.plain); err != nil || len(plain) != int(piece.Unpacked) {
			return nil, errBadPiece
		}
	}
	if piece.CRC != nil && *piece.CRC != crc32.Checksum(plain, castagnoli()) {
		return nil, errBadPiece
	}
	return plain, nil
}

// HugeBody parts the streamed bodies that fill a line by themselves from those that spend most of
// their time on round trips. Each kind takes its own turns, so neither waits for the other.
const HugeBody = 4 << 20

// AtOnce returns how many bodies of a kind a program should move at a time.
func AtOnce(huge bool) int {
	if huge {
		return 3
	}
	return 16
}
