package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"dxp/bench/launch"
)

func openRabbitMQCluster(r *round) (queue, error) {
	servers, err := r.startPeer("rabbitmq-cluster")
	if err != nil {
		return nil, err
	}
	return connectRabbitMQ(r, servers, servers.address, servers.address)
}

// jetStreamCluster is the work queue with three replicas.
type jetStreamCluster struct {
	*jetStreamQueue
	pids []int
}

func (c *jetStreamCluster) servers() []int { return c.pids }

func openJetStreamCluster(r *round) (queue, error) {
	c, members := &jetStreamCluster{}, []string{launch.FreeAddress(), launch.FreeAddress(), launch.FreeAddress()}
	urls := map[string]string{}
	var server *launch.Process
	for _, member := range members {
		var err error
		if server, urls[member], err = startJetStream(r, true, "-member="+member, "-members="+strings.Join(members, ",")); err != nil {
			return nil, err
		}
		c.pids = append(c.pids, server.ID())
	}
	js, err := connectJetStream(r, urls[members[0]])
	if err != nil {
		return nil, err
	}
	var leader string
	if err := launch.Await(r.ctx, 200*time.Millisecond, func() (bool, error) {
		attempt, cancel := context.WithTimeout(r.ctx, 2*time.Second)
		defer cancel()
		var stream jetstream.Stream
		if stream, err = js.CreateStream(attempt, workStream(len(members))); err == nil { // it fails until they have elected
			leader = stream.CachedInfo().Cluster.Leader
		}
		return leader != "", nil
	}, server); err != nil {
		return nil, fmt.Errorf("create the stream: %w", err)
	}
	c.jetStreamQueue, err = newJetStreamQueue(r, server, urls[leader], len(members))
	return c, err
}
