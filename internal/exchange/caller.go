package exchange

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/password"
)

// sweepInterval is how often open connections are looked over. One is cut at the second look that
// finds its login gone, so that it can hear why first.
const sweepInterval = 500 * time.Millisecond

// gate is what the exchange knows of those who connect.
type gate struct {
	brake   *auth.Brake
	crowd   *crowd
	hasher  password.Hasher
	site    atomic.Pointer[auth.Site]
	callers sync.Map // those that have logged in, as keys
}

// TrustSite lets the certificates of a site's authorities log in, as the account in their common name.
func (x *Exchange) TrustSite(site *auth.Site) { x.gate.site.Store(site) }

// Caller is a connection to any endpoint, and the one way to log in on it. It holds an account to
// its source addresses, slows failures, and closes the connection when its last login has ended.
type Caller struct {
	// Door names the endpoint in the audit log.
	Door string

	x       *Exchange
	conn    net.Conn
	address netip.Addr
	source  string // the address as text
	chain   []*x509.Certificate

	last   atomic.Pointer[visit]
	left   atomic.Bool
	doomed *visit // belongs to the sweep
}

// visit is a login that has succeeded. It holds until the access or the site changes, or its proof ends.
type visit struct {
	session *Session
	sshKey  ssh.PublicKey
	access  *access
	site    *auth.Site
	ends    time.Time
}

// NewCaller starts on a connection, which is nil if it is not known. Call Leave when that has ended.
func (x *Exchange) NewCaller(conn net.Conn) *Caller {
	c := &Caller{x: x, conn: conn}
	if conn != nil {
		if tcp, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
			c.locate(tcp.AddrPort().Addr())
		}
		x.gate.crowd.arrive(c)
	}
	return c
}

// RelayedCaller stands for a client of another member of the cluster, which has seen its address
// and its certificates, and slows its failures.
func (x *Exchange) RelayedCaller(door string, from netip.Addr, chain []*x509.Certificate) *Caller {
	c := &Caller{Door: door, x: x, chain: chain}
	c.locate(from)
	return c
}

func (c *Caller) locate(address netip.Addr) {
	c.address = address.Unmap().WithZone("")
	c.source = c.address.String()
}

// Present takes the client's certificate, if any, from TLS that has been set up on conn or below
// it. It must not be called during a login.
func (c *Caller) Present(conn net.Conn) {
	switch layer := conn.(type) {
	case *tls.Conn:
		c.chain = layer.ConnectionState().PeerCertificates
	case interface{ NetConn() net.Conn }:
		c.Present(layer.NetConn())
	}
}

// Claim returns the name in the client's certificate, or "" if there is none.
func (c *Caller) Claim() string {
	if len(c.chain) == 0 {
		return ""
	}
	return c.chain[0].Subject.CommonName
}

// Leave forgets the connection.
func (c *Caller) Leave() {
	c.left.Store(true)
	c.x.gate.callers.Delete(c)
	c.x.gate.crowd.leave(c)
}

// Login starts a session for an account. With no secret the client's certificate logs in, and the
// name may be left out too.
func (c *Caller) Login(name, secret string) (s *Session, err error) {
	if claim := c.Claim(); secret == "" && claim != "" && (name == "" || name == claim) {
		name = claim
		s, err = c.TryCertificate()
	} else {
		s, err = c.enter(&visit{session: c.session(name, &proof{key: auth.KeyOf(secret)})})
	}
	if err != nil {
		c.Refuse(name, err)
	}
	return s, err
}

// TryCertificate is Login where a client may have shown a certificate that is meant for others.
// So a failure is not held against it.
func (c *Caller) TryCertificate() (*Session, error) {
	if c.Claim() == "" {
		return nil, errUnknownCertificate
	}
	// A connection goes on with the certificate that it began with, also once that is renewed.
	if v := c.last.Load(); v != nil && v.session.proof != nil && v.session.proof.certified {
		if c.holds(v) {
			return v.session, nil
		}
		return c.enter(&visit{session: v.session})
	}
	x, leaf := c.x, c.chain[0]
	p := &proof{key: auth.KeyOfPublic(leaf.RawSubjectPublicKeyInfo), certified: true}
	// TLS has shown that the client has the private key, so one that is on the ring needs no signature.
	entry, known := x.access.Load().keys[c.Claim()].Find(p.key)
	if p.site = entry.Kind != auth.Certificate; !p.site {
		p.public = leaf.RawSubjectPublicKeyInfo
	}
	if x.Now().After(leaf.NotAfter) && (known || x.gate.site.Load() == nil) {
		return nil, errEnded(auth.Certificate, c.Claim(), leaf.NotAfter)
	}
	return c.enter(&visit{session: c.session(c.Claim(), p)})
}

