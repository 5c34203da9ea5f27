package cluster_test

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dxp/client"
	"dxp/internal/cluster"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/expect"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/message"
)

const queues = "queues: {q: {}}\napps: {app: {send: [q], receive: [q]}}"

var must = expect.NoError

// traffic sends small and large messages, and checks that they all come back in order.
type traffic struct {
	t      *testing.T
	ctx    context.Context
	client *client.Client
	ids    []message.ID
	bodies [][]byte
}

func newTraffic(t *testing.T, c *client.Client) *traffic {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return &traffic{t: t, ctx: ctx, client: c}
}

func (tr *traffic) send() {
	tr.t.Helper()
	for _, size := range []int{10, 3 << 19} {
		body := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{byte(len(tr.ids))}).Read(body)
		id, err := tr.client.Send(tr.ctx, "q", &message.Message{Body: body})
		must(tr.t, err)
		tr.ids, tr.bodies = append(tr.ids, id), append(tr.bodies, body)
	}
}

func (tr *traffic) check() {
	tr.t.Helper()
	r, err := tr.client.Receive(tr.ctx, "q", client.ReceiveOptions{})
	must(tr.t, err)
	for i, id := range tr.ids {
		d, err := r.Next(tr.ctx)
		must(tr.t, err)
		content, err := d.Open(tr.ctx)
		must(tr.t, err)
		body, err := io.ReadAll(content)
		must(tr.t, err)
		must(tr.t, content.Close())
		if d.Ack(); d.ID != id || !bytes.Equal(body, tr.bodies[i]) {
			tr.t.Fatalf("message %d is %s with %d bytes, want %s", i, d.ID, len(body), id)
		}
	}
	must(tr.t, r.Close(tr.ctx))
	tr.ids, tr.bodies = nil, nil
}

func switchTo(t *testing.T, c *nodetest.Cluster, to *nodetest.Member) {
	t.Helper()
	nodetest.Await(t, "the switch is made", func() bool {
		active, _ := c.Active()
		if active != to {
			_, _ = active.Switch(to.Options.Cluster.Address) // it is refused until the standby keeps up
		}
		return active == to
	})
}

func standbyOf(c *nodetest.Cluster) *nodetest.Member {
	active, _ := c.Active()
	return c.Members[slices.IndexFunc(c.Members, func(m *nodetest.Member) bool { return m != active && m.Member != nil && !m.Options.Cluster.Witness })]
}

func TestARollingRestartLosesNothing(t *testing.T) {
	t.Parallel()
	c := nodetest.StartCluster(t, queues)
	tr := newTraffic(t, c.Client())
	for range c.Members {
		active, _ := c.Active()
		tr.send()
		active.Stop()
		tr.send()
		active.Start()
		c.AwaitWhole()
	}
	tr.check()
	nodetest.Await(t, "the cluster's copies of the bodies are gone", func() bool {
		_, n := c.Active()
		names, err := n.Exchange.ClusterFiles("blobs").List(tr.ctx)
		return err == nil && len(names) == 0
	})
}

func TestAWitnessStoresAndNeverServes(t *testing.T) {
	t.Parallel()
	c := nodetest.StartCluster(t, queues, func(i int, o *node.Options) { o.Cluster.Witness, o.TLS = i == 0, true })
	var profile client.Profile
	nodetest.Await(t, "the witness has a profile", func() (has bool) {
		profile, _ = client.LoadProfile(filepath.Join(c.Members[0].Options.Dir, node.AdminProfile))
		return profile.Secret != ""
	})
	secure, err := profile.TLS()
	must(t, err)
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}}
	active, _ := c.Active()
	for _, m := range c.Members {
		want := map[bool]int{true: http.StatusOK, false: http.StatusServiceUnavailable}[m == active]
		nodetest.Await(t, m.URL+" says whether it is ready", func() bool {
			response, err := web.Get(m.URL + "/readyz")
			return err == nil && response.Body.Close() == nil && response.StatusCode == want
		})
	}
	if _, err := active.Switch(c.Members[0].URL); err == nil {
		t.Error("a switch to the witness was accepted")
	}

	tr, standby := newTraffic(t, nodetest.Dial(t, profile)), standbyOf(c)
	standby.Stop()
	tr.send()
	active.Stop() // only the witness has these now
	standby.Start()
	tr.check()
}

func TestAWipedOrDamagedMemberRejoins(t *testing.T) {
	t.Parallel()
	c := nodetest.StartCluster(t, queues)
	tr := newTraffic(t, c.Client())
	for _, harm := range []func(dir string){
		func(dir string) { must(t, os.RemoveAll(dir)) },
		func(dir string) { flipAByte(t, dir, "streams/journal") },
		func(dir string) { flipAByte(t, dir, "streams/files") },
	} {
		tr.send()
		m := standbyOf(c)
		c.AwaitWhole()
		m.Stop()
		harm(m.Options.Dir)
		tr.send()
		m.Start()
		switchTo(t, c, m)
		tr.check()
	}
}

