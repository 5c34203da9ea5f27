package wire

import (
	"math/bits"
	"sync"

	"google.golang.org/grpc/mem"
)

// Buffers is a pool for gRPC with a size for each power of two up to 1 MiB. Unlike gRPC's own it
// does not clear them, since all that takes one fills it.
var Buffers mem.BufferPool = new(bufferPool)

const smallestBuffer, largestBuffer = 8, 20 // as exponents

type bufferPool [largestBuffer + 1]sync.Pool

func (p *bufferPool) Get(length int) *[]byte {
	class := max(bits.Len(uint(max(length, 1)-1)), smallestBuffer)
	if class > largestBuffer {
		return new(make([]byte, length))
	}
	if buffer, ok := p[class].Get().(*[]byte); ok {
		*buffer = (*buffer)[:length]
		return buffer
	}
	return new(make([]byte, length, 1<<class))
}

func (p *bufferPool) Put(buffer *[]byte) {
	if class := bits.Len(uint(cap(*buffer))) - 1; class >= smallestBuffer && cap(*buffer) <= 1<<largestBuffer {
		p[class].Put(buffer)
	}
}
