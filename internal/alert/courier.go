package alert

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"dxp/internal/config"
	"dxp/internal/supervise"
	"dxp/internal/wait"
)

const (
	// While news keeps coming, a channel waits at most this many times its gather time.
	maxGathers = 6

	firstBackoff = time.Second
	maxBackoff   = 5 * time.Minute
	sendTime     = time.Minute
)

// courier tells one channel what it does not know yet. It keeps no queue: the book says durably who
// has been told of what, so a channel that was down gets one notice with all that it has missed.
type courier struct {
	m        *Manager
	name     string
	settings config.Channel
	log      *slog.Logger
	due      chan struct{}

	mu      sync.Mutex
	sent    int64
	trouble string
}

func (m *Manager) startCourier(name string, settings config.Channel) (*courier, func()) {
	c := &courier{m: m, name: name, settings: settings, log: m.log.With("channel", name), due: make(chan struct{}, 1)}
	return c, supervise.Go(c.run)
}

func (c *courier) wake() {
	wait.Raise(c.due)
}

func (c *courier) status() Channel {
	c.m.mu.Lock()
	begun, ended := c.m.book.untold(c.name, c.settings)
	c.m.mu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	return Channel{Name: c.name, Type: c.settings.Shape(), Waiting: len(begun) + len(ended), Sent: c.sent, Error: c.trouble}
}

// gathering says when news has stopped coming, or has waited long enough.
type gathering struct {
	id             string
	first, changed time.Time
}

func (g *gathering) ripe(id string, now time.Time, wait time.Duration) bool {
	if g.id == "" {
		g.first = now
	}
	if id != g.id {
		g.id, g.changed = id, now
	}
	// A clock that is put back must not hold news up.
	return id != "" && (now.Sub(g.changed).Abs() >= wait || now.Sub(g.first).Abs() >= maxGathers*wait)
}

func (c *courier) run(ctx context.Context) {
	var news gathering
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.due:
		}
		if n := c.compose(); news.ripe(n.ID, n.Time, c.settings.GatherTime()) {
			for backoff := (wait.Backoff{First: firstBackoff, Longest: maxBackoff}); !c.tell(ctx); {
				if !wait.Pause(ctx, backoff.Next()) {
					return
				}
			}
			news = gathering{}
		}
	}
}

func (c *courier) compose() *notice {
	c.m.mu.Lock()
	defer c.m.mu.Unlock()
	return c.m.book.notice(c.m.x.Incarnation().String(), c.name, c.settings, c.m.x.Now().UTC())
}

// tell reports whether the channel now knows all that it should.
func (c *courier) tell(ctx context.Context) bool {
	n := c.compose()
	if n.ID == "" {
		return true
	}
	// What is sent is on disk first, or a successor would take it for new.
	if c.m.save() != nil || !c.m.x.Leased() {
		return false
	}
	err := deliver(ctx, c.settings, n, c.log)
	if err == nil {
		c.m.mu.Lock()
		c.m.book.told(c.name, n.begun, n.ended)
		c.m.mu.Unlock()
		_ = c.m.save() // at worst it is sent again, under the same ID
	}
	if ctx.Err() == nil {
		c.note(err)
	}
	return err == nil
}

// note logs only a change, so that a long outage is a few lines.
func (c *courier) note(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.sent, c.trouble = c.sent+1, ""
	} else if err.Error() != c.trouble {
		c.trouble = err.Error()
		c.log.Warn("cannot send alerts; trying again", "error", c.trouble)
	}
}

// deliver makes one attempt. Its error is one line without secrets.
func deliver(ctx context.Context, settings config.Channel, n *notice, log *slog.Logger) error {
	ctx, cancel := context.WithTimeout(ctx, sendTime)
	defer cancel()
	to, err := settings.Address()
	if err == nil && settings.Shape() == config.MailChannel {
		err = sendMail(ctx, settings, to, n, log)
	} else if err == nil {
		err = post(ctx, settings, to, n)
	}
	if err == nil {
		return nil
	} else if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errors.New("the server has not answered in time")
	}
	return errors.New(supervise.OneLine(config.Screen(settings.Secrets()...)(err.Error())))
}
