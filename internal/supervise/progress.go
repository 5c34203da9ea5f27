package supervise

import (
	"context"
	"log/slog"
	"sync"

	"dxp/internal/config"
)

// The states of a transfer.
const (
	Running = "running"
	Waiting = "waiting" // for what Transfer.Error says; it goes on by itself
)

// Transfer describes a worker that moves files between the node and one place. It holds no secret,
// and its counts are since the worker started.
type Transfer struct {
	Kind  string `json:"kind" enum:"publication,folder,collection"`
	Name  string `json:"name"`
	Queue string `json:"queue" doc:"Where its backlog is, or where a collection sends"`
	Place string `json:"place"`
	State string `json:"state"`
	// Error is why it is waiting, or else why the last attempt at a file failed.
	Error  string `json:"error,omitempty"`
	Done   int64  `json:"done"`
	Failed int64  `json:"failed" doc:"Attempts"`
	Next   string `json:"next,omitempty" doc:"When its schedule is next due"`
}

// Progress keeps a Transfer up to date, and logs its changes. It is safe for concurrent use.
type Progress struct {
	log    *slog.Logger
	screen func(string) string

	mu     sync.Mutex
	status Transfer
}

// NewProgress returns the progress of a worker with the given settings, whose secrets it screens.
func NewProgress(status Transfer, log *slog.Logger, settings ...string) *Progress {
	status.State = Running
	return &Progress{log: log.With(status.Kind, status.Name, "place", status.Place), screen: config.Screen(settings...), status: status}
}

// Status returns the state now.
func (p *Progress) Status() Transfer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status
}

// Describe returns an error as one line without secrets.
func (p *Progress) Describe(err error) string { return OneLine(p.screen(err.Error())) }

// Done counts files that have arrived, and says that any trouble is over.
func (p *Progress) Done(count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.status.State == Waiting {
		p.log.Info("going on")
	}
	p.status.State, p.status.Error = Running, ""
	p.status.Done += int64(count)
}

// Count is Done for a worker that may still be in trouble with other files.
func (p *Progress) Count(count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status.Done += int64(count)
}

// Fail notes that one file has not arrived, though others can.
func (p *Progress) Fail(err error) { p.note(Running, "a file was not delivered", err) }

// Wait notes what holds the worker up.
func (p *Progress) Wait(err error) { p.note(Waiting, "waiting, and going on once this is mended", err) }

// note logs only a change, so that a long outage is a few lines.
func (p *Progress) note(state, event string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status.Failed++
	if text := p.Describe(err); p.status.State != state || p.status.Error != text {
		p.status.State, p.status.Error = state, text
		p.log.Warn(event, "error", text)
	}
}

// Go runs each task until stop, which waits for them.
func Go(tasks ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { task(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}
