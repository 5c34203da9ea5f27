package main

import (
	"errors"
	"fmt"
	"time"

	"dxp/bench/launch"
	"dxp/bench/markdown"
	"dxp/bench/rig"
	"dxp/message"
)

func clusterScenario(s scale) scenario {
	messages := s.of(300_000)
	return scenario{
		name: "cluster",
		job: fmt.Sprintf("%s incompressible messages of 1 KiB are sent, confirmed, consumed and acknowledged, with %s in flight each way, "+
			"through three synced replicas on this machine. The clients of the peers are connected to their leaders", markdown.Count(messages), markdown.Count(rig.Window)),
		contenders: []contender{
			{"dxp", throughput(openCluster(), messages)},
			{"dxp, `" + rig.LeadWhileActive + "`", throughput(openCluster(rig.LeadWhileActive), messages)},
			{"JetStream work queue, three replicas, synced (a tenth of the messages)", throughput(rig.OpenJetStreamCluster, s.of(30_000))},
			{"the same, in atomic batches", throughput(rig.InAtomicBatches(rig.OpenJetStreamCluster), s.of(30_000))},
			{"RabbitMQ quorum queue, three nodes", throughput(rig.OpenRabbitMQCluster, messages)},
		},
	}
}

func takeoverScenario(s scale) scenario {
	messages := s.of(5_000_000)
	return scenario{
		name: "takeover",
		job: fmt.Sprintf("With %s messages of 1 KiB queued in a cluster, a sender sends one message after another. "+
			"The figure is its longest wait for an acknowledgement while the active member changes", markdown.Count(messages)),
		contenders: []contender{{"dxp", func(r *rig.Round) ([]figure, error) { return takeovers(r, messages) }}},
	}
}

func openCluster(flags ...string) rig.OpenQueue {
	return func(r *rig.Round) (rig.Queue, error) { return r.StartCluster(flags...) }
}

func takeovers(r *rig.Round, messages int) ([]figure, error) {
	c, err := r.StartCluster()
	if err != nil {
		return nil, err
	}
	w := rig.NewWorkload(r.Random(), min(messages, backlogBatch))
	for left := messages; left > 0 && err == nil; left -= len(w.Bodies) {
		err = c.Send(r.Ctx, &rig.Workload{Bodies: w.Bodies[:min(left, len(w.Bodies))]}, rig.Window)
	}
	var figures []figure
	measure := func(name string, change func(active *launch.Member) error) {
		if err == nil {
			var wait time.Duration
			wait, err = longestWait(c, &messages, change)
			figures = append(figures, figure{name: name, value: wait.Seconds()})
		}
	}
	var killed *launch.Member
	kill := func(active *launch.Member) error {
		killed = active
		active.Kill()
		return nil
	}
	measure("planned switch, s", func(active *launch.Member) error {
		_, err := launch.Output(active.Command(r.Ctx, "cluster", "switch"))
		return err
	})
	measure("kill -9 of the active member, s", kill)
	for _, m := range c.Members {
		if err == nil && m != killed {
			err = m.Stop()
		}
	}
	for _, m := range c.Members {
		err = errors.Join(err, m.Start(r.Ctx, rig.LeadWhileActive))
	}
	c.Leads = true
	measure("kill -9 of one that also leads the log, s", kill)
	held := 0
	if err == nil {
		err = launch.Await(r.Ctx, 50*time.Millisecond, func() (_ bool, err error) {
			held, err = c.Waiting(r.Ctx)
			return err == nil, nil // until its connection has followed
		})
	}
	return figures, errors.Join(err, rig.ExpectCount("messages after the takeovers", held, messages))
}

// longestWait sends while the active member is changed, and adds to the count of messages.
func longestWait(c *rig.ClusterQueue, messages *int, change func(active *launch.Member) error) (longest time.Duration, err error) {
	ctx := c.Round.Ctx
	send := func() error {
		*messages++
		_, err := c.Sender.Send(ctx, rig.WorkQueue, &message.Message{Body: make([]byte, rig.BodySize)})
		return err
	}
	active, err := c.Settle()
	if err = errors.Join(err, c.Round.Calm(), send()); err != nil {
		return 0, err
	}
	changed := make(chan error, 1)
	go func() { changed <- change(active) }()
	for last := false; !last && err == nil; {
		last = len(changed) > 0
		began := time.Now()
		err = send()
		longest = max(longest, time.Since(began))
	}
	if err = errors.Join(err, <-changed); err != nil {
		return 0, err
	}
	return longest, nil
}
