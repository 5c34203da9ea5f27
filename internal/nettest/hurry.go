package nettest

import (
	"net"
	"time"
)

// Hurry returns a connection on which a deadline that is set about limit ahead passes in a moment.
// So a test can go past a long time limit, and finds out if that has changed.
func Hurry(conn net.Conn, limit time.Duration) net.Conn { return hurried{conn, limit} }

type hurried struct {
	net.Conn
	limit time.Duration
}

func (c hurried) shorten(deadline time.Time) time.Time {
	if left := time.Until(deadline); left <= c.limit && left > c.limit*3/4 {
		return time.Now().Add(20 * time.Millisecond)
	}
	return deadline
}

func (c hurried) SetDeadline(t time.Time) error      { return c.Conn.SetDeadline(c.shorten(t)) }
func (c hurried) SetReadDeadline(t time.Time) error  { return c.Conn.SetReadDeadline(c.shorten(t)) }
func (c hurried) SetWriteDeadline(t time.Time) error { return c.Conn.SetWriteDeadline(c.shorten(t)) }
