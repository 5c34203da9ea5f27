package test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"dxp/client"
	"dxp/internal/nettest"
)

const sitesConfig = `
gateways: {east: {}, west: {}}
queues: {to-hub: {}, to-east: {home: east}, to-west: {home: west}}
topics: {news: {}}
subscriptions:
  news-hub: {topic: news}
  news-east: {topic: news, home: east}
  news-west: {topic: news, home: west}
apps:
  at-hub: {send: ["to-*", topic/news, type/ask-east, type/ask-west], receive: [to-hub, news-hub, type/ask-hub]}
  at-east: {gateways: [east], send: ["to-*", topic/news, type/ask-hub, type/ask-west], receive: [to-east, news-east, type/ask-east]}
  at-west: {gateways: [west], send: ["to-*", topic/news, type/ask-hub, type/ask-east], receive: [to-west, news-west, type/ask-west]}
`

var nodeNames = []string{"hub", "east", "west"}

// star is a hub and two gateways, each a process. The gateways reach it by TLS, over lines that can fail.
type star struct {
	*hub
	nodes map[string]*hub
	lines map[string]*nettest.Proxy
	apps  map[string]client.Profile // by node
}

func (h *hub) address() string {
	_, address, _ := strings.Cut(h.Admin.URLs[0], "://")
	return address
}

func (h *hub) profileOf(account string) client.Profile {
	profile, err := client.LoadProfile(h.path(h.key(account)))
	must(h.t, err)
	return profile
}

func startStar(t *testing.T) *star {
	h := startHub(t, sitesConfig, "--tls")
	s := &star{hub: h, nodes: map[string]*hub{"hub": h}, lines: map[string]*nettest.Proxy{}, apps: map[string]client.Profile{}}
	for _, name := range nodeNames {
		s.apps[name] = h.profileOf("at-" + name)
	}
	for _, name := range nodeNames[1:] {
		s.lines[name] = nettest.Start(t, h.address(), nettest.Link{})
		parent, g := h.profileOf(name), &hub{site: newSite(t)}
		parent.URLs = []string{"https://" + s.lines[name].Address()}
		g.flags = []string{"--parent", g.write("parent.json", string(parent.JSON()))}
		g.restart()
		t.Cleanup(func() { g.Kill() })
		s.nodes[name], s.apps[name] = g, client.Profile{URLs: g.Admin.URLs, Name: s.apps[name].Name, Secret: s.apps[name].Secret}
	}
	for _, n := range s.nodes {
		n.flags = append(n.flags, "--listen", n.address()) // also once its data folder is gone
	}
	return s
}

// mishap is done while the traffic flows. It calls pass to let some more be sent.
type mishap func(pass func())

func (s *star) mishaps() (all []mishap) {
	for _, name := range nodeNames {
		n := s.nodes[name]
		all = append(all, func(pass func()) {
			n.Kill()
			pass()
			n.restart()
		})
	}
	for _, name := range nodeNames[1:] {
		line := s.lines[name]
		stall := func(pass func()) {
			select {
			case <-line.StallAt(0):
			case <-s.context().Done():
				s.t.Fatal("nothing came to the stalled line")
			}
			pass()
		}
		all = append(all,
			func(pass func()) { line.Cut(); pass(); line.Mend() },
			func(pass func()) { stall(pass); line.Mend() },
			func(pass func()) { stall(pass); line.Cut(); line.Mend() }, // which loses what was on the line
			func(pass func()) { stall(pass); s.nodes[name].restart(); line.Cut(); line.Mend() },
		)
	}
	return all
}

// endure runs traffic through so many mishaps, and checks all that was sent meanwhile.
func (s *star) endure(phase string, random *rand.Rand, mishaps []mishap) {
	s.t.Helper()
	flow := startFlow(s, phase, random.Uint64())
	for _, i := range random.Perm(len(mishaps)) {
		flow.awaitCrossings()
		mishaps[i](flow.pass)
	}
	flow.verify()
}

