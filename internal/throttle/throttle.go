// Package throttle keeps traffic under a number of bytes a second.
package throttle

import (
	"context"
	"net"

	"golang.org/x/time/rate"
)

// Limiter is a budget that its users share, in turns that are short enough for a small write not
// to wait behind a large one. A nil one has no limit.
type Limiter struct{ bucket *rate.Limiter }

const (
	turnsPerSecond = 50
	smallestTurn   = 512
	largestTurn    = 4 << 20
)

// New returns a limiter, or nil if the rate is not above zero.
func New(bytesPerSecond int64) *Limiter {
	if bytesPerSecond <= 0 {
		return nil
	}
	turn := min(max(bytesPerSecond/turnsPerSecond, smallestTurn), largestTurn)
	return &Limiter{rate.NewLimiter(rate.Limit(bytesPerSecond), int(turn))}
}

// Wait returns once n more bytes may pass.
func (l *Limiter) Wait(ctx context.Context, n int) error {
	for ; l != nil && n > 0; n -= l.turn(n) {
		if err := l.bucket.WaitN(ctx, l.turn(n)); err != nil {
			return err
		}
	}
	return nil
}

func (l *Limiter) turn(n int) int {
	if l == nil {
		return n
	}
	return min(n, l.bucket.Burst())
}

// Conn returns conn with its reads and its writes limited. Either limiter may be nil.
func Conn(conn net.Conn, reads, writes *Limiter) net.Conn {
	if reads == nil && writes == nil {
		return conn
	}
	life, end := context.WithCancel(context.Background())
	return &limited{Conn: conn, reads: reads, writes: writes, life: life, end: end}
}

type limited struct {
	net.Conn
	reads, writes *Limiter
	life          context.Context
	end           context.CancelFunc
}

func (c *limited) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p[:c.reads.turn(len(p))])
	_ = c.reads.Wait(c.life, n) // it fails once closed, which the next read reports
	return n, err
}

func (c *limited) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		n := c.writes.turn(len(p) - written)
		if c.writes.Wait(c.life, n) != nil {
			return written, net.ErrClosed
		}
		n, err = c.Conn.Write(p[written : written+n])
		written += n
	}
	return written, err
}

func (c *limited) Close() error {
	c.end()
	return c.Conn.Close()
}
