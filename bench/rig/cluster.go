package rig

import (
	"errors"
	"os"
	"slices"

	"dxp/bench/launch"
)

// LeadWhileActive is the flag that lets the active member lead the log.
const LeadWhileActive = "--lead-while-active"

// ClusterQueue is three members, through the SDK.
type ClusterQueue struct {
	*SDKQueue
	*launch.Cluster
	Leads bool // the active member leads the log
}

// StartCluster runs three members with these flags until the round ends.
func (r *Round) StartCluster(flags ...string) (*ClusterQueue, error) {
	return r.StartClusterWith(func(*launch.Member) []string { return flags })
}

// StartClusterWith gives each member flags of its own.
func (r *Round) StartClusterWith(flagsOf func(*launch.Member) []string) (_ *ClusterQueue, err error) {
	c := &ClusterQueue{SDKQueue: &SDKQueue{Node: &Node{Round: r}}}
	if c.Cluster, err = r.NewCluster(); err != nil {
		return nil, err
	}
	r.AtEnd(func() error { c.Kill(); return nil })
	err = os.WriteFile(r.Path("dxp.yaml"), []byte(QueueConfig), 0o600)
	for _, m := range c.Members {
		flags := flagsOf(m)
		c.Leads = slices.Contains(flags, LeadWhileActive)
		err = errors.Join(err, m.Start(r.Ctx, append(flags, "--apply", r.Path("dxp.yaml"))...))
	}
	if err != nil {
		return nil, err
	}
	active, err := c.Settle()
	if err != nil {
		return nil, err
	}
	admin, err := active.Admin()
	if err == nil {
		c.AdminClient, err = c.Dial(admin)
	}
	if err == nil {
		c.ProfileFile, err = active.Key(r.Ctx, "bench")
	}
	if err == nil {
		c.Sender, err = c.Connect()
	}
	if err == nil {
		c.Receiver, err = c.Connect()
	}
	return c, err
}

// Settle waits until all members keep up, and the log is led as it should be. It returns the active one.
func (c *ClusterQueue) Settle() (*launch.Member, error) {
	return c.AwaitWhole(c.Round.Ctx, func(active launch.Standing) bool { return active.Leads == c.Leads })
}

// Servers returns the ids of the members' processes.
func (c *ClusterQueue) Servers() (pids []int) {
	for _, m := range c.Members {
		pids = append(pids, m.ID())
	}
	return pids
}
