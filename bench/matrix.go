package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	// cellLimit ends a cell that waits for something that will never come.
	cellLimit = 30 * time.Second
	// passBytes bounds the bodies of one pass, and cellBytes those of the smallest pass that a cell can make.
	passBytes, cellBytes = 128 << 20, 1 << 30
	// warmUpBoxes is how long a server that compiles does a job before it is timed.
	warmUpBoxes = 4
)

// cell is one job of the matrix.
type cell struct {
	feature *feature
	way     string // the interface
	shape
}

func (c cell) String() string { return c.feature.name + " by " + c.way + ", " + c.shape.String() }

// axes are the values that the matrix goes through. The first of each is the base.
type axes struct {
	features, interfaces   []string
	sizes, clients, depths []int
	// full asks for every combination, and chosen says that a flag has narrowed the rows.
	full, chosen bool
	box          time.Duration
	peers        bool
}

func defaultAxes() axes {
	a := axes{
		interfaces: interfaces, sizes: []int{1 << 10, 100, 64 << 10, 10 << 20}, clients: []int{1, 64, 1000}, depths: []int{0, 100_000},
		box: 250 * time.Millisecond, peers: true,
	}
	for _, f := range features() {
		a.features = append(a.features, f.name)
	}
	return a
}

func (a *axes) register(flags *flag.FlagSet) {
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
					return fmt.Errorf("%q is not a number from %d to %s", text, least, count(cellBytes))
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
func (a axes) shapes() (all []shape) {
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
func (a axes) cells() (all []cell) {
	for _, f := range features() {
		for _, way := range f.interfaces {
			if !slices.Contains(a.features, f.name) || !slices.Contains(a.interfaces, way) {
				continue
			}
			for i, s := range a.shapes() {
				crowd := f.reader != nil && s.clients > 1 || s.clients > 100 && (way == byCLI || way == viaFTP || way == viaSFTP)
				if (s.depth == 0 || f.hasDepth()) && (i == 0 || a.full || a.chosen && (f.reader == nil || !crowd) || slices.Contains(f.swept, way) && !crowd) {
					all = append(all, cell{f, way, s})
				}
			}
		}
	}
	return all
}

// outcome is an entrant's rate in a cell, in bodies a second.
type outcome struct {
	name string
	rate float64
	err  error
}

// result is a cell's outcomes. One that is beyond a limit has none.
type result struct {
	cell
	ours  outcome
	peers []outcome
	limit string
	alone bool // no peer was asked
}

// runner measures cells.
type runner struct {
	axes
	*pool
	// known has the peers' outcomes, since several interfaces are held against the same one.
	known map[entry]outcome
	warm  map[entry]bool
}

// entry is an entrant's part in a cell.
type entry struct {
	entrant
	feature *feature
	shape
}

// runMatrix prints its report at the end. A failure does not stop the other cells.
func runMatrix(ctx context.Context, out io.Writer, l *lab, a axes) (err error) {
	m := &runner{axes: a, pool: newPool(ctx, l), known: map[entry]outcome{}, warm: map[entry]bool{}}
	cells, start := a.cells(), time.Now()
	if len(cells) == 0 {
		return errors.New("none of these interfaces reaches any of these features")
	}
	var results []result
	for i := 0; i < len(cells) && ctx.Err() == nil; i++ {
		r := m.measure(cells[i])
		log.Printf("%d of %d, %.0f s, %v: %v", i+1, len(cells), time.Since(start).Seconds(), r.cell, append([]outcome{r.ours}, r.peers...))
		r.alone = !a.peers
		results = append(results, r)
		err = errors.Join(err, m.stop(func(s *server) bool {
			return !slices.ContainsFunc(cells[i+1:], func(c cell) bool { return c.feature.uses(s) })
		}))
	}
	_, printErr := io.WriteString(out, a.report(results, l.seed))
	return errors.Join(err, printErr, m.stop(func(*server) bool { return true }), expectCount("failures", len(failures(results)), 0), ctx.Err())
}

func (m *runner) measure(c cell) result {
	r, f := result{cell: c}, c.feature
	if largest := f.largest[c.way]; largest > 0 && c.size > largest {
		r.limit = "over its limit"
		return r
	}
	if c.size*c.clients*max(1, f.usage.transaction) > cellBytes {
		r.limit = "over 1 GiB at once"
		return r
	}
	if f.reader != nil {
		return m.measureReader(c)
	}
	r.ours = m.enter(entry{f.ours(c.way), f, c.shape})
	for _, peer := range f.peers[c.way] {
		// JetStream syncs each message by itself, so it would take minutes to fill.
		if e := (entry{peer, f, c.shape}); m.peers && (c.depth == 0 || peer.server != jetStream) {
			if _, ok := m.known[e]; !ok {
				m.known[e] = m.enter(e)
			}
			r.peers = append(r.peers, m.known[e])
		}
	}
	return r
}

// enter measures an entry. A server that has failed may hold anything, so the next cell gets a new one.
func (m *runner) enter(e entry) outcome {
	o := outcome{name: e.entrant.name}
	s, err := m.get(e.server)
	database := s
	if e.feature.database != nil && e.server != e.feature.dxp && err == nil {
		database, err = m.get(e.feature.database)
	}
	if o.err = err; err != nil {
		return o
	}
	o.rate, o.err = play(m.ctx, m.lab, cellLimit+20*m.box, func(r *round) (rate float64, err error) {
		t, err := newTrial(r, e.feature, e.entrant, s, database, e.shape)
		if err != nil {
			return 0, err
		}
		limit := passBytes / e.size
		if job := (entry{entrant: e.entrant, feature: e.feature}); e.server.compiles && !m.warm[job] {
			m.warm[job] = true
			_, err = timeBox(warmUpBoxes*m.box, t.step(), limit, t.pass)
		}
		if err == nil {
			rate, err = timeBox(m.box, t.step(), limit, t.pass)
		}
		if err == nil {
			err = t.finish()
		}
		if err != nil && r.ctx.Err() != nil {
			err = context.Cause(r.ctx)
		}
		return rate, err
	})
	if o.err != nil {
		o.err = errors.Join(o.err, m.stop(func(s *server) bool { return s == e.server || s == e.feature.database }))
	}
	return o
}

func (m *runner) measureReader(c cell) result {
	r := result{cell: c}
	_, err := play(m.ctx, m.lab, roundLimit, func(round *round) (_ any, err error) {
		g, err := c.feature.reader.prepare(round, c.size)
		if err != nil {
			return nil, err
		}
		// Each run is a new process, so none needs warming up.
		enter := func(name string, command func() *exec.Cmd) outcome {
			var total time.Duration
			for runs := c.clients; ; runs += c.clients {
				took, err := g.pass(command, c.clients)
				if total += took; err != nil || total > m.box/2 {
					return outcome{name, float64(runs) / total.Seconds(), err}
				}
			}
		}
		r.ours = enter("dxp", g.byDXP)
		for i := 0; m.peers && i < len(g.tools); i++ {
			program, err := m.program(g.tools[i].args[0])
			o := outcome{name: g.tools[i].name, err: err}
			if err == nil {
				o = enter(o.name, func() *exec.Cmd { return round.command(program, g.tools[i].args[1:]...) })
			}
			r.peers = append(r.peers, o)
		}
		return nil, nil
	})
	r.ours.err = errors.Join(r.ours.err, err)
	return r
}

// program finds a reader's peer, once they are all installed.
func (m *runner) program(name string) (string, error) {
	s, err := m.get(readerTools)
	if err == nil && name == "duckdb" {
		name = s.program
	}
	return name, err
}

// matrixCommand is `bench matrix`.
func matrixCommand(ctx context.Context, args []string, o options) error {
	a, flags := defaultAxes(), flag.NewFlagSet("go run ./bench matrix", flag.ExitOnError)
	a.register(flags)
	o.registerLab(flags)
	_ = flags.Parse(args) // it exits at a mistake
	if flags.NArg() > 0 {
		return fmt.Errorf("matrix takes only flags, and not %s", strconv.Quote(flags.Arg(0)))
	}
	return inLab(ctx, o, func(l *lab) error { return runMatrix(ctx, os.Stdout, l, a) })
}
