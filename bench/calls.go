package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"dxp/bench/rig"
	"dxp/client"
)

const (
	callers  = 64
	callSize = 256
)

// openCalls starts a server and its responder, and returns what opens a caller's connection.
type openCalls func(*rig.Round) (connect func() (rig.Caller, error), servers []int, err error)

func callsScenario(s scale) scenario {
	warm, length, apps := s.time(warmUp), s.time(4*time.Second), max(s.of(300), 4)
	return scenario{
		name: "calls",
		job: fmt.Sprintf("Requests of %d bytes are echoed by one responder, and not stored: one caller waits for each reply, then %d do so at once. "+
			"In dxp, each further app is connected and listens for a type of its own", callSize, callers),
		contenders: []contender{
			{"dxp, 3 apps, callers share a connection", timeCalls(openSDKCalls(3), 1, warm, length)},
			{fmt.Sprintf("dxp, %d apps, callers share a connection", apps), timeCalls(openSDKCalls(apps), 1, warm, length)},
			{"dxp, 3 apps, a connection each", timeCalls(openSDKCalls(3), callers, warm, length)},
			{"RabbitMQ direct reply-to, callers share a connection", timeCalls(rig.OpenRabbitCalls, 1, warm, length)},
			{"RabbitMQ direct reply-to, a connection each", timeCalls(rig.OpenRabbitCalls, callers, warm, length)},
			{"Artemis over AMQP 1.0, a connection each", timeCalls(openArtemisCalls, callers, s.time(rig.CompilerWarmUp), length)},
			{"core NATS, callers share a connection", timeCalls(rig.OpenNATSCalls, 1, warm, length)},
			{"core NATS, a connection each", timeCalls(rig.OpenNATSCalls, callers, warm, length)},
		},
	}
}

func timeCalls(open openCalls, connections int, warmUp, length time.Duration) func(*rig.Round) ([]figure, error) {
	return func(r *rig.Round) ([]figure, error) {
		connect, servers, err := open(r)
		if err != nil {
			return nil, err
		}
		through := make([]rig.Caller, connections)
		for i := range through {
			if through[i], err = connect(); err != nil {
				return nil, err
			}
		}
		var numbers atomic.Uint64
		repeat := func(call rig.Caller, length time.Duration, took func(time.Duration)) error {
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
		if err := errors.Join(together(warmUp), r.Calm()); err != nil {
			return nil, err
		}
		var milliseconds []float64
		if err := repeat(through[0], length/4, func(d time.Duration) { milliseconds = append(milliseconds, d.Seconds()*1000) }); err != nil {
			return nil, err
		}
		numbers.Store(0)
		wall, cpu, err := r.Timed(func() error { return together(length) }, servers...)
		calls := float64(numbers.Load())
		return []figure{
			{name: "calls/s", value: calls / wall.Seconds(), speed: calls / wall.Seconds()},
			{name: "server CPU, µs a call", value: float64(cpu.Microseconds()) / calls},
			{name: "one caller's median, ms", value: median(milliseconds)},
			{name: "its 99th percentile, ms", value: quantile(milliseconds, 0.99)},
		}, err
	}
}

func openArtemisCalls(r *rig.Round) (func() (rig.Caller, error), []int, error) {
	b, err := rig.ArtemisBroker(r, 0)
	if err != nil {
		return nil, nil, err
	}
	b.Clients = r
	connect, err := rig.AMQPCalls(b)
	return connect, b.PIDs, err
}

func openSDKCalls(apps int) openCalls {
	return func(r *rig.Round) (func() (rig.Caller, error), []int, error) {
		var config strings.Builder
		config.WriteString("apps:\n  bench: {send: [\"type/*\"]}\n")
		for n := 1; n < apps; n++ {
			fmt.Fprintf(&config, "  app%d: {receive: [type/t%[1]d]}\n", n)
		}
		h, err := r.StartHub(config.String())
		for n := 1; n < apps && err == nil; n++ {
			err = startEcho(h, fmt.Sprint("app", n), fmt.Sprint("t", n))
		}
		if err != nil {
			return nil, nil, err
		}
		return func() (rig.Caller, error) {
			c, err := h.Connect()
			return rig.SDKCaller(r.Ctx, c, "t1"), err
		}, h.Servers(), nil
	}
}

// startEcho has an app answer a type until the round ends.
func startEcho(h *rig.Node, app, requestType string) error {
	path, err := h.Round.Key(h.Round.Ctx, app)
	if err != nil {
		return err
	}
	profile, err := client.LoadProfile(path)
	if err != nil {
		return err
	}
	c, err := h.Dial(profile)
	if err != nil {
		return err
	}
	return h.Round.Echo(c, requestType)
}
