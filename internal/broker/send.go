package broker

import (
	"encoding/binary"
	"math"
	"slices"
	"unique"

	"dxp/internal/codec"
	"dxp/internal/envelope"
	"dxp/internal/trace"
	"dxp/message"
)

// Send asks for messages to be added to each of some queues, which may be none. The body is
// stored once.
type Send struct {
	Queues []string
	// Bury, if set, is the reason why they are dead letters from the start.
	Bury string
	// Sender has an ID if it numbers the messages, from First on, so that a repeat is recognised.
	Sender   Sender
	First    uint64
	Messages []message.Message
	// KeyScope is where the messages' Keys are unique, besides the sender's app.
	KeyScope string
	Errand
}

// Errand is what ties messages to others.
type Errand struct {
	Watch Watch
	// About is the message that these are replies to, or notices of.
	About uint64
	// OpenFor makes them requests, which await a reply from each queue for so long. Their events
	// are of the kind OpenAs: Open or Deadline.
	OpenFor Time
	OpenAs  EventKind
}

// Stored is the outcome for one message of a Send.
type Stored struct {
	// Seq is the message's sequence on this node. For a repeat it is the original's, or 0 if the
	// sender has said that it will not ask again.
	Seq    uint64
	Repeat bool
}

// AcceptedAt returns when the message with this sequence was accepted. A sequence is that time,
// raised where needed to stay above the one before, so the index needs no room for it.
func AcceptedAt(seq uint64) Time { return Time(seq) }

// NextSeq returns a sequence for a message that passes through no queue.
func (b *Broker) NextSeq() uint64 {
	b.lastSeq = max(b.lastSeq+1, uint64(b.now))
	return b.lastSeq
}

// Room is what the limits of some queues let in now. A message may take them past their bytes.
type Room struct {
	Messages int
	Bytes    int64
}

// Unlimited is the room of a queue with no limits.
var Unlimited = Room{Messages: math.MaxInt, Bytes: math.MaxInt64}

// Any reports whether one more message fits.
func (r Room) Any() bool { return r.Messages > 0 && r.Bytes > 0 }

// After returns what m leaves of the room.
func (r Room) After(m *message.Message) Room {
	if r.Bytes -= int64(m.InlineSize()); m.Blob != nil {
		r.Bytes -= m.Blob.Size
	}
	r.Messages--
	return r
}

// Room returns the room that all the queues have. If that is none, it names one that is full.
func (b *Broker) Room(queues ...string) (room Room, full string) {
	room = Unlimited
	for _, name := range queues {
		q := b.queue(name)
		if limit := q.policy.MaxMessages; limit > 0 {
			room.Messages = min(room.Messages, limit-q.messages()-q.incoming)
		}
		if limit := q.policy.MaxBytes; limit > 0 {
			room.Bytes = min(room.Bytes, limit-q.bytes-q.incomingBytes)
		}
		if !room.Any() {
			return room, name
		}
	}
	return room, ""
}

// AppendSend appends the operation for s. Unlike the others it goes straight into the caller's
// buffer, as it carries the bodies. Its place in the journal must follow the order of the calls.
func (b *Broker) AppendSend(ops []byte, s *Send) []byte {
	first := b.NextSeq()
	b.lastSeq += uint64(len(s.Messages)) - 1
	ops = appendSender(append(ops, opSend), s.Sender)
	ops = codec.AppendUint(codec.AppendUint(ops, s.First), first)
	ops = codec.AppendUint(ops, first-uint64(b.now)) // large after the clock was put back
	ops = codec.AppendUint(codec.AppendUint(ops, uint64(s.Watch)), s.About)
	ops = append(codec.AppendInt(ops, int64(s.OpenFor)), byte(s.OpenAs))
	ops = codec.AppendCount(codec.AppendBytes(ops, s.Bury), len(s.Queues))
	for _, name := range s.Queues {
		q, awaited := b.queue(name), 0
		if s.Watch&watchDelivered == 0 { // its sender is told only of a delivery that is certain
			awaited = q.promise(len(s.Messages))
		}
		ops = codec.AppendCount(codec.AppendBytes(ops, name), awaited)
	}

	ops = codec.AppendCount(ops, len(s.Messages))
	var bytes int64
	for i := range s.Messages {
		m := &s.Messages[i]
		if ops = codec.AppendUint(ops, hashKey(s.KeyScope, m)); m.Blob == nil {
			ops = append(ops, 0)
		} else {
			ops = codec.AppendInt(codec.AppendUint(ops, m.Blob.Number), m.Blob.Size)
			bytes += m.Blob.Size
		}
		start := len(ops) + 4
		ops = envelope.Append(append(ops, 0, 0, 0, 0), m)
		binary.LittleEndian.PutUint32(ops[start-4:], uint32(len(ops)-start))
		bytes += int64(len(ops) - start)
	}
	for _, name := range s.Queues {
		b.queues[name].incoming += len(s.Messages)
		b.queues[name].incomingBytes += bytes
	}
	return ops
}

