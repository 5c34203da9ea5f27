// Package link carries messages, configuration and status between a gateway and its parent. The
// exchange decides what crosses, and that it does so once; this package decides when, and how fast.
package link

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

const (
	// A gateway dials again after a wait that doubles between these two.
	firstRedial = 50 * time.Millisecond
	lastRedial  = 3 * time.Second
	// failureInterval is how often a link that stays down counts as having failed.
	failureInterval = 5 * time.Second
)

// Manager keeps a node's links.
type Manager struct {
	x   *exchange.Exchange
	log *slog.Logger

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
	// configured is closed once the node has a configuration.
	configured     chan struct{}
	markConfigured func()

	mu       sync.Mutex
	ends     map[string]*end // by link
	handlers map[string]handler
}

// end is what is known of the node at the far end of a link. It is guarded by Manager.mu.
type end struct {
	turn chan struct{} // held by the connection
	conn *connection   // nil while the link is down
	next *connection   // that waits for its turn
	seen sighting
	err  string
	// These are as they were last measured or reported.
	delay, skew time.Duration
	report      *pb.Report
	reported    time.Time
}

// New returns a manager that takes the links of gateways below. Dial adds the one to a parent.
func New(x *exchange.Exchange, log *slog.Logger) *Manager {
	m := &Manager{x: x, log: log, ends: map[string]*end{}, handlers: map[string]handler{}, configured: make(chan struct{})}
	m.life, m.end = context.WithCancel(context.Background())
	if m.markConfigured = sync.OnceFunc(func() { close(m.configured) }); len(x.Path()) > 0 {
		m.markConfigured()
	}
	m.running.Go(m.countFailures)
	return m
}

// Configured is closed once the node has a configuration, which a new gateway gets from its parent.
func (m *Manager) Configured() <-chan struct{} { return m.configured }

// Stop ends every link. Call it before the exchange is closed.
func (m *Manager) Stop() {
	m.mu.Lock()
	m.end()
	m.mu.Unlock()
	m.running.Wait()
}

func (m *Manager) endOf(link string) *end {
	if m.ends[link] == nil {
		m.ends[link] = &end{turn: make(chan struct{}, 1), seen: m.lastSighting(link)}
	}
	return m.ends[link]
}

// links returns the names of the links that the configuration gives this node.
func (m *Manager) links() (names []string) {
	doc, _ := m.x.Config()
	for name := range doc.Gateways {
		if name == m.x.Name() {
			names = append(names, config.Parent)
		} else if m.x.WayTo(name) == name {
			names = append(names, name)
		}
	}
	return names
}

func (m *Manager) countFailures() {
	tick := time.NewTicker(failureInterval)
	defer tick.Stop()
	for {
		select {
		case <-m.life.Done():
			return
		case <-tick.C:
		}
		for _, link := range m.links() {
			if m.connectionTo(link) == nil {
				m.x.LinkFailed(link)
			}
		}
	}
}

// connectionTo returns nil unless the other end has been heard lately.
func (m *Manager) connectionTo(link string) *connection {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.ends[link]; e != nil && e.conn != nil && e.conn.up.Load() && !e.conn.silent() {
		return e.conn
	}
	return nil
}

// Dial keeps the link to the parent up. It asks for the profile at each attempt, so that a new one
// takes effect by itself.
func (m *Manager) Dial(profile func() (client.Profile, error)) {
	m.running.Go(func() {
		var said string
		for wait := firstRedial; ; wait = min(2*wait, lastRedial) {
			began := time.Now()
			err := m.dialOnce(profile)
			if m.life.Err() != nil {
				return
			}
			if time.Since(began) > lastRedial {
				wait, said = firstRedial, ""
			}
			m.mu.Lock()
			m.endOf(config.Parent).err = err.Error()
			m.mu.Unlock()
			if said != err.Error() {
				said = err.Error()
				m.log.Warn("no link to the parent; collecting for later, and trying again", "error", err)
			}
			select {
			case <-m.life.Done():
				return
			case <-time.After(wait/2 + rand.N(wait/2)):
			}
		}
	})
}

