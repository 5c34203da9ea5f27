package rig

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"dxp/bench/launch"
)

// OpenRabbitMQCluster has a quorum queue on three nodes.
func OpenRabbitMQCluster(r *Round) (Queue, error) {
	servers, err := r.StartPeer("rabbitmq-cluster")
	if err != nil {
		return nil, err
	}
	return connectRabbitMQ(r, servers, servers.Address, servers.Address)
}

// OpenJetStreamCluster has a synced work queue with three replicas.
func OpenJetStreamCluster(r *Round) (Queue, error) {
	members := []string{launch.FreeAddress(), launch.FreeAddress(), launch.FreeAddress()}
	urls := map[string]string{}
	var server *launch.Process
	var pids []int
	for _, member := range members {
		var err error
		if server, urls[member], err = startJetStream(r, true, "-member="+member, "-members="+strings.Join(members, ",")); err != nil {
			return nil, err
		}
		pids = append(pids, server.ID())
	}
	js, err := connectJetStream(r, urls[members[0]])
	if err != nil {
		return nil, err
	}
	var leader string
	if err := launch.Await(r.Ctx, 200*time.Millisecond, func() (bool, error) {
		attempt, cancel := context.WithTimeout(r.Ctx, 2*time.Second)
		defer cancel()
		var stream jetstream.Stream
		if stream, err = js.CreateStream(attempt, workStream(len(members))); err == nil { // it fails until they have elected
			leader = stream.CachedInfo().Cluster.Leader
		}
		return leader != "", nil
	}, server); err != nil {
		return nil, fmt.Errorf("create the stream: %w", err)
	}
	q, err := newJetStreamQueue(r, server, urls[leader], len(members))
	if err == nil {
		q.pids = pids
	}
	return q, err
}

// OpenShovel starts two brokers, with a shovel from the queue of one to that of the other.
func OpenShovel(r *Round) (Queue, error) {
	servers, err := r.StartPeer("rabbitmq-shovel")
	if err != nil {
		return nil, err
	}
	near, far, _ := strings.Cut(servers.Address, " ")
	q, err := connectRabbitMQ(r, servers, near, far)
	if err != nil {
		return nil, err
	}
	return q, launch.Await(r.Ctx, 50*time.Millisecond, func() (bool, error) {
		state, err := q.sender.QueueDeclarePassive(rabbitQueueName, true, false, false, false, nil)
		return state.Consumers > 0, err // the shovel is at work
	})
}
