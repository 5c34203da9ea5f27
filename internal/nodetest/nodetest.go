// Package nodetest runs a real node inside a test's process.
package nodetest

import (
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"dxp/client"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/node"
)

// Node is a node on a free port, which is stopped when its test ends.
type Node struct {
	*node.Node
	Options node.Options
	t       testing.TB
}

// Start starts a node with the given configuration, after adjust has seen its options.
func Start(t testing.TB, yaml string, adjust ...func(*node.Options)) *Node {
	t.Helper()
	dir := t.TempDir()
	n := &Node{t: t, Options: node.Options{
		Options: exchange.Options{Dir: filepath.Join(dir, "data"), Trace: true, Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))},
		Apply:   &config.Source{Path: filepath.Join(dir, "dxp.yaml"), Text: []byte(yaml)},
		Listen:  "127.0.0.1:0",
	}}
	for _, f := range adjust {
		f(&n.Options)
	}
	n.Restart(t)
	t.Cleanup(n.Stop)
	address, err := url.Parse(n.Admin.URLs[0])
	check(t, err)
	n.Options.Listen = address.Host
	for name, address := range n.Addresses {
		n.Options.Ports[name].Address = address
	}
	return n
}

// With is an adjustment for Start that serves protocols on free ports, which are in Addresses.
func With(protocols ...string) func(*node.Options) {
	return func(options *node.Options) {
		options.Ports = map[string]*node.Port{}
		for _, name := range protocols {
			options.Ports[name] = &node.Port{Address: "127.0.0.1:0"}
		}
	}
}

// Stop stops the node, if it is running.
func (n *Node) Stop() {
	if n.Node == nil {
		return
	}
	if err := n.Node.Stop(); err != nil {
		n.t.Errorf("stop the node: %v", err)
	}
}

// Restart starts the node again, with the same port and data.
func (n *Node) Restart(t testing.TB) {
	t.Helper()
	n.Stop()
	started, err := node.Start(n.Options)
	check(t, err)
	n.Node = started
}

// Reinstall starts a new node on the same port. Profiles of the old one no longer work.
func (n *Node) Reinstall(t testing.TB) {
	t.Helper()
	n.Stop()
	check(t, os.RemoveAll(n.Options.Dir))
	n.Restart(t)
}

// Profile returns a new profile for an app.
func (n *Node) Profile(t testing.TB, app string) client.Profile {
	t.Helper()
	secret, err := n.Exchange.System().NewSecret(app, false)
	check(t, err)
	return client.Profile{URLs: n.Admin.URLs, Name: app, Secret: secret, CA: n.Admin.CA}
}

// Client returns a client for the administrator.
func (n *Node) Client(t testing.TB) *client.Client {
	t.Helper()
	return Dial(t, n.Admin)
}

// Dial returns a client that is closed when the test ends.
func Dial(t testing.TB, profile client.Profile, with ...client.Option) *client.Client {
	t.Helper()
	c, err := client.Dial(profile, with...)
	check(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