func flipAByte(t *testing.T, dir, store string) {
	var largest []byte
	var path string
	must(t, filepath.WalkDir(filepath.Join(dir, exchange.ClusterName, "jetstream"), func(name string, _ fs.DirEntry, err error) error {
		if strings.Contains(filepath.ToSlash(name), store) && strings.HasSuffix(name, ".blk") {
			if block, _ := os.ReadFile(name); len(block) > len(largest) {
				largest, path = block, name
			}
		}
		return err
	}))
	largest[len(largest)/3] ^= 0x10
	must(t, os.WriteFile(path, largest, 0o600))
	t.Cleanup(func() {
		if _, err := os.Stat(filepath.Join(dir, exchange.ClusterName, "damaged")); err != nil {
			t.Errorf("the damaged copy was not set aside: %v", err)
		}
	})
}

func TestASingleNodesDataBecomesACluster(t *testing.T) {
	t.Parallel()
	single := nodetest.Start(t, queues+"\ndatabases: {d: 'sqlite:d.db'}\nformats: {f: {fields: {a: {}}}}\n"+
		"loads: {l: {queue: q, format: f, database: d, table: t, append: true}}")
	single.Stop()
	options := single.Options
	options.Cluster = cluster.Options{Address: nodetest.FreeAddress(t), Peers: []string{nodetest.FreeAddress(t), nodetest.FreeAddress(t)}, Key: make([]byte, 32)}
	if _, err := node.StartMember(options); err == nil || !strings.Contains(err.Error(), "split between") {
		t.Fatalf("a load into SQLite gave %v", err)
	}
	single.Restart(t)
	_, err := single.Exchange.System().Apply(t.Context(), config.Source{Path: "/p", Text: []byte(queues)}, exchange.ApplyOptions{Prune: true})
	must(t, err)
	profile := single.Profile(t, "app")
	tr := newTraffic(t, nodetest.Dial(t, profile))
	tr.send()
	single.Stop()

	c := nodetest.StartCluster(t, "{}", func(i int, o *node.Options) {
		if i == 1 {
			o.Dir = single.Options.Dir
		}
	})
	c.Members[1].Stop()
	_, n := c.Active()
	profile.URLs = n.Admin.URLs
	tr.client = nodetest.Dial(t, profile)
	tr.check()
	if _, err := node.Start(single.Options); err == nil || !strings.Contains(err.Error(), "start it with --cluster") {
		t.Errorf("starting a member's folder alone gave %v", err)
	}
	if _, err := n.Exchange.System().Apply(t.Context(), config.Source{Path: "/again", Text: single.Options.Apply.Text}, exchange.ApplyOptions{}); err == nil || !strings.Contains(err.Error(), "split between") {
		t.Errorf("a load into SQLite gave %v", err)
	}
}

func TestAMemberIsReplacedByOneAtAnotherAddress(t *testing.T) {
	t.Parallel()
	c := nodetest.StartCluster(t, queues)
	tr := newTraffic(t, c.Client())
	tr.send()
	active, n := c.Active()
	gone := standbyOf(c)
	gone.Stop()
	fresh := c.Add(nodetest.FreeAddress(t), slices.DeleteFunc(slices.Clone(gone.Options.Cluster.Peers), func(peer string) bool { return peer == gone.Options.Cluster.Address }))
	fresh.Start()
	nodetest.Await(t, "the replacement is accepted", func() bool {
		request, err := http.NewRequest(http.MethodPost, active.URL+node.ClusterPath+"/replace?member="+gone.Options.Cluster.Address, nil)
		must(t, err)
		request.SetBasicAuth(n.Admin.Name, n.Admin.Secret)
		response, err := http.DefaultClient.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	c.AwaitWhole()
	switchTo(t, c, fresh)
	active.Stop()
	tr.client = c.Client()
	tr.send()
	tr.check()
}

func TestAMemberAloneAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	c := nodetest.StartCluster(t, queues)
	active, n := c.Active()
	for _, m := range c.Members {
		if m != active {
			m.Stop()
		}
	}
	nodetest.Await(t, "its lease has ended", func() bool { return !n.Exchange.Leased() })
	for _, m := range []message.Message{{NonPersistent: true}, {}} {
		if id, err := n.Exchange.System().Send(t.Context(), "q", &m); err == nil {
			t.Errorf("it has acknowledged %s", id)
		}
	}
}

func TestWrongSetUpsAreRefused(t *testing.T) {
	for want, options := range map[string]cluster.Options{
		"cut cable":        {Address: "a:1", Peers: []string{"a:1", "b:1"}, Key: make([]byte, 32)},
		"has 3 members":    {Address: "a:1", Key: make([]byte, 32)},
		"32 secret bytes":  {Address: "a:1", Peers: []string{"b:1", "c:1"}, Key: make([]byte, 31)},
		"write HOST:PORT,": {Address: "a", Peers: []string{"b:1", "c:1"}, Key: make([]byte, 32)},
	} {
		if err := options.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