// maxAhead is how far past their credit busy consumers are expected to come. A crash marks that
// many messages as repeats although nobody has seen them.
const maxAhead = 8192

// promise returns how many of n new messages the consumers are waiting for, or soon will be. The
// send counts those as delivered, which saves them a second sync.
func (q *queue) promise(n int) int {
	if q.paused {
		return 0
	}
	awaited := min(n, max(0, q.views[0].credit+min(q.views[0].taken/4, maxAhead)-q.states[ready]-q.promised))
	q.promised += awaited
	return awaited
}

// SendInMemory does at once what AppendSend and Apply do through the disk. The messages are small
// enough to be inline.
func (b *Broker) SendInMemory(s *Send, stored func(Stored)) {
	b.scratch = b.AppendSend(b.scratch[:0], s)
	record := &memoryRecord{ops: slices.Clone(b.scratch), holders: 1}
	source := inMemory | b.lastSeq
	b.storage.memory[source] = record
	b.storage.memoryBytes += len(record.ops)
	_ = b.Apply(source, record.ops, 0, len(record.ops), stored) // we have just written them
	b.releaseMemory(source)
}

type target struct {
	queue   *queue
	awaited int
}

// applySend reads from r, which ends at byte end of the record.
func (b *Broker) applySend(r *codec.Reader, record uint64, end int, stored func(Stored)) {
	app, from := b.applySender(r)
	number, seq := r.Uint(), r.Uint()
	accepted := Time(seq - r.Uint())
	errand := Errand{Watch: Watch(r.Uint()) & watchFlags, About: r.Uint(), OpenFor: Time(r.Int()), OpenAs: EventKind(r.Byte())}
	reason := r.Text()
	targets := make([]target, r.Count())
	for i := range targets {
		targets[i] = target{queue: b.queue(r.Text()), awaited: int(r.Uint())}
	}
	count := r.Count()
	var bytes int64
	run := trace.Event{Kind: trace.Accepted, At: trace.Micros(accepted), About: errand.About}
	for i := 0; i < count; i, number, seq = i+1, number+1, seq+1 {
		key, blob := r.Uint(), r.Uint()
		var blobSize int64
		if blob != 0 {
			blobSize = r.Int()
			b.holdBlob(blob, blobSize)
			bytes += blobSize
		}
		e := entry{seq: seq, Location: Location{Source: record}}
		if size := r.Fixed(4); size != nil {
			e.Offset, e.Size = uint32(end-r.Len()), binary.LittleEndian.Uint32(size)
		}
		head, rest := envelope.Split(r.Fixed(int(e.Size)))
		if r.Err() != nil || b.head.Read(head) != nil {
			r.Fail()
			return
		}
		bytes += int64(e.Size)
		b.lastSeq = max(b.lastSeq, seq)

		result, lastEvent := b.admit(app, from, number, key, seq), b.lastEvent
		if !result.Repeat {
			if b.trace != nil {
				b.traceAccept(&run, targets, seq, blobSize, rest)
			}
			b.accept(targets, i, e, blob, head, accepted, reason, errand)
		}
		// A repeat uses up its events' numbers too: replay takes it for new if only memory had the original.
		if !e.InMemory() && (errand.OpenFor != 0 || reason != "") {
			b.lastEvent = lastEvent + uint64(len(targets))
		}
		if blob != 0 {
			b.releaseBlob(blob)
		}
		if stored != nil {
			stored(result)
		}
	}
	b.endAccepted(&run, targets)
	for _, t := range targets {
		if b.active {
			t.queue.promised -= t.awaited
			t.queue.incoming -= count
			t.queue.incomingBytes -= bytes
			b.out.HasRoom = b.out.HasRoom || t.queue.limited() // a repeat takes none
		}
	}
}

// accept adds the i-th message of a send, whose head is in b.head, to its queues.
func (b *Broker) accept(targets []target, i int, e entry, blob uint64, head []byte, accepted Time, reason string, errand Errand) {
	e.priority = uint8(b.head.Priority)
	x := extras{blob: blob, about: errand.About}
	if b.head.TTL > 0 {
		x.expires = accepted + Time(b.head.TTL.Microseconds())
	}
	if len(b.head.Group) > 0 {
		x.group = unique.Make(string(b.head.Group))
	}
	for _, t := range targets {
		q := t.queue
		if e.flags = errand.Watch; q.transit {
			e.flags = watchFailed
		}
		b.hold(&e, x)
		if errand.OpenFor != 0 && reason == "" && !q.transit {
			b.raise(q, &e, note{kind: errand.OpenAs}, accepted+errand.OpenFor)
		}
		linked := b.link(q, e, x, b.headToKeep(head))
		switch {
		case reason != "":
			b.moveToDead(q, linked, death{at: accepted, reason: unique.Make(reason)})
		case b.head.Delay > 0:
			b.makeWait(q, linked, accepted+Time(b.head.Delay.Microseconds()))
		case i < t.awaited:
			b.applyCount(q, linked)
		}
		if b.active {
			q.accepted++
		}
	}
}
