package link_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

func TestAGatewayGetsOnlyItsPart(t *testing.T) {
	s := startSites(t)
	for g, want := range map[*nodetest.Gateway]struct{ has, lacks []string }{
		s.east:    {[]string{"logger:", "shop:", "stock:", "station:"}, []string{"erp", "secret", "private"}},
		s.station: {[]string{"logger:", "central:"}, []string{"shop", "stock", "erp", "secret", "western-news"}},
	} {
		part, err := g.Exchange.System().Export()
		s.must(err)
		in := func(name string) bool { return bytes.Contains(part, []byte(name)) }
		if slices.ContainsFunc(want.lacks, in) || slices.ContainsFunc(want.has, func(name string) bool { return !in(name) }) {
			t.Errorf("%s has:\n%s", g.Exchange.Name(), part)
		}
	}
	logger := s.station.Profile(t, "logger")
	_, err := s.east.Exchange.Login("logger", logger.Secret)
	s.refused(err, fault.Unauthenticated, "only the apps that list it")
	_, err = s.east.Exchange.Login(config.Admin, s.hub.Admin.Secret)
	s.refused(err, fault.Unauthenticated, "")
	_, err = s.east.Exchange.System().NewSecret("shop", false)
	s.refused(err, fault.Forbidden, "from the hub")
	_, err = s.east.Exchange.System().Apply(s.ctx, config.Source{Path: "/x", Text: []byte("{}")}, exchange.ApplyOptions{})
	s.refused(err, fault.Forbidden, "from the hub")
}

func TestARevokedSecretEndsOnTheGatewayToo(t *testing.T) {
	s := startSites(t)
	r := s.receive(s.as("logger", s.station), "topic/news")
	_, err := s.hub.Exchange.System().NewSecret("logger", true)
	s.must(err)
	_, err = r.Next(s.ctx)
	s.refused(err, fault.Unauthenticated, "")

	_, err = s.hub.Exchange.System().NewSecret("west", true)
	s.must(err)
	nodetest.Await(t, "west says why it is refused", func() bool {
		return strings.Contains(s.route(s.west.Node, "west").GetError(), "does not know this name")
	})
}

func TestAGatewaySpeaksOnlyForTheAppsThatListIt(t *testing.T) {
	s := startSites(t)
	shop := s.as("shop", s.east)
	s.cut(s.east)
	id := s.send(shop, "central", text("stale"))
	forged := s.east.Exchange.Local("erp", config.App{Send: []string{"*"}})
	_, err := forged.Send(s.ctx, "central", text("forged"))
	s.must(err)
	s.must(s.apply("apps: {shop: {gateways: [east], send: [eastern]}}"))
	s.mend(s.east)
	letters := s.deadLetters(s.east.Node, 2)
	if !strings.Contains(letters[0].Reason, "shop may not send to queue/central") || !strings.Contains(letters[1].Reason, "east may not speak for erp") {
		t.Errorf("got %q and %q", letters[0].Reason, letters[1].Reason)
	}
	if notice := s.next(s.receive(shop, message.Replies)); notice.About() != id || notice.Status() != message.Failed {
		t.Errorf("got %v", notice.Properties)
	}

	s.send(s.west.Client(t), "central", text("by hand"))
	if got := s.next(s.receive(s.as("erp", s.hub), "central")); got.Sender != "west" {
		t.Errorf("got %q from %s", got.Body, got.Sender)
	}
}

func TestAnAppCreatesAQueueThroughAGateway(t *testing.T) {
	s := startSites(t, "shop: {gateways: [east], send: [", `shop: {gateways: [east], create: ["jobs*"], send: ["jobs*", `)
	s.send(s.as("shop", s.east), "jobs.1", text("first"))
	nodetest.Await(t, "it has crossed", func() bool { return s.east.Exchange.Backlog(config.Parent).Messages == 0 })
	s.expect(s.receive(s.hub.Client(t), "jobs.1"), "first")
}