// TrySSHKey starts a session for an app that lists a public key. The client must prove that it has
// the private one. It offers each key that it has, so a failure is not held against it.
func (c *Caller) TrySSHKey(name string, key ssh.PublicKey) (*Session, error) {
	return c.enter(&visit{session: c.session(name, nil), sshKey: key})
}

// CheckSource refuses an account that may not connect from the caller's address.
func (c *Caller) CheckSource(name string) error {
	if c.x.access.Load().state.Document().NetworksOf(name).Admit(c.address) {
		return nil
	}
	return fault.New(fault.Unauthenticated, "%s may not connect from %s: add that address to its from list on the hub", name, c.address)
}

// Refuse holds up the answer to a failed login, the longer the more there have been.
func (c *Caller) Refuse(name string, why error) {
	if !c.address.IsValid() || fault.CodeOf(why) == fault.Unavailable { // that login was right, and found no room
		return
	}
	if c.recordLogin(name, why); c.conn == nil {
		return
	}
	delay, first := c.x.gate.brake.Fail(c.address, name, c.x.Now())
	if first {
		c.x.Log.Warn("logins keep failing, and are slowed", "account", fmt.Sprintf("%.100s", name), "from", c.address, "error", why)
	}
	select {
	case <-time.After(delay):
	case <-c.x.Done():
	}
}

func (c *Caller) session(name string, p *proof) *Session {
	return &Session{x: c.x, name: name, proof: p, door: c.Door, address: c.source}
}

func (c *Caller) enter(v *visit) (*Session, error) {
	if err := c.check(v); err != nil {
		return nil, err
	}
	if c.last.Load() == nil && c.conn != nil {
		if err := c.x.gate.crowd.seat(c, v.session.name); err != nil {
			return nil, err
		}
	}
	if c.last.Swap(v) == nil && c.conn != nil {
		if c.x.gate.callers.Store(c, nil); c.left.Load() {
			c.Leave()
		}
	}
	c.recordLogin(v.session.name, nil)
	return v.session, nil
}

// check notes in v how long its answer holds.
func (c *Caller) check(v *visit) (err error) {
	x, s := c.x, v.session
	v.access, v.site = x.access.Load(), x.gate.site.Load()
	if v.sshKey != nil && (!v.access.welcomes(x.Name(), s.name) || !v.access.state.Document().Apps[s.name].Files.HasSSHKey(v.sshKey)) {
		return errUnauthenticated
	}
	if v.ends, err = s.validUntil(v.access); err != nil {
		return err
	}
	if s.proof != nil && s.proof.site {
		if _, isUser := v.access.users[s.name]; v.site == nil || isUser {
			return errUnknownCertificate
		}
		if v.ends, err = v.site.Verify(c.chain, x.Now()); err != nil {
			return fault.New(fault.Unauthenticated, "the node does not know this certificate, and --client-ca does not vouch for it: %v", err)
		}
	}
	return c.CheckSource(s.name)
}

func (c *Caller) holds(v *visit) bool {
	return v.access == c.x.access.Load() && v.site == c.x.gate.site.Load() && (v.ends.IsZero() || c.x.Now().Before(v.ends))
}

// sweepCallers closes the connections whose login has ended, idle or not.
func (x *Exchange) sweepCallers(ctx context.Context) {
	tick := time.NewTicker(sweepInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		for caller := range x.gate.callers.Range {
			caller.(*Caller).lookOver()
		}
	}
}

func (c *Caller) lookOver() {
	v := c.last.Load()
	if c.holds(v) {
		return
	}
	again := &visit{session: v.session, sshKey: v.sshKey}
	switch err := c.check(again); {
	case err == nil:
		c.last.CompareAndSwap(v, again)
	case c.doomed != v:
		c.doomed = v
	default:
		c.x.Log.Info("closing a connection whose login has ended", "account", v.session.name, "from", c.address, "cause", err)
		c.Leave()
		go func() { _ = c.conn.Close() }() // the farewell of TLS may wait for a client that does not read
	}
}
