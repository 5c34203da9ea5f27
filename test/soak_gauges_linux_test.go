package test

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

// gauge is something that a node uses. Between the second third of a long run and the last, the
// figure that pick takes from its samples may grow by a tenth and the slack.
type gauge struct {
	name, metric string
	unit, slack  float64
	pick         func([]float64) float64
}

// The lowest samples are those without garbage or clients in passing, and so show a leak soonest.
// The journal is purged 16 MiB at a time.
var gauges = []gauge{
	{"goroutines", "go_goroutines", 1, 0, slices.Min[[]float64]},
	{"open files", "process_open_fds", 1, 2, slices.Min[[]float64]},
	{"heap, MiB", "go_memstats_heap_alloc_bytes", 1 << 20, 8, slices.Min[[]float64]},
	{"resident, MiB", "process_resident_memory_bytes", 1 << 20, 32, slices.Max[[]float64]},
	{"disk, MiB", "disk", 1 << 20, 16, slices.Max[[]float64]},
}

// reading has a node's metrics, and the size of its data folder as "disk" and "disk FOLDER".
type reading map[string]float64

// watched is a node with its readings.
type watched struct {
	*hub
	name     string
	scraper  restCourier
	idle     reading
	readings []reading
}

func (s *soak) watch(name string, h *hub) *watched {
	a := s.approach(newLine(s.t.Context(), noVice, nil), 0)
	a.profile = h.Admin
	w := &watched{hub: h, name: name, scraper: restCourier{a, a.web()}}
	w.idle = w.now()
	return w
}

func (w *watched) now() reading {
	r, err := w.read(w.t.Context())
	must(w.t, err)
	return r
}

func (w *watched) read(ctx context.Context) (reading, error) {
	page, err := w.scraper.call(ctx, "GET", "/metrics", nil)
	if err != nil {
		return nil, err
	}
	r := reading{}
	for line := range strings.Lines(string(page)) {
		if words := strings.Fields(line); len(words) == 2 && !strings.Contains(line, "{") {
			r[words[0]], _ = strconv.ParseFloat(words[1], 64) // one that is missing is found below
		}
	}
	root := w.path("dxp-data")
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil // files come and go meanwhile
		}
		if info, err := entry.Info(); err == nil {
			folder, _, _ := strings.Cut(path[len(root)+1:], "/")
			r["disk"] += float64(info.Size())
			r["disk "+folder] += float64(info.Size())
		}
		return nil
	})
	for _, g := range gauges {
		if r[g.metric] == 0 {
			return nil, fmt.Errorf("the %s has no figure for %s", w.name, g.metric)
		}
	}
	return r, err
}

func (r reading) String() string {
	var parts []string
	for _, g := range gauges {
		parts = append(parts, fmt.Sprintf("%s %.0f", g.name, r[g.metric]/g.unit))
	}
	for _, key := range slices.Sorted(maps.Keys(r)) {
		if folder, found := strings.CutPrefix(key, "disk "); found && r[key] > 50<<10 {
			parts = append(parts, fmt.Sprintf("%s %.1f", folder, r[key]/(1<<20)))
		}
	}
	return strings.Join(parts, "; ") + fmt.Sprintf("; CPU %.0f s", r["process_cpu_seconds_total"])
}

// judge leaves out the first third of the run, in which caches and retention fill.
func (w *watched) judge() {
	for _, g := range gauges {
		var samples []float64
		for _, r := range w.readings {
			samples = append(samples, r[g.metric]/g.unit)
		}
		third := len(samples) / 3
		first, second, last := samples[:third], samples[third:2*third], samples[2*third:]
		w.t.Logf("%s, %s, by thirds: %.0f-%.0f, %.0f-%.0f, %.0f-%.0f", w.name, g.name,
			slices.Min(first), slices.Max(first), slices.Min(second), slices.Max(second), slices.Min(last), slices.Max(last))
		if g.grew(second, last) {
			w.t.Errorf("%s, %s: grew from %.0f to %.0f", w.name, g.name, g.pick(second), g.pick(last))
		}
	}
}

func (g gauge) grew(before, after []float64) bool { return g.pick(after) > 1.1*g.pick(before)+g.slack }

// Only a long soak is judged, so this shows that it can fail.
func TestEachGaugeTellsALeakFromASawTooth(t *testing.T) {
	for _, g := range gauges {
		if before := []float64{200, 400, 210}; g.grew(before, []float64{410, 205, 300}) || !g.grew(before, []float64{300, 500, 310}) {
			t.Errorf("%s is misjudged", g.name)
		}
	}
}

// latencies is a table of the times that the flows' steps took.
func latencies(flows []*soakFlow) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	_, _ = fmt.Fprintln(table, "ms\tsteps\tcalm: median\tp99\tamong bad clients: median\tp99\tmost\t")
	for _, f := range flows {
		at := func(phase soakPhase, percent int) float64 {
			times := slices.Sorted(slices.Values(f.times[phase]))
			if len(times) == 0 {
				return 0
			}
			return float64(times[(len(times)-1)*percent/100]) / float64(time.Millisecond)
		}
		_, _ = fmt.Fprintf(table, "%s\t%d\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t\n", f.name, f.steps, at(calm, 50), at(calm, 99), at(troubled, 50), at(troubled, 99), at(troubled, 100))
	}
	_ = table.Flush() // into memory
	return text.String()
}
