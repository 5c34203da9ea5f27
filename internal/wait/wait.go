// Package wait has the few ways in which workers wait and wake each other. Each wait ends with its context.
package wait

import (
	"context"
	"io"
	"time"
)

// Pause waits for a time. It returns false if ctx has ended.
func Pause(ctx context.Context, length time.Duration) bool { return PauseOr(ctx, length, nil) }

// PauseOr is a Pause that also ends when something arrives on early.
func PauseOr(ctx context.Context, length time.Duration, early <-chan struct{}) bool {
	select {
	case <-time.After(length):
	case <-early:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// For waits until a signal is raised or closed.
func For(ctx context.Context, signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Raise wakes the goroutine that waits for a signal, now or when it next does. The channel has room for one.
func Raise(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// Backoff gives the pauses between attempts. They double from First up to Longest, unless First is longer.
type Backoff struct {
	First, Longest time.Duration
	last           time.Duration
}

// Next returns the pause after one more failure.
func (b *Backoff) Next() time.Duration {
	b.last = max(b.First, min(2*b.last, b.Longest))
	return b.last
}

// Reset follows a success.
func (b *Backoff) Reset() { b.last = 0 }

// Reader returns content as a reader that fails once ctx has ended.
func Reader(ctx context.Context, content io.Reader) io.Reader { return reader{ctx, content} }

type reader struct {
	ctx     context.Context
	content io.Reader
}

func (r reader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.content.Read(p)
}
