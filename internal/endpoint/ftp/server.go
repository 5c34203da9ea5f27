// Package ftp serves the file tree over FTP, with explicit or implicit TLS.
//
// A connection's own goroutine obeys commands and moves the data. During a transfer a second one
// listens for ABOR, and for the end of the control connection.
package ftp

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/netip"
	"syscall"
	"time"

	"dxp/internal/endpoint"
	"dxp/internal/exchange"
	"dxp/internal/filetree"
)

// Options are a server's settings.
type Options struct {
	TLS *tls.Config
	// Implicit starts TLS before the greeting, where others wait for AUTH.
	Implicit bool
	// Plain lets passwords and files travel without TLS.
	Plain bool
	// Advertise is the host whose address PASV gives, if not the one that the client has reached.
	Advertise string
	Passive   PortRange
}

// patience is how long a client may take.
type patience struct {
	login   time.Duration // in all; long enough for a person at a prompt
	idle    time.Duration // between commands
	connect time.Duration // to set up a data connection
	stall   time.Duration // to move any bytes
}

type server struct {
	Options
	exchange *exchange.Exchange
	files    *filetree.Tree
	log      *slog.Logger
	patience patience
}

// New returns a server.
func New(x *exchange.Exchange, files *filetree.Tree, log *slog.Logger, options Options) endpoint.Server {
	// Small first records help a web page, and only slow a file down. All connections share this
	// one configuration, so that a data connection can resume its control connection's session.
	options.TLS = options.TLS.Clone()
	options.TLS.DynamicRecordSizingDisabled = true
	return &server{options, x, files, log, patience{login: time.Minute, idle: 15 * time.Minute, connect: time.Minute, stall: 5 * time.Minute}}
}

func (s *server) ServeConn(ctx context.Context, conn net.Conn) {
	// Some clients send the end of ABOR's line as urgent data, which a read would otherwise skip.
	onSocket(conn, inlineUrgentData)
	c := &connection{
		server: s, ctx: ctx, socket: conn, control: conn, commands: newCommandReader(conn),
		local: addressOf(conn.LocalAddr()), remote: addressOf(conn.RemoteAddr()),
		loginBy: time.Now().Add(s.patience.login), facts: allFacts, caller: s.exchange.NewCaller(conn),
	}
	c.caller.Door = "ftp"
	defer c.caller.Leave()
	defer context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now()) })()
	if err := c.serve(); err != nil {
		s.log.Debug("a connection ended", "from", conn.RemoteAddr(), "error", err)
	}
	c.forgetDataPort()
	_ = c.control.Close()
}

func addressOf(address net.Addr) netip.Addr {
	tcp, _ := address.(*net.TCPAddr)
	return tcp.AddrPort().Addr().Unmap()
}

func onSocket(conn net.Conn, do func(fd uintptr)) {
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(do) // it fails only once the connection is closed
		}
	}
}
