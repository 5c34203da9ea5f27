package node

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"dxp/fault"
	"dxp/internal/cluster"
	"dxp/internal/exchange"
)

// MemberStatus describes one member of a cluster.
type MemberStatus struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	// Role is active, standby, witness, catching up, or away.
	Role string `json:"role"`
	// Behind is how many records of the journal it lacks.
	Behind   uint64 `json:"behind"`
	LeadsLog bool   `json:"leads_log"`
	Trouble  string `json:"trouble,omitempty"`
}

// The roles.
const (
	RoleActive     = "active"
	RoleStandby    = "standby"
	RoleAway       = "away"
	RoleWitness    = "witness"
	RoleCatchingUp = "catching up"
)

// Status describes the members as this one sees them.
func (m *Member) Status() []MemberStatus {
	var x *exchange.Exchange
	if n := m.Active(); n != nil {
		x = n.Exchange
	}
	roster, present := m.roster(x), append(m.cluster.Others(), m.cluster.Own())
	all := map[string]MemberStatus{}
	for _, peer := range m.options.Cluster.Others() {
		if len(roster) < cluster.Size {
			all[peer] = MemberStatus{Name: peer, Role: RoleAway}
		}
	}
	for name, member := range roster {
		all[name] = MemberStatus{Name: name, URL: member.URL, Role: RoleAway}
	}
	newest := slices.MaxFunc(present, func(a, b cluster.Presence) int { return cmp.Compare(a.Stored, b.Stored) })
	for _, p := range present {
		status := MemberStatus{Name: p.Name, URL: p.URL, Role: RoleCatchingUp, Behind: newest.Stored - p.Stored, LeadsLog: p.Leads, Trouble: p.Trouble}
		switch {
		case p.Active:
			status.Role, status.Behind = RoleActive, 0
		case p.Witness && p.KeepsUp(newest):
			status.Role = RoleWitness
		case p.Following && p.KeepsUp(newest) && p.Mirrors(newest.Stored):
			status.Role = RoleStandby
		}
		if p.LowDisk {
			status.Trouble = cmp.Or(p.Trouble, "its disk is full")
		}
		all[p.Name] = status
	}
	return slices.SortedFunc(maps.Values(all), func(a, b MemberStatus) int { return cmp.Compare(a.Name, b.Name) })
}

// switchPause lets the answer to a switch leave before the node stops.
const switchPause = 20 * time.Millisecond

// Switch has the active member hand over to another, or to the best one if to is "", and names that.
func (m *Member) Switch(to string) (string, error) {
	successor, err := m.successor(to)
	if err == nil {
		m.handOverSoon(successor)
	}
	return successor, err
}

// SwitchFor is Switch for an administrator. It is in the audit log before the node stops.
func (m *Member) SwitchFor(by *exchange.Session, to string) (successor string, err error) {
	if err = by.Require(exchange.Administer); err == nil {
		successor, err = m.successor(to)
	}
	if by.Record(&err, "cluster.switch", cmp.Or(successor, to)); err == nil {
		m.handOverSoon(successor)
	}
	return successor, err
}

func (m *Member) successor(to string) (string, error) {
	own := m.cluster.Own()
	fit := slices.DeleteFunc(m.cluster.Others(), func(p cluster.Presence) bool {
		return !p.CanTakeOver(own) || to != "" && to != p.Name && to != p.URL
	})
	switch {
	case to == own.Name || to == own.URL:
		return own.Name, nil
	case len(fit) == 0 && to != "":
		return "", fault.New(fault.Conflict, "%.200q is not a standby that keeps up: see 'dxp cluster status'", to)
	case len(fit) == 0:
		return "", fault.New(fault.Conflict, "no standby keeps up, so this member stays active: see 'dxp cluster status'")
	}
	return fit[max(0, slices.IndexFunc(fit, func(p cluster.Presence) bool { return !p.Leads }))].Name, nil
}

func (m *Member) handOverSoon(successor string) {
	if successor == m.cluster.Own().Name {
		return
	}
	time.AfterFunc(switchPause, func() {
		select {
		case m.switches <- successor:
		default:
		}
	})
}

func (m *Member) replace(ctx context.Context, x *exchange.Exchange, by *exchange.Session, name string) (err error) {
	defer by.Record(&err, "cluster.replace", name)
	if err := by.Require(exchange.Administer); err != nil {
		return err
	}
	gone, known := m.roster(x)[name]
	if !known {
		return fault.New(fault.NotFound, "the cluster has no member %.200q: 'dxp cluster status' lists them", name)
	}
	if err := m.cluster.Remove(ctx, gone); err != nil && fault.CodeOf(err) != fault.NotFound {
		return err
	}
	return m.storeRoster(ctx, x, name)
}
