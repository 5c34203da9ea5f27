package matrix

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"dxp/bench/markdown"
)

// cell is one job of the matrix.
type cell struct {
	feature *feature
	way     string // the interface
	shape
}

func (c cell) String() string { return c.feature.name + " by " + c.way + ", " + c.shape.String() }

// Axes are the values that the matrix goes through. The first of each is the base.
type Axes struct {
	features, interfaces   []string
	sizes, clients, depths []int
	// full asks for every combination, and chosen says that a flag has narrowed the rows.
	full, chosen bool
	box          time.Duration
	peers        bool
}

// DefaultAxes goes along one axis at a time.
func DefaultAxes() Axes {
	a := Axes{
		interfaces: interfaces, sizes: []int{1 << 10, 100, 64 << 10, 10 << 20}, clients: []int{1, 64, 1000}, depths: []int{0, 100_000},
		box: 400 * time.Millisecond, peers: true,
	}
	for _, f := range features() {
		a.features = append(a.features, f.name)
	}
	return a
}

// Register adds the flags that change them.
func (a *Axes) Register(flags *flag.FlagSet) {
	names := func(name string, chosen *[]string) {
		known := *chosen
		flags.Func(name, "only these, of "+strings.Join(known, ","), func(list string) error {
			*chosen, a.chosen = nil, true
			for wanted := range strings.SplitSeq(list, ",") {
				i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, wanted) })
				if i < 0 {
					return fmt.Errorf("there is no %q", wanted)
				}
				*chosen = append(*chosen, known[i])
			}
			return nil
		})
	}
	numbers := func(name, usage string, least uint64, values *[]int) {
		flags.Func(name, usage, func(list string) error {
			*values = nil
			for text := range strings.SplitSeq(list, ",") {
				n, err := humanize.ParseBytes(text)
				if err != nil || n < least || n > cellBytes {
					return fmt.Errorf("%q is not a number from %d to %s", text, least, markdown.Count(cellBytes))
				}
				*values = append(*values, int(n))
			}
			return nil
		})
	}
	names("features", &a.features)
	names("interfaces", &a.interfaces)
	numbers("sizes", "of a body; the first is the base (default 1KiB,100,64KiB,10MiB)", 100, &a.sizes)
	numbers("clients", "that send at once; the first is the base (default 1,64,1000)", 1, &a.clients)
	numbers("depths", "messages that wait in the queue; the first is the base (default 0,100000)", 0, &a.depths)
	flags.BoolVar(&a.full, "full", false, "every combination, in place of one axis at a time; it takes hours")
	flags.DurationVar(&a.box, "box", a.box, "how long the timed pass of a cell should last")
	flags.BoolVar(&a.peers, "peers", a.peers, "measure the peers too")
}

// shapes returns the base, and then the others.
func (a Axes) shapes() (all []shape) {
	for d, depth := range a.depths {
		for c, clients := range a.clients {
			for s, size := range a.sizes {
				if a.full || min(d, 1)+min(c, 1)+min(s, 1) <= 1 {
					all = append(all, shape{size, clients, depth})
				}
			}
		}
	}
	return all
}

// cells returns those to measure. Unless flags choose the rows, only some go beyond the base, and none
// has hundreds of clients that are a process each.
func (a Axes) cells() (all []cell) {
	for _, f := range features() {
		for _, way := range f.interfaces {
			if !slices.Contains(a.features, f.name) || !slices.Contains(a.interfaces, way) {
				continue
			}
			for i, s := range a.shapes() {
				crowd := f.reader != nil && s.clients > 1 || s.clients > maxProcesses && (way == byCLI || way == viaFTP || way == viaSFTP) // on a peer, the last two are a process each
				if (s.depth == 0 || f.hasDepth()) && (i == 0 || a.full || a.chosen && (f.reader == nil || !crowd) || slices.Contains(f.swept, way) && !crowd) {
					all = append(all, cell{f, way, s})
				}
			}
		}
	}
	return all
}

// shape is the part of a cell that its clients see.
type shape struct{ size, clients, depth int }
