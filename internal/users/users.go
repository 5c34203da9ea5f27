// Package users signs people in: by password, by a one-time link, or through a directory. A
// sign-in is a token for a browser's cookie, which Resume turns into an exchange.Session with the
// user's rights. The users themselves, and what each role may do, are the exchange's.
//
// Wherever a call takes from, that is the client's address, as in http.Request.RemoteAddr.
package users

import (
	"sync"

	"golang.org/x/sync/semaphore"

	"dxp/fault"
	"dxp/internal/exchange"
	slow "dxp/internal/password"
)

// door is how the audit log names this way in.
const door = "portal"

// ErrSignedOut is what Resume, and the session that it gave, return once a sign-in has ended.
var ErrSignedOut = fault.New(fault.Unauthenticated, "you are not signed in, or your sign-in has ended: sign in again")

// ErrWrongPassword does not say whether the name is known.
var ErrWrongPassword = fault.New(fault.Unauthenticated, "the name or the password is wrong")

// Service signs people in to one node. It is safe for concurrent use, and needs no stopping.
type Service struct {
	x       *exchange.Exchange
	origin  string
	hasher  slow.Hasher
	waiting *semaphore.Weighted // checks of passwords that are in progress or in line
	brake   brake
	oidc    oidcState

	storing sync.Mutex // orders the changes of stored sign-ins; it is taken before mu
	mu      sync.Mutex
	grants  map[string]grant // by the hash of the token
}

// Open picks up the sign-ins that the node has stored. Browsers reach the node at origin.
func Open(x *exchange.Exchange, origin string) (*Service, error) {
	s := &Service{x: x, origin: origin, hasher: slow.NewHasher(), waiting: semaphore.NewWeighted(maxWaiting), oidc: newOIDCState()}
	return s, s.loadGrants()
}

// Origin returns the address at which a link starts, such as https://hub:8470.
func (s *Service) Origin() string { return s.origin }

// record notes a sign-in. A name that is no user's is left out, as it may be a misplaced password.
func (s *Service) record(outcome *error, name *string, from, by string) {
	who := *name
	if _, known := s.x.User(who); !known {
		who = ""
	}
	s.x.As(who).Through(door, from).Record(outcome, exchange.SignIn, "", "by", by)
}
