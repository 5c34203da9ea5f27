package tracestore

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sort"

	"dxp/internal/monitor/shelf"
	"dxp/internal/trace"
	"dxp/message"
)

// View is the store as it was at one moment. It is for one goroutine, and must be closed.
type View struct {
	files    *shelf.Shelf
	segments []*Segment
	tail     []draft
	release  func()
	scratch  []byte
}

// View returns the store as it is now.
func (s *Store) View() *View {
	v := &View{files: s.files, release: s.files.Hold()}
	s.mu.Lock()
	defer s.mu.Unlock()
	v.segments = s.segments
	for _, d := range s.tail {
		v.tail = append(v.tail, *d)
	}
	if n := len(v.tail); n > 0 {
		v.tail[n-1].keys = nil // they still change, so the block passes for having all
	}
	return v
}

// Close lets the view's files go.
func (v *View) Close() { v.release() }

// Entry is an event, with the node that it is from.
type Entry struct {
	trace.Event
	Node        string
	Incarnation message.Incarnation
}

func entryOf(c *Chunk, e *trace.Event) Entry { return Entry{*e, c.Node, c.Incarnation} }

// IDAt returns the id of the message with a sequence that the entry covers. That is right only for
// the kinds of event that have an Origin.
func (e *Entry) IDAt(seq uint64) message.ID {
	if e.Origin.IsZero() {
		return message.ID{Node: e.Incarnation, Seq: seq}
	}
	return message.ID{Node: e.Origin.Node, Seq: e.Origin.Seq + seq - e.Seq}
}

// block is one that a query may have to read.
type block struct {
	storedBlock
	file string
	raw  []byte // if it is in the tail
}

func (v *View) read(ctx context.Context, b *block) (raw []byte, err error) {
	if err := ctx.Err(); err != nil || b.file == "" {
		return b.raw, err
	}
	v.scratch, err = v.files.Read(ctx, b.file, b.at, v.scratch)
	return v.scratch, err
}

func (v *View) scan(ctx context.Context, b *block, visit Visitor) error {
	raw, err := v.read(ctx, b)
	if err != nil {
		return err
	}
	return EachChunk(raw, func(c *Chunk) error { return c.each(visit) })
}

func distinct(keys []key) []key {
	slices.Sort(keys)
	return slices.Compact(keys)
}

// blocksOf returns those of a segment that have at least need of the keys.
func (v *View) blocksOf(ctx context.Context, s *Segment, keys []key, need int) (blocks []block, err error) {
	d, err := s.directory(ctx, v.files)
	if err != nil {
		return nil, err
	}
	counts, err := s.count(ctx, v.files, d, keys)
	for i, count := range counts {
		if count >= need {
			blocks = append(blocks, block{storedBlock: d.blocks[i], file: s.File})
		}
	}
	return blocks, err
}

func (v *View) tailBlocks(keys []key, need int) (blocks []block) {
	for _, d := range v.tail {
		count := 0
		for _, k := range keys {
			if _, has := d.keys[k]; has || d.keys == nil {
				count++
			}
		}
		if count >= need {
			blocks = append(blocks, block{storedBlock: storedBlock{from: d.From, until: d.Until, last: d.Last}, raw: d.raw})
		}
	}
	return blocks
}

// eachBlock visits in order the blocks with at least need of the keys, in the wanted segments and the tail.
func (v *View) eachBlock(ctx context.Context, wanted func(*Segment) bool, keys []key, need int, visit func(*block) (more bool, err error)) error {
	for i := 0; i <= len(v.segments); i++ {
		var blocks []block
		var err error
		if i == len(v.segments) {
			blocks = v.tailBlocks(keys, need)
		} else if wanted(v.segments[i]) {
			if blocks, err = v.blocksOf(ctx, v.segments[i], keys, need); err != nil {
				return err
			}
		}
		for i := range blocks {
			if more, err := visit(&blocks[i]); !more || err != nil {
				return err
			}
		}
	}
	return nil
}

