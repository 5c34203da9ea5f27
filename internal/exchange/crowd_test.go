package exchange

import (
	"cmp"
	"math"
	"net"
	"testing"

	"dxp/fault"
	"dxp/internal/config"
)

// guest is a connection from an address.
type guest struct {
	net.Conn
	from   byte
	closed chan struct{}
}

func (g *guest) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, g.from)} }

func (g *guest) Close() error {
	close(g.closed)
	return nil
}

func (f *fixture) connect(from byte) (*Caller, *guest) {
	g := &guest{from: from, closed: make(chan struct{})}
	return f.x.NewCaller(g), g
}

func TestAFloodOfStrangersClosesOnlyItsOwnOldest(t *testing.T) {
	f := start(t, "apps: {a: {}}")
	f.x.gate.crowd = newCrowd(16)
	secret, err := f.NewSecret("a", false)
	f.must(err)
	known, knownGuest := f.connect(1)
	_, err = known.Login("a", secret)
	f.must(err)
	slow, slowGuest := f.connect(2)

	var flood []*guest
	for range 10 {
		_, g := f.connect(1)
		flood = append(flood, g)
	}
	for _, g := range flood[:7] {
		select {
		case <-g.closed:
		case <-f.ctx.Done():
			t.Fatal("an old stranger stays")
		}
	}
	for _, g := range append(flood[7:], knownGuest, slowGuest) {
		select {
		case <-g.closed:
			t.Fatal("the wrong connection was closed")
		default:
		}
	}
	_, err = slow.Login("a", secret)
	f.must(err)
	f.equal(f.x.gate.crowd.waiting, 3)
}

func TestConnectionsAreLimitedForAnAccountAndTheNode(t *testing.T) {
	f := start(t, "apps: {a: {}, b: {}, c: {}}")
	crowd := newCrowd(8)
	f.x.gate.crowd = crowd
	var callers []*Caller
	logIn := func(name string) error {
		secret, err := f.NewSecret(name, false)
		f.must(err)
		c, _ := f.connect(1)
		if _, err = c.Login(name, secret); err != nil {
			c.Leave()
			return err
		}
		callers = append(callers, c)
		_, err = c.Login(name, secret) // as HTTP does at each call
		return err
	}
	f.must(cmp.Or(logIn("a"), logIn("a")))
	f.refused(logIn("a"), fault.Unavailable)
	f.must(cmp.Or(logIn("b"), logIn("b")))
	f.refused(logIn("c"), fault.Unavailable)
	callers[0].Leave()
	f.must(cmp.Or(logIn("a"), logIn(config.Admin)))
	for _, c := range callers {
		c.Leave()
	}
	f.equal([]int{len(crowd.seated), len(crowd.accounts), len(crowd.strangers), crowd.waiting}, "[0 0 0 0]")

	ample := newCrowd(math.MaxInt32)
	f.equal([]int{ample.room, ample.lobby}, []int{maxConnections, maxStrangers})
}
