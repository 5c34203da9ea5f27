package node

import (
	"dxp/internal/alert"
	"dxp/internal/auth"
	"dxp/internal/metrics"
	"dxp/internal/overview"
	"dxp/internal/registry"
)

// startAlerts also makes the source of the metrics, which reads the same parts.
func (n *Node) startAlerts(parts overview.Parts) {
	sources := alert.Sources{Parts: parts, Links: n.Links, Members: n.members, Certificates: n.certificates}
	n.Alerts = alert.Start(sources, n.log)
	n.Metrics = &metrics.Source{Sources: sources, Alerts: n.Alerts, Started: n.Exchange.Now()}
}

func (n *Node) members() (members []alert.Member) {
	if n.Member == nil {
		return nil
	}
	for _, m := range n.Member.Status() {
		sound := m.Role != RoleAway && m.Role != RoleCatchingUp && m.Trouble == ""
		members = append(members, alert.Member{Name: m.Name, Role: m.Role, Standby: m.Role == RoleStandby, Sound: sound, Behind: m.Behind, Trouble: m.Trouble})
	}
	return members
}

// certificates has each node answer for its own, and the hub for those of accounts too. A node needs
// all of its chain, and an account only one of its certificates.
func (n *Node) certificates() map[string]alert.Term {
	x := n.Exchange
	items, _ := n.Registry.List(x.System(), "") // the node itself is never refused
	terms := map[string]alert.Term{}
	for _, item := range items {
		ofNode := item.Name == x.Name() && (item.Kind == registry.KindServer || item.Kind == registry.KindAuthority)
		ofAccount := x.Gateway == "" && item.Kind == auth.Certificate.String() && item.State != registry.Revoked
		whose := item.Name + "/" + item.Kind
		if other, seen := terms[whose]; ofNode && (!seen || item.Ends.Before(other.Ends)) || ofAccount && item.Ends.After(other.Ends) {
			terms[whose] = alert.Term{Ends: item.Ends, Due: item.State != registry.Valid}
		}
	}
	return terms
}
