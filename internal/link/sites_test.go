package link_test

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/nettest"
	"dxp/internal/nodetest"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

// star has the hub, east with the station below it, and west.
const star = `
gateways:
  east: {}
  station: {parent: east}
  west: {}
queues:
  central: {}
  eastern: {home: east}
  western: {home: west}
  secret: {}
topics:
  news: {}
  private: {}
subscriptions:
  western-news: {topic: news, home: west}
apps:
  logger: {gateways: [station], send: [central, eastern, western, topic/news, type/price], receive: [topic/news]}
  shop: {gateways: [east], send: [central, eastern, western, topic/news, type/price], receive: [eastern, topic/news]}
  stock: {gateways: [west, east], send: [central], receive: [western, western-news, type/price, topic/news]}
  erp: {send: ["*", "topic/*", type/price], receive: [central, secret, "topic/*"]}
`

type sites struct {
	t                   *testing.T
	ctx                 context.Context
	hub                 *nodetest.Node
	east, west, station *nodetest.Gateway
}

func startHub(t *testing.T, changes ...string) *sites {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return &sites{t: t, ctx: ctx, hub: nodetest.Start(t, strings.NewReplacer(changes...).Replace(star))}
}

// startSites starts all of the star, after pairs of texts have been replaced in its configuration.
func startSites(t *testing.T, changes ...string) *sites {
	s := startHub(t, changes...)
	s.east = s.hub.StartGateway(t, "east", s.hub, nettest.Link{})
	s.west = s.hub.StartGateway(t, "west", s.hub, nettest.Link{})
	s.station = s.hub.StartGateway(t, "station", s.east.Node, nettest.Link{})
	return s
}

func (s *sites) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *sites) refused(err error, code fault.Code, part string) {
	s.t.Helper()
	if fault.CodeOf(err) != code || !strings.Contains(err.Error(), part) {
		s.t.Fatalf("got %v (%s), want %s with %q", err, fault.CodeOf(err), code, part)
	}
}

func (s *sites) apply(yaml string) error {
	_, err := s.hub.Exchange.System().Apply(s.ctx, config.Source{Path: "/" + yaml, Text: []byte(yaml)}, exchange.ApplyOptions{})
	return err
}

func (s *sites) as(app string, at interface {
	Profile(testing.TB, string) client.Profile
}) *client.Client {
	return nodetest.Dial(s.t, at.Profile(s.t, app))
}

func text(body string) *message.Message {
	return &message.Message{Kind: message.Text, Body: []byte(body)}
}

func (s *sites) send(c *client.Client, to string, m *message.Message) message.ID {
	s.t.Helper()
	id, err := c.Send(s.ctx, to, m)
	s.must(err)
	return id
}

func (s *sites) put(c *client.Client, to, name string, size int) (message.ID, []byte) {
	s.t.Helper()
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(len(name))}).Read(content)
	id, err := c.Put(s.ctx, to, &message.Message{File: &message.File{Name: name}}, bytes.NewReader(content), int64(size))
	s.must(err)
	return id, content
}

func (s *sites) receive(c *client.Client, from string) *client.Receiver {
	s.t.Helper()
	r, err := c.Receive(s.ctx, from, client.ReceiveOptions{})
	s.must(err)
	return r
}

// next acknowledges the next delivery, and returns it with its whole body.
func (s *sites) next(r *client.Receiver) *message.Message {
	s.t.Helper()
	d, err := r.Next(s.ctx)
	s.must(err)
	body, err := d.Open(s.ctx)
	s.must(err)
	m := d.Message
	m.Body, err = io.ReadAll(body)
	s.must(err)
	s.must(body.Close())
	d.Ack()
	return &m
}

func (s *sites) expect(r *client.Receiver, bodies ...string) {
	s.t.Helper()
	for _, want := range bodies {
		if got := s.next(r); string(got.Body) != want {
			s.t.Fatalf("got %.100q, want %q", got.Body, want)
		}
	}
}

func (s *sites) route(from *nodetest.Node, to string) *pb.Route {
	routes := from.Links.Routes()
	return routes[slices.IndexFunc(routes, func(r *pb.Route) bool { return r.GetNode() == to })]
}

func (s *sites) cut(g *nodetest.Gateway) {
	s.t.Helper()
	name := g.Exchange.Name()
	g.Line.Cut()
	nodetest.Await(s.t, name+" is offline", func() bool { return !s.route(g.Node, name).GetOnline() && !s.route(s.hub, name).GetOnline() })
}

func (s *sites) mend(g *nodetest.Gateway) {
	s.t.Helper()
	name := g.Exchange.Name()
	g.Line.Mend()
	nodetest.Await(s.t, name+" is online", func() bool { return s.route(g.Node, name).GetOnline() && s.route(s.hub, name).GetOnline() })
}

func (s *sites) deadLetters(n *nodetest.Node, count int) (letters []exchange.DeadLetter) {
	s.t.Helper()
	nodetest.Await(s.t, "the dead letters are as many as expected", func() bool {
		letters = nil
		s.must(n.Exchange.System().EachDeadLetter(exchange.DeadFilter{}, func(letter exchange.DeadLetter) error {
			letters = append(letters, letter)
			return nil
		}))
		return len(letters) == count
	})
	return letters
}
