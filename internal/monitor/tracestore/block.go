package tracestore

import (
	"encoding/binary"
	"math"
	"strings"

	"dxp/internal/codec"
	"dxp/internal/trace"
	"dxp/message"
)

// fullBlock is the size from which chunks go into another block. A block is what a query reads.
const fullBlock = 48 << 10

// Chunk is events of one node.
type Chunk struct {
	Node        string
	Incarnation message.Incarnation
	// Position rises from each chunk of a store to the next.
	Position uint64
	Events   []byte
}

// Append appends the chunk's stored form.
func (c *Chunk) Append(b []byte) []byte {
	b = binary.BigEndian.AppendUint64(codec.AppendBytes(b, c.Node), uint64(c.Incarnation))
	return codec.AppendBytes(codec.AppendUint(b, c.Position), c.Events)
}

// EachChunk visits what Append has written. The chunk is reused, and its events stay in raw.
func EachChunk(raw []byte, visit func(*Chunk) error) error {
	var c Chunk
	r := codec.NewReader(raw)
	for r.Len() > 0 {
		c.Node = r.Text()
		incarnation := r.Fixed(8)
		if c.Position, c.Events = r.Uint(), r.Bytes(); r.Err() != nil {
			break
		}
		c.Incarnation = message.Incarnation(binary.BigEndian.Uint64(incarnation))
		if err := visit(&c); err != nil {
			return err
		}
	}
	return r.Err()
}

// Visitor is shown an event. It may keep neither argument.
type Visitor func(*Chunk, *trace.Event)

func (c *Chunk) each(visit Visitor) error {
	return trace.Decode(c.Events, func(e *trace.Event) bool {
		visit(c, e)
		return true
	})
}

// key stands for something that the events of a block mention. Two things may share one.
type key uint32

// What a key can be for.
const (
	forSeq byte = iota
	forOrigin
	forAbout
	forName
	forApp
	forQueue
	forNode
	forKind
)

// A sequence is a time in microseconds, so those of about a second share a key.
const bucketBits = 20

// keyOf is stored, so it is a fixed hash: FNV-1a, with the number mixed in whole.
func keyOf(what byte, text string, number uint64) key {
	const prime, golden = 1099511628211, 0x9e3779b97f4a7c15
	h := (14695981039346656037 ^ uint64(what)) * prime
	for i := range len(text) {
		h = (h ^ uint64(text[i])) * prime
	}
	h = (h ^ number) * golden
	return key((h ^ h>>32) * golden >> 32)
}

func originKey(node message.Incarnation, bucket uint64) key {
	return keyOf(forOrigin, "", uint64(node)+bucket)
}

func nameKey(name string) key { return keyOf(forName, name[strings.LastIndexByte(name, '/')+1:], 0) }

// eachBucket visits the buckets of count sequences.
func eachBucket(seq uint64, count int, visit func(bucket uint64)) {
	for bucket := seq >> bucketBits; bucket <= (seq+uint64(count)-1)>>bucketBits; bucket++ {
		visit(bucket)
	}
}

// Bounds cover the events of a block or a segment.
type Bounds struct {
	From  trace.Micros `json:"from"`
	Until trace.Micros `json:"until"`
	// Low and High cover every sequence that they mention.
	Low  uint64 `json:"low"`
	High uint64 `json:"high"`
	// Last is the position of the last chunk.
	Last   uint64 `json:"last"`
	Events int64  `json:"events"`
	Raw    int    `json:"raw"` // bytes before compression
}

var noBounds = Bounds{From: math.MaxInt64, Until: math.MinInt64, Low: math.MaxUint64}

func (b *Bounds) join(more Bounds) {
	b.From, b.Until, b.Low, b.High = min(b.From, more.From), max(b.Until, more.Until), min(b.Low, more.Low), max(b.High, more.High)
	b.Last, b.Events, b.Raw = more.Last, b.Events+more.Events, b.Raw+more.Raw
}

func (b *Bounds) cover(seq uint64, count int) {
	b.Low, b.High = min(b.Low, seq), max(b.High, seq+uint64(count)-1)
}

// draft is a block in memory.
type draft struct {
	Bounds
	raw  []byte
	keys map[key]struct{}
}

// drafts are chunks on their way into a segment. Only the last block still changes.
type drafts []*draft

func (ds drafts) add(c *Chunk, visit Visitor) (drafts, error) {
	if len(ds) == 0 || ds[len(ds)-1].Raw >= fullBlock {
		ds = append(ds, &draft{Bounds: noBounds, keys: map[key]struct{}{}})
	}
	d := ds[len(ds)-1]
	d.raw = c.Append(d.raw)
	d.Raw, d.Last = len(d.raw), c.Position
	note := func(k key) { d.keys[k] = struct{}{} }
	note(keyOf(forNode, c.Node, 0))
	// Most events have all their keys in common with the one before.
	var app, queue string
	var kinds, noted uint64 = 0, math.MaxUint64
	return ds, c.each(func(c *Chunk, e *trace.Event) {
		d.Events, d.From, d.Until = d.Events+1, min(d.From, e.At), max(d.Until, e.At)
		d.cover(e.Seq, e.Count)
		eachBucket(e.Seq, e.Count, func(bucket uint64) {
			if bucket != noted {
				noted = bucket
				note(keyOf(forSeq, c.Node, bucket))
			}
		})
		if e.Kind == trace.Accepted && !e.Origin.IsZero() {
			d.cover(e.Origin.Seq, e.Count)
			eachBucket(e.Origin.Seq, e.Count, func(bucket uint64) { note(originKey(e.Origin.Node, bucket)) })
		}
		if e.About != 0 {
			d.cover(e.About, 1)
			note(keyOf(forAbout, c.Node, e.About>>bucketBits))
		}
		if e.Name != "" {
			note(nameKey(e.Name))
		}
		if e.App != app && e.App != "" {
			app = e.App
			note(keyOf(forApp, app, 0))
		}
		if e.Queue != queue {
			queue = e.Queue
			note(keyOf(forQueue, queue, 0))
		}
		if kind := KindOf(e); kinds&(1<<kind) == 0 {
			kinds |= 1 << kind
			note(keyOf(forKind, "", uint64(kind)))
		}
		if visit != nil {
			visit(c, e)
		}
	})
}

// Forwarded is the kind of an acknowledgement on a link's queue.
const Forwarded trace.Kind = 63

// KindOf returns an event's kind, or Forwarded.
func KindOf(e *trace.Event) trace.Kind {
	if e.Kind == trace.Acknowledged && LinkOf(e.Queue) != "" {
		return Forwarded
	}
	return e.Kind
}

// LinkOf returns the link that a queue is for, or "".
func LinkOf(queue string) string {
	rest, is := strings.CutPrefix(queue, "link:")
	if !is {
		return ""
	}
	link, _, _ := strings.Cut(rest, ":")
	return link
}
