package test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// faultyLine carries all connections of one client, until its context ends. Once the allowance of
// a direction is used up, that direction stalls or drips.
type faultyLine struct {
	ctx           context.Context
	writes, reads atomic.Int64
	drips         bool
	stuck         func()
}

const (
	unlimited = 1 << 60
	dripEvery = 250 * time.Millisecond
)

func newLine(ctx context.Context, v vice, stuck func()) *faultyLine {
	l := &faultyLine{ctx: ctx, drips: v.drips, stuck: stuck}
	l.writes.Store(v.writes)
	l.reads.Store(v.reads)
	return l
}

func (l *faultyLine) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if l.reads.Load() < unlimited/2 {
		err = conn.(*net.TCPConn).SetReadBuffer(64 << 10) // so that the node's writes soon block
	}
	return faultyConn{conn, l, context.AfterFunc(l.ctx, func() { _ = conn.Close() })}, err
}

// allow waits until some of the wanted bytes may pass.
func (l *faultyLine) allow(allowance *atomic.Int64, wanted int) (int, error) {
	if left := allowance.Load(); left > 0 {
		return int(min(left, int64(wanted))), nil
	}
	l.stuck()
	var drip <-chan time.Time
	if l.drips {
		drip = time.After(dripEvery)
	}
	select {
	case <-drip:
		return min(1, wanted), nil
	case <-l.ctx.Done():
		return 0, net.ErrClosed
	}
}

type faultyConn struct {
	net.Conn
	line  *faultyLine
	untie func() bool
}

func (c faultyConn) Read(p []byte) (int, error) {
	n, err := c.line.allow(&c.line.reads, len(p))
	if err == nil {
		n, err = c.Conn.Read(p[:n])
		c.line.reads.Add(-int64(n))
	}
	return n, err
}

func (c faultyConn) Write(p []byte) (written int, err error) {
	for n := 0; written < len(p) && err == nil; written += n {
		if n, err = c.line.allow(&c.line.writes, len(p)-written); err == nil {
			n, err = c.Conn.Write(p[written:][:n])
			c.line.writes.Add(-int64(n))
		}
	}
	return written, err
}

func (c faultyConn) Close() error {
	c.untie()
	return c.Conn.Close()
}

// vice is what a bad client sets out to do, and after how many bytes its line fails.
type vice struct {
	name          string
	writes, reads int64
	drips         bool
	act           func(context.Context, courier, badClient, func()) error
}

var (
	noVice = vice{writes: unlimited, reads: unlimited}
	vices  = []vice{
		{"says-nothing", 0, unlimited, false, upload},
		{"stops-in-the-greeting", 7, unlimited, false, upload},
		{"drips-the-greeting", 7, unlimited, true, upload},
		{"stops-in-an-upload", 100 << 10, unlimited, false, upload},
		{"drips-an-upload", 100 << 10, unlimited, true, upload},
		{"never-reads", unlimited, 100 << 10, false, download},
		{"reads-in-drips", unlimited, 100 << 10, true, download},
		{"never-acknowledges", unlimited, unlimited, false, hoard("queue/work")},
		{"never-acknowledges-a-topic", unlimited, unlimited, false, hoard("topic/news")},
	}
	// heavy is more than the buffers of a connection hold.
	heavy = noise(2, 8<<20)
)

func upload(ctx context.Context, c courier, _ badClient, _ func()) error {
	return errors.Join(c.send(ctx, "queue/never", rand.Text(), heavy[:2<<20]), errors.New("the upload has ended"))
}

func download(ctx context.Context, c courier, b badClient, _ func()) error {
	_, _, err := c.take(ctx, b.heavyQueue())
	return errors.Join(err, errors.New("the download has ended"))
}

// hoard takes messages that good clients want too.
func hoard(source string) func(context.Context, courier, badClient, func()) error {
	return func(ctx context.Context, c courier, _ badClient, stuck func()) error {
		for pace := time.Tick(dripEvery); ; <-pace {
			if _, _, err := c.take(ctx, source); err != nil {
				return err
			}
			stuck()
		}
	}
}

// badClient is a vice in a protocol. Those that stay do so for minutes, and the others come and go.
type badClient struct {
	protocol soakProtocol
	vice     vice
	stays    bool
}

func (b badClient) String() string { return b.protocol.name + "-" + b.vice.name }

func (b badClient) downloads() bool { return b.vice.reads < unlimited }

func (b badClient) heavyQueue() string { return fmt.Sprintf("queue/heavy-%s-%t", b, b.stays) }

func badClients(stay bool) (all []badClient) {
	for _, p := range soakProtocols {
		for _, v := range vices {
			if (p.holds || v.name != "never-acknowledges") && (p.topics || v.name != "never-acknowledges-a-topic") {
				all = append(all, badClient{p, v, stay})
			}
		}
	}
	return all
}

// misbehave runs a bad client until ctx ends. It uses the same app as the good ones.
func (s *soak) misbehave(ctx context.Context, b badClient, stuck func()) error {
	c, err := b.protocol.connect(ctx, s.approach(newLine(ctx, b.vice, stuck), time.Second))
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, c.leave)
	return b.vice.act(ctx, c, b, stuck)
}

// letBadClientsIn returns once one of each kind is stuck. More come and go, until they are sent away.
func (s *soak) letBadClientsIn(random *mathrand.Rand) (sendAway func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	staying := badClients(true)
	inPlace := make([]atomic.Bool, len(staying))
	for i, b := range staying {
		running.Go(func() {
			if err := s.misbehave(ctx, b, func() { inPlace[i].Store(true) }); !inPlace[i].Load() && ctx.Err() == nil {
				s.t.Errorf("%s did not get as far as its vice: %v", b, err)
			}
		})
	}
	s.t.Cleanup(running.Wait)
	for i, b := range staying {
		s.expect(b.String()+" is stuck", inPlace[i].Load)
	}
	running.Go(func() {
		for passing, pace := badClients(false), time.Tick(500*time.Millisecond); ctx.Err() == nil; <-pace {
			b := passing[random.IntN(len(passing))]
			life, end := context.WithTimeout(ctx, time.Duration(random.Int64N(int64(40*time.Second))))
			s.passers.Add(1)
			running.Go(func() {
				defer end()
				_ = s.misbehave(life, b, func() {}) // it is cut off, by the node or by its end
				<-life.Done()
			})
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
