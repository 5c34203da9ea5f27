package trace

import (
	"dxp/internal/codec"
	"dxp/message"
)

// A chunk is events end to end. Each is its kind, flags for the fields that follow, and its time
// and sequence as steps from the event before. Queue and App are left out while they stay the same.
// A zero byte forgets the event before, so chunks can be joined.
const (
	hasQueue = 1 << iota
	hasApp
	hasCount
	hasSize
	hasDetail
	hasOrigin
	hasDestination
	hasFile
	hasAbout
	hasRows
	hasTimes
	isDated
	isEmptied
)

// maxCount is more than any run of messages, and bounds the work that an event can cause.
const maxCount = 1 << 26

// Encoder appends events to a chunk. The zero value starts a new one.
type Encoder struct {
	begun      bool
	at         Micros
	seq        uint64
	queue, app string
}

func flag(set bool, bit uint64) uint64 {
	if set {
		return bit
	}
	return 0
}

// Append appends e to the chunk.
func (c *Encoder) Append(chunk []byte, e *Event) []byte {
	if !c.begun {
		chunk = append(chunk, 0)
	}
	flags := flag(e.Queue != c.queue, hasQueue) | flag(e.App != c.app, hasApp) | flag(e.Count != 1, hasCount) | flag(e.Size != 0, hasSize) |
		flag(e.Detail != "", hasDetail) | flag(!e.Origin.IsZero(), hasOrigin) | flag(e.Destination != "", hasDestination) |
		flag(e.Name != "", hasFile) | flag(e.About != 0, hasAbout) | flag(e.Kind == Loaded, hasRows) |
		flag(len(e.Times) > 0, hasTimes) | flag(e.Dated, isDated) | flag(e.Emptied, isEmptied)
	b := codec.AppendUint(append(chunk, byte(e.Kind)), flags)
	b = codec.AppendInt(codec.AppendInt(b, int64(e.At-c.at)), int64(e.Seq-c.seq))
	*c = Encoder{begun: true, at: e.At, seq: e.Seq, queue: e.Queue, app: e.App}
	text := func(bit uint64, s string) {
		if flags&bit != 0 {
			b = codec.AppendBytes(b, s)
		}
	}
	number := func(bit uint64, n int64) {
		if flags&bit != 0 {
			b = codec.AppendInt(b, n)
		}
	}
	text(hasQueue, e.Queue)
	text(hasApp, e.App)
	number(hasCount, int64(e.Count))
	number(hasSize, e.Size)
	if flags < hasDetail {
		return b
	}
	text(hasDetail, e.Detail)
	number(hasOrigin, int64(e.Origin.Node))
	number(hasOrigin, int64(e.Origin.Seq-e.Seq))
	text(hasDestination, e.Destination)
	text(hasFile, e.Name)
	number(hasFile, int64(e.Modified-e.At))
	number(hasAbout, int64(e.About-e.Seq))
	for _, n := range []int64{e.Rows, e.Rejects, int64(e.From), int64(e.Until)} {
		number(hasRows, n)
	}
	number(hasTimes, int64(len(e.Times)))
	for _, s := range e.Times {
		b = codec.AppendInt(codec.AppendInt(codec.AppendInt(b, int64(s.First-e.From)), int64(s.Step)), int64(s.Count))
	}
	return b
}

// Decode visits the events of a chunk until visit returns false. The event is reused.
func Decode(chunk []byte, visit func(*Event) bool) error {
	r := codec.NewReader(chunk)
	var e Event
	var flags uint64
	text := func(bit uint64, was string) string {
		if flags&bit == 0 {
			return was
		}
		return r.Text()
	}
	number := func(bit uint64, base int64) int64 {
		if flags&bit == 0 {
			return 0
		}
		return base + r.Int()
	}
	for r.Len() > 0 {
		kind := Kind(r.Byte())
		if kind == 0 {
			e = Event{}
			continue
		}
		flags = r.Uint()
		e = Event{Kind: kind, At: e.At + Micros(r.Int()), Seq: e.Seq + uint64(r.Int()), Queue: text(hasQueue, e.Queue), App: text(hasApp, e.App), Count: 1}
		if flags&hasCount != 0 {
			e.Count = int(r.Int())
		}
		if e.Size = number(hasSize, 0); flags >= hasDetail {
			e.Detail = text(hasDetail, "")
			e.Origin = message.ID{Node: message.Incarnation(number(hasOrigin, 0)), Seq: uint64(number(hasOrigin, int64(e.Seq)))}
			e.Destination, e.Name, e.Modified = text(hasDestination, ""), text(hasFile, ""), Micros(number(hasFile, int64(e.At)))
			e.About = uint64(number(hasAbout, int64(e.Seq)))
			e.Rows, e.Rejects, e.From, e.Until = number(hasRows, 0), number(hasRows, 0), Micros(number(hasRows, 0)), Micros(number(hasRows, 0))
			e.Times, e.Dated, e.Emptied = readStrides(&r, number(hasTimes, 0), e.From), flags&isDated != 0, flags&isEmptied != 0
		}
		if kind >= kinds || e.Count < 1 || e.Count > maxCount {
			r.Fail()
		}
		if r.Err() != nil || !visit(&e) {
			break
		}
	}
	return r.Err()
}

func readStrides(r *codec.Reader, count int64, from Micros) (strides []Stride) {
	for ; count > 0 && r.Err() == nil; count-- {
		s := Stride{First: from + Micros(r.Int()), Step: Micros(r.Int()), Count: int(r.Int())}
		if strides = append(strides, s); len(strides) > maxStrides || s.Step < 0 || s.Count < 1 || s.Count > maxTimes {
			r.Fail()
		}
	}
	return strides
}
