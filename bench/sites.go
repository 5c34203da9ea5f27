package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"dxp/bench/launch"
	"dxp/client"
	"dxp/internal/nettest"
	"dxp/message"
)

// sitesConfig takes the home of the queue.
const sitesConfig = `
gateways: {east: {}, west: {}}
queues: {work: {home: %s}}
apps: {bench: {gateways: [east, west], send: [queue/work], receive: [queue/work]}}
`

func siteScenarios(s scale) []scenario {
	messages, hop, far := s.of(300_000), s.of(200_000), farLink
	far.RoundTrip = time.Duration(s.of(int(far.RoundTrip)))
	const job = "%s incompressible messages of 1 KiB are sent at one node, cross %s, and are consumed at another. Every node syncs"
	return []scenario{
		{
			name: "sites", job: fmt.Sprintf(job, count(messages), "from a gateway to the hub and on to another gateway"),
			contenders: []contender{{"dxp, all on TLS", throughput(openSites("west", nettest.Link{}), messages)}},
		},
		{
			name: "hop", job: fmt.Sprintf(job, count(hop), "one link"),
			contenders: []contender{
				{"dxp, gateway to hub, all on TLS", throughput(openSites("hub", nettest.Link{}), hop)},
				{"RabbitMQ shovel between quorum queues, without TLS", throughput(openShovel, hop)},
			},
		},
		{
			name: "far-link",
			job:  fmt.Sprintf("A gateway forwards %s bytes to its hub over a line of 100 Mbit/s and %v of round trip", count(hop*bodySize), far.RoundTrip),
			contenders: []contender{
				{"dxp, as messages of 1 KiB", messagesOver(far, hop)},
				{"dxp, as one file", fileOver(far, max(hop*bodySize, message.MaxInline+1))},
			},
		},
		fleetScenario(s),
	}
}

// sitesQueue is a queue that is sent to at the gateway east, and lives on another node.
type sitesQueue struct {
	sdkQueue
	nodes []*hub
}

func openSites(home string, line nettest.Link) openQueue {
	return func(r *round) (queue, error) { return startSites(r, home, line) }
}

func startSites(r *round, home string, line nettest.Link) (*sitesQueue, error) {
	h, err := r.startHub(fmt.Sprintf(sitesConfig, home), "--tls")
	if err != nil {
		return nil, err
	}
	east, err := h.startGateway("east", line, "--tls")
	if err != nil {
		return nil, err
	}
	q, last := &sitesQueue{sdkQueue: sdkQueue{hub: h}, nodes: []*hub{east, h}}, h
	if home != "hub" {
		if last, err = h.startGateway(home, line, "--tls"); err != nil {
			return nil, err
		}
		q.nodes = append(q.nodes, last)
	}
	if q.sender, err = east.connect(); err != nil {
		return nil, err
	}
	q.receiver, err = last.connect()
	return q, err
}

// startGateway returns a node like the hub, whose profile is that of the same app.
func (h *hub) startGateway(name string, line nettest.Link, flags ...string) (*hub, error) {
	r := h.round
	site := launch.Site{Program: r.Program, Dir: r.path(name)}
	parentFile, err := r.Key(r.ctx, name)
	if err != nil {
		return nil, err
	}
	parent, parentErr := client.LoadProfile(parentFile)
	app, appErr := client.LoadProfile(h.profile)
	scheme, address, _ := strings.Cut(h.Admin.URLs[0], "://")
	address, err = r.across(line, address)
	parent.URLs = []string{scheme + "://" + address}
	if err := errors.Join(parentErr, appErr, err, os.Mkdir(site.Dir, 0o700), os.WriteFile(parentFile, parent.JSON(), 0o600)); err != nil {
		return nil, err
	}
	g := &hub{round: r, profile: filepath.Join(site.Dir, "bench.json")}
	if g.Hub, err = site.Serve(r.ctx, append(flags, "--parent", parentFile)...); err != nil {
		return nil, err
	}
	r.killAtEnd(g.Process)
	app.URLs, app.CA = g.Admin.URLs, g.Admin.CA
	g.admin, err = g.dial(g.Admin)
	return g, errors.Join(err, os.WriteFile(g.profile, app.JSON(), 0o600))
}

func (q *sitesQueue) servers() (ids []int) {
	for _, n := range q.nodes {
		ids = append(ids, n.ID())
	}
	return ids
}

// waiting gives the last answers on the links time to arrive.
func (q *sitesQueue) waiting(context.Context) (int, error) {
	for _, n := range q.nodes {
		if err := n.awaitWaiting(0, 10*time.Millisecond); err != nil {
			return 0, err
		}
	}
	return q.hub.waiting(q.round.ctx)
}

func lineFigures(line nettest.Link, bytesPerSecond float64) []figure {
	return []figure{
		{name: "MB/s of bodies", value: bytesPerSecond / 1e6, speed: bytesPerSecond},
		{name: "% of the line", value: 100 * bytesPerSecond / float64(line.Rate)},
	}
}

func messagesOver(line nettest.Link, messages int) func(*round) ([]figure, error) {
	return func(r *round) ([]figure, error) {
		figures, err := throughput(openSites("hub", line), messages)(r)
		if err != nil {
			return nil, err
		}
		return lineFigures(line, figures[0].value*bodySize), nil
	}
}

// fileOver counts from when the gateway has the file until the hub offers it.
func fileOver(line nettest.Link, size int) func(*round) ([]figure, error) {
	return func(r *round) ([]figure, error) {
		q, err := startSites(r, "hub", line)
		if err != nil {
			return nil, err
		}
		receiver, err := q.receiver.Receive(r.ctx, dxpQueue, client.ReceiveOptions{})
		if err != nil {
			return nil, err
		}
		content := make([]byte, size)
		_, _ = r.random().Read(content)
		if _, err := q.sender.Put(r.ctx, dxpQueue, &message.Message{File: &message.File{Name: "large"}}, bytes.NewReader(content), int64(size)); err != nil {
			return nil, err
		}
		start := time.Now()
		d, err := receiver.Next(r.ctx)
		if err != nil {
			return nil, err
		}
		wall, sum := time.Since(start), sha256.New()
		body, err := d.Open(r.ctx)
		if err != nil {
			return nil, err
		}
		if _, err = io.Copy(sum, body); err == nil && message.Digest(sum.Sum(nil)) != sha256.Sum256(content) {
			err = errors.New("the file arrived with other content")
		}
		return lineFigures(line, float64(size)/wall.Seconds()), errors.Join(err, body.Close())
	}
}

// openShovel starts two brokers, with a shovel from the queue of one to that of the other.
func openShovel(r *round) (queue, error) {
	servers, err := r.startPeer("rabbitmq-shovel")
	if err != nil {
		return nil, err
	}
	near, far, _ := strings.Cut(servers.address, " ")
	q, err := connectRabbitMQ(r, servers, near, far)
	if err != nil {
		return nil, err
	}
	return q, launch.Await(r.ctx, 50*time.Millisecond, func() (bool, error) {
		state, err := q.sender.QueueDeclarePassive(rabbitQueueName, true, false, false, false, nil)
		return state.Consumers > 0, err // the shovel is at work
	})
}
