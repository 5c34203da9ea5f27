package nodetest

import (
	"testing"
	"time"
)

// patience ends a wait that would otherwise hang. No test comes near it when it passes.
const patience = time.Minute

// Await polls for a state that has no event of its own.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()
	for limit := time.After(patience); !done(); {
		select {
		case <-tick.C:
		case <-limit:
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
