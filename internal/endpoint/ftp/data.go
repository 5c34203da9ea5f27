package ftp

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// chunk is how much goes to or comes from the system at once.
const chunk = 256 << 10

// buffers are what a transfer needs. They are pooled, as most files are far smaller.
type buffers struct {
	in   *bufio.Reader
	out  *bufio.Writer
	file [2][]byte
}

var spareBuffers = sync.Pool{New: func() any {
	return &buffers{bufio.NewReaderSize(nil, chunk), bufio.NewWriterSize(nil, chunk), [2][]byte{make([]byte, chunk), make([]byte, chunk)}}
}}

// dataError is a failure of the data connection, and not of the file.
type dataError struct{ error }

// dataConn is a data connection.
type dataConn struct {
	stream net.Conn // the batched socket, or TLS on it
	batched
	moved *atomic.Int64
}

// openData makes the connection that PASV or PORT has prepared. It is cut when ctx ends.
func (c *connection) openData(ctx context.Context, b *buffers, moved *atomic.Int64) (*dataConn, error) {
	setup, cancel := context.WithTimeout(ctx, c.patience.connect)
	defer cancel()
	conn, err := c.connect(setup)
	if err != nil {
		return nil, err
	}
	socket := &patient{TCPConn: conn, stall: c.patience.stall}
	context.AfterFunc(ctx, socket.reset)
	b.in.Reset(socket)
	b.out.Reset(socket)
	d := &dataConn{batched: batched{socket, b}, moved: moved}
	if d.stream = d.batched; c.protected {
		secured := tls.Server(d.batched, c.TLS) // the node is TLS's server even where it has dialled
		if err := errors.Join(secured.HandshakeContext(setup), b.out.Flush()); err != nil {
			return nil, fmt.Errorf("its TLS handshake: %w", err)
		}
		d.stream = secured
	}
	return d, nil
}

func (c *connection) connect(ctx context.Context) (*net.TCPConn, error) {
	if c.passive == nil {
		var dialer net.Dialer
		return dialer.DialTCP(ctx, "tcp", netip.AddrPortFrom(c.local, 0), c.active)
	}
	listener := c.passive
	defer context.AfterFunc(ctx, func() { _ = listener.SetDeadline(time.Now()) })()
	for {
		conn, err := listener.AcceptTCP()
		if err != nil {
			return nil, err
		}
		if c.isClient(addressOf(conn.RemoteAddr())) {
			_ = listener.Close() // so that others can have the port meanwhile
			return conn, nil
		}
		c.log.Warn("refused a data connection from another address", "app", c.user, "client", c.remote, "from", conn.RemoteAddr())
		_ = conn.Close()
	}
}

// Read gathers what has arrived, where TLS alone would give one record at a time.
func (d *dataConn) Read(p []byte) (n int, err error) {
	for more := true; more; more = err == nil && n < len(p) && d.in.Buffered() > 0 {
		var got int
		got, err = d.stream.Read(p[n:])
		n += got
	}
	d.moved.Add(int64(n))
	if err != nil && !errors.Is(err, io.EOF) {
		err = dataError{err}
	}
	return n, err
}

func (d *dataConn) Write(p []byte) (int, error) {
	n, err := d.stream.Write(p)
	d.moved.Add(int64(n))
	if err != nil {
		err = dataError{err}
	}
	return n, err
}

// vouched reports, after a read has given io.EOF, whether the client said over TLS that this is
// the end. A bare end of TCP may as well be that of a client that was killed.
func (d *dataConn) vouched() bool { return !d.drained }

// finish ends the connection in good order.
func (d *dataConn) finish() error {
	var err error
	if secured, ok := d.stream.(*tls.Conn); ok {
		err = secured.CloseWrite()
	}
	if err = errors.Join(err, d.out.Flush(), d.Close()); err != nil {
		return dataError{err}
	}
	return nil
}

// batched is a socket with buffers, so that TLS does not make a system call for each record.
type batched struct {
	*patient
	*buffers
}

func (b batched) Write(p []byte) (int, error) { return b.out.Write(p) }

func (b batched) Read(p []byte) (int, error) {
	if err := b.out.Flush(); err != nil { // a handshake waits for an answer
		return 0, err
	}
	return b.in.Read(p)
}

// patient is a socket that times out on lack of progress, however long a transfer takes.
type patient struct {
	*net.TCPConn
	stall   time.Duration
	drained bool // a read has met the end
}

func (s *patient) Read(p []byte) (int, error) {
	_ = s.SetReadDeadline(time.Now().Add(s.stall))
	n, err := s.TCPConn.Read(p)
	s.drained = errors.Is(err, io.EOF)
	return n, err
}

func (s *patient) Write(p []byte) (n int, err error) {
	for {
		_ = s.SetWriteDeadline(time.Now().Add(s.stall))
		sent, err := s.TCPConn.Write(p[n:])
		if n += sent; err == nil || sent == 0 {
			return n, err
		}
	}
}

// reset ends the connection so that the client cannot take a part for the whole.
func (s *patient) reset() {
	_ = s.SetLinger(0)
	_ = s.Close()
}