func TestAStarOfSitesLosesRepeatsAndReordersNothing(t *testing.T) {
	t.Parallel()
	s, random := startStar(t), rand.New(rand.NewPCG(7, 1))
	s.endure("first", random, append(s.mishaps(), func(pass func()) {
		s.lines["east"].Cut() // so that the backup holds a backlog
		pass()
		s.dxp("backup", "hub.dxp-backup").ok()
		s.lines["east"].Mend()
	}))

	east := s.nodes["east"]
	east.Kill()
	must(t, os.RemoveAll(east.path("dxp-data")))
	east.restart()
	s.endure("reinstalled", random, s.mishaps()[:6])

	s.restore("hub.dxp-backup")
	all := s.mishaps()
	s.endure("restored", random, append(all[:3], all[8:]...))

	routes := s.dxp("routes").ok()
	contains(t, routes, "hub > east", "hub > west")
}

func TestAGatewayDialsThroughAnHTTPProxy(t *testing.T) {
	t.Parallel()
	h := startHub(t, sitesConfig, "--tls", "--advertise", "hub.test")
	h.Admin.URLs = h.Admin.URLs[:1] // the loopback address, since only the proxy knows the name
	h.write("dxp-data/admin.json", string(h.Admin.JSON()))
	_, port, err := net.SplitHostPort(h.address())
	must(t, err)
	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != "hub.test:"+port {
			http.Error(w, "only tunnels to the hub", http.StatusForbidden)
			return
		}
		far, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer func() { _ = far.Close() }()
		near, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = near.Close() }()
		tunnels.Add(1)
		_, _ = fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, buffered)
	}))
	t.Cleanup(proxy.Close)

	parent, g := h.profileOf("east"), newSite(t)
	parent.URLs = []string{"https://hub.test:" + port}
	gateway := g.dxp("serve", "--listen", "127.0.0.1:0", "--parent", g.write("parent.json", string(parent.JSON()))).
		env("HTTPS_PROXY="+proxy.URL, "https_proxy="+proxy.URL, "NO_PROXY=", "no_proxy=").start()
	h.dxp("send", "to-east", "down").ok()
	h.await("the gateway serves", func() bool { return g.dxp("status").Run() == nil }, gateway)
	equal(t, g.dxp("receive", "to-east", "--count", "1").ok(), "down\n")
	g.dxp("send", "to-hub", "up").ok()
	equal(t, h.dxp("receive", "to-hub", "--count", "1").ok(), "up\n")
	if tunnels.Load() == 0 {
		t.Error("the proxy was not used")
	}
}

func TestAManagedAgentIsListedAndAskedToResend(t *testing.T) {
	t.Parallel()
	h := startHub(t, "queues: {in: {}}\napps: {station: {send: [in], watch: {out: {path: out, to: in, settle: 0s}}}}")
	h.write("root/out/a.csv", "a")
	h.dxp("agent", "root", "--managed", "--to", "in").exits(2)
	h.dxp("agent", ".", "--managed", "--profile", h.key("station")).fails("inside the root")
	agent := h.dxp("agent", "root", "--managed", "--profile", h.key("station")).start()
	equal(t, h.dxp("receive", "in", "--count", "1").ok(), "a\n")
	contains(t, h.dxp("agents").ok(), "station", "root", "online")

	h.dxp("resend", "station").exits(2)
	id := strings.TrimSpace(h.dxp("resend", "station", "--from", "1d").ok())
	contains(t, h.dxp("receive", "in", "--count", "1", "--json").ok(), "a.csv", id)
	h.await("the resend is done", func() bool { return strings.Contains(h.dxp("resend", "--list").ok(), "files: 1") }, agent)
	must(t, agent.Stop())
	h.await("the agent is offline", func() bool { return strings.Contains(h.dxp("agents", "--json").ok(), `"offline"`) })
	equal(t, h.dxp("agents", "forget", "station").ok(), "1\n")
	equal(t, h.dxp("agents", "--json").ok(), "[]\n")
}
