package tracestore

import (
	"context"
	"encoding/binary"
	"slices"
	"sort"
	"sync/atomic"

	"dxp/internal/codec"
	"dxp/internal/monitor/shelf"
	"dxp/internal/trace"
)

// A segment's file is blocks, then pages of postings, then a directory of both. A posting is a key
// and the number of a block that has it, and they are in order, so a key costs one page to look up.
const (
	postingSize = 4 + 2
	pageLength  = 1024
)

// Segment describes a file of the store.
type Segment struct {
	Bounds
	File      string       `json:"file"`
	Directory shelf.Extent `json:"directory"`
	// Sealed is when its last events were stored, by this node's clock.
	Sealed trace.Micros `json:"sealed"`
	Merges int          `json:"merges,omitempty"`

	loaded atomic.Pointer[directory]
}

func (s *Segment) size() int64 { return s.Directory.Offset + int64(s.Directory.Size) }

type directory struct {
	blocks []storedBlock
	pages  []page
}

type storedBlock struct {
	at          shelf.Extent
	from, until trace.Micros
	last        uint64
}

type page struct {
	at    shelf.Extent
	first key
}

// writer makes a segment's file in memory.
type writer struct {
	directory
	bounds   Bounds
	content  []byte
	postings []uint64
}

func newWriter() *writer { return &writer{bounds: noBounds} }

func (w *writer) add(ds drafts) {
	for _, d := range ds {
		for k := range d.keys {
			w.postings = append(w.postings, uint64(k)<<16|uint64(len(w.blocks)))
		}
		block := storedBlock{from: d.From, until: d.Until, last: d.Last}
		w.content, block.at = shelf.Pack(w.content, d.raw)
		w.blocks = append(w.blocks, block)
		w.bounds.join(d.Bounds)
	}
}

// finish completes the content, and returns the segment that lacks only its file.
func (w *writer) finish(sealed trace.Micros) *Segment {
	slices.Sort(w.postings)
	var raw []byte
	for postings := range slices.Chunk(w.postings, pageLength) {
		raw = raw[:0]
		for _, p := range postings {
			raw = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(raw, uint32(p>>16)), uint16(p))
		}
		p := page{first: key(postings[0] >> 16)}
		w.content, p.at = shelf.Pack(w.content, raw)
		w.pages = append(w.pages, p)
	}
	raw = codec.AppendCount(raw[:0], len(w.blocks))
	for _, b := range w.blocks {
		raw = codec.AppendUint(codec.AppendInt(codec.AppendInt(codec.AppendUint(raw, uint64(b.at.Size)), int64(b.from)), int64(b.until-b.from)), b.last)
	}
	raw = codec.AppendCount(raw, len(w.pages))
	for _, p := range w.pages {
		raw = codec.AppendUint(codec.AppendUint(raw, uint64(p.at.Size)), uint64(p.first))
	}
	s := &Segment{Bounds: w.bounds, Sealed: sealed}
	w.content, s.Directory = shelf.Pack(w.content, raw)
	return s
}

// directory is empty for a segment that is lost.
func (s *Segment) directory(ctx context.Context, files *shelf.Shelf) (*directory, error) {
	if d := s.loaded.Load(); d != nil {
		return d, nil
	}
	raw, err := files.Read(ctx, s.File, s.Directory, nil)
	if raw == nil {
		return &directory{}, err
	}
	r := codec.NewReader(raw)
	var at shelf.Extent
	next := func() shelf.Extent {
		at = shelf.Extent{Offset: at.Offset + int64(at.Size), Size: int(r.Uint())}
		return at
	}
	d := &directory{blocks: make([]storedBlock, r.Count())}
	for i := range d.blocks {
		b := storedBlock{at: next(), from: trace.Micros(r.Int())}
		b.until, b.last = b.from+trace.Micros(r.Int()), r.Uint()
		d.blocks[i] = b
	}
	d.pages = make([]page, r.Count())
	for i := range d.pages {
		d.pages[i] = page{next(), key(r.Uint())}
	}
	if r.Err() == nil {
		s.loaded.Store(d)
	}
	return d, r.Err()
}

// count returns for each block how many of the keys it has. They are in order, and distinct.
func (s *Segment) count(ctx context.Context, files *shelf.Shelf, d *directory, keys []key) (counts []int, err error) {
	counts = make([]int, len(d.blocks))
	var raw []byte
	keyAt := func(i int) key { return key(binary.BigEndian.Uint32(raw[i*postingSize:])) }
	current := -1
	for _, k := range keys {
		after := sort.Search(len(d.pages), func(i int) bool { return d.pages[i].first >= k })
		for p := max(after-1, 0); p < len(d.pages) && d.pages[p].first <= k; p++ {
			if p != current {
				if raw, err = files.Read(ctx, s.File, d.pages[p].at, raw); err != nil {
					return nil, err
				}
				current = p
			}
			n := len(raw) / postingSize
			for i := sort.Search(n, func(i int) bool { return keyAt(i) >= k }); i < n && keyAt(i) == k; i++ {
				counts[binary.BigEndian.Uint16(raw[i*postingSize+4:])]++
			}
		}
	}
	return counts, nil
}
