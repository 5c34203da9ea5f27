package agent

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"time"

	"dxp/client"
	"dxp/fault"
	build "dxp/internal/version"
)

const (
	// A report goes every reportInterval, and one with another backlog after backlogPause.
	reportInterval = 30 * time.Second
	backlogPause   = 5 * time.Second
	// statusPause is the least time between two looks at how a folder fares.
	statusPause = 250 * time.Millisecond
	// farewellTime bounds the last report.
	farewellTime = time.Second
)

// attendant reports to the node for all of a process's folders, and brings them its orders.
type attendant struct {
	self client.AgentReport
	log  *slog.Logger
	// changed and ordered each wake one goroutine: the one that reports, and a managed agent's own.
	changed, ordered chan struct{}

	mu      sync.Mutex
	desks   map[string]*desk // by the folder's name
	orders  *client.AgentOrders
	obeyed  *client.AgentOrders // the last orders for which there is a desk for each folder
	settled bool                // the node has given orders, or has shown that it gives none
}

// desk is where one folder's run and the attendant meet.
type desk struct {
	*attendant
	wake   chan struct{}
	status status // guarded by mu
}

// status is how a folder fares. Its map never changes.
type status struct {
	backlog int
	trouble string
	resent  map[string]int64
}

// newAttendant takes a name for the agent that no other on its host has.
func newAttendant(name, folder string, managed bool, log *slog.Logger) *attendant {
	host, _ := os.Hostname() // it is only for show
	return &attendant{
		self: client.AgentReport{ID: name, Host: host, Folder: folder, Managed: managed, Version: build.String() + " " + runtime.GOOS + "/" + runtime.GOARCH},
		log:  log, changed: make(chan struct{}, 1), ordered: make(chan struct{}, 1), desks: map[string]*desk{},
	}
}

func raise(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func (t *attendant) openDesk(name string) *desk {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.desks[name] = &desk{attendant: t, wake: make(chan struct{}, 1)}
	return t.desks[name]
}

func (t *attendant) closeDesk(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.desks, name)
	raise(t.changed)
}

func (d *desk) tell(s status) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s.backlog != d.status.backlog || s.trouble != d.status.trouble || !maps.Equal(s.resent, d.status.resent) {
		d.status = s
		raise(d.changed)
	}
}

// resends returns those that the node asks for, and whether that is known yet.
func (d *desk) resends() (resends []client.Resend, settled bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.orders != nil {
		resends = d.orders.Resends
	}
	return resends, d.settled
}

// hear takes new orders, or nil if the node gives none.
func (t *attendant) hear(orders *client.AgentOrders) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.orders, t.settled = cmp.Or(orders, t.orders), true; !t.self.Managed {
		t.obeyed = t.orders
	}
	for _, d := range t.desks {
		raise(d.wake)
	}
	raise(t.ordered)
	raise(t.changed)
}

func (t *attendant) report() client.AgentReport {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.self
	for _, name := range slices.Sorted(maps.Keys(t.desks)) {
		s := t.desks[name].status
		if r.Backlog += s.backlog; r.Trouble == "" && s.trouble != "" {
			if r.Trouble = s.trouble; r.Managed {
				r.Trouble = name + ": " + s.trouble
			}
		}
	}
	if t.obeyed == nil {
		return r
	}
	if r.Managed && len(t.obeyed.Folders) == 0 {
		r.Trouble = "it has no folder to ship: list some under the app's watch setting"
	}
	r.Resent = map[string]int64{}
	for _, resend := range t.obeyed.Resends {
		r.Resent[resend.ID] = 0
		for _, d := range t.desks {
			files, done := d.status.resent[resend.ID]
			if r.Resent[resend.ID] += files; !done {
				delete(r.Resent, resend.ID)
				break
			}
		}
	}
	return r
}

// start attends until stop, which sends a last report.
func (t *attendant) start(c *client.Client) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	leaving, left := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(left)
		for pause := time.Duration(0); ; {
			heard, err := t.attend(ctx, c, leaving)
			if pause = min(max(2*pause, firstAskPause), askStalled); heard {
				pause = firstAskPause
			}
			if err != nil && ctx.Err() == nil && fault.CodeOf(err) != fault.Unavailable {
				t.log.Debug("the node does not list this agent", "cause", err)
				t.hear(nil)
				pause = askIdle
			}
			select {
			case <-leaving:
				return
			case <-time.After(pause):
			}
		}
	}()
	return func() {
		close(leaving)
		defer time.AfterFunc(farewellTime, cancel).Stop()
		<-left
		cancel()
	}
}

// attend lasts for one connection, and reports whether the node has answered on it.
func (t *attendant) attend(ctx context.Context, c *client.Client, leaving <-chan struct{}) (heard bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	reports := make(chan client.AgentReport)
	var reporting sync.WaitGroup
	reporting.Go(func() { t.keepReporting(ctx, reports, leaving) })
	err = c.Attend(ctx, reports, func(orders client.AgentOrders) {
		heard = true
		t.hear(&orders)
	})
	cancel()
	reporting.Wait()
	return heard, err
}

func (t *attendant) keepReporting(ctx context.Context, reports chan<- client.AgentReport, leaving <-chan struct{}) {
	defer close(reports)
	var sent client.AgentReport
	var sentAt time.Time
	for last := false; ; {
		r, pause := t.report(), reportInterval
		if r.Backlog != sent.Backlog {
			pause = backlogPause
		}
		wait := pause - time.Since(sentAt)
		if last || wait <= 0 || r.Trouble != sent.Trouble || !reflect.DeepEqual(r.Resent, sent.Resent) {
			select {
			case reports <- r:
				sent, sentAt, wait = r, time.Now(), reportInterval
			case <-ctx.Done():
				return
			}
		}
		if last {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-leaving:
			last = true
		case <-t.changed:
		case <-time.After(wait):
		}
	}
}

// tellDesk says how the folder fares, unless it has only just done so.
func (a *agent) tellDesk() {
	if a.desk == nil {
		return
	}
	if a.tellAt = a.toldAt + statusPause; a.now() >= a.tellAt {
		a.desk.tell(a.status())
		a.toldAt, a.tellAt = a.now(), never
	}
}

func (a *agent) status() status {
	o := &a.outbox
	s := status{backlog: len(a.timers) + len(o.small) + len(o.large.queued) + len(o.huge.queued) + o.flying + a.resending.left, resent: a.resending.done}
	for _, dest := range slices.Sorted(maps.Keys(o.gates)) {
		s.backlog += len(o.gates[dest].held)
		s.trouble = cmp.Or(s.trouble, o.gates[dest].cause.Error())
	}
	var first string
	for path := range a.problems {
		if first == "" || path < first {
			first = path
		}
	}
	if first != "" {
		s.trouble = cmp.Or(s.trouble, first+": "+a.problems[first])
	}
	return s
}
