package test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dxp/bench/launch"
	"dxp/client"
)

// loseActive kills the active member, and returns the one that takes over. The first is then started again.
func (c *trio) loseActive() *launch.Member {
	c.t.Helper()
	lost := c.whole()
	lost.Kill()
	var successor *launch.Member
	must(c.t, launch.Await(c.context(), 50*time.Millisecond, func() (bool, error) {
		for _, m := range c.Members {
			all, _ := m.Status(c.t.Context()) // not every one answers
			if slices.ContainsFunc(all, func(s launch.Standing) bool { return s.Name == m.Name && s.Role == "active" }) {
				successor = m
			}
		}
		return successor != nil, nil
	}))
	must(c.t, lost.Start(c.t.Context()))
	return successor
}

func TestAgentsAndGatewaysFollowATakeover(t *testing.T) {
	t.Parallel()
	top, site, plain := newTrio(newSite(t)), newTrio(newSite(t)), newSite(t)
	active := top.start("gateways: {plain: {}, site: {}}\nqueues: {work: {}}\napps: {station: {gateways: [plain, site], send: [work]}}")
	key := func(name string) string {
		return top.path(top.write(name+".json", top.at(active).dxp("key", name).ok()))
	}
	gateway, err := plain.Serve(plain.context(), "--parent", key("plain"))
	must(t, err)
	t.Cleanup(gateway.Kill)
	siteURLs := site.admin(site.start("", "--parent", key("site"))).URLs

	station := decode[client.Profile](t, top.at(active).dxp("key", "station").ok())
	ways := map[string][]string{"hub": station.URLs, "plain": gateway.Admin.URLs, "site": siteURLs}
	for way, urls := range ways {
		station.URLs = urls
		top.write(way+"/.keep", "")
		top.dxp("agent", way, "--to", "work", "--settle", "20ms", "--scan", "50ms", "--profile", top.write(way+"-station.json", string(station.JSON()))).start()
	}
	receiver, err := dial(t, top.admin(active)).Receive(top.context(), "work", client.ReceiveOptions{})
	must(t, err)
	for round, fault := range []func() *launch.Member{top.whole, top.loseActive, site.loseActive} {
		var want, got []string
		for _, moment := range []string{"before", "after"} {
			for way := range ways {
				name := fmt.Sprint(way, "-", round, "-", moment)
				top.write(way+"/"+name, name)
				want = append(want, name)
			}
			if moment == "before" {
				fault()
			}
		}
		for range want {
			d, err := receiver.Next(top.context())
			must(t, err)
			d.Ack()
			got = append(got, string(d.Body))
		}
		must(t, receiver.Flush(top.context()))
		slices.Sort(want)
		slices.Sort(got)
		equal(t, strings.Join(got, " "), strings.Join(want, " "))
	}
}

func TestAMemberWithAnotherKeyIsRefused(t *testing.T) {
	t.Parallel()
	c := newTrio(newSite(t))
	active := c.start("queues: {work: {}}")
	stranger := c.Members[(slices.Index(c.Members, active)+1)%3]
	must(t, stranger.Stop())
	stranger.Dir = t.TempDir()
	must(t, stranger.Start(t.Context(), "--cluster-key", c.path(c.write("other.key", strings.Repeat("x", 32)))))
	must(t, launch.Await(c.context(), 50*time.Millisecond, func() (bool, error) {
		return strings.Contains(string(endOfLogs(stranger.Dir)), "same --cluster-key"), nil
	}, stranger.Process))
	must(t, launch.Await(c.context(), 50*time.Millisecond, func() (bool, error) {
		all, _ := active.Status(t.Context()) // it is asked again
		return slices.ContainsFunc(all, func(s launch.Standing) bool { return s.Name == stranger.Name && s.Role == "away" }), nil
	}))
	c.at(active).dxp("send", "work", "the other two go on").ok()
	given, err := filepath.Glob(filepath.Join(stranger.Data(), "cluster/jetstream/*/streams/*"))
	must(t, err)
	equal(t, len(given), 0)
	if _, err := stranger.Admin(); err == nil {
		t.Error("it has been given the administrator's profile")
	}
}
