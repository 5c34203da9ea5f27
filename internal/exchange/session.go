package exchange

import (
	"crypto/x509"
	"sync"

	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/config"
)

// Session is an account's way into the exchange. Its rights are checked at every call, so a
// change of configuration or a revoked key takes effect on open connections too.
type Session struct {
	x    *Exchange
	name string
	key  *auth.Key // nil inside the node
	// rights replace the configuration's lists for a part of the node that acts as an app.
	rights *config.App
	came   *came // set for the sender of messages that another node has passed on

	live func() error // set for a user who has signed in without a key

	connection, clientID string
	door, address        string // for the audit log
}

var errUnauthenticated = fault.New(fault.Unauthenticated, "the node does not know this name and secret: make a new profile on the hub with 'dxp key NAME'; a gateway admits only the apps that list it")

// Login starts a session for an app or the administrator.
func (x *Exchange) Login(name, secret string) (*Session, error) {
	return x.login(name, auth.KeyOf(secret))
}

// LoginByCertificate starts a session for the account that a certificate was issued to. The
// client must have proved that it has the private key.
func (x *Exchange) LoginByCertificate(certificate *x509.Certificate) (*Session, error) {
	return x.login(certificate.Subject.CommonName, auth.KeyOfCertificate(certificate.Raw))
}

func (x *Exchange) login(name string, key auth.Key) (*Session, error) {
	s := &Session{x: x, name: name, key: &key}
	if err := s.checkKey(x.access.Load()); err != nil {
		return nil, err
	}
	return s, nil
}

// System returns a session with every right, for the node's own workers.
func (x *Exchange) System() *Session { return &Session{x: x, name: config.Admin} }

// Local returns a session for a part of the node that sends under a name of its own.
func (x *Exchange) Local(name string, rights config.App) *Session {
	return &Session{x: x, name: name, rights: &rights}
}

// As returns a session with the rights of an app, for a worker that stands in for it.
func (x *Exchange) As(app string) *Session { return &Session{x: x, name: app} }

// Name returns the account's name.
func (s *Session) Name() string { return s.name }

func (s *Session) checkKey(a *access) error {
	if s.key != nil && !a.keys[s.name].Has(*s.key) {
		return errUnauthenticated
	}
	// A gateway also has the keys of the apps below it, to pass them on.
	if s.key != nil && s.x.Gateway != "" && s.name != config.Admin && a.net.below[s.name] != s.name && !a.state.Document().Apps[s.name].AdmittedAt(s.x.Gateway) {
		return errUnauthenticated
	}
	return s.checkUser(a)
}

// RequireAdmin is Require(Administer).
func (s *Session) RequireAdmin() error { return s.Require(Administer) }

// OnConnection returns the session as it is on one client's connection. That matters to no-local
// subscriptions and to temporary destinations. The id is one that nobody else could guess.
func (s *Session) OnConnection(id string) *Session {
	on := *s
	on.connection = id
	return &on
}

type clientKey struct{ app, id string }

// Identify gives a session that nothing uses yet the client id that its subscriptions go under.
// If sole, no other connection of the app may claim that id until release is called.
func (s *Session) Identify(clientID string, sole bool) (release func(), err error) {
	if err := checkLabel("client id", clientID); err != nil {
		return nil, err
	}
	x, key := s.x, clientKey{s.name, clientID}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.clients[key] {
		return nil, fault.New(fault.Conflict, "another connection has the client id %q", clientID)
	}
	if s.clientID = clientID; !sole {
		return func() {}, nil
	}
	x.clients[key] = true
	return sync.OnceFunc(func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		delete(x.clients, key)
	}), nil
}
