package node

import (
	"net/http"

	"dxp/client"
	"dxp/internal/exchange"
	"dxp/internal/overview"
	"dxp/internal/portal"
)

// servePortal serves the pages for people at the root.
func (n *Node) servePortal(routes *http.ServeMux, parts overview.Parts, reach func() client.Profile) {
	server := &portal.Server{Parts: parts, Alerts: n.Alerts, Kept: parts.Archive, Links: n.Links, Recent: n.recent, Reach: reach, Log: n.log}
	server.Backup, server.Registry = n.Backup, n.Registry
	if n.Member != nil {
		server.Members, server.Switch = n.Member.forPortal, n.Member.switchFor
	}
	server.Mount(routes)
	n.onStop(server.Stop)
}

func (m *Member) forPortal() (members []portal.Member) {
	for _, status := range m.Status() {
		members = append(members, portal.Member(status))
	}
	return members
}

func (m *Member) switchFor(session *exchange.Session, to string) (err error) {
	_, err = m.SwitchFor(session, to)
	return err
}
