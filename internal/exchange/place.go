package exchange

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/config"
	"dxp/internal/journal"
	"dxp/message"
)

// MaxPart bounds what Part returns.
const MaxPart = 2 * journal.MaxAppend

// part is all that a parent tells a gateway.
type part struct {
	Place  place                   `json:"place"`
	Config json.RawMessage         `json:"config"`
	Keys   map[string]auth.Keyring `json:"keys"`
}

// loadPlace also keeps a hub's data folder from being taken for a gateway's, and the other way round.
func (x *Exchange) loadPlace() (at place, err error) {
	if text := x.setting(settingPlace); text != nil {
		if err := json.Unmarshal(text, &at); err != nil {
			return at, fmt.Errorf("read the node's place among the others: %w", err)
		}
	}
	switch n := len(at.Path); {
	case n > 0 && at.Path[n-1] != x.Gateway:
		return at, fmt.Errorf("the data folder %s belongs to the gateway %s: give --parent that gateway's profile, or choose another folder with --data", x.Dir, at.Path[n-1])
	case n == 0 && x.Gateway != "" && x.setting(settingConfig) != nil:
		return at, fmt.Errorf("the data folder %s belongs to a hub, whose configuration a parent would replace: choose another folder with --data", x.Dir)
	}
	return at, nil
}

func (at place) marshal() []byte {
	text, _ := json.Marshal(at) // strings always marshal
	return text
}

// requireHub refuses what only the hub decides.
func (x *Exchange) requireHub(what string) error {
	if x.Gateway == "" {
		return nil
	}
	return fault.New(fault.Forbidden, "%s is a gateway, and gets its %s from the hub: do this there", x.Gateway, what)
}

// Part returns what a child is to install, or nil if that is as it was the last time. It fails once
// the child may no longer be connected. It is for one goroutine.
func (l *Link) Part() ([]byte, error) {
	a := l.x.access.Load()
	if l.account == nil || a == l.partOf {
		return nil, nil
	}
	if err := l.account.CheckGateway(); err != nil {
		return nil, err
	}
	n, before := a.net, l.partOf
	state := n.partOf(l.Name)
	doc := state.Document()
	p := part{Keys: map[string]auth.Keyring{}}
	same := before != nil && before.net == n
	for _, account := range slices.Concat(slices.Collect(maps.Keys(doc.Apps)), slices.Collect(maps.Keys(doc.Gateways))) {
		if same = same && slices.Equal(before.keys[account], a.keys[account]); len(a.keys[account]) > 0 && account != l.Name {
			p.Keys[account] = a.keys[account]
		}
	}
	if l.partOf = a; same {
		return nil, nil
	}
	p.Place = place{Path: append(slices.Clone(l.x.Path()), l.Name), Seats: map[string]string{}, Former: map[string][]string{}, Receivers: map[string][]string{}}
	for name := range doc.Types {
		for _, r := range n.receivers[name] {
			p.Place.Receivers[name] = append(p.Place.Receivers[name], r.app)
			if _, own := doc.Apps[r.app]; own {
				p.Place.Seats[requestQueue(r.app, name)] = n.seatOf(r.app, name)
			}
		}
	}
	for queue, nodes := range n.Former {
		if n.livedBehind(l.Name, queue) {
			p.Place.Former[queue] = nodes
		}
	}
	var err error
	if p.Config, err = state.Marshal(); err != nil {
		return nil, err
	}
	text, err := json.Marshal(p)
	if sum := sha256.Sum256(text); err == nil && sum != l.partSum {
		l.partSum = sum
		return text, nil
	}
	return nil, err
}

// InstallPart makes what the parent's Part gave this gateway's configuration.
func (l *Link) InstallPart(text []byte) error {
	x := l.x
	var p part
	if err := json.Unmarshal(text, &p); err != nil || l.account != nil || len(p.Config) > journal.MaxAppend {
		return fault.New(fault.Invalid, "the configuration that came over the link cannot be used")
	}
	if path := p.Place.Path; slices.Index(path, x.Gateway) != len(path)-1 || len(path) < 2 {
		return fault.New(fault.Conflict, "the path from the hub, %s, is a loop or is another node's: check the address that --parent gives", strings.Join(path, " → "))
	}
	state, err := config.UnmarshalState(p.Config)
	if err != nil {
		return err
	}
	x.adminMu.Lock()
	defer x.adminMu.Unlock()
	old := x.access.Load()
	changed := old.changed
	if !slices.Equal(x.setting(settingConfig), p.Config) {
		changed = make(chan struct{})
	} else {
		state = old.state
	}
	written := make(barrier)
	x.lock()
	x.journal.Atomically(func() {
		for account, ring := range old.keys {
			if _, stays := p.Keys[account]; !stays && len(ring) > 0 && account != config.Admin {
				x.broker.Set(settingKeys+account, nil)
			}
		}
		for account, ring := range p.Keys {
			if !slices.Equal(old.keys[account], ring) && account != config.Admin {
				x.broker.Set(settingKeys+account, ring)
			}
		}
		if x.broker.Set(settingPlace, p.Place.marshal()); changed != old.changed {
			x.broker.Set(settingConfig, p.Config)
		}
		x.flush()
	}, written)
	x.unlock()
	if err := x.await(context.Background(), written); err != nil {
		return err
	}
	x.install(state, p.Place, changed)
	if changed != old.changed {
		x.Log.Info("configuration received", "path", strings.Join(p.Place.Path, " → "))
	}
	return nil
}

