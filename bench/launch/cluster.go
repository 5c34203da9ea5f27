package launch

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"dxp/client"
	"dxp/internal/nettest"
)

// Cluster is three members, each with a site of its own.
type Cluster struct{ Members []*Member }

// Member is one of them. Its Process is nil until it has been started.
type Member struct {
	Site
	*Process
	// Name is its address in the cluster, and Listen the one for clients.
	Name, Listen string
	Flags        []string
	// Through is a command that runs the member's, such as in a network namespace.
	Through []string
}

// Standing is a line of dxp cluster status.
type Standing struct {
	Name, URL, Role, Trouble string
	Leads                    bool `json:"leads_log"`
}

// claims keeps the collector from closing them.
var claims sync.Map

// FreeAddress returns a port on loopback that is this process's own until it ends.
func FreeAddress() string {
	address, claim := nettest.ClaimAddress()
	claims.Store(address, claim)
	return address
}

// NewCluster makes the folders and the key of a cluster within the site. Its members are on the
// given hosts, or else on loopback.
func (s Site) NewCluster(hosts ...string) (*Cluster, error) {
	c, key := &Cluster{}, filepath.Join(s.Dir, "cluster.key")
	err := os.WriteFile(key, []byte(rand.Text()+rand.Text()), 0o600)
	var names []string
	for i := range 3 {
		m := &Member{Site: Site{s.Program, filepath.Join(s.Dir, fmt.Sprint("member", i))}, Name: FreeAddress(), Listen: FreeAddress()}
		if len(hosts) > 0 {
			m.Name, m.Listen = net.JoinHostPort(hosts[i], "7470"), net.JoinHostPort(hosts[i], "8470")
		}
		c.Members, names, err = append(c.Members, m), append(names, m.Name), errors.Join(err, os.MkdirAll(m.Data(), 0o700))
	}
	for _, m := range c.Members {
		m.Flags = []string{"--cluster-key", key, "--peers", strings.Join(names, ",")}
	}
	return c, err
}

// Data returns the member's data folder.
func (m *Member) Data() string { return filepath.Join(m.Dir, "dxp-data") }

// Admin returns the member's profile for the administrator, in which its own URL comes first.
func (m *Member) Admin() (client.Profile, error) {
	return client.LoadProfile(filepath.Join(m.Data(), "admin.json"))
}

// Start starts the member, and does not wait for it.
func (m *Member) Start(ctx context.Context, flags ...string) error {
	args := slices.Concat(m.Through, []string{m.Program, "serve", "--listen", m.Listen, "--cluster", m.Name}, m.Flags, flags)
	process, err := Start(Site{args[0], m.Dir}.Command(context.WithoutCancel(ctx), args[1:]...))
	if err == nil {
		m.Process = process
	}
	return err
}

// Status asks the member how the cluster stands.
func (m *Member) Status(ctx context.Context) (all []Standing, err error) {
	admin, err := m.Admin()
	if err != nil {
		return nil, err
	}
	secure, err := admin.TLS()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, admin.URLs[0]+"/v1/cluster", nil)
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(admin.Name, admin.Secret)
	web := &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}}
	response, err := web.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	return all, json.NewDecoder(response.Body).Decode(&all)
}

// AwaitWhole waits until each member says that one is active and the others keep up, and until
// that one's standing is as wanted, if there is a wish.
func (c *Cluster) AwaitWhole(ctx context.Context, wanted func(active Standing) bool) (active *Member, err error) {
	var processes []*Process
	for _, m := range c.Members {
		processes = append(processes, m.Process)
	}
	var obstacle error
	err = Await(ctx, 50*time.Millisecond, func() (bool, error) {
		for _, m := range c.Members {
			all, err := m.Status(ctx)
			i := slices.IndexFunc(all, func(s Standing) bool { return s.Role == "active" })
			lags := slices.ContainsFunc(all, func(s Standing) bool { return s.Role == "away" || s.Role == "catching up" || s.Trouble != "" })
			if len(all) != len(c.Members) || i < 0 || lags || wanted != nil && !wanted(all[i]) {
				if ctx.Err() == nil {
					obstacle = errors.Join(fmt.Errorf("%s sees %+v", m.Name, all), err)
				}
				return false, nil
			}
			active = c.Members[slices.IndexFunc(c.Members, func(m *Member) bool { return m.Name == all[i].Name })]
		}
		return true, nil
	}, processes...)
	if err != nil {
		return nil, errors.Join(err, obstacle)
	}
	return active, nil
}

// Kill ends every member.
func (c *Cluster) Kill() {
	for _, m := range c.Members {
		if m.Process != nil {
			m.Kill()
		}
	}
}
