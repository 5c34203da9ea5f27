package node

import (
	"context"
	"net"
)

// inlet is a listener for connections that were accepted elsewhere.
type inlet struct {
	address net.Addr
	conns   chan net.Conn
	life    context.Context
	end     context.CancelFunc
}

func newInlet(address net.Addr) *inlet {
	life, end := context.WithCancel(context.Background())
	return &inlet{address: address, conns: make(chan net.Conn), life: life, end: end}
}

// tether closes conn with the inlet. A stopping gRPC server would wait out a stalled handshake.
func (l *inlet) tether(conn net.Conn) net.Conn {
	return tethered{conn, context.AfterFunc(l.life, func() { _ = conn.Close() })}
}

type tethered struct {
	net.Conn
	untie func() bool
}

// NetConn lets a login find the TLS below.
func (c tethered) NetConn() net.Conn { return c.Conn }

func (c tethered) Close() error {
	c.untie()
	return c.Conn.Close()
}

func (l *inlet) offer(conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-l.life.Done():
		_ = conn.Close()
	}
}

func (l *inlet) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.life.Done():
		return nil, net.ErrClosed
	}
}

func (l *inlet) Close() error {
	l.end()
	return nil
}

func (l *inlet) Addr() net.Addr { return l.address }
