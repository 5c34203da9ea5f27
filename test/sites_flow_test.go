package test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"dxp/client"
	"dxp/fault"
	"dxp/message"
)

// flow is numbered traffic between the apps on all three nodes, and the record of what has arrived.
type flow struct {
	*star
	phase   string // what earlier phases left behind is passed over
	senders []*worker
	stop    func()

	mu       sync.Mutex
	batches  int
	owed     map[parcel]message.ID
	arrived  map[parcel]copyOf
	latest   map[lane]int64
	crossed  map[[2]string]int // by the nodes at either end
	answered int               // synchronous calls
	failures []error
}

// parcel is a message at one of the places where it must arrive.
type parcel struct {
	lane
	number int64
}

// lane is what must stay in order.
type lane struct {
	sender, at string
	priority   int
}

// copyOf tells a redelivery from a second copy, which would have the id but not the time of arrival.
type copyOf struct {
	id      message.ID
	arrived int64
}

func startFlow(s *star, phase string, seed uint64) *flow {
	f := &flow{star: s, phase: phase, owed: map[parcel]message.ID{}, arrived: map[parcel]copyOf{}, latest: map[lane]int64{}, crossed: map[[2]string]int{}}
	ctx, cancel := context.WithCancel(s.context())
	var running sync.WaitGroup
	var clients []*client.Client
	f.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		for _, c := range clients {
			_ = c.Close()
		}
	})
	s.t.Cleanup(f.stop)
	run := func(work func() error) {
		running.Go(func() {
			if err := work(); ctx.Err() == nil {
				f.failf("a consumer has ended: %w", err)
			}
		})
	}
	for i, node := range nodeNames {
		c, err := client.Dial(s.apps[node])
		must(s.t, err)
		clients = append(clients, c)
		for _, from := range []string{"to-" + node, "news-" + node, message.Replies} {
			run(func() error { return f.consume(ctx, c, node, from) })
		}
		run(func() error {
			return c.Respond(ctx, "ask-"+node, client.RespondOptions{Prefetch: 16}, func(_ context.Context, request *message.Message) (*message.Message, error) {
				return &message.Message{Body: request.Body, Properties: map[string]any{"phase": request.Properties["phase"], "number": request.Properties["number"]}}, nil
			})
		})
		others, random := slices.Delete(slices.Clone(nodeNames), i, i+1), rand.New(rand.NewPCG(seed, uint64(i)))
		var number int64
		f.senders = append(f.senders,
			s.repeat(5*time.Millisecond, func(ctx context.Context) error {
				return f.sendSome(ctx, c, node, others[random.IntN(2)], random, &number)
			}),
			s.repeat(50*time.Millisecond, func(ctx context.Context) error { return f.call(ctx, c, others[0]) }),
		)
	}
	return f
}

func (f *flow) failf(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failures = append(f.failures, fmt.Errorf(format, args...))
}

