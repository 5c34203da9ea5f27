package main

import (
	"context"
	"os"
	"time"

	"dxp/bench/launch"
	"dxp/client"
	dxpv1 "dxp/proto/dxp/v1"
)

const dxpQueue = "queue/work"

// queueConfig is the least that a hub needs here. Everything that is left out has its default.
const queueConfig = `
queues: {work: {}}
apps: {bench: {send: [queue/work], receive: [queue/work]}}
`

// hub is a dxp serve that lasts for the round.
type hub struct {
	*launch.Hub
	round   *round
	admin   *client.Client
	profile string // the file of the app that does the work
}

func (r *round) startHub(config string, flags ...string) (h *hub, err error) {
	if err := os.WriteFile(r.path("dxp.yaml"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	h = &hub{round: r}
	if err := h.serve(flags...); err != nil {
		return nil, err
	}
	h.profile, err = r.Key(r.ctx, "bench")
	return h, err
}

// serve starts the hub's process, for the first time or again.
func (h *hub) serve(flags ...string) (err error) {
	if h.Hub, err = h.round.Serve(h.round.ctx, append(flags, "--apply", "dxp.yaml")...); err != nil {
		return err
	}
	h.round.killAtEnd(h.Process)
	h.admin, err = h.dial(h.Admin)
	return err
}

func (h *hub) dial(profile client.Profile) (*client.Client, error) {
	c, err := client.Dial(profile)
	if err == nil {
		h.round.atEnd(c.Close)
	}
	return c, err
}

// connect returns a new connection of the app.
func (h *hub) connect() (*client.Client, error) { return h.connectFor(h.round) }

// connectFor returns one that lasts for another round than the hub's.
func (h *hub) connectFor(r *round) (*client.Client, error) {
	profile, err := client.LoadProfile(h.profile)
	if err != nil {
		return nil, err
	}
	c, err := client.Dial(profile)
	if err == nil {
		r.atEnd(c.Close)
		_, err = c.Info(r.ctx)
	}
	return c, err
}

func (h *hub) servers() []int { return []int{h.ID()} }

func (h *hub) waiting(ctx context.Context) (int, error) {
	status, err := dxpv1.NewAdminClient(h.admin.Conn()).Status(ctx, &dxpv1.StatusRequest{})
	if err != nil {
		return 0, err
	}
	held, dead := 0, 0
	for _, q := range status.GetQueues() {
		held += int(q.GetReady() + q.GetHeld() + q.GetWaiting())
		dead += int(q.GetDead())
	}
	return held, expectCount("dead letters", dead, 0)
}

// awaitWaiting waits until the queue holds exactly so many messages.
func (h *hub) awaitWaiting(messages int, interval time.Duration, others ...*launch.Process) error {
	return launch.Await(h.round.ctx, interval, func() (bool, error) {
		held, err := h.waiting(h.round.ctx)
		return held == messages, err
	}, append(others, h.Process)...)
}

// startAgent watches the round's station folder. Files there are complete when they appear.
func (h *hub) startAgent(flags ...string) (*launch.Process, error) {
	args := []string{"agent", stationDir, "--to", dxpQueue, "--profile", h.profile, "--state", "agent-state", "--settle", "0s"}
	return h.round.start(h.round.Command(h.round.ctx, append(args, flags...)...))
}

// sdkQueue is dxp through its Go SDK.
type sdkQueue struct {
	*hub
	sender, receiver *client.Client
}

func openSDK(r *round) (queue, error) { return openSDKWith(r) }

func openSDKWith(r *round, flags ...string) (queue, error) {
	h, err := r.startHub(queueConfig, flags...)
	if err != nil {
		return nil, err
	}
	q := &sdkQueue{hub: h}
	if q.sender, err = h.connect(); err != nil {
		return nil, err
	}
	q.receiver, err = h.connect()
	return q, err
}

func (q *sdkQueue) send(ctx context.Context, w *workload, inFlight int) error {
	return (&sdkSender{ctx: ctx, client: q.sender, destination: dxpQueue}).send(w.bodies, inFlight)
}

func (q *sdkQueue) consume(ctx context.Context, w *workload) error {
	in, err := q.receiver.Receive(ctx, dxpQueue, client.ReceiveOptions{Prefetch: window})
	if err != nil {
		return err
	}
	receiver := sdkReceiver{ctx, in}
	if err := receiver.take(len(w.bodies), w); err != nil {
		return err
	}
	return receiver.finish()
}
