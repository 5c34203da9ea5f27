package exchange

import (
	"sync"
	"time"

	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/config"
	"dxp/message"
)

// Session is an account's way into the exchange. Its rights are checked at every call, so a
// change of configuration or a revoked key takes effect on open connections too.
type Session struct {
	x     *Exchange
	name  string
	proof *proof // nil inside the node
	// rights replace the configuration's lists for a part of the node that acts as an app.
	rights *config.App
	came   *came // set for the sender of messages that another node has passed on

	live func() error // set for a user who has signed in without a key

	connection, clientID string
	door, address        string // for the audit log
	traceContext         message.TraceContext
}

// proof is what an account has logged in with.
type proof struct {
	key       auth.Key
	certified bool
	imported  bool   // a password
	site      bool   // the certificate is not on the ring, and a site's CA must vouch for it
	public    []byte // the key of one that is on the ring
}

var (
	errUnauthenticated    = fault.New(fault.Unauthenticated, "the node does not know this name and secret: make a new profile on the hub with 'dxp key NAME'; a gateway admits only the apps that list it")
	errUnknownCertificate = fault.New(fault.Unauthenticated, "the node does not know this certificate, or it was revoked: enrol again with a token from 'dxp token NAME' on the hub; a gateway admits only the apps that list it")
)

func errEnded(kind auth.Kind, name string, at time.Time) error {
	step := "make a new profile on the hub with 'dxp key NAME'"
	if kind == auth.Certificate {
		step = "enrol again with a token from 'dxp token NAME' on the hub"
	}
	return fault.New(fault.Unauthenticated, "this %s of %.200s expired at %s: %s", kind, name, showTime(at), step)
}

// Login checks a secret that has come over no connection. An endpoint logs in through a Caller.
func (x *Exchange) Login(name, secret string) (*Session, error) {
	return x.NewCaller(nil).Login(name, secret)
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
	_, err := s.validUntil(a)
	return err
}

// validUntil returns the zero time if the session has no end.
func (s *Session) validUntil(a *access) (ends time.Time, err error) {
	p := s.proof
	if p == nil {
		return ends, s.checkUser(a)
	}
	ring, known := a.keys[s.name]
	entry, found := ring.Find(p.key)
	kind, refusal := auth.Secret, errUnauthenticated
	if p.certified {
		kind, refusal = auth.Certificate, errUnknownCertificate
	} else if p.imported {
		kind = auth.Password
	}
	switch {
	// A gateway also has the keys of the apps below it, to pass them on.
	case !known || s.x.Gateway != "" && s.name != config.Admin && !a.welcomes(s.x.Gateway, s.name):
		return ends, refusal
	case p.site && !found:
		return ends, nil
	case p.site || entry.Kind != kind:
		return ends, refusal
	case !entry.Ends.IsZero() && entry.Ended(s.x.Now()):
		return ends, errEnded(kind, s.name, entry.Ends)
	}
	return entry.Ends, s.checkUser(a)
}

// welcomes leaves out the users of a gateway, such as its administrator, of whom the hub knows nothing.
func (a *access) welcomes(node, account string) bool {
	_, isUser := a.users[account]
	return node == config.Hub && isUser || a.state.Document().Welcomes(node, account)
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
