package exchange

import (
	"context"
	"encoding/binary"
	"iter"
	"strings"
	"time"

	"dxp/internal/broker"
	"dxp/internal/config"
	"dxp/internal/journal"
	"dxp/internal/trace"
	"dxp/message"
)

const (
	traceInterval = 250 * time.Millisecond
	// maxTraceBacklog bounds the chunks that wait, as on a gateway whose link is down. Later ones are dropped.
	maxTraceBacklog = 256 << 20

	// settingTraced is the last record whose events are in a chunk. Replay finds those of the later ones again.
	settingTraced = "traced"
)

// ConsumeTrace returns the consumer of the trace's chunks, oldest first. Each message's Body is
// events for trace.Decode. Its ID and its Node, which is "" for this one, say whose they are.
func (x *Exchange) ConsumeTrace() (*Consumer, error) {
	x.lock()
	defer x.unlock()
	if x.consumers == nil {
		return nil, journal.ErrClosed
	}
	x.configure(broker.TraceQueue, config.Queue{MaxDeliveries: new(0)})
	return x.consumeOwn(broker.TraceQueue, make(chan struct{}, 1)), nil
}

// consumeOwn starts a consumer of a queue that no account reads. It is called with the broker locked.
func (x *Exchange) consumeOwn(queue string, wake chan struct{}) *Consumer {
	c := &Consumer{session: x.System(), queue: queue, wake: wake, forwards: true}
	c.inner = x.broker.Subscribe(queue, broker.Interest{}, c.signal)
	x.consumers[c] = struct{}{}
	return c
}

// AddTrace stores chunks that a gateway's ConsumeTrace has given, with their IDs, Nodes and bodies.
// It returns once they are on disk. Repeats are for the consumer to recognise.
func (x *Exchange) AddTrace(ctx context.Context, chunks []message.Message) error {
	if err := x.journal.Room(weigh(chunks)); err != nil {
		return err
	}
	return x.commit(ctx, func() { x.storeChunks(chunks) })
}

func (x *Exchange) storeChunks(chunks []message.Message) {
	o := &outgoing{Batch: &Batch{Messages: chunks}, session: x.As(NodeName), results: make([]Result, len(chunks))}
	for p := x.newPending(o.results); o.next < len(chunks); o.next++ {
		send := o.send([]string{broker.TraceQueue}, 1)
		x.storeRun(o, p, &send, o.results[o.next:o.next+1], true)
	}
}

// Note adds what a worker has done with a delivery to the trace. Call it before settling that. It
// fills in the time, the queue, and what the message says of itself.
func (c *Consumer) Note(d *Delivery, e trace.Event) {
	if !c.session.x.Trace {
		return
	}
	e.Queue, e.Seq = c.queue, d.Tag
	if attribute(&e, &d.Message); d.Message.Node != "" {
		e.Origin = d.Message.ID
	}
	_ = c.locked(func(b *broker.Broker) { // its settlement reports the end
		e.At = trace.Micros(c.session.x.now())
		b.Note(&e)
	})
}

// NoteKept is Note for messages that have left their queue, and returns once the events are on disk.
// This node's sequences for them are no longer known, so the events go by those in their ids.
func (x *Exchange) NoteKept(ctx context.Context, queue string, events iter.Seq2[*message.Message, trace.Event]) error {
	return x.commit(ctx, func() {
		for m, e := range events {
			e.At, e.Queue, e.Seq, e.Origin = trace.Micros(x.now()), queue, m.ID.Seq, m.ID
			attribute(&e, m)
			x.broker.Note(&e)
		}
	})
}

func attribute(e *trace.Event, to *message.Message) {
	if e.Count, e.App = 1, to.Sender; to.File != nil {
		e.Name, e.Modified = to.File.Name, trace.MicrosOf(to.File.Modified)
	}
}

// Brief returns as much of a delivery as Note needs, so that its body need not stay in memory.
func (d *Delivery) Brief() *Delivery {
	m := &d.Message
	return &Delivery{Tag: d.Tag, Message: message.Message{ID: m.ID, Node: m.Node, Sender: m.Sender, File: m.File}}
}

// mark adds what only a running node knows, which a crash may lose. It is called with the broker locked.
func (c *Consumer) mark(kind trace.Kind, at broker.Time, tag uint64, detail string) {
	if !c.forwards && !strings.HasPrefix(c.queue, broker.DeliveredPrefix) {
		c.session.x.trace.Mark(kind, trace.Micros(at), c.queue, tag, c.session.name, detail)
	}
}

// flushTrace turns the events so far into chunks in their queue. It is called with the broker locked.
func (x *Exchange) flushTrace(room bool) {
	events := x.trace.Take()
	if len(events) == 0 {
		return
	}
	var chunks []message.Message
	if room && x.broker.StatusOf(broker.TraceQueue).Bytes < maxTraceBacklog {
		for _, body := range events {
			chunks = append(chunks, message.Message{Body: body})
		}
	}
	x.traced = make(barrier)
	x.journal.Atomically(func() {
		x.storeChunks(chunks)
		x.broker.Set(settingTraced, binary.BigEndian.AppendUint64(nil, x.applied))
		x.flush()
	}, x.traced)
}

// FlushTrace returns once the events so far can be had from ConsumeTrace.
func (x *Exchange) FlushTrace(ctx context.Context) error {
	room := x.journal.Room(0) == nil
	x.lock()
	x.flushTrace(room)
	written := x.traced
	x.unlock()
	if written == nil {
		return nil
	}
	return x.await(ctx, written)
}

// TraceBacklog returns how many chunks have not been acknowledged.
func (x *Exchange) TraceBacklog() int {
	x.lock()
	defer x.unlock()
	status := x.broker.StatusOf(broker.TraceQueue)
	return status.Ready + status.Held + status.Waiting
}

// WholeConfig is Config with the work that runs on the nodes below, too.
func (x *Exchange) WholeConfig() *config.Document { return x.access.Load().state.Document() }

func (x *Exchange) keepTrace(ctx context.Context) {
	for tick := time.Tick(traceInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		room := x.journal.Room(0) == nil
		x.lock()
		x.flushTrace(room)
		x.unlock()
	}
}

// replayed keeps only the events of a replay that no chunk holds.
func (x *Exchange) replayed(record uint64) {
	x.trace.EndRecord(record)
	if through := x.broker.Setting(settingTraced); through != nil {
		x.trace.Forget(binary.BigEndian.Uint64(through))
	}
}
