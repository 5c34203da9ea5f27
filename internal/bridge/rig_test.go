package bridge_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"dxp/internal/bridge"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/expect"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/message"
)

// patience ends a test that waits for something that will never come.
const patience = time.Minute

var check = expect.NoError

// site is a node with the queues in and out, and an app that may use them.
type site struct {
	*nodetest.Node
	t *testing.T
}

func newSite(t *testing.T, inSettings string, adjust ...func(*node.Options)) site {
	yaml := "queues: {out: {}, in: {" + inSettings + "}}\napps: {far: {send: [in], receive: [out]}}"
	return site{nodetest.Start(t, yaml, adjust...), t}
}

// withAMQP makes a site one that a bridge can reach.
var withAMQP = nodetest.With("amqp")

// url returns the way in through an address, with a new secret.
func (s site) url(address string) string {
	return fmt.Sprintf("amqp://far:%s@%s", s.Profile(s.t, "far").Secret, address)
}

func (s site) apply(yaml string, args ...any) {
	s.t.Helper()
	source := config.Source{Path: s.Options.Apply.Path + ".more", Text: fmt.Appendf(nil, yaml, args...)}
	_, err := s.Exchange.System().Apply(s.t.Context(), source, exchange.ApplyOptions{})
	check(s.t, err)
}

func (s site) send(messages ...message.Message) {
	s.t.Helper()
	pending, err := s.Exchange.System().Submit(s.t.Context(), &exchange.Batch{Destination: "out", Messages: messages})
	check(s.t, err)
	results, err := pending.Wait(s.t.Context())
	check(s.t, err)
	for _, result := range results {
		check(s.t, result.Err)
	}
}

// take receives and acknowledges so many messages from the queue in.
func (s site) take(count int) (taken []message.Message) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	c, err := s.Exchange.System().Consume("in")
	check(s.t, err)
	defer c.Close()
	for c.Grant(count); len(taken) < count; {
		deliveries, err := c.Next(ctx)
		check(s.t, err)
		for _, d := range deliveries {
			body, err := c.Open(&d)
			check(s.t, err)
			d.Message.Body, err = io.ReadAll(body)
			check(s.t, err)
			check(s.t, body.Close())
			taken = append(taken, d.Message)
			c.Ack(d.Tag)
		}
	}
	check(s.t, c.Flush(ctx))
	return taken
}

// holds returns how many messages and dead letters a queue has.
func (s site) holds(queue string) (messages, dead int) {
	status, err := s.Exchange.System().Status()
	check(s.t, err)
	for _, q := range status.Queues {
		if q.Name == queue {
			messages, dead = q.Ready+q.Held+q.Waiting, q.Dead
		}
	}
	return messages, dead
}

func (s site) await(what string, done func() bool) {
	s.t.Helper()
	for start, tick := time.Now(), time.Tick(2*time.Millisecond); !done(); <-tick {
		if time.Since(start) > patience {
			s.t.Fatalf("gave up waiting for %s; the bridges are %+v", what, s.Bridges.Status())
		}
	}
}

func (s site) awaitHolding(queue string, messages, dead int) {
	s.t.Helper()
	s.await(fmt.Sprintf("%d messages and %d dead letters in %s", messages, dead, queue), func() bool {
		m, d := s.holds(queue)
		return m == messages && d == dead
	})
}

func (s site) awaitBridge(name string, wanted func(bridge.Status) bool) (found bridge.Status) {
	s.t.Helper()
	s.await("the bridge "+name, func() bool {
		for _, found = range s.Bridges.Status() {
			if found.Name == name {
				return wanted(found)
			}
		}
		return false
	})
	return found
}

func numbered(count int) []message.Message {
	messages := make([]message.Message, count)
	for i := range messages {
		messages[i] = message.Message{Kind: message.Text, Body: []byte(strconv.Itoa(i))}
	}
	return messages
}

func wantNumbered(t *testing.T, messages []message.Message) {
	t.Helper()
	for i, m := range messages {
		if string(m.Body) != strconv.Itoa(i) {
			t.Fatalf("message %d is %.20q", i, m.Body)
		}
	}
}

// cutter relays to an address, and cuts each of its first connections after so many bytes.
type cutter struct {
	address string
	cuts    atomic.Int32
}

func newCutter(t *testing.T, to string, cuts int32, after int64) *cutter {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	c := &cutter{address: listener.Addr().String()}
	ctx := t.Context()
	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", to)
			if err != nil {
				_ = near.Close()
				continue
			}
			hangUp := func() { _, _ = near.Close(), far.Close() }
			context.AfterFunc(ctx, hangUp)
			for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
				running.Go(func() {
					defer hangUp()
					if _, err := io.CopyN(ends[0], ends[1], after); err == nil && c.cuts.Add(1) > cuts {
						_, _ = io.Copy(ends[0], ends[1])
					}
				})
			}
		}
	})
	return c
}
