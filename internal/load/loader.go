package load

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"dxp/internal/archive"
	"dxp/internal/exchange"
	"dxp/internal/wait"
	"dxp/message"
)

// A transaction takes the files that are waiting, until it has this many or this many bytes.
const (
	batchFiles = 2048
	batchBytes = 8 << 20
)

// The pause before another try doubles between these.
const (
	firstPause = 50 * time.Millisecond
	lastPause  = 5 * time.Second
)

// What a load can be waiting for.
const (
	forDatabase = iota
	forArchive
	forQueue
	forReload
	waitKinds
)

var errRetired = errors.New("the load has stopped")

// loader runs one load.
type loader struct {
	plan
	exchange *exchange.Exchange
	kept     *archive.Store
	commands string
	log      *slog.Logger

	turn    chan struct{} // holds a token while neither the queue's files nor a reload use the session
	session *session      // nil while there is no connection
	retired bool

	settling sync.Mutex // held while the batch before is being kept and acknowledged

	mu      sync.Mutex
	state   State
	totals  totals
	trouble [waitKinds]string
}

func newLoader(m *Manager, p plan) *loader {
	l := &loader{plan: p, exchange: m.exchange, kept: m.kept, commands: m.commands, log: m.log.With("load", p.name), turn: make(chan struct{}, 1), state: Starting}
	wait.Raise(l.turn)
	return l
}

// retire closes the session for good.
func (l *loader) retire() {
	<-l.turn
	defer wait.Raise(l.turn)
	l.disconnect()
	l.retired = true
}

// persist calls do until it succeeds or ctx ends, and tells note of each outcome.
func persist(ctx context.Context, note func(error), do func() error) error {
	for backoff := (wait.Backoff{First: firstPause, Longest: lastPause}); ; {
		err := do()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if note(err); err == nil {
			return nil
		}
		if !wait.Pause(ctx, backoff.Next()) {
			return ctx.Err()
		}
	}
}

// persist shows meanwhile why do does not succeed.
func (l *loader) persist(ctx context.Context, kind int, do func() error) error {
	return persist(ctx, func(err error) { l.noteTrouble(kind, err) }, do)
}

func (l *loader) connect(ctx context.Context) (err error) {
	if l.session != nil {
		return nil
	}
	if l.session, err = openSession(ctx, l.plan, l.openKept); err != nil {
		return err
	}
	l.session.commands = l.commands
	if len(l.Key) > 0 && !l.session.target.guarded {
		l.log.Warn("the table has no unique index on the load's key: add one, or loading will slow as the table grows", "table", l.Table, "key", l.Key)
	}
	return nil
}

func (l *loader) disconnect() {
	if l.session != nil {
		l.session.close()
		l.session = nil
	}
}

func (l *loader) openKept(id message.ID) (io.ReadCloser, error) {
	l.settling.Lock()
	defer l.settling.Unlock()
	_, body, err := l.kept.Open(id)
	return body, err
}

// run loads what comes to its inbox, until ctx ends.
func (l *loader) run(ctx context.Context, r *reading, in *inbox) error {
	if err := l.persist(ctx, forDatabase, func() error { return l.commit(ctx, nil) }); err != nil {
		return err
	}
	wait.Raise(r.connected)
	var settlers sync.WaitGroup
	defer settlers.Wait()
	for {
		files := in.next()
		if len(files) == 0 {
			l.show(Idle)
			if err := wait.For(ctx, in.filled); err != nil {
				return err
			}
			continue
		}
		l.show(Loading)
		if err := l.persist(ctx, forDatabase, func() error { return l.commit(ctx, files) }); err != nil {
			return err
		}
		l.settling.Lock()
		settlers.Go(func() {
			defer l.settling.Unlock()
			l.settle(ctx, r, files)
		})
	}
}

// commit connects if it has to, and loads files, which may be none.
func (l *loader) commit(ctx context.Context, files []*file) error {
	if err := wait.For(ctx, l.turn); err != nil {
		return err
	}
	defer wait.Raise(l.turn)
	if l.retired {
		return errRetired
	}
	if err := l.connect(ctx); err != nil {
		return err
	}
	err := l.session.load(ctx, files)
	if l.showTotals(l.session.totals); err != nil {
		l.disconnect()
	} else {
		l.session.skim(ctx, files)
	}
	return err
}

// settle answers for files once those that loaded are kept.
func (l *loader) settle(ctx context.Context, r *reading, files []*file) {
	for _, f := range files {
		l.report(ctx, f)
	}
	r.note(l.Table, files)
	if l.persist(ctx, forArchive, func() error { return r.keep(files) }) == nil {
		r.answer(ctx, l.name, files)
	}
}

func (l *loader) report(ctx context.Context, f *file) {
	if f.warning != "" {
		l.log.Warn(f.warning, "id", f.ID, "name", f.about.Name)
	}
	switch c := f.counts; {
	case f.failure != "":
		l.log.Warn("a file is a dead letter: see dxp dead list", "id", f.ID, "name", f.about.Name, "reason", f.failure)
	case c.Rejected > 0:
		l.log.Warn("rows were set aside: see dxp rejects", "id", f.ID, "name", f.about.Name, "rejected", c.Rejected,
			"line", f.causes[0].line, "reason", f.causes[0].reason)
	case l.log.Enabled(ctx, slog.LevelDebug):
		l.log.Debug("a file is loaded", "id", f.ID, "name", f.about.Name, "before", f.loaded,
			"inserted", c.Inserted, "replaced", c.Replaced, "duplicates", c.Duplicates, "superseded", c.Superseded)
	}
}
