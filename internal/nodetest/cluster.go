package nodetest

import (
	"bytes"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"

	"dxp/client"
	"dxp/internal/cluster"
	"dxp/internal/config"
	"dxp/internal/nettest"
	"dxp/internal/node"
)

// Cluster is three members in the test's process, which are stopped when it ends.
type Cluster struct {
	Members []*Member
	t       testing.TB
}

// Member is one of them. Its node.Member is nil while it is stopped.
type Member struct {
	*node.Member
	Options node.Options
	t       testing.TB
}

// FreeAddress returns a port on loopback that is the test's own until it ends.
func FreeAddress(t testing.TB) string {
	address, claim := nettest.ClaimAddress()
	t.Cleanup(func() { _ = claim.Close() })
	return address
}

// StartCluster returns once one member is active and the others keep up. Adjust sees each one's options first.
func StartCluster(t testing.TB, yaml string, adjust ...func(i int, options *node.Options)) *Cluster {
	t.Helper()
	c, dir := &Cluster{t: t}, t.TempDir()
	peers := []string{FreeAddress(t), FreeAddress(t), FreeAddress(t)}
	for i, address := range peers {
		m := c.Add(address, peers)
		m.Options.Apply = &config.Source{Path: filepath.Join(dir, "dxp.yaml"), Text: []byte(yaml)}
		for _, f := range adjust {
			f(i, &m.Options)
		}
		m.Start()
	}
	c.AwaitWhole()
	return c
}

// Add returns another member with an empty folder, which is not yet started.
func (c *Cluster) Add(address string, peers []string) *Member {
	m := &Member{t: c.t, Options: node.Options{Listen: FreeAddress(c.t), Cluster: cluster.Options{Address: address, Peers: peers, Key: bytes.Repeat([]byte("k"), 32)}}}
	m.Options.Dir = filepath.Join(c.t.TempDir(), "data")
	m.Options.Trace = true
	m.Options.Log = slog.New(slog.NewTextHandler(c.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})).With("member", address)
	c.Members = append(c.Members, m)
	c.t.Cleanup(m.Stop)
	return m
}

// Start starts the member, on the ports that it had before.
func (m *Member) Start() {
	m.t.Helper()
	started, err := node.StartMember(m.Options)
	check(m.t, err)
	m.Member, m.Options.Listen = started, started.Addresses["listen"]
	for name, port := range m.Options.Ports {
		port.Address = started.Addresses[name]
	}
}

// Stop stops the member, if it is running.
func (m *Member) Stop() {
	if m.Member == nil {
		return
	}
	if err := m.Member.Stop(); err != nil {
		m.t.Errorf("stop the member: %v", err)
	}
	m.Member = nil
}

// Active waits for a member to be active, and returns it with its node.
func (c *Cluster) Active() (member *Member, n *node.Node) {
	c.t.Helper()
	Await(c.t, "a member is active", func() bool {
		for _, m := range c.Members {
			if m.Member == nil {
				continue
			}
			select {
			case <-m.Done():
				m.Stop()
				c.t.FailNow()
			default:
			}
			if member, n = m, m.Active(); n != nil {
				return true
			}
		}
		return false
	})
	return member, n
}

// AwaitWhole waits until there are three members, and none is away or behind.
func (c *Cluster) AwaitWhole() {
	c.t.Helper()
	Await(c.t, "every member keeps up", func() bool {
		active, _ := c.Active()
		status := active.Status()
		return len(status) == cluster.Size && !slices.ContainsFunc(status, func(s node.MemberStatus) bool {
			return s.Role == node.RoleAway || s.Role == node.RoleCatchingUp
		})
	})
}

// Client returns a client for the administrator, which knows every member.
func (c *Cluster) Client() *client.Client {
	c.t.Helper()
	_, n := c.Active()
	return Dial(c.t, n.Admin)
}
