// Package nettest is a bad network for tests and benchmarks: a TCP proxy on loopback that delays,
// slows, stalls, cuts and counts.
package nettest

import (
	"bytes"
	"context"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"dxp/internal/throttle"
)

// Link describes the line. The zero value is as good as loopback.
type Link struct {
	RoundTrip time.Duration
	// Rate is in bytes a second, each way, shared by all connections.
	Rate int64
}

// Proxy relays connections to a target.
type Proxy struct {
	link     Link
	target   string
	listener net.Listener
	up, down direction
	running  sync.WaitGroup

	mu       sync.Mutex
	era      context.Context // of the present connections; it has ended while the line is cut
	endEra   context.CancelFunc
	stallAt  int64
	stalled  func()
	unfrozen chan struct{}
}

type direction struct {
	limit *throttle.Limiter
	bytes atomic.Int64
}

// Listen starts a proxy to the target, which is HOST:PORT.
func Listen(target string, link Link) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{link: link, target: target, listener: listener, stallAt: math.MaxInt64, unfrozen: make(chan struct{})}
	p.up.limit, p.down.limit = throttle.New(link.Rate), throttle.New(link.Rate)
	p.era, p.endEra = context.WithCancel(context.Background())
	p.running.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			p.running.Go(func() { p.relay(near) })
		}
	})
	return p, nil
}

// Start is Listen for a proxy that ends with a test.
func Start(t testing.TB, target string, link Link) *Proxy {
	t.Helper()
	p, err := Listen(target, link)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// Address returns the HOST:PORT to connect to.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Up returns how many bytes clients have put on the line, whether or not they arrived.
func (p *Proxy) Up() int64 { return p.up.bytes.Load() }

// Down is Up for the target's bytes.
func (p *Proxy) Down() int64 { return p.down.bytes.Load() }

// StallAt freezes each connection, either way, once it has carried n bytes that way, until Mend.
// With 0 the line goes silent. The channel is closed when the first has something held back.
func (p *Proxy) StallAt(n int64) <-chan struct{} {
	stalled := make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stallAt, p.stalled = n, sync.OnceFunc(func() { close(stalled) })
	return stalled
}

// Cut breaks every connection, loses what is on the line, and turns new ones away until Mend.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endEra()
}

// Mend ends a cut and a stall.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.era.Err() != nil {
		p.era, p.endEra = context.WithCancel(context.Background())
	}
	close(p.unfrozen)
	p.stallAt, p.unfrozen = math.MaxInt64, make(chan struct{})
}

// Close stops the proxy.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Cut()
	p.running.Wait()
}

func (p *Proxy) relay(near net.Conn) {
	defer func() { _ = near.Close() }()
	p.mu.Lock()
	ctx, cancel := context.WithCancel(p.era)
	p.mu.Unlock()
	defer cancel()
	if !sleepUntil(ctx, time.Now().Add(p.link.RoundTrip)) { // TCP's handshake
		return
	}
	far, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _, _ = near.Close(), far.Close() })
	var both sync.WaitGroup
	both.Go(func() { p.carry(ctx, cancel, near, far, &p.up) })
	both.Go(func() { p.carry(ctx, cancel, far, near, &p.down) })
	both.Wait()
}

// packet is bytes on the line. One with none says that its sender has finished.
type packet struct {
	data []byte
	due  time.Time
}

func (p *Proxy) carry(ctx context.Context, hangUp func(), from, to net.Conn, way *direction) {
	var inFlight int // without a delay, the line holds nothing
	if p.link.RoundTrip > 0 {
		inFlight = 4096
	}
	line := make(chan packet, inFlight)
	p.running.Go(func() {
		defer close(line)
		for buffer, more := make([]byte, 64<<10), true; more; {
			n, _ := from.Read(buffer) // any failure is the end
			way.bytes.Add(int64(n))
			more = n > 0 && way.limit.Wait(ctx, n) == nil
			select {
			case line <- packet{bytes.Clone(buffer[:n]), time.Now().Add(p.link.RoundTrip / 2)}:
			case <-ctx.Done():
				return
			}
		}
	})
	var carried int64
	for next := range line {
		if !sleepUntil(ctx, next.due) {
			return
		}
		for data := next.data; len(data) > 0; {
			n := p.allowance(ctx, carried, len(data))
			if _, err := to.Write(data[:n]); err != nil || n == 0 {
				hangUp()
				return
			}
			data, carried = data[n:], carried+int64(n)
		}
	}
	_ = to.(*net.TCPConn).CloseWrite()
}

// allowance waits out a stall, and returns how many of the wanted bytes may pass, or 0 if ctx ends.
func (p *Proxy) allowance(ctx context.Context, carried int64, wanted int) int {
	for ctx.Err() == nil {
		p.mu.Lock()
		left, stalled, unfrozen := p.stallAt-carried, p.stalled, p.unfrozen
		p.mu.Unlock()
		if left > 0 {
			return int(min(left, int64(wanted)))
		}
		stalled()
		select {
		case <-unfrozen:
		case <-ctx.Done():
		}
	}
	return 0
}

func sleepUntil(ctx context.Context, due time.Time) bool {
	if wait := time.Until(due); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
