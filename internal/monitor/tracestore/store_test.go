package tracestore

import (
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"dxp/internal/monitor/shelf"
	"dxp/internal/trace"
	"dxp/message"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type fixture struct {
	*Store
	tb       testing.TB
	dir      string
	position uint64
}

func (f *fixture) must(err error) {
	f.tb.Helper()
	if err != nil {
		f.tb.Fatal(err)
	}
}

func newFixture(tb testing.TB) *fixture {
	f := &fixture{tb: tb, dir: tb.TempDir()}
	files, err := shelf.Open(f.dir, nil, nil, slog.New(slog.DiscardHandler))
	f.must(err)
	f.Store = New(files, nil)
	return f
}

func (f *fixture) add(node string, events []trace.Event) {
	f.position++
	c := &Chunk{Node: node, Incarnation: message.Incarnation(len(node)), Position: f.position}
	var encoder trace.Encoder
	for i := range events {
		c.Events = encoder.Append(c.Events, &events[i])
	}
	f.must(f.Add(c, nil))
}

func (f *fixture) merge() {
	for m := f.NextMerge(time.Hour, math.MaxInt64); m != nil; m = f.NextMerge(time.Hour, math.MaxInt64) {
		f.must(m.Run(f.tb.Context()))
		f.must(f.Finish(f.tb.Context(), m))
	}
}

// fill adds random events of two nodes, one of which lags, and returns them in order.
func (f *fixture) fill(chunks, length int) (all []Entry) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range chunks {
		node, at := "hub", trace.MicrosOf(epoch)+trace.Micros(i)*1e6
		if i%3 == 0 {
			node, at = "east", at-40e6
		}
		events := make([]trace.Event, length)
		for j := range events {
			e := trace.Event{Kind: trace.Kind(1 + random.IntN(5)), At: at + trace.Micros(j/4), Seq: uint64(at) + uint64(j)*3000, Count: 1 + random.IntN(3),
				Queue: fmt.Sprint("q", random.IntN(5)), App: fmt.Sprint("app", random.IntN(200))}
			if e.Kind == trace.Accepted {
				e.Name, e.Origin = fmt.Sprintf("in/%d.csv", random.IntN(2000)), message.ID{Node: 9, Seq: e.Seq - 5e6}
			}
			events[j], all = e, append(all, Entry{e, node, message.Incarnation(len(node))})
		}
		if f.add(node, events); i%7 == 6 {
			f.must(f.Seal(f.tb.Context(), at.Time()))
			f.merge()
		}
	}
	return all
}

func TestQueriesAgreeWithLookingAtEverything(t *testing.T) {
	f := newFixture(t)
	all := f.fill(150, 200)
	if n := len(f.Segments()); n > 21-mergeWidth {
		t.Errorf("21 segments were merged into %d", n)
	}
	v := f.View()
	defer v.Close()
	middle := trace.MicrosOf(epoch.Add(time.Minute))
	for _, filter := range []Filter{
		{App: "app7"}, {App: "app7", Kind: trace.Failed, Queue: "q1"}, {Name: "17.csv"}, {Name: "in/17.csv"}, {Name: "n/17.csv"}, {Name: "*99.csv", Wild: true},
		{Node: "east", From: middle, Until: middle + 3e6 + 1}, {App: "nobody"},
	} {
		want := slices.DeleteFunc(slices.Clone(all), func(e Entry) bool {
			return !filter.matches(&Chunk{Node: e.Node}, &e.Event) || filter.Until != 0 && e.At >= filter.Until
		})
		slices.SortFunc(want, func(a, b Entry) int { return b.Cursor().compare(a.Cursor()) })
		var got []Entry
		for next, more := (Cursor{}), true; more; more = next != (Cursor{}) {
			page, after, err := v.Search(t.Context(), filter, next, 37)
			f.must(err)
			got, next = append(got, page...), after
		}
		if len(got) != len(want) || len(want) > 0 && !reflect.DeepEqual(got, want) {
			t.Errorf("%+v found %d events, not %d, or other ones", filter, len(got), len(want))
		}
	}
	for i := 0; i < len(all); i += 997 {
		e, last := all[i], uint64(all[i].Count-1)
		var found []Entry
		collect := func(_ int, e Entry) { found = append(found, e) }
		f.must(v.Of(t.Context(), []Run{{e.Node, e.Seq + last, 1}, {"west", e.Seq, 1}}, collect))
		want := []Entry{e}
		if e.Kind == trace.Accepted {
			f.must(v.Arrivals(t.Context(), []message.ID{e.IDAt(e.Seq + last)}, collect))
			want = append(want, e)
		}
		if found = slices.DeleteFunc(found, func(other Entry) bool { return other.Node != e.Node && len(want) == 2 }); !reflect.DeepEqual(found, want) {
			t.Fatalf("found %+v, not %+v", found, want)
		}
	}
}

