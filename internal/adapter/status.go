package adapter

import (
	"log/slog"
	"sync"
	"time"

	"dxp/internal/config"
	"dxp/internal/supervise"
	"dxp/internal/wait"
)

// The pause while a target is down doubles from the first to the longest.
const (
	firstPause   = 100 * time.Millisecond
	longestPause = 10 * time.Second
)

// Kind says which section of the configuration a worker is from.
type Kind string

// The kinds.
const (
	Adapter Kind = "adapter"
	Poll    Kind = "poll"
)

// State says what an adapter or a poll is doing.
type State string

// The states.
const (
	Running State = "running"
	Waiting State = "waiting" // for what Status.Error says; it goes on by itself
)

// Status describes an adapter or a poll, and holds no secret. Its counts are since that started.
type Status struct {
	Kind  Kind
	Name  string
	State State
	// Error is why it is waiting, or else why the last message became a dead letter.
	Error string
	// Done counts messages that were answered, or rows that were sent. Refused counts dead letters,
	// of which InDoubt may have reached the target. Retried counts calls that were repeated.
	Done, Refused, InDoubt, Retried int64
}

// reporter keeps a worker's status and log free of its secrets.
type reporter struct {
	name   string
	log    *slog.Logger
	screen func(string) string

	mu      sync.Mutex
	status  Status
	backoff wait.Backoff
}

func newReporter(kind Kind, name string, log *slog.Logger, settings ...string) *reporter {
	return &reporter{
		name: name, log: log.With(string(kind), name), screen: config.Screen(settings...),
		status: Status{Kind: kind, Name: name, State: Running}, backoff: wait.Backoff{First: firstPause, Longest: longestPause},
	}
}

func (r *reporter) describe(err error) string { return supervise.OneLine(r.screen(err.Error())) }

func (r *reporter) snapshot() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

// noteDone also says that whatever was waited for is over.
func (r *reporter) noteDone(count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.status.State == Waiting {
		r.status.State, r.status.Error = Running, ""
		r.log.Info("going on")
	}
	r.status.Done += int64(count)
	r.backoff.Reset()
}

func (r *reporter) noteRetry() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status.Retried++
}

func (r *reporter) noteRefused(reason string, inDoubt bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.status.Refused++; inDoubt {
		r.status.InDoubt++
	}
	if r.status.State == Running && r.status.Error != reason {
		r.status.Error = reason
		r.log.Warn("a message became a dead letter", "error", reason)
	}
}

// noteTrouble returns how long to wait. It logs only a change, so that a long outage is a few lines.
func (r *reporter) noteTrouble(err error) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if text := r.describe(err); r.status.State != Waiting || r.status.Error != text {
		r.status.State, r.status.Error = Waiting, text
		r.log.Warn("waiting, and going on once this is mended", "error", text)
	}
	return r.backoff.Next()
}
