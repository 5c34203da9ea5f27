package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

const (
	bodySize = 1024
	lineSize = bodySize + 1
	// window is how many messages every system may have unconfirmed, and how many prefetched.
	window = 1000
)

// queue is one durable queue on a running server. Its sender and its consumer each have a connection.
type queue interface {
	// send returns when every body is confirmed, with at most inFlight unconfirmed at a time.
	send(ctx context.Context, w *workload, inFlight int) error
	// consume gives w every body, and returns when the server has every acknowledgement.
	consume(ctx context.Context, w *workload) error
	// waiting returns how many messages the server still holds.
	waiting(ctx context.Context) (int, error)
	servers() []int
}

// openQueue starts a server that lasts for the round.
type openQueue func(*round) (queue, error)

// workload is a run of distinct, incompressible bodies, made before the clock starts.
// Each starts with its number.
type workload struct {
	lines  []byte // every body and a newline
	bodies [][]byte
	seen   []bool
}

const numberDigits = 8

func newWorkload(random *rand.ChaCha8, messages int) *workload {
	w := &workload{seen: make([]bool, messages)}
	w.lines, w.bodies = makeBodies(random, 0, messages, bodySize)
	return w
}

// makeBodies numbers them from first. They lie in lines, each before a newline.
func makeBodies(random *rand.ChaCha8, first, count, size int) (lines []byte, bodies [][]byte) {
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

// receive checks that a body was sent, is intact, and has not come before.
func (w *workload) receive(body []byte) error {
	i, err := strconv.ParseUint(string(body[:min(numberDigits, len(body))]), 10, 31)
	if err != nil || int(i) >= len(w.bodies) || !bytes.Equal(body, w.bodies[i]) {
		return fmt.Errorf("a body of %d bytes arrived that was never sent", len(body))
	}
	if w.seen[i] {
		return fmt.Errorf("message %d arrived twice, or at the wrong consumer", i)
	}
	w.seen[i] = true
	return nil
}

// expectDrained checks that every body arrived and that the server holds none.
func expectDrained(ctx context.Context, q queue, w *workload) error {
	left, err := q.waiting(ctx)
	return errors.Join(err, w.expectAll(), expectCount("messages left", left, 0))
}

func (w *workload) expectAll() error {
	if i := slices.Index(w.seen, false); i >= 0 {
		return fmt.Errorf("message %d has not arrived", i)
	}
	return nil
}

// pipeline sends the bodies in order, and waits for the oldest whenever inFlight are unconfirmed.
func pipeline[Receipt any](w *workload, inFlight int, send func([]byte) (Receipt, error), confirm func(Receipt) error) (err error) {
	pending := make([]Receipt, inFlight)
	for i := 0; i < len(w.bodies)+inFlight && err == nil; i++ {
		if i >= inFlight {
			err = confirm(pending[i%inFlight])
		}
		if i < len(w.bodies) && err == nil {
			pending[i%inFlight], err = send(w.bodies[i])
		}
	}
	return err
}

func messageFigures(messages int, wall, cpu time.Duration) []figure {
	rate := float64(messages) / wall.Seconds()
	return []figure{
		{name: "messages/s", value: rate, speed: rate},
		{name: "server CPU, s", value: cpu.Seconds()},
		{name: "server CPU, µs a message", value: float64(cpu.Microseconds()) / float64(messages)},
	}
}