// sendSome sends a burst of messages or requests, or a file, and returns once the node has them.
func (f *flow) sendSome(ctx context.Context, c *client.Client, node, other string, random *rand.Rand, number *int64) error {
	priority, count, size, isFile := []int{1, 4, 9}[random.IntN(3)], 1+random.IntN(8), 100, false
	to, lanes := "to-"+other, []lane{{"at-" + node, "to-" + other, priority}}
	switch kind := random.IntN(40); {
	case kind < 8:
		to, lanes = "topic/news", nil
		for _, name := range nodeNames {
			lanes = append(lanes, lane{"at-" + node, "news-" + name, priority})
		}
	case kind < 16:
		to, lanes = "type/ask-"+other, []lane{{sender: "at-" + other, at: message.Replies + node}}
	case kind < 24:
		count, size, isFile = 1, 5000, true
	case kind < 25:
		count, size, isFile = 1, message.MaxInline+random.IntN(1<<20), true
	}
	first, receipts := *number+1, []*client.Receipt{}
	var ids []message.ID
	for range count {
		*number++
		m := &message.Message{Priority: &priority, Properties: map[string]any{"phase": f.phase, "number": *number}}
		body := noise(uint64(*number), size)
		if isFile {
			m.File = &message.File{Name: fmt.Sprint(*number)}
			id, err := c.Put(ctx, to, m, bytes.NewReader(body), int64(size))
			if ids = append(ids, id); err != nil {
				return err
			}
			continue
		}
		m.Body = body
		receipt, err := c.SendAsync(ctx, to, m)
		if receipts = append(receipts, receipt); err != nil {
			return err
		}
	}
	for _, receipt := range receipts {
		id, err := receipt.Wait(ctx)
		if ids = append(ids, id); err != nil {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.batches++
	for i, id := range ids {
		for _, l := range lanes {
			f.owed[parcel{l, first + int64(i)}] = id
		}
	}
	return nil
}

// call may fail while its way is broken, and must otherwise get its own answer.
func (f *flow) call(ctx context.Context, c *client.Client, other string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	question := fmt.Append(nil, rand.Uint64())
	reply, err := c.Call(ctx, "ask-"+other, &message.Message{Body: question})
	switch code := fault.CodeOf(err); {
	case err == nil && !bytes.Equal(reply.Body, question):
		return fmt.Errorf("the call %s got the answer %s", question, reply.Body)
	case err == nil:
		f.mu.Lock()
		defer f.mu.Unlock()
		f.answered++
	case ctx.Err() == nil && code != fault.Refused && code != fault.Timeout && code != fault.Unavailable:
		return err
	}
	return nil
}

func (f *flow) consume(ctx context.Context, c *client.Client, node, from string) error {
	receiver, err := c.Receive(ctx, from, client.ReceiveOptions{})
	for err == nil {
		var d *client.Delivery
		if d, err = receiver.Next(ctx); err != nil {
			break
		}
		if d.Properties["phase"] == f.phase {
			err = f.check(ctx, d, node, from)
		}
		d.Ack()
	}
	return err
}

func (f *flow) check(ctx context.Context, d *client.Delivery, node, from string) error {
	p, this := parcel{lane{d.Sender, from, d.Level()}, d.Properties["number"].(int64)}, copyOf{d.ID, d.Arrived.UnixMicro()}
	if from == message.Replies {
		p.lane, this.id = lane{sender: d.Sender, at: from + node}, d.About()
	}
	f.mu.Lock()
	before, again := f.arrived[p]
	f.mu.Unlock()
	if again {
		if before != this || d.Count < 2 {
			f.failf("%v came as %v, and again as %v with the count %d", p, before, this, d.Count)
		}
		return nil
	}
	body, err := d.Open(ctx)
	if err != nil {
		return err
	}
	content, err := io.ReadAll(body)
	if err = errors.Join(err, body.Close()); err != nil {
		return err
	} else if len(content) < 100 || !bytes.Equal(content, noise(uint64(p.number), int(d.Size()))) {
		f.failf("%v came with another body", p)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if p.number < f.latest[p.lane] && from != message.Replies { // requests of several priorities overtake each other
		f.failures = append(f.failures, fmt.Errorf("%v came after number %d", p, f.latest[p.lane]))
	}
	f.arrived[p], f.latest[p.lane] = this, p.number
	f.crossed[[2]string{strings.TrimPrefix(d.Sender, "at-"), node}]++
	return nil
}

// until polls without the hub's help, which may be down.
func (f *flow) until(what string, done func() bool) {
	f.t.Helper()
	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()
	for ctx := f.context(); ; <-tick.C {
		f.mu.Lock()
		yes, err := done(), errors.Join(f.failures[:min(len(f.failures), 10)]...)
		f.mu.Unlock()
		if err = errors.Join(err, ctx.Err()); err != nil {
			f.t.Fatalf("in the phase %q, waiting until %s: %v", f.phase, what, err)
		} else if yes {
			return
		}
	}
}

// pass returns once more has been sent.
func (f *flow) pass() {
	f.mu.Lock()
	goal := f.batches + 30
	f.mu.Unlock()
	f.until("more is sent", func() bool { return f.batches >= goal })
}

// awaitCrossings returns once messages have passed from each node to each, so that a mishap meets links at work.
func (f *flow) awaitCrossings() {
	f.mu.Lock()
	clear(f.crossed)
	f.mu.Unlock()
	f.until("messages cross every way", func() bool { return len(f.crossed) == len(nodeNames)*len(nodeNames) })
}

func (f *flow) verify() {
	f.t.Helper()
	f.until("a call is answered", func() bool { return f.answered > 0 })
	for _, sender := range f.senders {
		sender.finish()
	}
	f.until("all has arrived", func() bool { return len(f.arrived) >= len(f.owed) })
	for range 2 { // a second copy could still be on its way from one node to the next
		for _, name := range slices.Sorted(maps.Keys(f.nodes)) {
			f.nodes[name].awaitEmptyQueues()
		}
	}
	for name, n := range f.nodes {
		equal(f.t, name+n.dxp("dead", "list").ok(), name)
	}
	f.stop()
	must(f.t, errors.Join(f.failures...))
	equal(f.t, len(f.arrived), len(f.owed))
	for p, id := range f.owed {
		if f.arrived[p].id != id {
			f.t.Fatalf("%v was sent as %s, and arrived as %v", p, id, f.arrived[p])
		}
	}
	f.t.Logf("%s: %d deliveries and %d calls", f.phase, len(f.owed), f.answered)
}
