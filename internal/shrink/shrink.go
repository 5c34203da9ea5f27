// Package shrink compresses stored data with Zstandard, where that pays: blocks, and files of
// blocks that can be read at any offset.
package shrink

import (
	"sync"

	"github.com/klauspost/compress/zstd"

	"dxp/fault"
)

// maxBlock bounds what one block can expand to.
const maxBlock = 16 << 20

// These are made on first use, so that a process which compresses nothing pays nothing. Their
// options are constant and valid.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithEncoderConcurrency(2))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBlock))
		return d
	})
)

// pays reports whether a size saves the eighth that is worth the work of expanding.
func pays(compressed, plain int) bool { return compressed < plain-plain/8 }

// Append appends a block of up to 16 MiB to dst: compressed if that pays, and otherwise as it is.
func Append(dst, block []byte) (out []byte, compressed bool) {
	const tooSmall = 128
	if len(block) >= tooSmall {
		if out = encoder().EncodeAll(block, dst); pays(len(out)-len(dst), len(block)) {
			return out, true
		}
		dst = out[:len(dst)]
	}
	return append(dst, block...), false
}

// Expand returns a block that Append compressed, in the room of scratch if that is enough.
func Expand(scratch, compressed []byte) ([]byte, error) {
	block, err := decoder().DecodeAll(compressed, scratch[:0])
	if err != nil {
		return nil, fault.New(fault.Damaged, "compressed data is damaged: %v", err)
	}
	return block, nil
}
