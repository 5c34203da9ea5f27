package bridge

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/supervise"
	"dxp/internal/wait"
)

const (
	// window is the most messages that are on their way at a time.
	window = 256

	firstPause = 100 * time.Millisecond
	longPause  = 10 * time.Second
)

// bridge is one running entry of the configuration.
type bridge struct {
	config.Bridge
	name    string
	session *exchange.Session
	log     *slog.Logger
	stop    func()

	mu      sync.Mutex
	status  Status
	logged  string // the trouble that the log last told of
	backoff wait.Backoff
}

func start(x *exchange.Exchange, name string, settings config.Bridge, log *slog.Logger) *bridge {
	b := &bridge{Bridge: settings, name: name, log: log, backoff: wait.Backoff{First: firstPause, Longest: longPause}}
	rights, move := config.App{Send: []string{b.To}}, b.pull
	b.status = Status{Name: name, Direction: Pull, Local: b.To, Remote: b.Pull, State: Connecting}
	if b.Push != "" {
		rights, move = config.App{Receive: []string{b.From}}, b.push
		b.status = Status{Name: name, Direction: Push, Local: b.From, Remote: b.Push, State: Connecting}
	}
	b.session = x.Local("bridge:"+name, rights) // no app can have this name, because of its colon

	b.stop = supervise.Go(func(ctx context.Context) {
		for ctx.Err() == nil {
			b.backOff(ctx, b.connected(ctx, move))
		}
	})
	return b
}

// backOff waits after trouble, longer each time until a message moves.
func (b *bridge) backOff(ctx context.Context, trouble error) {
	if ctx.Err() == nil {
		wait.Pause(ctx, b.noteTrouble(trouble))
	}
}

// ramp hands out credit. A connection starts with one message on its way, and allows one more for
// each that arrives, so that a full remote or a message that breaks the link affects few others.
type ramp struct{ extra int }

// after returns the credit that follows so many messages.
func (r *ramp) after(messages int) int {
	growth := min(messages, window-1-r.extra)
	r.extra += growth
	return messages + growth
}
