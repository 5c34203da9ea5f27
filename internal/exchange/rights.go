package exchange

import (
	"strings"

	"dxp/fault"
	"dxp/internal/config"
)

// Right is what an operation asks of a user. An app has none: it has its lists. Rights combine with |.
type Right int

// The rights.
const (
	View       Right = 1 << iota // see the node's state and configuration, without the contents of messages
	Operate                      // send, pause, purge, move, retry, drop, reload, publish, back up, and read logs
	Administer                   // change the configuration, keys, users and the cluster, and read the audit log
	ReadBodies                   // read the contents of messages, kept files and rejected rows
)

// Rights returns all that the user may do.
func (u User) Rights() (rights Right) {
	switch u.Role {
	case config.Viewer:
		rights = View
	case config.Operator:
		rights = View | Operate
	case config.Administrator:
		rights = View | Operate | Administer
	}
	if u.Bodies {
		rights |= ReadBodies
	}
	return rights
}

// userIn returns the session's user, if it is not an app's.
func (s *Session) userIn(a *access) (User, bool) {
	u, is := a.users[s.name]
	return u, is && (s.name == config.Admin || s.rights == nil && s.came == nil)
}

// User returns the session's user, if it is not an app's.
func (s *Session) User() (User, bool) {
	u, is := s.userIn(s.x.access.Load())
	return u.public(), is
}

func (s *Session) has(a *access, rights Right) bool {
	u, is := s.userIn(a)
	return is && u.Rights()&rights == rights
}

// Can reports whether the account has all of the rights now.
func (s *Session) Can(rights Right) bool { return s.Require(rights) == nil }

// Require refuses an account that lacks one of the rights.
func (s *Session) Require(rights Right) error {
	a := s.x.access.Load()
	if err := s.checkKey(a); err != nil {
		return err
	}
	return s.lacking(a, rights)
}

func (s *Session) lacking(a *access, rights Right) error {
	u, isUser := s.userIn(a)
	switch missing := rights &^ u.Rights(); {
	case !isUser:
		return fault.New(fault.Forbidden, "%s may not administer the node: use a user's profile, or admin.json in its data folder", s.name)
	case missing&Administer != 0:
		return fault.New(fault.Forbidden, "%s has the role %s, and this takes an administrator: ask one", s.name, u.Role)
	case missing&Operate != 0:
		return fault.New(fault.Forbidden, "%s has the role %s, and this takes an operator: ask an administrator for that role", s.name, u.Role)
	case missing != 0:
		return fault.New(fault.Forbidden, "%s may not read the bodies of messages: ask an administrator for that right", s.name)
	}
	return nil
}

// checkAccount is Require for a user, and only checks the key of an app.
func (s *Session) checkAccount(a *access, rights Right) error {
	err := s.checkKey(a)
	if _, isUser := s.userIn(a); err == nil && isUser {
		return s.lacking(a, rights)
	}
	return err
}

// AsUser returns the session of a user who has signed in by other means than a key. It works
// while live returns nil, which must not call the session or wait.
func (x *Exchange) AsUser(name string, live func() error) *Session {
	return &Session{x: x, name: name, live: live}
}

// checkUser refuses a user who is disabled, or whose sign-in has ended.
func (s *Session) checkUser(a *access) error {
	u, known := a.users[s.name]
	if u.Disabled || s.live != nil && !known {
		return errUnauthenticated
	} else if s.live != nil {
		return s.live()
	}
	return nil
}

// Reason returns why a message has failed, as the account may read it. What follows the first colon
// can quote the body, so a user needs the right to read that.
func (s *Session) Reason(text string) string {
	if u, isUser := s.User(); isUser && !u.Bodies {
		if start, _, more := strings.Cut(text, ":"); more {
			return start + ": … (the rest takes the right to read bodies)"
		}
	}
	return text
}
