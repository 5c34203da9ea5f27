package users

import (
	"maps"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/unicode/norm"

	"dxp/fault"
)

const (
	firstWait  = time.Second
	forgetAll  = time.Hour
	maxTallies = 50_000
)

// allowance is how many failures are free, and the longest wait after that.
type allowance struct {
	free    int
	longest time.Duration
}

// One address is slowed soon and much. A name is slowed late and little, from all addresses
// together, because anybody can do that to its owner.
var (
	perPair    = allowance{4, 15 * time.Minute}
	perAddress = allowance{30, 5 * time.Minute}
	perName    = allowance{30, 30 * time.Second}
)

type source struct{ name, address string }

type tally struct {
	failures    int
	last, until time.Time
}

// brake slows the guessing of passwords. Unlike a key, a password can be guessed, so during a wait
// even the right one is refused.
type brake struct {
	mu      sync.Mutex
	tallies map[source]tally
}

// attempt counts as a failure until succeeded is called, so that guesses at one moment gain nothing.
func (b *brake) attempt(now time.Time, name, from string) (succeeded func(), err error) {
	// A directory ignores case, width and spaces.
	name, from = hashOf(strings.Join(strings.Fields(strings.ToLower(norm.NFKC.String(name))), "")), network(from)
	pair, address, everywhere := source{name, from}, source{"", from}, source{name, ""}
	allowances := map[source]allowance{address: perAddress, everywhere: perName, pair: perPair}
	b.mu.Lock()
	defer b.mu.Unlock()
	var wait time.Duration
	for key := range allowances {
		wait = max(wait, b.tallies[key].until.Sub(now))
	}
	if wait > 0 {
		return nil, fault.New(fault.Unavailable, "too many sign-ins have failed: try again in %s", (wait + time.Second - 1).Truncate(time.Second))
	}
	b.makeRoom(now)
	before := b.tallies[address]
	for key, allowed := range allowances {
		t := b.tallies[key]
		if now.Sub(t.last) > forgetAll {
			t = tally{}
		}
		if t.failures, t.last = t.failures+1, now; t.failures > allowed.free {
			t.until = now.Add(min(firstWait<<min(t.failures-allowed.free-1, 20), allowed.longest))
		}
		b.tallies[key] = t
	}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.tallies, pair)
		delete(b.tallies, everywhere)
		before.failures = max(b.tallies[address].failures-1, 0)
		b.tallies[address] = before
	}, nil
}

func (b *brake) makeRoom(now time.Time) {
	if b.tallies == nil {
		b.tallies = map[source]tally{}
	}
	for age := forgetAll; len(b.tallies) >= maxTallies; age /= 2 {
		maps.DeleteFunc(b.tallies, func(_ source, t tally) bool { return age == 0 || now.Sub(t.last) >= age })
	}
}

// network returns what one client can be assumed to hold: an IPv4 address, or a /64.
func network(from string) string {
	client, err := netip.ParseAddrPort(from)
	if err != nil {
		return from
	}
	if address := client.Addr().Unmap(); address.Is4() {
		return address.String()
	}
	return netip.PrefixFrom(client.Addr().WithZone(""), 64).Masked().String()
}