// withFormer returns the place after a queue has left a node.
func (at place) withFormer(queue, node string) place {
	if node != config.Hub && !slices.Contains(at.Former[queue], node) {
		former := maps.Collect(maps.All(at.Former))
		former[queue] = append(slices.Clone(former[queue]), node)
		at.Former = former
	}
	return at
}

// placeAfter returns the hub's place once another configuration is applied.
func (n *network) placeAfter(next config.State) place {
	at, old, doc := n.place, n.state.Document(), next.Document()
	if !n.linked() {
		return at
	}
	for queue := range old.AllReadable() {
		if _, stays := doc.Readable(queue); stays && old.HomeOf(queue) != doc.HomeOf(queue) {
			at = at.withFormer(queue, old.HomeOf(queue))
		}
	}
	after := &network{place: at, state: next}
	for name, receivers := range n.receivers {
		for _, r := range receivers {
			if seat := n.seatOf(r.app, name); seat != after.seatOf(r.app, name) {
				at = at.withFormer(requestQueue(r.app, name), seat)
			}
		}
	}
	return at.withoutGone(doc)
}

// withoutGone keeps a new gateway from inheriting what another of its name could hand back.
func (at place) withoutGone(doc *config.Document) place {
	at.Former = maps.Clone(at.Former)
	for queue, nodes := range at.Former {
		at.Former[queue] = slices.DeleteFunc(slices.Clone(nodes), func(node string) bool {
			_, stays := doc.Gateways[node]
			return !stays
		})
	}
	maps.DeleteFunc(at.Former, func(_ string, nodes []string) bool { return len(nodes) == 0 })
	return at
}

// reseat moves an app's requests to where it takes them, unless it also does where they are.
func (x *Exchange) reseat() error {
	if x.Gateway != "" || !x.access.Load().net.linked() {
		return nil
	}
	x.adminMu.Lock()
	defer x.adminMu.Unlock()
	a := x.access.Load()
	x.mu.Lock()
	attended := x.wholeDemand().Attended
	x.mu.Unlock()
	slices.SortFunc(attended, func(a, b seat) int { return cmp.Compare(a.Node, b.Node) })
	at, moves := a.net.place, map[string]string{}
	for _, s := range attended {
		app, now := a.state.Document().Apps[s.App], a.net.seatOf(s.App, s.Type)
		allowed := app.AdmittedAt(s.Node) && app.MayReceive(message.Destination{Kind: message.Type, Name: s.Type}) && a.types[s.Type] != nil
		if queue := requestQueue(s.App, s.Type); allowed && now != s.Node && !slices.Contains(attended, seat{s.App, s.Type, now}) {
			moves[queue], at = s.Node, at.withFormer(queue, now)
		}
	}
	if len(moves) == 0 {
		return nil
	}
	at.Seats = maps.Collect(maps.All(at.Seats))
	maps.Copy(at.Seats, moves)
	if err := x.commit(context.Background(), func() { x.broker.Set(settingPlace, at.marshal()) }); err != nil {
		return err
	}
	x.install(a.state, at, a.changed)
	return nil
}

// checkNoLinkDropped refuses to take a gateway away from the hub while messages wait for it.
func (x *Exchange) checkNoLinkDropped(next *config.Document) error {
	for _, child := range x.access.Load().net.children {
		_, stays := next.Gateways[child]
		if backlog := x.Backlog(child); (!stays || next.ParentOf(child) != config.Hub) && backlog.Messages+backlog.Dead > 0 {
			return fault.New(fault.Conflict, "%d messages and %d dead letters wait for the gateway %s, so nothing was applied: let them cross, or purge and drop those of the queue %s",
				backlog.Messages, backlog.Dead, child, linkQueue(child))
		}
	}
	return nil
}
