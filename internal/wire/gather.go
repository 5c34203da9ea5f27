package wire

import (
	"net"
	"sync"
	"sync/atomic"
)

// tlsRecord is the most that TLS writes to its socket at a time.
const tlsRecord = 16 << 10

// Gatherer goes below TLS, and has all the records of a large write reach the socket in one call.
// A call for each would cost about as much as the cipher does, in waking the other end.
type Gatherer struct {
	net.Conn
	mu       sync.Mutex
	gathered *[]byte // nil unless a large write is under way
	busy     atomic.Bool
}

func (g *Gatherer) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.gathered == nil {
		return g.Conn.Write(p)
	}
	*g.gathered = append(*g.gathered, p...)
	return len(p), nil
}

// Above returns the connection to use in place of secured, which is TLS over g. It takes one
// write at a time.
func (g *Gatherer) Above(secured net.Conn) net.Conn { return gathering{secured, g} }

type gathering struct {
	net.Conn
	below *Gatherer
}

// NetConn returns the connection with TLS.
func (c gathering) NetConn() net.Conn { return c.Conn }

var gathered = sync.Pool{New: func() any { return new([]byte) }}

func (c gathering) Write(p []byte) (int, error) {
	if len(p) <= tlsRecord {
		return c.Conn.Write(p)
	}
	g, buffer := c.below, gathered.Get().(*[]byte)
	defer gathered.Put(buffer)
	g.busy.Store(true)
	defer g.busy.Store(false)
	g.mu.Lock()
	*buffer, g.gathered = (*buffer)[:0], buffer
	g.mu.Unlock()
	n, err := c.Conn.Write(p)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.gathered = nil; err == nil {
		_, err = g.Conn.Write(*buffer)
	}
	return n, err
}

// Close does not let TLS's farewell wait behind a write that may be stuck.
func (c gathering) Close() error {
	if c.below.busy.Load() {
		return c.below.Close()
	}
	return c.Conn.Close()
}
