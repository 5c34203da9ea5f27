package tracestore

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sort"
	"strings"

	"dxp/internal/config"
	"dxp/internal/trace"
)

// maxScanned is how many blocks a search reads before it ends its page early.
const maxScanned = 160

// Filter chooses events. What is left out matches everything.
type Filter struct {
	App, Queue, Node string
	Kind             trace.Kind // as KindOf gives it
	// Name is that of a file, with or without its folders. With Wild, * in it matches any run of characters.
	Name        string
	Wild        bool
	From, Until trace.Micros // Until is left out
}

func (f *Filter) keys() (keys []key) {
	for what, text := range map[byte]string{forApp: f.App, forQueue: f.Queue, forNode: f.Node} {
		if text != "" {
			keys = append(keys, keyOf(what, text, 0))
		}
	}
	if f.Kind != 0 {
		keys = append(keys, keyOf(forKind, "", uint64(f.Kind)))
	}
	if f.Name != "" && !f.Wild {
		keys = append(keys, nameKey(f.Name))
	}
	return distinct(keys)
}

func (f *Filter) matches(c *Chunk, e *trace.Event) bool {
	fits := func(wanted, text string) bool { return wanted == "" || wanted == text }
	return fits(f.App, e.App) && fits(f.Queue, e.Queue) && fits(f.Node, c.Node) && (f.Kind == 0 || f.Kind == KindOf(e)) && e.At >= f.From && f.MatchesName(e.Name)
}

// MatchesName reports whether a file's name is one that the filter asks for.
func (f *Filter) MatchesName(name string) bool {
	if f.Wild {
		return name != "" && (config.Matches(f.Name, name) || config.Matches(f.Name, name[strings.LastIndexByte(name, '/')+1:]))
	}
	folders, ends := strings.CutSuffix(name, f.Name)
	return f.Name == "" || ends && (folders == "" || strings.HasSuffix(folders, "/"))
}

// Cursor is a place in the order of a search, which merging and expiry do not change.
type Cursor struct {
	At       trace.Micros
	Seq, Tie uint64
}

func (c Cursor) compare(other Cursor) int {
	return cmp.Or(cmp.Compare(c.At, other.At), cmp.Compare(c.Seq, other.Seq), cmp.Compare(c.Tie, other.Tie))
}

// Cursor returns the entry's place.
func (e *Entry) Cursor() Cursor {
	tie := keyOf(0, e.Node, uint64(keyOf(0, e.Queue, uint64(keyOf(0, e.App, uint64(keyOf(0, e.Detail, 0)))))))
	return Cursor{e.At, e.Seq, uint64(e.Kind)<<32 | uint64(tie)}
}

type hit struct {
	Cursor
	entry *Entry
}

// Search returns up to limit events that come before a cursor, newest first, and the cursor to go
// on from. The zero cursor is the start, and says that there is no more.
func (v *View) Search(ctx context.Context, f Filter, before Cursor, limit int) (entries []Entry, next Cursor, err error) {
	if end := (Cursor{At: cmp.Or(f.Until, math.MaxInt64)}); before == (Cursor{}) || end.compare(before) < 0 {
		before = end
	}
	keys := f.keys()
	left := &remaining{view: v, keys: keys, from: f.From, until: before.At, segments: slices.Clone(v.segments)}
	slices.SortFunc(left.segments, func(a, b *Segment) int { return cmp.Compare(a.Until, b.Until) })
	left.add(v.tailBlocks(keys, len(keys)))

	var hits []hit // one more than the limit, which shows that there is a next page
	floor := Cursor{At: math.MinInt64}
	for scanned := 0; ; scanned++ {
		b, err := left.next(ctx, floor.At)
		if err != nil {
			return nil, Cursor{}, err
		} else if b == nil {
			break
		}
		if scanned >= maxScanned && b.until+1 < before.At { // all that is later than this block has been seen
			next = Cursor{At: b.until + 1}
			hits = hits[:sort.Search(len(hits), func(i int) bool { return hits[i].At <= b.until })]
			break
		}
		err = v.scan(ctx, b, func(c *Chunk, e *trace.Event) {
			if e.At >= floor.At && e.At <= before.At && f.matches(c, e) {
				if entry := new(entryOf(c, e)); entry.Cursor().compare(before) < 0 {
					hits = append(hits, hit{entry.Cursor(), entry})
				}
			}
		})
		if err != nil {
			return nil, Cursor{}, err
		}
		if slices.SortFunc(hits, func(a, b hit) int { return b.compare(a.Cursor) }); len(hits) > limit {
			hits, floor = hits[:limit+1], hits[limit].Cursor
		}
	}
	if len(hits) > limit {
		hits, next = hits[:limit], hits[limit-1].Cursor
	}
	for _, h := range hits {
		entries = append(entries, *h.entry)
	}
	return entries, next, nil
}

// remaining gives a search its blocks by their latest event, and opens a segment only when its turn has come.
type remaining struct {
	view        *View
	keys        []key
	from, until trace.Micros
	segments    []*Segment // these two have the latest last
	blocks      []block
}

func (r *remaining) add(blocks []block) {
	blocks = slices.DeleteFunc(blocks, func(b block) bool { return b.until < r.from || b.from > r.until })
	r.blocks = append(r.blocks, blocks...)
	slices.SortFunc(r.blocks, func(a, b block) int { return cmp.Compare(a.until, b.until) })
}

// next returns nil if no block has events from floor on.
func (r *remaining) next(ctx context.Context, floor trace.Micros) (*block, error) {
	for ; len(r.segments) > 0; r.segments = r.segments[:len(r.segments)-1] {
		s := r.segments[len(r.segments)-1]
		if s.Until < max(floor, r.from) || len(r.blocks) > 0 && s.Until <= r.blocks[len(r.blocks)-1].until {
			break
		}
		if s.From <= r.until {
			blocks, err := r.view.blocksOf(ctx, s, r.keys, len(r.keys))
			if err != nil {
				return nil, err
			}
			r.add(blocks)
		}
	}
	last := len(r.blocks) - 1
	if last < 0 || r.blocks[last].until < floor {
		return nil, nil
	}
	b := r.blocks[last]
	r.blocks = r.blocks[:last]
	return &b, nil
}