func TestTheHubSeesAndQuestionsEveryGateway(t *testing.T) {
	s := startSites(t)
	logger := s.as("logger", s.station)
	s.send(logger, "eastern", text("waits"))
	nodetest.Await(t, "the station is online", func() bool { return s.route(s.hub, "station").GetOnline() })
	if route := s.route(s.hub, "station"); route.GetParent() != "east" || !slices.Equal(route.GetPath(), []string{"hub", "east", "station"}) || route.GetAddress() == "" {
		t.Errorf("got %v", route)
	}
	conn := s.hub.Client(t).Conn()
	log, err := pb.NewNetworkClient(conn).Log(s.ctx, &pb.LogRequest{Node: "station"})
	if !strings.Contains(strings.Join(log.GetLines(), "\n"), "hub → east → station") {
		t.Errorf("got %v, %v", log, err)
	}
	nodetest.Await(t, "east's status shows the message", func() bool {
		status, err := pb.NewAdminClient(conn).Status(s.ctx, &pb.StatusRequest{Node: "east"})
		s.must(err)
		return slices.ContainsFunc(status.GetQueues(), func(q *pb.QueueStatus) bool { return q.GetName() == "eastern" && q.GetReady() == 1 })
	})

	_, err = pb.NewNetworkClient(s.as("erp", s.hub).Conn()).Log(s.ctx, &pb.LogRequest{Node: "east"})
	s.refused(wire.FromStatus(err), fault.Forbidden, "")
	for _, other := range []string{"hub", "west"} {
		if _, err = s.east.Links.Ask(s.ctx, other, "log", nil); err == nil {
			t.Errorf("east has read the log of %s", other)
		}
	}

	s.cut(s.east)
	s.hub.Restart(t)
	if route := s.route(s.hub, "east"); route.GetOnline() || route.SilentNanos == nil || s.route(s.hub, "station").GetOnline() {
		t.Errorf("got %v", route)
	}
}

func TestMistakesInTheStarAreRefused(t *testing.T) {
	s := startSites(t)
	for yaml, want := range map[string]string{
		"gateways: {east: {parent: station}}":          "form a loop, east → station → east",
		"gateways: {hub: {}}":                          "reserved",
		"gateways: {shop: {}}":                         "an app has this name",
		"gateways: {east: {hours: [8-17], zone: UTC}}": "22:00-06:00",
		"gateways: {east: {hours: 08:00-17:00}}":       "zone",
		"queues: {q: {home: eest}}":                    `did you mean "east"`,
		"topics: {news: {home: east}}":                 "has no home",
	} {
		if err := s.apply(yaml); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", yaml, err)
		}
	}
	s.cut(s.west)
	s.send(s.as("erp", s.hub), "western", text("waits"))
	s.refused(s.apply("gateways: {west: {parent: east}}"), fault.Conflict, "wait for the gateway west")

	twin := nodetest.Start(t, "", func(o *node.Options) { o.Apply, o.Parent = nil, s.east.Options.Parent })
	nodetest.Await(t, "the twin is refused", func() bool { return strings.Contains(s.route(twin, "east").GetError(), "another installation") })

	app := s.east.Options.Parent + ".app"
	s.must(os.WriteFile(app, s.hub.Profile(t, "erp").JSON(), 0o600))
	stray := nodetest.Start(t, "", func(o *node.Options) { o.Apply, o.Parent = nil, app })
	nodetest.Await(t, "the app is refused", func() bool { return strings.Contains(s.route(stray, "erp").GetError(), "not a gateway") })

	s.west.Stop()
	s.hub.Stop()
	asHub, asGateway := s.west.Options, s.hub.Options
	asHub.Parent, asGateway.Parent, asGateway.Apply = "", s.west.Options.Parent, nil
	for want, options := range map[string]node.Options{"belongs to the gateway west": asHub, "belongs to a hub": asGateway} {
		if _, err := node.Start(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
