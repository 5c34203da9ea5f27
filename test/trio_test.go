package test

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"dxp/bench/launch"
	"dxp/client"
)

// trio is a site with the three processes of a cluster.
type trio struct {
	*site
	*launch.Cluster
}

// newTrio prepares members on the given hosts, or else on loopback. A test that fails shows their logs.
func newTrio(s *site, hosts ...string) *trio {
	s.t.Helper()
	cluster, err := s.NewCluster(hosts...)
	must(s.t, err)
	s.t.Cleanup(func() {
		cluster.Kill()
		for _, m := range cluster.Members {
			if s.t.Failed() {
				s.t.Logf("the log of %s ends:\n%s", m.Name, endOfLogs(m.Dir))
			}
		}
	})
	return &trio{s, cluster}
}

// endOfLogs returns the last lines that the processes in a folder have written.
func endOfLogs(dir string) (text []byte) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.log")) // the pattern is sound
	written := func(path string) int64 {
		if info, err := os.Stat(path); err == nil {
			return info.ModTime().UnixNano()
		}
		return 0
	}
	slices.SortFunc(paths, func(a, b string) int { return cmp.Compare(written(a), written(b)) })
	for _, path := range paths {
		log, _ := os.ReadFile(path) // it is only for the report
		text = append(text, log...)
	}
	return text[max(0, len(text)-5000):]
}

// start gives the first member the configuration, if any, and returns the active one.
func (c *trio) start(config string, flags ...string) *launch.Member {
	c.t.Helper()
	for i, m := range c.Members {
		var apply []string
		if m.Flags = append(m.Flags, flags...); i == 0 && config != "" {
			apply = []string{"--apply", c.path(c.write("dxp.yaml", config))}
		}
		must(c.t, m.Start(c.t.Context(), apply...))
	}
	return c.whole()
}

// whole waits until all members keep up, and returns the active one.
func (c *trio) whole() *launch.Member {
	c.t.Helper()
	active, err := c.AwaitWhole(c.context(), nil)
	must(c.t, err)
	return active
}

// at returns a member's site, in which commands find its profile.
func (c *trio) at(m *launch.Member) *site { return &site{m.Site, c.t} }

func (c *trio) admin(m *launch.Member) client.Profile {
	c.t.Helper()
	profile, err := m.Admin()
	must(c.t, err)
	return profile
}

func dial(t *testing.T, profile client.Profile, with ...client.Option) *client.Client {
	t.Helper()
	c, err := client.Dial(profile, with...)
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}
