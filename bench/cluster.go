package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"dxp/bench/launch"
	"dxp/message"
)

const leadWhileActive = "--lead-while-active"

func clusterScenario(s scale) scenario {
	messages := s.of(300_000)
	return scenario{
		name: "cluster",
		job: fmt.Sprintf("%s incompressible messages of 1 KiB are sent, confirmed, consumed and acknowledged, with %s in flight each way, "+
			"through three synced replicas on this machine. The clients of the peers are connected to their leaders", count(messages), count(window)),
		contenders: []contender{
			{"dxp", throughput(openCluster(), messages)},
			{"dxp, `" + leadWhileActive + "`", throughput(openCluster(leadWhileActive), messages)},
			{"JetStream work queue, three replicas, synced (a tenth of the messages)", throughput(openJetStreamCluster, s.of(30_000))},
			{"RabbitMQ quorum queue, three nodes", throughput(openRabbitMQCluster, messages)},
		},
	}
}

func takeoverScenario(s scale) scenario {
	messages := s.of(5_000_000)
	return scenario{
		name: "takeover",
		job: fmt.Sprintf("With %s messages of 1 KiB queued in a cluster, a sender sends one message after another. "+
			"The figure is its longest wait for an acknowledgement while the active member changes", count(messages)),
		contenders: []contender{{"dxp", func(r *round) ([]figure, error) { return takeovers(r, messages) }}},
	}
}

// clusterQueue is three members, through the SDK.
type clusterQueue struct {
	*sdkQueue
	*launch.Cluster
	leads bool // the active member leads the log
}

func openCluster(flags ...string) openQueue {
	return func(r *round) (queue, error) { return r.startCluster(flags...) }
}

func (r *round) startCluster(flags ...string) (*clusterQueue, error) {
	return r.startClusterWith(func(*launch.Member) []string { return flags })
}

func (r *round) startClusterWith(flagsOf func(*launch.Member) []string) (_ *clusterQueue, err error) {
	c := &clusterQueue{sdkQueue: &sdkQueue{hub: &hub{round: r}}}
	if c.Cluster, err = r.NewCluster(); err != nil {
		return nil, err
	}
	r.atEnd(func() error { c.Kill(); return nil })
	err = os.WriteFile(r.path("dxp.yaml"), []byte(queueConfig), 0o600)
	for _, m := range c.Members {
		flags := flagsOf(m)
		c.leads = slices.Contains(flags, leadWhileActive)
		err = errors.Join(err, m.Start(r.ctx, append(flags, "--apply", r.path("dxp.yaml"))...))
	}
	if err != nil {
		return nil, err
	}
	active, err := c.settle()
	if err != nil {
		return nil, err
	}
	admin, err := active.Admin()
	if err == nil {
		c.admin, err = c.dial(admin)
	}
	if err == nil {
		c.profile, err = active.Key(r.ctx, "bench")
	}
	if err == nil {
		c.sender, err = c.connect()
	}
	if err == nil {
		c.receiver, err = c.connect()
	}
	return c, err
}

// settle waits until all members keep up, and the log is led as it should be. It returns the active one.
func (c *clusterQueue) settle() (*launch.Member, error) {
	return c.AwaitWhole(c.round.ctx, func(active launch.Standing) bool { return active.Leads == c.leads })
}

func (c *clusterQueue) servers() (pids []int) {
	for _, m := range c.Members {
		pids = append(pids, m.ID())
	}
	return pids
}

func takeovers(r *round, messages int) ([]figure, error) {
	c, err := r.startCluster()
	if err != nil {
		return nil, err
	}
	w := newWorkload(r.random(), min(messages, backlogBatch))
	for left := messages; left > 0 && err == nil; left -= len(w.bodies) {
		err = c.send(r.ctx, &workload{bodies: w.bodies[:min(left, len(w.bodies))]}, window)
	}
	var figures []figure
	measure := func(name string, change func(active *launch.Member) error) {
		if err == nil {
			var wait time.Duration
			wait, err = c.longestWait(&messages, change)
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
		_, err := launch.Output(active.Command(r.ctx, "cluster", "switch"))
		return err
	})
	measure("kill -9 of the active member, s", kill)
	for _, m := range c.Members {
		if err == nil && m != killed {
			err = m.Stop()
		}
	}
	for _, m := range c.Members {
		err = errors.Join(err, m.Start(r.ctx, leadWhileActive))
	}
	c.leads = true
	measure("kill -9 of one that also leads the log, s", kill)
	held := 0
	if err == nil {
		err = launch.Await(r.ctx, 50*time.Millisecond, func() (_ bool, err error) {
			held, err = c.waiting(r.ctx)
			return err == nil, nil // until its connection has followed
		})
	}
	return figures, errors.Join(err, expectCount("messages after the takeovers", held, messages))
}

// longestWait sends while the active member is changed, and adds to the count of messages.
func (c *clusterQueue) longestWait(messages *int, change func(active *launch.Member) error) (longest time.Duration, err error) {
	ctx := c.round.ctx
	send := func() error {
		*messages++
		_, err := c.sender.Send(ctx, dxpQueue, &message.Message{Body: make([]byte, bodySize)})
		return err
	}
	active, err := c.settle()
	if err = errors.Join(err, c.round.calm(), send()); err != nil {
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
