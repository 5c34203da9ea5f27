package exchange

import (
	"sync"
	"time"
)

// A command or a script logs in at each call, so a user's key is recorded once in keyLoginInterval
// for each door and address. An app's is not: that is traffic, which the trace follows.
const (
	keyLoginInterval = time.Hour
	maxKeyLogins     = 10_000
)

type keyLogin struct{ name, door, address string }

// keyLogins are those that the audit log has lately recorded.
type keyLogins struct {
	mu   sync.Mutex
	seen map[keyLogin]time.Time
}

func (l *keyLogins) isNew(login keyLogin, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.seen[login]) < keyLoginInterval {
		return false
	}
	if l.seen == nil || len(l.seen) >= maxKeyLogins {
		l.seen = map[keyLogin]time.Time{}
	}
	l.seen[login] = now
	return true
}

// recordLogin leaves out a name that is no account's, as it may be a misplaced secret.
func (c *Caller) recordLogin(name string, outcome error) {
	x, a := c.x, c.x.access.Load()
	if _, isUser := a.users[name]; !c.address.IsValid() || outcome == nil && (!isUser || !x.audit.logins.isNew(keyLogin{name, c.Door, c.source}, x.Now())) {
		return
	}
	if _, known := a.keys[name]; !known {
		name, outcome = "", errUnauthenticated
	}
	c.session(name, nil).Record(&outcome, SignIn, "", "by", "key")
}
