// Package tracestore keeps the events of a trace, and finds them again. The newest are a tail in
// memory, and the others are in segments: compressed files that never change, each with an index.
package tracestore

import (
	"context"
	"slices"
	"sync"
	"time"

	"dxp/internal/monitor/shelf"
	"dxp/internal/trace"
)

const (
	// Segments are merged in groups of mergeWidth, up to maxMerged bytes before compression.
	mergeWidth = 8
	maxMerged  = 32 << 20
	// maxSegments keeps their list within what the journal stores as one value.
	maxSegments = 4000
)

// Store is changed by one goroutine. Any may take a View.
type Store struct {
	files *shelf.Shelf

	mu       sync.Mutex
	segments []*Segment // oldest first; replaced, never changed
	tail     drafts
}

// New returns the store of what Segments has returned before.
func New(files *shelf.Shelf, segments []*Segment) *Store {
	return &Store{files: files, segments: segments}
}

// Segments returns all that is sealed.
func (s *Store) Segments() []*Segment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.segments
}

func (s *Store) replace(from, until int, with ...*Segment) {
	s.segments = slices.Concat(s.segments[:from], with, s.segments[until:])
}

// Add adds a chunk to the tail, and shows visit its events. The chunk must be one that Check passes.
func (s *Store) Add(c *Chunk, visit Visitor) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tail, err = s.tail.add(c, visit)
	return err
}

// Check says why a chunk cannot be read.
func (c *Chunk) Check() error { return c.each(func(*Chunk, *trace.Event) {}) }

// TailBytes returns the size of what is not sealed.
func (s *Store) TailBytes() (size int) {
	for _, d := range s.tail {
		size += d.Raw
	}
	return size
}

// Seal turns the tail, if there is one, into a segment.
func (s *Store) Seal(ctx context.Context, now time.Time) (err error) {
	if len(s.tail) == 0 {
		return nil
	}
	w := newWriter()
	w.add(s.tail)
	segment := w.finish(trace.MicrosOf(now))
	if segment.File, err = s.files.Put(ctx, w.content); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replace(len(s.segments), len(s.segments), segment)
	s.tail = nil
	return nil
}

// Expire drops the oldest segments, and reports whether there were any: those that were sealed
// before a time and hold no chunk after a position, and as many more as it takes to fit a size.
func (s *Store) Expire(before time.Time, position uint64, size int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	var total int64
	for _, segment := range s.segments {
		total += segment.size()
	}
	n := 0
	for _, segment := range s.segments {
		if old := segment.Sealed < trace.MicrosOf(before) && segment.Last <= position; !old && total <= size && len(s.segments)-n <= maxSegments {
			break
		}
		n, total = n+1, total-segment.size()
	}
	if n > 0 {
		s.replace(0, n)
	}
	return n > 0
}

// Size returns the number of events, the bytes on the disk, and the time of the oldest event.
func (s *Store) Size() (events, bytes int64, oldest time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := noBounds
	for _, segment := range s.segments {
		all.join(segment.Bounds)
		bytes += segment.size()
	}
	for _, d := range s.tail {
		all.join(d.Bounds)
	}
	if all.Events > 0 {
		oldest = all.From.Time()
	}
	return all.Events, bytes, oldest
}

// Merge is neighbouring segments on their way to becoming one.
type Merge struct {
	files   *shelf.Shelf
	inputs  []*Segment
	release func()
	output  *Segment
	content []byte
}

// NextMerge returns a merge that is worth doing, or nil. It joins only segments of one period,
// since they then expire together, and none larger than maxSize.
func (s *Store) NextMerge(period time.Duration, maxSize int64) *Merge {
	segments := s.Segments()
	periodOf := func(segment *Segment) int64 { return int64(segment.Sealed) / max(period.Microseconds(), 1) }
	for first := range segments {
		end, raw, size := first, 0, int64(0)
		for ; end < len(segments) && periodOf(segments[end]) == periodOf(segments[first]); end++ {
			if raw, size = raw+segments[end].Raw, size+segments[end].size(); raw > maxMerged || size > maxSize {
				break
			}
		}
		// What may still grow waits for enough of its like, or it would be written again and again.
		group := segments[first:end]
		alike := len(group) >= mergeWidth && group[mergeWidth-1].Merges >= group[0].Merges
		if len(group) > 1 && (end < len(segments) || alike) {
			return &Merge{files: s.files, inputs: group, release: s.files.Hold()}
		}
	}
	return nil
}

// Run does the work, and may be called from any goroutine.
func (m *Merge) Run(ctx context.Context) error {
	defer m.release()
	w := newWriter()
	var ds drafts
	err := (&View{files: m.files, segments: m.inputs}).Chunks(ctx, 0, func(c *Chunk) (more bool, err error) {
		if ds, err = ds.add(c, nil); len(ds) > 1 {
			w.add(ds[:1])
			ds = ds[1:]
		}
		return true, err
	})
	w.add(ds)
	m.output = w.finish(m.inputs[len(m.inputs)-1].Sealed)
	m.output.Merges, m.content = m.inputs[0].Merges+1, w.content
	return err
}

// Finish puts what a merge has made in place of its segments, unless they have expired meanwhile.
func (s *Store) Finish(ctx context.Context, m *Merge) (err error) {
	at := slices.Index(s.Segments(), m.inputs[0])
	if at < 0 {
		return nil
	}
	if m.output.File, err = s.files.Put(ctx, m.content); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replace(at, at+len(m.inputs), m.output)
	return nil
}
