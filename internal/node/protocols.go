package node

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"dxp/internal/endpoint"
	"dxp/internal/endpoint/amqp"
	"dxp/internal/endpoint/stomp"
	"dxp/internal/exchange"
	"dxp/internal/filetree"
)

// protocols are those that have a port of their own.
var protocols = map[string]protocol{
	"amqp":  {open: ofExchange(amqp.New)},
	"ftp":   {open: openFTP, security: onRequest},
	"ftps":  {open: openFTPS, security: atOnce},
	"sftp":  {open: openSFTP, security: builtIn},
	"stomp": {open: ofExchange(stomp.New)},
}

// protocol says how to make a server, and who protects its connections.
type protocol struct {
	open     func(setup) (endpoint.Server, error)
	security securedBy
}

type securedBy int

const (
	byNode    securedBy = iota // TLS from the first byte, set up before the server sees the connection
	onRequest                  // the server starts TLS itself, with setup.tls
	atOnce                     // the same, but it never goes without
	builtIn                    // the protocol has encryption of its own
)

// setup is what a server is made from.
type setup struct {
	exchange *exchange.Exchange
	files    *filetree.Tree
	log      *slog.Logger
	options  Options
	// These are for a server that starts TLS on request. It has tls even where it may go without.
	tls   *tls.Config
	plain bool
}

func ofExchange(newServer func(*exchange.Exchange, *slog.Logger) endpoint.Server) func(setup) (endpoint.Server, error) {
	return func(s setup) (endpoint.Server, error) { return newServer(s.exchange, s.log), nil }
}

// MayBePlain reports whether Port.Plain means anything for a protocol.
func MayBePlain(name string) bool {
	return protocols[name].security == byNode || protocols[name].security == onRequest
}

// farewellTime is how long a protocol may take to tell its client that the node is stopping.
const farewellTime = time.Second

// Protocols returns the names that Options.Ports takes.
func Protocols() []string { return slices.Sorted(maps.Keys(protocols)) }

// Port says where a protocol is served. It is off if there is no Address.
type Port struct {
	Address string
	Plain   bool // no TLS, even off loopback
}

// listenOnPorts opens the ports, before there is anything to serve on them.
func (n *Node) listenOnPorts(options Options) (map[string]*door, error) {
	doors := map[string]*door{}
	n.Addresses = map[string]string{}
	for name, port := range options.Ports {
		if port.Address == "" {
			continue
		}
		if protocols[name].open == nil {
			return nil, fmt.Errorf("there is no protocol %s", name)
		}
		d, err := options.listen(port.Address, name)
		if err != nil {
			return nil, err
		}
		n.onStop(d.close)
		doors[name], n.Addresses[name] = d, d.listener.Addr().String()
	}
	return doors, nil
}

// protect sets up the TLS of a protocol's door, or gives it to a server that starts it itself.
func (s *setup) protect(name string, d *door, g *guard) {
	by, security := protocols[name].security, s.options.Security
	if by == builtIn {
		return
	}
	security.Plain = false
	s.plain = MayBePlain(name) && (s.options.Ports[name].Plain || !security.needsTLS(d.listener.Addr().(*net.TCPAddr).IP))
	if s.plain && by == byNode {
		return
	}
	security.TLS = true
	g.secure(d, security)
	d.tls.NextProtos = nil
	if by != byNode {
		s.tls, d.tls = d.tls, nil
	}
}

// serveProtocol serves a door until the node stops.
func (n *Node) serveProtocol(name string, d *door, options Options, routes *http.ServeMux) error {
	s := setup{exchange: n.Exchange, files: n.Files, log: n.log.With("protocol", name), options: options}
	s.protect(name, d, n.guard)
	server, err := protocols[name].open(s)
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(context.Background())
	var mu sync.Mutex // keeps a connection from starting while the others are waited for
	var serving sync.WaitGroup
	during := func(serve func()) {
		mu.Lock()
		running := ctx.Err() == nil
		if running {
			serving.Add(1)
			defer serving.Done()
		}
		if mu.Unlock(); running {
			serve()
		}
	}
	if handler, ok := server.(http.Handler); ok {
		routes.HandleFunc("/"+name, func(w http.ResponseWriter, r *http.Request) {
			during(func() { handler.ServeHTTP(w, r.WithContext(ctx)) })
		})
	}
	go accept(d.listener, n.log, func(conn net.Conn) {
		defer func() { _ = conn.Close() }()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(farewellTime, func() { _ = conn.Close() }) })()
		during(func() { n.serveConn(ctx, server, d, conn) })
	})
	n.onStop(func() {
		d.close()
		mu.Lock()
		stop()
		mu.Unlock()
		serving.Wait()
	})
	n.log.Info("listening", "protocol", name, "address", d.listener.Addr(), "encrypted", !s.plain)
	return nil
}

func (n *Node) serveConn(ctx context.Context, server endpoint.Server, d *door, conn net.Conn) {
	if d.tls == nil {
		server.ServeConn(ctx, conn)
		return
	}
	secured := tls.Server(conn, d.tls)
	greeting, cancel := context.WithTimeout(ctx, endpoint.LoginTime)
	defer cancel()
	greeted := n.Exchange.Greet(conn)
	err := secured.HandshakeContext(greeting)
	if greeted(); err != nil {
		n.log.Debug("a TLS handshake failed", "from", conn.RemoteAddr(), "error", err)
		return
	}
	server.ServeConn(ctx, secured)
	_ = secured.Close() // tells the client that nothing was cut off
}
