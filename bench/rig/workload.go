package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
)

const (
	// BodySize is that of a message, unless a job says otherwise.
	BodySize = 1024
	lineSize = BodySize + 1
	// Window is how many messages every system may have unconfirmed, and how many prefetched.
	Window = 1000
)

// Queue is one durable queue on a running server. Its sender and its consumer each have a connection.
type Queue interface {
	// Send returns when every body is confirmed, with at most inFlight unconfirmed at a time.
	Send(ctx context.Context, w *Workload, inFlight int) error
	// Consume gives w every body, and returns when the server has every acknowledgement.
	Consume(ctx context.Context, w *Workload) error
	// Waiting returns how many messages the server still holds.
	Waiting(ctx context.Context) (int, error)
	Servers() []int
}

// OpenQueue starts a server that lasts for the round.
type OpenQueue func(*Round) (Queue, error)

// Workload is a run of distinct, incompressible bodies, made before the clock starts.
// Each starts with its number.
type Workload struct {
	Lines  []byte // every body and a newline
	Bodies [][]byte
	Seen   []bool
}

const numberDigits = 8

// NewWorkload makes so many numbered bodies that do not compress.
func NewWorkload(random *rand.ChaCha8, messages int) *Workload {
	w := &Workload{Seen: make([]bool, messages)}
	w.Lines, w.Bodies = MakeBodies(random, 0, messages, BodySize)
	return w
}

// MakeBodies numbers them from first. They lie in lines, each before a newline.
func MakeBodies(random *rand.ChaCha8, first, count, size int) (lines []byte, bodies [][]byte) {
	lines = make([]byte, count*(size+1))
	_, _ = random.Read(lines)
	for _, end := range []byte("\n\r") {
		for rest, i := lines, bytes.IndexByte(lines, end); i >= 0; i = bytes.IndexByte(rest, end) {
			rest[i], rest = ' ', rest[i+1:]
		}
	}
	for line := range slices.Chunk(lines, size+1) {
		for digit, n := numberDigits-1, first+len(bodies); digit >= 0; digit, n = digit-1, n/10 {
			line[digit] = '0' + byte(n%10)
		}
		line[size] = '\n'
		bodies = append(bodies, line[:size:size])
	}
	return lines, bodies
}

// Receive checks that a body was sent, is intact, and has not come before.
func (w *Workload) Receive(body []byte) error {
	i, err := strconv.ParseUint(string(body[:min(numberDigits, len(body))]), 10, 31)
	if err != nil || int(i) >= len(w.Bodies) || !bytes.Equal(body, w.Bodies[i]) {
		return fmt.Errorf("a body of %d bytes arrived that was never sent", len(body))
	}
	if w.Seen[i] {
		return fmt.Errorf("message %d arrived twice, or at the wrong consumer", i)
	}
	w.Seen[i] = true
	return nil
}

// ExpectDrained checks that every body arrived and that the server holds none.
func ExpectDrained(ctx context.Context, q Queue, w *Workload) error {
	left, err := q.Waiting(ctx)
	return errors.Join(err, w.ExpectAll(), ExpectCount("messages left", left, 0))
}

// ExpectAll fails unless every body has arrived.
func (w *Workload) ExpectAll() error {
	if i := slices.Index(w.Seen, false); i >= 0 {
		return fmt.Errorf("message %d has not arrived", i)
	}
	return nil
}