func (m *Manager) dialOnce(load func() (client.Profile, error)) error {
	profile, err := load()
	if err != nil {
		return err
	}
	if profile.Name != m.x.Name() {
		return fault.New(fault.Invalid, "the parent's profile is now that of %s, and this gateway is %s", profile.Name, m.x.Name())
	}
	c, err := client.Dial(profile)
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }() // its stream has ended
	ctx, cancel := context.WithCancel(m.life)
	defer cancel()
	stream, err := pb.NewLinkClient(c.Conn()).Connect(ctx, grpc.MaxCallRecvMsgSize(wire.MaxRequest))
	if err == nil {
		err = m.run(stream, config.Parent, func(peer message.Incarnation) (*exchange.Link, error) { return m.x.ParentLink(peer), nil })
	}
	return wire.FromStatus(err)
}

// Serve runs the link of the gateway that has called.
func (m *Manager) Serve(session *exchange.Session, stream pb.Link_ConnectServer) error {
	if err := session.CheckGateway(); err != nil {
		return err
	}
	m.mu.Lock()
	stopping := m.life.Err() != nil
	if !stopping {
		m.running.Add(1)
		defer m.running.Done()
	}
	if m.mu.Unlock(); stopping {
		return errStopping
	}
	return m.run(stream, session.Name(), session.AcceptLink)
}

var (
	errStopping = fault.New(fault.Unavailable, "the node is stopping")
	errReplaced = fault.New(fault.Unavailable, "a newer connection has taken the link over")
)

// run returns when the connection has ended, and nothing uses its Link any more.
func (m *Manager) run(s stream, name string, open func(message.Incarnation) (*exchange.Link, error)) error {
	c := newConnection(m, s, name)
	defer c.fail(errStopping)
	if from, known := peer.FromContext(s.Context()); known {
		c.address = from.Addr.String()
	}
	if err := c.greet(); err != nil {
		return err
	}
	e, err := m.takeTurn(c)
	if err != nil {
		return err
	}
	defer func() { <-e.turn }()
	if c.link, err = open(c.peer); err == nil {
		err = c.run()
		c.link.Close()
	}
	if status.Code(err) == codes.Canceled {
		err = fault.New(fault.Unavailable, "the connection was lost")
	}
	m.mu.Lock()
	e.conn, e.err = nil, wire.FromStatus(err).Error()
	e.seen.At = c.lastHeard()
	seen := e.seen
	m.mu.Unlock()
	if c.up.Load() {
		m.saveSighting(name, seen)
		if m.life.Err() == nil {
			m.x.LinkFailed(name)
			m.log.Warn("link down", "link", name, "error", wire.FromStatus(err))
		}
	}
	return err
}

// takeTurn ends the link's earlier connection, and waits until that has let go.
func (m *Manager) takeTurn(c *connection) (*end, error) {
	m.mu.Lock()
	e := m.endOf(c.name)
	if old := e.conn; old != nil && old.peer != c.peer && !old.silent() {
		m.mu.Unlock()
		return nil, fault.New(fault.Conflict, "another installation of the gateway %s is connected, from %s: stop that one, or give this one an account of its own", c.name, old.address)
	}
	for _, earlier := range []*connection{e.conn, e.next} {
		if earlier != nil {
			earlier.fail(errReplaced)
		}
	}
	e.next = c
	m.mu.Unlock()
	select {
	case e.turn <- struct{}{}:
	case <-c.ctx.Done():
		return nil, context.Cause(c.ctx)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if e.conn, e.err, e.seen.Address = c, "", c.address; e.next == c {
		e.next = nil
	}
	return e, nil
}

// broken reports a frame that no node of this version would send.
func broken(what string) error {
	return fault.New(fault.Invalid, "the other node has broken the link's protocol: %s", what)
}
