package rig

import (
	"context"
	"os"
	"time"

	"dxp/bench/launch"
	"dxp/client"
	"dxp/proto/dxp/v1"
)

// WorkQueue is the queue of QueueConfig.
const WorkQueue = "queue/work"

// QueueConfig is the least that a hub needs here. Everything that is left out has its default.
const QueueConfig = `
queues: {work: {}}
apps: {bench: {send: [queue/work], receive: [queue/work]}}
`

// Node is a dxp serve that lasts for the round.
type Node struct {
	*launch.Hub
	Round       *Round
	AdminClient *client.Client
	ProfileFile string // the file of the app that does the work
}

// StartHub runs a hub with this configuration until the round ends.
func (r *Round) StartHub(config string, flags ...string) (h *Node, err error) {
	if err := os.WriteFile(r.Path("dxp.yaml"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	h = &Node{Round: r}
	if err := h.Serve(flags...); err != nil {
		return nil, err
	}
	h.ProfileFile, err = r.Key(r.Ctx, "bench")
	return h, err
}

// Serve starts the hub's process, for the first time or again.
func (h *Node) Serve(flags ...string) (err error) {
	if h.Hub, err = h.Round.Serve(h.Round.Ctx, append(flags, "--apply", "dxp.yaml")...); err != nil {
		return err
	}
	h.Round.killAtEnd(h.Process)
	h.AdminClient, err = h.Dial(h.Admin)
	return err
}

// Dial connects the SDK as the benchmark's app.
func (h *Node) Dial(profile client.Profile) (*client.Client, error) {
	c, err := client.Dial(profile)
	if err == nil {
		h.Round.AtEnd(c.Close)
	}
	return c, err
}

// Connect returns a new connection of the app.
func (h *Node) Connect() (*client.Client, error) { return h.connectFor(h.Round) }

// connectFor returns one that lasts for another round than the hub's.
func (h *Node) connectFor(r *Round) (*client.Client, error) {
	profile, err := client.LoadProfile(h.ProfileFile)
	if err != nil {
		return nil, err
	}
	c, err := client.Dial(profile)
	if err == nil {
		r.AtEnd(c.Close)
		_, err = c.Info(r.Ctx)
	}
	return c, err
}

// Servers returns the id of its process.
func (h *Node) Servers() []int { return []int{h.ID()} }

// Waiting returns how many messages it still holds.
func (h *Node) Waiting(ctx context.Context) (int, error) {
	status, err := dxpv1.NewAdminClient(h.AdminClient.Conn()).Status(ctx, &dxpv1.StatusRequest{})
	if err != nil {
		return 0, err
	}
	held, dead := 0, 0
	for _, q := range status.GetQueues() {
		held += int(q.GetReady() + q.GetHeld() + q.GetWaiting())
		dead += int(q.GetDead())
	}
	return held, ExpectCount("dead letters", dead, 0)
}

// AwaitWaiting waits until the queue holds exactly so many messages.
func (h *Node) AwaitWaiting(messages int, interval time.Duration, others ...*launch.Process) error {
	return launch.Await(h.Round.Ctx, interval, func() (bool, error) {
		held, err := h.Waiting(h.Round.Ctx)
		return held == messages, err
	}, append(others, h.Process)...)
}

// StartAgent watches the round's station folder. Files there are complete when they appear.
func (h *Node) StartAgent(flags ...string) (*launch.Process, error) {
	args := []string{"agent", StationDir, "--to", WorkQueue, "--profile", h.ProfileFile, "--state", "agent-state", "--settle", "0s"}
	return h.Round.start(h.Round.Command(h.Round.Ctx, append(args, flags...)...))
}

// SDKQueue is dxp through its Go SDK.
type SDKQueue struct {
	*Node
	Sender, Receiver *client.Client
}

// OpenSDK reaches a new hub through the SDK.
func OpenSDK(r *Round) (Queue, error) { return OpenSDKWith(r) }

// OpenSDKWith does so with a hub that is set up otherwise.
func OpenSDKWith(r *Round, flags ...string) (Queue, error) {
	h, err := r.StartHub(QueueConfig, flags...)
	if err != nil {
		return nil, err
	}
	q := &SDKQueue{Node: h}
	if q.Sender, err = h.Connect(); err != nil {
		return nil, err
	}
	q.Receiver, err = h.Connect()
	return q, err
}

// Send keeps up to inFlight bodies unconfirmed.
func (q *SDKQueue) Send(ctx context.Context, w *Workload, inFlight int) error {
	return (&sdkSender{ctx: ctx, client: q.Sender, destination: WorkQueue}).Send(w.Bodies, inFlight)
}

// Consume takes and acknowledges every body.
func (q *SDKQueue) Consume(ctx context.Context, w *Workload) error {
	in, err := q.Receiver.Receive(ctx, WorkQueue, client.ReceiveOptions{Prefetch: Window})
	if err != nil {
		return err
	}
	receiver := sdkReceiver{ctx, in}
	if err := receiver.Take(len(w.Bodies), w); err != nil {
		return err
	}
	return receiver.Finish()
}
