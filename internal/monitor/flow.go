package monitor

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"dxp/internal/monitor/tracestore"
	"dxp/internal/trace"
)

const (
	longestChart = day
	// A queue's counts are by the minute for fineSpan, and by coarseStep before that, since there may be thousands.
	fineSpan   = 2 * time.Hour
	coarseStep = 10 * time.Minute
	maxSeries  = 10_000
)

// flow is the throughput of the last day.
type flow struct {
	mu     sync.Mutex
	series map[subject][]counts // in order of time, without the idle minutes
	tended int64
}

// subject is a queue, a node, or with neither all.
type subject struct{ queue, node string }

// The ways in which a message is counted.
const (
	in = iota
	out
	failed
	ways
)

type counts struct {
	minute          int64
	messages, bytes [ways]int64
}

func (c *counts) add(more *counts) {
	for way := range ways {
		c.messages[way] += more.messages[way]
		c.bytes[way] += more.bytes[way]
	}
}

func minuteOf(t time.Time) int64 { return t.Unix() / 60 }

func newFlow() *flow { return &flow{series: map[subject][]counts{}} }

// add is called with the flow locked.
func (f *flow) add(of subject, c *counts) {
	series, known := f.series[of]
	i, found := len(series)-1, known && series[len(series)-1].minute == c.minute
	if !found {
		i, found = slices.BinarySearchFunc(series, c.minute, func(c counts, minute int64) int { return cmp.Compare(c.minute, minute) })
	}
	if found {
		series[i].add(c)
	} else if known || of.queue == "" || len(f.series) < maxSeries {
		f.series[of] = slices.Insert(series, i, *c)
	}
}

// coarse returns the minute under which a queue's counts are kept.
func coarse(minute int64, now time.Time) int64 {
	if minute < minuteOf(now.Add(-fineSpan-coarseStep)) {
		return minute - minute%int64(coarseStep/time.Minute)
	}
	return minute
}

// tend forgets and coarsens what has become old.
func (f *flow) tend(now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if minuteOf(now) == f.tended {
		return
	}
	f.tended = minuteOf(now)
	for of, series := range f.series {
		kept := series[:0]
		for _, c := range series {
			if of.queue != "" {
				c.minute = coarse(c.minute, now)
			}
			if last := len(kept) - 1; last >= 0 && kept[last].minute == c.minute {
				kept[last].add(&c)
			} else if c.minute >= minuteOf(now.Add(-longestChart-coarseStep)) {
				kept = append(kept, c)
			}
		}
		if f.series[of] = kept; len(kept) == 0 {
			delete(f.series, of)
		}
	}
}

// counter feeds the flow from events that come in their order.
type counter struct {
	*flow
	// waiting is what each node's queues hold. Only an acceptance says how large its messages are.
	waiting  map[subject]*backlog
	accepted map[string]uint64 // by node, the last run, which comes once for each of its queues
}

type backlog struct{ messages, bytes int64 }

func (f *flow) counter() *counter {
	return &counter{flow: f, waiting: map[subject]*backlog{}, accepted: map[string]uint64{}}
}

// size returns the bytes of an event's messages, or their share of the backlog.
func (c *counter) size(of subject, e *trace.Event) int64 {
	b, count := c.waiting[of], int64(e.Count)
	if b == nil {
		if len(c.waiting) >= maxSeries {
			clear(c.waiting)
		}
		b = &backlog{}
		c.waiting[of] = b
	}
	if e.Kind == trace.Accepted {
		b.messages, b.bytes = b.messages+count, b.bytes+e.Size
		return e.Size
	}
	size := b.bytes
	if count < b.messages {
		size = int64(float64(b.bytes) * float64(count) / float64(b.messages))
	}
	b.messages, b.bytes = max(b.messages-count, 0), b.bytes-size
	return size
}

func (c *counter) count(node string, e *trace.Event, now time.Time) {
	var way int
	switch e.Kind {
	case trace.Accepted:
		way = in
	case trace.Acknowledged:
		way = out
	case trace.Failed:
		way = failed
	case trace.Removed, trace.Moved:
		c.size(subject{e.Queue, node}, e)
		return
	default:
		return
	}
	added := counts{minute: min(minuteOf(e.At.Time()), minuteOf(now))} // a gateway's clock may be fast
	added.messages[way], added.bytes[way] = int64(e.Count), c.size(subject{e.Queue, node}, e)
	if added.minute < minuteOf(now.Add(-longestChart)) {
		return
	}
	onLink, again := tracestore.LinkOf(e.Queue) != "", way == in && c.accepted[node] == e.Seq
	if way == in {
		c.accepted[node] = e.Seq
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !again {
		c.add(subject{node: node}, &added)
	}
	if way == in && !again && e.Origin.IsZero() || way == out && !onLink || way == failed {
		c.add(subject{}, &added)
	}
	if e.Queue != "" && !onLink && !strings.HasPrefix(e.Queue, "temporary:") && !strings.HasPrefix(e.Queue, "subscriber:") {
		added.minute = coarse(added.minute, now)
		c.add(subject{queue: e.Queue}, &added)
	}
}

// Throughput returns a point for each step, oldest first. The last is the step that has begun.
func (m *Monitor) Throughput(chart Chart) []Point {
	if m == nil {
		return []Point{}
	}
	of := subject{node: chart.Node}
	if chart.Queue != "" {
		of = subject{queue: strings.TrimPrefix(chart.Queue, "queue/")}
	}
	span, step := min(max(cmp.Or(chart.Span, time.Hour), time.Minute), longestChart), max(chart.Step.Truncate(time.Minute), time.Minute)
	if span > fineSpan && (chart.Step == 0 || of.queue != "") {
		step = (step + coarseStep - 1).Truncate(coarseStep)
	}
	minutes := int64(min(step, longestChart) / time.Minute)
	sums := make([]counts, max(span/step, 1))
	first := minuteOf(m.x.Now())/minutes - int64(len(sums)) + 1
	m.flow.mu.Lock()
	for _, c := range m.flow.series[of] {
		if i := c.minute/minutes - first; i >= 0 && i < int64(len(sums)) {
			sums[i].add(&c)
		}
	}
	m.flow.mu.Unlock()
	points := make([]Point, len(sums))
	for i, c := range sums {
		points[i] = Point{
			At: time.Unix((first+int64(i))*minutes*60, 0).UTC(), In: c.messages[in], Out: c.messages[out], Failed: c.messages[failed],
			InBytes: c.bytes[in], OutBytes: c.bytes[out], FailedBytes: c.bytes[failed],
		}
	}
	return points
}
