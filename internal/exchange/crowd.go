package exchange

import (
	"net"
	"net/netip"
	"slices"
	"sync"

	"dxp/fault"
	"dxp/internal/config"
)

const (
	// maxConnections are those that have logged in. One account may have half of them.
	maxConnections = 200_000
	// maxStrangers are those that have not.
	maxStrangers = 10_000
	// maxConsumersPerApp is more than its subscriptions and its leases together.
	maxConsumersPerApp = 50_000
)

// crowd rations connections, so that they leave the process a quarter of its files for its data.
type crowd struct {
	room, lobby int // for those that have logged in, and for strangers

	mu        sync.Mutex
	strangers map[netip.Addr][]*Caller // oldest first
	waiting   int
	accounts  map[string]int
	seated    map[*Caller]string
}

func newCrowd(files int) *crowd {
	return &crowd{
		room: min(maxConnections, files/2), lobby: min(maxStrangers, files/4),
		strangers: map[netip.Addr][]*Caller{}, accounts: map[string]int{}, seated: map[*Caller]string{},
	}
}

// Greet counts a connection as a stranger's during a handshake that comes before its Caller.
func (x *Exchange) Greet(conn net.Conn) (done func()) { return x.NewCaller(conn).Leave }

// arrive makes room by closing the oldest stranger of the address that has most. To refuse the
// newest would let a flood of silent connections lock everybody out.
func (r *crowd) arrive(c *Caller) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting >= r.lobby {
		var most []*Caller
		for _, some := range r.strangers {
			if len(some) > len(most) {
				most = some
			}
		}
		oldest := most[0]
		r.forgetStranger(oldest)
		go func() { _ = oldest.conn.Close() }() // the farewell of TLS may wait for a client that does not read
	}
	r.strangers[c.address] = append(r.strangers[c.address], c)
	r.waiting++
}

func (r *crowd) forgetStranger(c *Caller) {
	some := r.strangers[c.address]
	i := slices.Index(some, c)
	if i < 0 {
		return
	}
	if r.waiting--; len(some) == 1 {
		delete(r.strangers, c.address)
	} else {
		r.strangers[c.address] = slices.Delete(some, i, i+1)
	}
}

// seat counts a connection for the first account that logs in on it. The administrator always gets in.
func (r *crowd) seat(c *Caller, account string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch _, seated := r.seated[c]; {
	case seated || c.left.Load():
		return nil
	case account == config.Admin:
	case r.accounts[account] >= r.room/2:
		return fault.New(fault.Unavailable, "%s has %d connections, which is the limit: close some, or raise the node's limit of open files", account, r.room/2)
	case len(r.seated) >= r.room:
		return fault.New(fault.Unavailable, "the node has %d connections, which is the limit: close some, or raise its limit of open files", r.room)
	}
	r.forgetStranger(c)
	r.seated[c] = account
	r.accounts[account]++
	return nil
}

func (r *crowd) leave(c *Caller) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if account, seated := r.seated[c]; seated {
		delete(r.seated, c)
		count(r.accounts, account, -1)
	} else {
		r.forgetStranger(c)
	}
}

// checkConsumers is called with the broker locked.
func (s *Session) checkConsumers() error {
	if s.x.consumerCount[s.name] >= maxConsumersPerApp {
		return fault.New(fault.TooLarge, "%s has %d consumers, which is the limit: close those that it is done with", s.name, maxConsumersPerApp)
	}
	return nil
}
