package exchange

import (
	"crypto/rand"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/message"
)

const (
	maxTemporariesPerApp = 20_000
	temporarySize        = 256 << 20
)

// Temporary is a queue or a topic that lasts until it is closed, and at most until the node
// stops. Anyone who knows its name may send to it; only the connection that made it may read it.
type Temporary struct {
	Destination message.Destination
	session     *Session
}

// CreateTemporary makes a destination of the kind message.TempQueue or message.TempTopic.
func (s *Session) CreateTemporary(kind message.DestinationKind) (*Temporary, error) {
	x := s.x
	if err := s.checkAccount(x.access.Load(), Operate); err != nil {
		return nil, err
	}
	t := &Temporary{Destination: message.Destination{Kind: kind, Name: rand.Text()}, session: s}
	if x.Gateway != "" {
		t.Destination.Name += "@" + x.Gateway // by which other nodes find it
	}
	if !t.Destination.Temporary() {
		return nil, fault.New(fault.Invalid, "%s is not a kind of temporary destination", kind)
	}
	if err := s.checkKey(x.access.Load()); err != nil {
		return nil, err
	}
	x.lock()
	defer x.unlock()
	if x.temporaryCount[s.name] >= maxTemporariesPerApp {
		return nil, fault.New(fault.TooLarge, "%s has %d temporary destinations, which is the limit: delete those that it is done with", s.name, maxTemporariesPerApp)
	}
	x.temporaries[t.Destination] = t
	x.temporaryCount[s.name]++
	if kind == message.TempQueue {
		x.configure(t.queue(), config.Queue{MaxSize: temporarySize})
	}
	return t, nil
}

func (t *Temporary) queue() string { return prefixTemporary + t.Destination.Name }

// Close deletes the destination with all that it holds, and ends its consumers.
func (t *Temporary) Close() {
	x := t.session.x
	x.lock()
	defer x.unlock()
	if x.temporaries[t.Destination] == nil {
		return
	}
	delete(x.temporaries, t.Destination)
	delete(x.routes, t.Destination)
	if x.temporaryCount[t.session.name]--; x.temporaryCount[t.session.name] == 0 {
		delete(x.temporaryCount, t.session.name)
	}
	for c := range x.consumers {
		if c.from == t.Destination {
			c.end(errTemporaryGone(t.Destination), false)
		}
	}
	x.deleteQueue(t.queue())
}

func errTemporaryGone(d message.Destination) error {
	return fault.New(fault.NotFound, "there is no %s: it has ended with the connection that made it", d)
}

// checkTemporaries is called with the broker locked.
func (x *Exchange) checkTemporaries(destinations []message.Destination) error {
	for _, d := range destinations {
		if d.Temporary() && x.temporaries[d] == nil && x.access.Load().net.linkFor(d) == "" {
			return errTemporaryGone(d)
		}
	}
	return nil
}
