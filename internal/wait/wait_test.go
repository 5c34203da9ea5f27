package wait

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestABackoffDoublesWithinItsBounds(t *testing.T) {
	b, slow := Backoff{First: 2, Longest: 7}, Backoff{First: 9, Longest: 7}
	got := []time.Duration{b.Next(), b.Next(), b.Next(), b.Next(), slow.Next(), slow.Next()}
	b.Reset()
	if got = append(got, b.Next()); !slices.Equal(got, []time.Duration{2, 4, 7, 7, 9, 9, 2}) {
		t.Errorf("got %v", got)
	}
}

func TestAWaitEndsWithItsSignalOrItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	signal := make(chan struct{}, 1)
	Raise(signal)
	Raise(signal)
	if !PauseOr(ctx, time.Hour, signal) {
		t.Error("a signal has counted as the end")
	}
	cancel()
	_, err := io.ReadAll(Reader(ctx, strings.NewReader("x")))
	if Pause(ctx, time.Hour) || For(ctx, signal) == nil || !errors.Is(err, context.Canceled) {
		t.Error("a wait has outlasted its context")
	}
}
