package bridge

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/Azure/go-amqp"

	"dxp/internal/supervise"
)

// Direction says which way a bridge moves messages.
type Direction string

// The directions.
const (
	Pull Direction = "pull"
	Push Direction = "push"
)

// State says what a bridge is doing.
type State string

// The states of a bridge.
const (
	Connecting State = "connecting" // for the first time
	Running    State = "running"
	Waiting    State = "waiting" // for what Status.Error says; it goes on by itself
)

// Status describes a bridge, and holds no secret. Its counts are since the bridge started.
type Status struct {
	Name          string
	Direction     Direction
	Local, Remote string // the destination here, and the address there
	State         State
	// Error is why the bridge is waiting, or else why the last message was refused.
	Error          string
	Moved, Refused int64
}

func (b *bridge) snapshot() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.status
}

func (b *bridge) noteAttached() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.State, b.status.Error = Running, ""
}

func (b *bridge) noteMoved() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.status.State == Waiting {
		b.status.State, b.status.Error = Running, ""
	}
	if b.logged != "" {
		b.log.Info("the bridge goes on")
	}
	b.status.Moved++
	b.logged = ""
	b.backoff.Reset()
}

func (b *bridge) noteRefused(reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.status.Error != reason {
		b.log.Warn("a message cannot cross the bridge", "error", reason)
	}
	b.status.Refused++
	b.status.Error = reason
}

// noteTrouble returns how long to wait. It logs only a change, so that a long outage is a few lines.
func (b *bridge) noteTrouble(err error) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.State, b.status.Error = Waiting, describe(err)
	if b.logged != b.status.Error {
		b.logged = b.status.Error
		b.log.Warn("the bridge is waiting, and will go on by itself once this is mended", "error", b.logged)
	}
	return b.backoff.Next()
}

// describe returns one short line, whatever the remote has written.
func describe(err error) string {
	text := err.Error()
	if remote, ok := errors.AsType[*amqp.Error](err); ok {
		text = strings.Replace(text, remote.Error(), fmt.Sprintf("%s (%s)", remote.Description, remote.Condition), 1)
	}
	return supervise.OneLine(text)
}
