// Package endpoint holds what the servers of all protocols have in common. Each of them is a
// package below this one, which translates to and from the exchange and holds no rules.
package endpoint

import (
	"context"
	"net"
	"time"
)

// LoginTime is how long a new connection may take to say who it is.
const LoginTime = 10 * time.Second

// Server speaks a protocol that has a port of its own. If it is an http.Handler too, it is also
// served on the HTTP port, under its name.
type Server interface {
	// ServeConn returns when the connection has ended. Its TLS, if any, is set up already. The
	// caller closes it afterwards, and also soon after ctx ends, which is when the node stops.
	ServeConn(ctx context.Context, conn net.Conn)
}
