package nodetest

import (
	"bytes"
	"net/url"
	"path/filepath"
	"testing"

	"dxp/client"
	"dxp/internal/disk"
	"dxp/internal/nettest"
	"dxp/internal/node"
)

// Gateway is a node below a hub, with a line to its parent that a test can cut.
type Gateway struct {
	*Node
	Line *nettest.Proxy
	hub  *Node
}

// StartGateway starts a gateway of the hub's configuration, and returns once it has its part.
func (n *Node) StartGateway(t testing.TB, name string, parent *Node, line nettest.Link, adjust ...func(*node.Options)) *Gateway {
	t.Helper()
	g := &Gateway{hub: n, Line: nettest.Start(t, parent.Options.Listen, line)}
	profile := n.Profile(t, name)
	address, err := url.Parse(parent.Admin.URLs[0])
	check(t, err)
	address.Host = g.Line.Address()
	profile.URLs = []string{address.String()}
	path := filepath.Join(t.TempDir(), name+".json")
	check(t, disk.WriteFile(path, bytes.NewReader(profile.JSON()), 0o600))
	g.Node = Start(t, "", append(adjust, func(options *node.Options) { options.Apply, options.Parent = nil, path })...)
	Await(t, name+" has its configuration", func() bool { return len(g.Exchange.Path()) > 0 })
	return g
}

// Profile returns a new profile by which an app reaches the gateway, once its secret is there.
func (g *Gateway) Profile(t testing.TB, app string) client.Profile {
	t.Helper()
	profile := g.hub.Profile(t, app)
	profile.URLs = g.Admin.URLs
	Await(t, "the gateway knows "+app, func() bool {
		_, err := g.Exchange.Login(app, profile.Secret)
		return err == nil
	})
	return profile
}
