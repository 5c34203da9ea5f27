// Package agent watches a folder and ships its files to a node, each version exactly once.
//
// One goroutine owns all state. Scans and events tell it what changed (scan.go, events.go); a file
// waits until its writer has finished (entry.go); it is then read whole (whole.go) or in pieces
// (follow.go, streams.go, rotation.go, match.go), recorded under a ticket (tickets.go, state.go), and only
// then sent (outbox.go). The node stores one message for each ticket, so any doubt is settled by
// sending again. The node hears how it fares (attend.go), and may ask for files again (resend.go)
// or choose its folders (managed.go).
package agent

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"dxp/client"
	"dxp/message"
)

const (
	// commitDelay is how long results wait for other changes to share their sync.
	commitDelay = 100 * time.Millisecond
	// never is later than any moment.
	never = time.Duration(1 << 62)
)

// Summary counts what the node acknowledged during a run.
type Summary struct {
	Files  int // shipped whole
	Pieces int // of followed files
	Bytes  int64
}

// agent is the state of one run. Its moments are durations since start, on the monotonic clock.
type agent struct {
	Options
	rules  *rules
	client *client.Client
	state  *state
	start  time.Time

	ctx     context.Context // ends the workers
	workers sync.WaitGroup
	inbox   chan func() // what workers leave for the owning goroutine to do

	entries  map[string]*entry
	timers   timers
	scans    scans
	events   events
	streams  streams
	outbox   outbox
	tickets  tickets
	node     nodeStatus
	problems map[string]string // the last reported cause, by path

	desk           *desk // nil if it is unlisted
	toldAt, tellAt time.Duration
	resending      resending

	commitAt    time.Duration
	afterCommit []func()
	summary     Summary
}

// Run ships files until ctx ends or, with Options.Once, until the node has all of them.
func Run(ctx context.Context, c *client.Client, o Options) (Summary, error) {
	return runAt(ctx, c, o, nil)
}

// runAt is Run for one of a managed agent's folders, or with nil for an agent of its own.
func runAt(ctx context.Context, c *client.Client, o Options, d *desk) (Summary, error) {
	o, err := o.resolved()
	if err != nil {
		return Summary{}, err
	}
	a := &agent{
		Options: o, client: c, start: time.Now(), inbox: make(chan func(), windowMessages),
		entries: map[string]*entry{}, problems: map[string]string{}, commitAt: never,
		desk: d, toldAt: -statusPause, tellAt: never, resending: resending{givenUp: map[string]bool{}},
	}
	if a.rules, err = newRules(o); err != nil {
		return Summary{}, err
	}
	if a.state, err = openState(o.State, o.Dir); err != nil {
		return Summary{}, err
	}
	a.state.mirror = o.Mirror
	err = a.run(ctx)
	return a.summary, errors.Join(err, a.state.close())
}

func (a *agent) run(ctx context.Context) error {
	a.loadTickets()
	a.loadVersions()
	a.loadStreams()
	if a.state.err != nil {
		return a.state.err
	}
	if a.desk == nil && !a.Unlisted {
		id, err := a.state.identity()
		if err != nil {
			return err
		}
		a.desk = newAttendant(id, a.Dir, false, a.Log).openDesk("")
		a.desk.self.Once = a.Once
		leave := a.desk.start(a.client)
		defer func() {
			a.desk.tell(a.status())
			leave()
		}()
	}
	var stop context.CancelFunc
	a.ctx, stop = context.WithCancel(ctx)
	a.startOutbox()
	a.startEvents()
	if !a.Once {
		a.Log.Info("watching", "path", a.Dir, "to", a.To, "state", a.State)
	}
	err := a.loop()
	stop()
	a.workers.Wait()
	a.stopEvents()
	a.stopScans()
	if a.commit() == nil {
		a.retireBeforeExit(ctx)
	}
	if stateErr := a.state.commit(); stateErr != nil {
		return stateErr
	}
	return err
}

func (a *agent) loop() error {
	timer := time.NewTimer(never)
	defer timer.Stop()
	var ordered <-chan struct{}
	if a.desk != nil {
		ordered = a.desk.wake
	}
	for a.ctx.Err() == nil {
		a.scan()
		a.askNode()
		a.promote()
		if err := a.ship(); err != nil {
			return err
		}
		a.resend()
		a.tellDesk()
		if a.Once && a.node.refusal != nil {
			return a.node.refusal
		}
		if a.Once && a.finished() {
			return a.failures()
		}
		timer.Reset(a.nextMoment() - a.now())
		select {
		case <-a.ctx.Done():
		case <-timer.C:
		case <-ordered:
		case do := <-a.inbox:
			do()
		case event := <-a.events.changes:
			a.hint(event)
		case <-a.events.losses:
			a.hurryScan()
		}
		for range len(a.inbox) {
			(<-a.inbox)()
		}
		a.takeHints()
	}
	if !a.Once {
		return nil
	}
	return errors.Join(fmt.Errorf("%w while %s; run the agent again to go on", context.Cause(a.ctx), a.waitingFor()), a.failures())
}

// finished reports whether every file has been shipped or given up.
func (a *agent) finished() bool {
	return a.scans.completed > 0 && a.node.incarnation != 0 && len(a.timers) == 0 &&
		len(a.streams.unchecked) == 0 && a.outbox.empty() && len(a.afterCommit) == 0 && !a.resending.wanted
}

// nextMoment is when there is work to do even if nothing happens.
func (a *agent) nextMoment() time.Duration {
	next := min(a.scans.next(), a.node.next(), a.outbox.nextProbe(), a.commitAt, a.tellAt, a.resending.next())
	if a.scans.completed > 0 && len(a.timers) > 0 {
		next = min(next, a.timers[0].due)
	}
	if a.canShip() || a.scans.completed > 0 && len(a.streams.unchecked) > 0 {
		return 0
	}
	return next
}

// commit makes all changes durable, then does what had to wait for that.
func (a *agent) commit() error {
	if err := a.state.commit(); err != nil {
		return err
	}
	a.commitAt = never
	waiting := a.afterCommit
	a.afterCommit = nil
	for _, do := range waiting {
		do()
	}
	a.settleTickets()
	return nil
}

// work runs task on a goroutine of its own, and what it returns on the owning one.
func (a *agent) work(task func() func()) {
	a.workers.Go(func() { a.post(task()) })
}

func (a *agent) post(do func()) {
	if a.ctx.Err() != nil {
		return // the outcome may only say that the run is over
	}
	select {
	case a.inbox <- do:
	case <-a.ctx.Done():
	}
}

func (a *agent) now() time.Duration { return time.Since(a.start) }

func (a *agent) abs(path string) string { return filepath.Join(a.Dir, filepath.FromSlash(path)) }

func (a *agent) newMessage(name string, st stamp, hash message.Digest) *message.Message {
	file := &message.File{Name: name, Modified: time.Unix(0, st.modified), SHA256: hash, Watched: true}
	return &message.Message{Properties: a.Properties, File: file}
}
