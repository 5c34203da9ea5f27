package publish

import (
	"cmp"
	"context"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/schedule"
	"dxp/internal/supervise"
	"dxp/internal/wait"
)

const (
	forwardAtOnce = 4096
	startPause    = 20 * time.Millisecond
	troublePause  = time.Second
)

// publication forwards messages from its source to its targets' queues. That is one operation of the
// journal, so a kill leaves a message either in the source or with every target.
type publication struct {
	config.Publication
	name     string
	x        *exchange.Exchange
	log      *slog.Logger
	schedule *schedule.Schedule // nil if messages go at once
	targets  []*target

	running sync.Mutex // held through a run
	lastRun time.Time  // when it was due
}

func newPublication(x *exchange.Exchange, name string, settings config.Publication, log *slog.Logger) *publication {
	p := &publication{Publication: settings, name: name, x: x, log: log.With("publication", name)}
	for _, place := range settings.Targets(name) {
		p.targets = append(p.targets, newTarget(x, "publication", name, settings, place, log))
	}
	if settings.Schedule != "" {
		p.schedule, _ = schedule.Parse(settings.Schedule, settings.Zone) // the configuration has been checked
		_ = p.lastRun.UnmarshalText(x.Stored(p.storedName()))            // a new one has none
		for _, t := range p.targets {
			t.bundleTime = p.awaitRun
		}
	}
	return p
}

func (p *publication) storedName() string { return "publication:" + p.name }

// awaitRun returns the time of the last run, once no run is under way.
func (p *publication) awaitRun() time.Time {
	p.running.Lock()
	defer p.running.Unlock()
	return p.lastRun
}

func (p *publication) status() (all []supervise.Transfer) {
	for _, t := range p.targets {
		status := t.progress.Status()
		if p.schedule != nil {
			status.Next = p.schedule.Next(time.Now()).UTC().Format(time.RFC3339)
		}
		all = append(all, status)
	}
	return all
}

func (p *publication) run(ctx context.Context) {
	work := p.forwardAll
	if p.schedule != nil {
		work = p.keepSchedule
	}
	for err := work(ctx); wait.Pause(ctx, troublePause); err = work(ctx) {
		p.log.Warn("cannot hand messages to the targets; trying again", "error", err)
	}
}

func (p *publication) isCurrent(doc *config.Document) bool {
	return reflect.DeepEqual(doc.Publications[p.name], p.Publication)
}

// queues names none once the settings have changed, since a successor is then about to start.
func (p *publication) queues(doc *config.Document) (queues []string) {
	if p.isCurrent(doc) {
		for _, t := range p.targets {
			queues = append(queues, t.place.Queue)
		}
	}
	return queues
}

func (p *publication) open(ctx context.Context) (*exchange.Consumer, error) {
	queue, selector := p.Source(p.name)
	return p.x.System().Open(ctx, exchange.Source{Destination: queue, Selector: selector})
}

func (p *publication) forwardAll(ctx context.Context) error {
	source, err := p.open(ctx)
	if err != nil {
		return err
	}
	defer source.Close()
	for count := forwardAtOnce; err == nil; count, err = source.Forward(p.queues) {
		source.Grant(count)
		if err := awaitReady(ctx, source); err != nil {
			return err
		}
	}
	return err
}

func awaitReady(ctx context.Context, c *exchange.Consumer) error {
	select {
	case <-c.Ready():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// drain calls take until a consumer has had up to limit of the messages that are ready.
func drain(ctx context.Context, c *exchange.Consumer, limit int, take func() error) error {
	c.Grant(limit)
	c.Drain()
	for {
		if err := take(); err != nil || c.Drained() {
			return err
		}
		if err := awaitReady(ctx, c); err != nil {
			return err
		}
	}
}

func (p *publication) keepSchedule(ctx context.Context) error {
	if err := p.startCounting(ctx); err != nil {
		return err
	}
	for {
		due, err := p.schedule.Wait(ctx, p.awaitRun(), nil)
		if err == nil {
			_, err = p.release(ctx, due)
		}
		if err != nil {
			return err
		}
	}
}

// startCounting notes since when runs can be missed, for a publication that is new or whose clock
// has been put back.
func (p *publication) startCounting(ctx context.Context) error {
	p.running.Lock()
	defer p.running.Unlock()
	if now := time.Now(); p.lastRun.IsZero() || p.lastRun.After(now) {
		return p.noteRun(ctx, now)
	}
	return nil
}

func (p *publication) noteRun(ctx context.Context, due time.Time) error {
	text, err := due.UTC().MarshalText()
	if err = cmp.Or(err, p.x.System().Store(ctx, p.storedName(), text)); err == nil {
		p.lastRun = due.Round(0)
	}
	return err
}

func (p *publication) runNow(ctx context.Context) (count int, err error) {
	if p.schedule != nil {
		count, err = p.release(ctx, time.Now())
	}
	for _, t := range p.targets {
		t.hurry()
	}
	return count, err
}

// release is a run. It is noted last, so one that is cut short is made up.
func (p *publication) release(ctx context.Context, due time.Time) (total int, err error) {
	p.running.Lock()
	defer p.running.Unlock()
	source, err := p.open(ctx)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	// The backlog bounds it, so that it ends however fast messages come.
	for left := source.Backlog(); left > 0 && err == nil; left -= forwardAtOnce {
		err = drain(ctx, source, min(left, forwardAtOnce), func() error {
			count, err := source.Forward(p.queues)
			total += count
			return err
		})
	}
	if err != nil {
		return total, err
	}
	return total, p.noteRun(ctx, due)
}