// Chunks visits in order the chunks after a position, for as long as visit wants more.
func (v *View) Chunks(ctx context.Context, after uint64, visit func(*Chunk) (more bool, err error)) error {
	return v.eachBlock(ctx, func(s *Segment) bool { return s.Last > after }, nil, 0, func(b *block) (more bool, err error) {
		if b.last <= after {
			return true, nil
		}
		raw, err := v.read(ctx, b)
		if more = true; err == nil {
			err = EachChunk(raw, func(c *Chunk) (err error) {
				if more && c.Position > after {
					more, err = visit(c)
				}
				return err
			})
		}
		return more, err
	})
}

// Since visits the events from a time on, and some before it, in the order in which they were stored.
func (v *View) Since(ctx context.Context, from trace.Micros, visit Visitor) error {
	return v.eachBlock(ctx, func(s *Segment) bool { return s.Until >= from }, nil, 0, func(b *block) (bool, error) {
		return true, v.scan(ctx, b, visit)
	})
}

// Run is Count messages by their sequences on a node.
type Run struct {
	Node  string
	Seq   uint64
	Count int
}

// Finder is shown an event, with the index of what it was found for.
type Finder func(i int, e Entry)

// Of finds, in order, the events that are about any message of each run.
func (v *View) Of(ctx context.Context, runs []Run, found Finder) error {
	return v.find(ctx, runs, func(i int, bucket uint64) key { return keyOf(forSeq, runs[i].Node, bucket) },
		func(e *trace.Event) (uint64, int) { return e.Seq, e.Count },
		func(i int, c *Chunk, _ *trace.Event) bool { return c.Node == runs[i].Node }, found)
}

// Arrivals finds where messages were accepted from another node.
func (v *View) Arrivals(ctx context.Context, ids []message.ID, found Finder) error {
	runs := make([]Run, len(ids))
	for i, id := range ids {
		runs[i] = Run{Seq: id.Seq, Count: 1}
	}
	return v.find(ctx, runs, func(i int, bucket uint64) key { return originKey(ids[i].Node, bucket) },
		func(e *trace.Event) (uint64, int) { return e.Origin.Seq, e.Count },
		func(i int, _ *Chunk, e *trace.Event) bool {
			return e.Kind == trace.Accepted && e.Origin.Node == ids[i].Node
		}, found)
}

// Answers finds where replies and notices about messages were accepted, on their first node.
func (v *View) Answers(ctx context.Context, runs []Run, found Finder) error {
	return v.find(ctx, runs, func(i int, bucket uint64) key { return keyOf(forAbout, runs[i].Node, bucket) },
		func(e *trace.Event) (uint64, int) { return e.About, 1 },
		func(i int, c *Chunk, _ *trace.Event) bool { return c.Node == runs[i].Node }, found)
}

// find looks for events whose sequences, as span gives them, overlap a run's, and that fit it otherwise.
func (v *View) find(ctx context.Context, runs []Run, keyFor func(i int, bucket uint64) key,
	span func(*trace.Event) (seq uint64, count int), fits func(int, *Chunk, *trace.Event) bool, found Finder) error {
	var keys []key
	var low, high, longest uint64 = math.MaxUint64, 0, 0
	order := make([]int, len(runs))
	for i, r := range runs {
		eachBucket(r.Seq, r.Count, func(bucket uint64) { keys = append(keys, keyFor(i, bucket)) })
		order[i], low, high, longest = i, min(low, r.Seq), max(high, r.Seq+uint64(r.Count)-1), max(longest, uint64(r.Count))
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(runs[a].Seq, runs[b].Seq) })
	return v.eachBlock(ctx, func(s *Segment) bool { return s.Low <= high && low <= s.High }, distinct(keys), 1, func(b *block) (bool, error) {
		return true, v.scan(ctx, b, func(c *Chunk, e *trace.Event) {
			seq, count := span(e)
			end := seq + uint64(count)
			if seq > high || end <= low {
				return
			}
			for _, i := range order[sort.Search(len(order), func(i int) bool { return runs[order[i]].Seq+longest > seq }):] {
				if r := runs[i]; r.Seq >= end {
					break
				} else if r.Seq+uint64(r.Count) > seq && fits(i, c, e) {
					found(i, entryOf(c, e))
				}
			}
		})
	})
}
