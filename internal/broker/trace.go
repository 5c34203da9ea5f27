package broker

import (
	"strings"

	"dxp/internal/codec"
	"dxp/internal/trace"
)

// TraceQueue holds the chunks of the trace until they are stored or passed on.
const TraceQueue = "trace:"

// isTraced is false for the queues that only hold the node's own bookkeeping.
func isTraced(queue string) bool {
	return queue != TraceQueue && queue != EventQueue && !strings.HasPrefix(queue, DeliveredPrefix)
}

// SetTrace has the broker record what its operations do. Replay records the same, except for the times.
func (b *Broker) SetTrace(r *trace.Recorder) { b.trace = r }

// traceTime is, in replay, that of the last send.
func (b *Broker) traceTime() trace.Micros {
	if b.active {
		return trace.Micros(b.now)
	}
	return trace.Micros(AcceptedAt(b.lastSeq))
}

func (b *Broker) mark(kind trace.Kind, q *queue, seq uint64, detail string) {
	if b.trace != nil && q.traced {
		b.trace.Mark(kind, b.traceTime(), q.name, seq, "", detail)
	}
}

// traceAccept adds the message whose head is in b.head to a run of a send's, or starts another.
func (b *Broker) traceAccept(run *trace.Event, targets []target, seq uint64, blobSize int64, rest []byte) {
	h := &b.head
	destination, inline := h.Describe(rest)
	next := run.Origin
	if !next.IsZero() {
		next.Seq += uint64(run.Count)
	}
	name, modified := h.File()
	if run.Count == 0 || name != nil || run.Name != "" || seq != run.Seq+uint64(run.Count) || h.Origin != next {
		b.endAccepted(run, targets)
		run.Seq, run.Origin, run.Name, run.Modified = seq, h.Origin, string(name), trace.Micros(modified)
		if sender := h.Sender(); run.App != string(sender) {
			run.App = string(sender)
		}
		if run.Destination != string(destination) {
			run.Destination = string(destination)
		}
	}
	run.Count++
	run.Size += blobSize + int64(inline)
}

func (b *Broker) endAccepted(run *trace.Event, targets []target) {
	if run.Count > 0 && len(targets) == 0 && run.App != "" { // with no sender, it is a transaction's mark
		b.trace.Add(run)
	}
	for _, t := range targets {
		if run.Queue = t.queue.name; run.Count > 0 && t.queue.traced {
			b.trace.Add(run)
		}
	}
	run.Count, run.Size = 0, 0
}

// Note adds an event of a worker's to the trace, as durably as the settlement that follows it.
func (b *Broker) Note(e *trace.Event) {
	if b.trace != nil {
		b.journaled.open = codec.AppendBytes(b.journaled.begin(opNote), new(trace.Encoder).Append(nil, e))
	}
}

func (b *Broker) applyNote(r *codec.Reader) {
	err := trace.Decode(r.Bytes(), func(e *trace.Event) bool {
		b.trace.Add(e)
		return true
	})
	if err != nil {
		r.Fail()
	}
}

// Now returns the time that the broker was last told.
func (b *Broker) Now() Time { return b.now }
