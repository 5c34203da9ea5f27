package exchange

import (
	"maps"
	"slices"

	"dxp/internal/auth"
)

// installKeys is install where only one account's ring has changed. It disturbs no other account's
// consumers or links, since a fleet is enrolled one key at a time. It is called with x.adminMu held.
func (x *Exchange) installKeys(account string, ring auth.Keyring) {
	a := *x.access.Load()
	a.keys = maps.Clone(a.keys)
	a.keys[account] = ring
	x.lock()
	defer x.unlock()
	x.access.Store(&a)
	for c := range x.consumers {
		if !c.forwards && c.session.name == account {
			if err := c.session.checkKey(&a); err != nil {
				c.end(err, false)
			}
		}
	}
	for _, node := range slices.Concat(a.state.Document().Apps[account].Gateways, []string{account}) {
		if l := x.links[a.net.below[node]]; l != nil {
			raise(l.wake)
		}
	}
}