func TestALongSearchEndsItsPageEarlyAndMissesNothing(t *testing.T) {
	f := newFixture(t)
	filler := string(make([]byte, fullBlock))
	for i := range maxScanned + 5 {
		f.add("hub", []trace.Event{{Kind: trace.Accepted, At: trace.Micros(10 * (i + 1)), Count: 1, Detail: filler, Name: fmt.Sprint(i, ".csv")}})
	}
	v := f.View()
	defer v.Close()
	filter := Filter{Name: "2.c*", Wild: true}
	first, next, err := v.Search(t.Context(), filter, Cursor{}, 10)
	f.must(err)
	second, end, err := v.Search(t.Context(), filter, next, 10)
	if f.must(err); len(first) != 0 || len(second) != 1 || end != (Cursor{}) {
		t.Errorf("the pages have %d and %d events", len(first), len(second))
	}
}

func TestExpiryAndDamageCostOnlyTheirSegments(t *testing.T) {
	f := newFixture(t)
	for i := range 4 {
		f.add("hub", []trace.Event{{Kind: trace.Accepted, At: trace.Micros(i + 1), Count: 1}})
		f.must(f.Seal(t.Context(), epoch.AddDate(0, 0, i)))
	}
	count := func(v *View) int {
		found, _, err := v.Search(t.Context(), Filter{}, Cursor{}, 10)
		f.must(err)
		return len(found)
	}
	before := f.View()
	if f.Expire(epoch.AddDate(0, 0, 2), 1, math.MaxInt64); len(f.Segments()) != 3 {
		t.Fatal("a segment that was not passed on has expired, or none has")
	}
	f.Expire(epoch, 0, 2*f.Segments()[2].size())
	f.files.Keep([]string{f.Segments()[0].File, f.Segments()[1].File})
	if f.must(f.files.Tidy(t.Context())); count(before) != 4 {
		t.Error("files were deleted under a view")
	}
	before.Close()
	f.must(f.files.Tidy(t.Context()))
	if left, _ := os.ReadDir(f.dir); len(left) != 2 {
		t.Errorf("%d files are left", len(left))
	}
	f.must(os.WriteFile(filepath.Join(f.dir, f.Segments()[0].File), make([]byte, 1000), 0o600))
	if n := count(f.View()); n != 1 {
		t.Errorf("found %d events beside a damaged segment", n)
	}
}

// BenchmarkQueries has a million files of 2,000 stations over three days, each sent, delivered and acknowledged alone.
func BenchmarkQueries(b *testing.B) {
	const files, perChunk, apart = 1_000_000, 1000, 259_200
	f := newFixture(b)
	seqOf := func(i int) uint64 { return uint64(epoch.UnixMicro()) + uint64(i)*apart + uint64(i*i%1000) }
	var events []trace.Event
	for i := range files {
		seq, queue := seqOf(i), fmt.Sprint("q", i%1000)
		at := trace.Micros(seq)
		events = append(events,
			trace.Event{Kind: trace.Accepted, At: at, Seq: seq, Count: 1, Queue: queue, App: fmt.Sprint("station-", i%2000), Name: fmt.Sprint("obs_", i, ".csv"), Size: 5000},
			trace.Event{Kind: trace.Delivered, At: at + 300, Seq: seq, Count: 1, Queue: queue, App: "erp"},
			trace.Event{Kind: trace.Acknowledged, At: at + 900, Seq: seq, Count: 1, Queue: queue})
		if i%perChunk == perChunk-1 {
			if f.add("hub", events); f.TailBytes() > maxMerged/4 {
				f.must(f.Seal(b.Context(), at.Time()))
			}
			events = events[:0]
		}
	}
	_, size, _ := f.Size()
	b.Logf("%d segments, %d bytes a message", len(f.Segments()), size/files)
	search := func(filter Filter) func(*View) (int, error) {
		return func(v *View) (int, error) {
			found, next, err := v.Search(b.Context(), filter, Cursor{}, 50)
			return len(found) + int(next.At), err
		}
	}
	for name, query := range map[string]func(*View) (int, error){
		"id": func(v *View) (n int, err error) {
			err = v.Of(b.Context(), []Run{{"hub", seqOf(12345), 1}}, func(int, Entry) { n++ })
			return n, err
		},
		"name": search(Filter{Name: "obs_12345.csv"}), "app": search(Filter{App: "station-7"}),
		"app and other queue": search(Filter{App: "station-7", Queue: "q8"}), "pattern": search(Filter{Name: "*_12345.csv", Wild: true}),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				v := f.View()
				if n, err := query(v); n == 0 || err != nil {
					b.Fatal(n, err)
				}
				v.Close()
			}
		})
	}
}
