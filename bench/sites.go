package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	"dxp/bench/markdown"
	"dxp/bench/rig"
	"dxp/client"
	"dxp/internal/nettest"
	"dxp/message"
)

func siteScenarios(s scale) []scenario {
	messages, hop, far := s.of(300_000), s.of(200_000), farLink
	far.RoundTrip = s.time(far.RoundTrip)
	const job = "%s incompressible messages of 1 KiB are sent at one node, cross %s, and are consumed at another. Every node syncs"
	return []scenario{
		{
			name: "sites", job: fmt.Sprintf(job, markdown.Count(messages), "from a gateway to the hub and on to another gateway"),
			contenders: []contender{{"dxp, all on TLS", throughput(openSites("west", nettest.Link{}), messages)}},
		},
		{
			name: "hop", job: fmt.Sprintf(job, markdown.Count(hop), "one link"),
			contenders: []contender{
				{"dxp, gateway to hub, all on TLS", throughput(openSites("hub", nettest.Link{}), hop)},
				{"RabbitMQ shovel between quorum queues, without TLS", throughput(rig.OpenShovel, hop)},
			},
		},
		{
			name: "far-link",
			job:  fmt.Sprintf("A gateway forwards %s bytes to its hub over a line of 100 Mbit/s and %v of round trip", markdown.Count(hop*rig.BodySize), far.RoundTrip),
			contenders: []contender{
				{"dxp, as messages of 1 KiB", messagesOver(far, hop)},
				{"dxp, as one file", fileOver(far, max(hop*rig.BodySize, message.MaxInline+1))},
			},
		},
		fleetScenario(s),
	}
}

// sitesQueue is a queue that is sent to at the gateway east, and lives on another node.
type sitesQueue struct {
	rig.SDKQueue
	nodes []*rig.Node
}

func openSites(home string, line nettest.Link) rig.OpenQueue {
	return func(r *rig.Round) (rig.Queue, error) { return startSites(r, home, line) }
}

func startSites(r *rig.Round, home string, line nettest.Link) (*sitesQueue, error) {
	h, err := r.StartHub(fmt.Sprintf(rig.SitesConfig, home), "--tls")
	if err != nil {
		return nil, err
	}
	east, err := h.StartGateway("east", line, "--tls")
	if err != nil {
		return nil, err
	}
	q, last := &sitesQueue{SDKQueue: rig.SDKQueue{Node: h}, nodes: []*rig.Node{east, h}}, h
	if home != "hub" {
		if last, err = h.StartGateway(home, line, "--tls"); err != nil {
			return nil, err
		}
		q.nodes = append(q.nodes, last)
	}
	if q.Sender, err = east.Connect(); err != nil {
		return nil, err
	}
	q.Receiver, err = last.Connect()
	return q, err
}

// Servers has every node, so that the CPU time of each is counted.
func (q *sitesQueue) Servers() (ids []int) {
	for _, n := range q.nodes {
		ids = append(ids, n.ID())
	}
	return ids
}

// Waiting gives the last answers on the links time to arrive.
func (q *sitesQueue) Waiting(ctx context.Context) (int, error) {
	for _, n := range q.nodes {
		if err := n.AwaitWaiting(0, 10*time.Millisecond); err != nil {
			return 0, err
		}
	}
	return q.SDKQueue.Waiting(ctx)
}

func lineFigures(line nettest.Link, bytesPerSecond float64) []figure {
	return []figure{
		{name: "MB/s of bodies", value: bytesPerSecond / 1e6, speed: bytesPerSecond},
		{name: "% of the line", value: 100 * bytesPerSecond / float64(line.Rate)},
	}
}

func messagesOver(line nettest.Link, messages int) func(*rig.Round) ([]figure, error) {
	return func(r *rig.Round) ([]figure, error) {
		figures, err := throughput(openSites("hub", line), messages)(r)
		if err != nil {
			return nil, err
		}
		return lineFigures(line, figures[0].value*rig.BodySize), nil
	}
}

// fileOver counts from when the gateway has the file until the hub offers it.
func fileOver(line nettest.Link, size int) func(*rig.Round) ([]figure, error) {
	return func(r *rig.Round) ([]figure, error) {
		q, err := startSites(r, "hub", line)
		if err != nil {
			return nil, err
		}
		receiver, err := q.Receiver.Receive(r.Ctx, rig.WorkQueue, client.ReceiveOptions{})
		if err != nil {
			return nil, err
		}
		content := make([]byte, size)
		_, _ = r.Random().Read(content)
		if _, err := q.Sender.Put(r.Ctx, rig.WorkQueue, &message.Message{File: &message.File{Name: "large"}}, bytes.NewReader(content), int64(size)); err != nil {
			return nil, err
		}
		start := time.Now()
		d, err := receiver.Next(r.Ctx)
		if err != nil {
			return nil, err
		}
		wall, sum := time.Since(start), sha256.New()
		body, err := d.Open(r.Ctx)
		if err != nil {
			return nil, err
		}
		if _, err = io.Copy(sum, body); err == nil && message.Digest(sum.Sum(nil)) != sha256.Sum256(content) {
			err = errors.New("the file arrived with other content")
		}
		return lineFigures(line, float64(size)/wall.Seconds()), errors.Join(err, body.Close())
	}
}
