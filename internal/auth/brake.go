package auth

import (
	"hash/maphash"
	"net/netip"
	"sync"
	"time"
)

const (
	// FreeFailures is how many failed logins are answered at once.
	FreeFailures = 3
	firstDelay   = 125 * time.Millisecond
	lastDelay    = 2 * time.Second
	// memory is how long after the last failure the earlier ones still count.
	memory  = 10 * time.Minute
	tallies = 2048
)

// Brake says how long the answer to a failed login must wait. It is never asked about a good one,
// so nobody can be locked out. Its size is fixed: names or addresses that hash alike share a count.
type Brake struct {
	mu                  sync.Mutex
	seed                maphash.Seed
	addresses, accounts [tallies]tally
}

type tally struct {
	count int32
	last  int64 // in seconds
}

// NewBrake returns a brake that knows of no failure.
func NewBrake() *Brake { return &Brake{seed: maphash.MakeSeed()} }

// Fail counts a failure against both the address and the account. It reports whether this is the
// first of a run to be slowed.
func (b *Brake) Fail(from netip.Addr, account string, now time.Time) (delay time.Duration, first bool) {
	if from.Is6() { // one machine has a whole network to choose from
		from = netip.PrefixFrom(from, 64).Masked().Addr()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	failures := max(b.addresses[maphash.Comparable(b.seed, from)%tallies].add(now), b.accounts[maphash.String(b.seed, account)%tallies].add(now))
	if failures <= FreeFailures {
		return 0, false
	}
	return min(firstDelay<<(failures-FreeFailures-1), lastDelay), failures == FreeFailures+1
}

func (t *tally) add(now time.Time) int32 {
	if now.Sub(time.Unix(t.last, 0)).Abs() > memory {
		t.count = 0
	}
	t.count, t.last = min(t.count+1, 20), now.Unix() // by then the delay has long stopped growing
	return t.count
}
