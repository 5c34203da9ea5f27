package node

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"dxp/internal/endpoint"
	"dxp/internal/wire"
)

// door is a port, and how it is protected.
type door struct {
	listener net.Listener
	tls      *tls.Config // nil for plain text
	// ration counts a connection during its greeting. A standby has none.
	ration func(net.Conn) (done func())
}

func listen(address, flag string) (*door, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with --%s", err, flag)
	}
	return &door{listener: listener}, nil
}

func (d *door) close() { _ = d.listener.Close() } // closing twice is harmless

// serve shares the door between HTTP and RPC. Each has a server of its own, so that RPC gets
// gRPC's own HTTP/2: that protocol means RPC, and HTTP/1.1 all else.
func (d *door) serve(serveRPC, serveHTTP func(net.Listener) error, log *slog.Logger) {
	toRPC, toHTTP := newInlet(d.listener.Addr()), newInlet(d.listener.Addr())
	// An inlet fails only when its server closes it.
	go func() { _ = serveRPC(toRPC) }()
	go func() { _ = serveHTTP(toHTTP) }()
	go accept(d.listener, log, func(conn net.Conn) {
		switch greeted, isRPC, err := d.greet(conn); {
		case err != nil:
			log.Debug("a connection failed before its first request", "from", conn.RemoteAddr(), "error", err)
			_ = conn.Close()
		case isRPC:
			toRPC.offer(toRPC.tether(greeted))
		default:
			toHTTP.offer(greeted)
		}
	})
}

// accept handles each connection in a goroutine of its own, until the listener is closed.
func accept(listener net.Listener, log *slog.Logger, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			log.Warn("cannot accept a connection", "error", err)
			time.Sleep(time.Second) // such as too many open files, which passes
			continue
		}
		go handle(conn)
	}
}

func (d *door) greet(conn net.Conn) (greeted net.Conn, isRPC bool, err error) {
	if d.ration != nil {
		defer d.ration(conn)()
	}
	if err := conn.SetDeadline(time.Now().Add(endpoint.LoginTime)); err != nil {
		return nil, false, err
	}
	if d.tls != nil {
		below := &wire.Gatherer{Conn: conn}
		secured := tls.Server(below, d.tls)
		err = secured.Handshake()
		if greeted, isRPC = secured, secured.ConnectionState().NegotiatedProtocol == "h2"; isRPC {
			greeted = below.Above(secured)
		}
	} else {
		start := make([]byte, 4)
		_, err = io.ReadFull(conn, start)
		greeted, isRPC = &rewound{Conn: conn, reader: io.MultiReader(bytes.NewReader(start), conn)}, string(start) == "PRI "
	}
	return greeted, isRPC, errors.Join(err, conn.SetDeadline(time.Time{}))
}

// rewound is a connection with its first bytes put back.
type rewound struct {
	net.Conn
	reader io.Reader
}

func (c *rewound) Read(p []byte) (int, error) { return c.reader.Read(p) }
