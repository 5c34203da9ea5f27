package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"os"
	"time"

	"dxp/internal/auth"
	"dxp/internal/config"
)

const (
	dialTime = 20 * time.Second
	// stallTime ends a connection on which nothing moves. A transfer as a whole has no time limit.
	stallTime = 2 * time.Minute
	// IdleTime is how long a connection that has no work is worth keeping.
	IdleTime = 15 * time.Second
)

// Dial returns a connection that ends when it stalls, or when ctx does.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTime}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &watchedConn{conn, context.AfterFunc(ctx, func() { _ = conn.Close() })}, nil
}

// HostPort returns the address in a URL, with the protocol's usual port if it has none.
func HostPort(address *url.URL, usual string) string {
	return net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), usual))
}

type watchedConn struct {
	net.Conn
	unwatch func() bool
}

func (c *watchedConn) Read(p []byte) (int, error) { return c.move(c.Conn.Read, p) }

func (c *watchedConn) Write(p []byte) (written int, err error) {
	const step = 64 << 10 // so that a slow link does not look stalled
	for n := 0; written < len(p) && err == nil; written += n {
		n, err = c.move(c.Conn.Write, p[written:min(len(p), written+step)])
	}
	return written, err
}

func (c *watchedConn) move(do func([]byte) (int, error), p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTime)) // if it is closed, do says so
	n, err := do(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		_ = c.Close() // or a late answer would be taken for the next one
	}
	return n, err
}

func (c *watchedConn) Close() error {
	c.unwatch()
	return c.Conn.Close()
}

// TLS returns the settings for a server, whose certificate is always verified.
func TLS(address *url.URL, trust config.Trust) (*tls.Config, error) {
	roots, err := auth.ReadRoots(trust.CA)
	// FTP servers want their data connections to resume the session of the control connection.
	return &tls.Config{ServerName: address.Hostname(), RootCAs: roots, ClientSessionCache: tls.NewLRUClientSessionCache(1)}, err
}
