package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"dxp/client"
	"dxp/message"
)

const (
	callers  = 64
	callSize = 256
)

// caller sends a request to a responder that echoes it, and returns the reply.
type caller func(body []byte) ([]byte, error)

// openCalls starts a server and its responder, and returns what opens a caller's connection.
type openCalls func(*round) (connect func() (caller, error), servers []int, err error)

func callsScenario(s scale) scenario {
	length, apps := time.Duration(s.of(4000))*time.Millisecond, max(s.of(300), 4)
	return scenario{
		name: "calls",
		job: fmt.Sprintf("Requests of %d bytes are echoed by one responder, and not stored: one caller waits for each reply, then %d do so at once. "+
			"In dxp, each further app is connected and listens for a type of its own", callSize, callers),
		contenders: []contender{
			{"dxp, 3 apps, callers share a connection", timeCalls(openSDKCalls(3), 1, length)},
			{fmt.Sprintf("dxp, %d apps, callers share a connection", apps), timeCalls(openSDKCalls(apps), 1, length)},
			{"dxp, 3 apps, a connection each", timeCalls(openSDKCalls(3), callers, length)},
			{"RabbitMQ direct reply-to, callers share a connection", timeCalls(openRabbitCalls, 1, length)},
			{"RabbitMQ direct reply-to, a connection each", timeCalls(openRabbitCalls, callers, length)},
		},
	}
}

func timeCalls(open openCalls, connections int, length time.Duration) func(*round) ([]figure, error) {
	return func(r *round) ([]figure, error) {
		connect, servers, err := open(r)
		if err != nil {
			return nil, err
		}
		through := make([]caller, connections)
		for i := range through {
			if through[i], err = connect(); err != nil {
				return nil, err
			}
		}
		var numbers atomic.Uint64
		repeat := func(call caller, length time.Duration, took func(time.Duration)) error {
			body := make([]byte, callSize)
			for end := time.Now().Add(length); ; {
				binary.BigEndian.PutUint64(body, numbers.Add(1))
				start := time.Now()
				if reply, err := call(body); err != nil {
					return err
				} else if !bytes.Equal(reply, body) {
					return errors.New("a caller got another's reply")
				}
				if took(time.Since(start)); start.After(end) {
					return nil
				}
			}
		}
		together := func(length time.Duration) error {
			var all sync.WaitGroup
			failures := make([]error, callers)
			for i := range callers {
				all.Go(func() { failures[i] = repeat(through[i%connections], length, func(time.Duration) {}) })
			}
			all.Wait()
			return errors.Join(failures...)
		}
		if err := errors.Join(together(length/8), r.calm()); err != nil { // to warm up
			return nil, err
		}
		var milliseconds []float64
		if err := repeat(through[0], length/4, func(d time.Duration) { milliseconds = append(milliseconds, d.Seconds()*1000) }); err != nil {
			return nil, err
		}
		numbers.Store(0)
		wall, cpu, err := r.timed(func() error { return together(length) }, servers...)
		calls := float64(numbers.Load())
		return []figure{
			{name: "calls/s", value: calls / wall.Seconds(), speed: calls / wall.Seconds()},
			{name: "server CPU, µs a call", value: float64(cpu.Microseconds()) / calls},
			{name: "one caller's median, ms", value: median(milliseconds)},
			{name: "its 99th percentile, ms", value: quantile(milliseconds, 0.99)},
		}, err
	}
}

func openSDKCalls(apps int) openCalls {
	return func(r *round) (func() (caller, error), []int, error) {
		var config strings.Builder
		config.WriteString("apps:\n  bench: {send: [\"type/*\"]}\n")
		for n := 1; n < apps; n++ {
			fmt.Fprintf(&config, "  app%d: {receive: [type/t%[1]d]}\n", n)
		}
		h, err := r.startHub(config.String())
		for n := 1; n < apps && err == nil; n++ {
			err = h.startEcho(fmt.Sprint("app", n), fmt.Sprint("t", n))
		}
		if err != nil {
			return nil, nil, err
		}
		return func() (caller, error) {
			c, err := h.connect()
			return sdkCaller(r.ctx, c, "t1"), err
		}, h.servers(), nil
	}
}

func sdkCaller(ctx context.Context, c *client.Client, requestType string) caller {
	return func(body []byte) ([]byte, error) {
		reply, err := c.Call(ctx, requestType, &message.Message{Body: body})
		if err != nil {
			return nil, err
		}
		return reply.Body, nil
	}
}

// startEcho has an app answer a type until the round ends.
func (h *hub) startEcho(app, requestType string) error {
	path, err := h.round.Key(h.round.ctx, app)
	if err != nil {
		return err
	}
	profile, err := client.LoadProfile(path)
	if err != nil {
		return err
	}
	c, err := h.dial(profile)
	if err != nil {
		return err
	}
	return h.round.echo(c, requestType)
}

// echo answers a type until the round ends.
func (r *round) echo(c *client.Client, requestType string) error {
	ctx, stop := context.WithCancel(r.ctx)
	listening, ended := make(chan struct{}), make(chan error, 1)
	options := client.RespondOptions{Prefetch: window, Listening: func() { close(listening) }}
	go func() {
		defer close(ended)
		ended <- c.Respond(ctx, requestType, options, func(_ context.Context, m *message.Message) (*message.Message, error) {
			return &message.Message{Body: m.Body}, nil
		})
	}()
	r.atEnd(func() error { stop(); return <-ended })
	select {
	case <-listening:
		return nil
	case err := <-ended:
		return err
	}
}
