// Package matrix measures each feature through each interface that reaches it, beside the peers that do the same job.
package matrix

import (
	"context"
	"errors"
	"io"
	"log"
	"os/exec"
	"slices"
	"time"

	"dxp/bench/rig"
)

const (
	// cellLimit ends a cell that waits for something that will never come.
	cellLimit = 30 * time.Second
	// passBytes bounds the bodies of one pass, and cellBytes those of the smallest pass that a cell can make.
	passBytes, cellBytes = 128 << 20, 1 << 30
	// maxProcesses is how many clients of a cell may each be a process, unless flags ask for more of dxp's.
	maxProcesses = 100
	// A server that compiles warms up for so many boxes with a new protocol, and for a quarter of them with a new feature.
	warmUpBoxes = 120
)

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
	Axes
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

// leastPass is large enough for a program's start not to be all that is timed.
func (e entry) leastPass() int {
	switch {
	case !e.isProcess() || e.feature.usage.Transaction > 0: // each transaction is a run of its own
		return 0
	case e.feature.usage.Files:
		return 2000
	}
	return 30_000
}

// Run prints its report at the end. A failure does not stop the other cells.
func Run(ctx context.Context, out io.Writer, l *rig.Lab, a Axes) (err error) {
	m := &runner{Axes: a, pool: newPool(ctx, l), known: map[entry]outcome{}, warm: map[entry]bool{}}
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
	_, printErr := io.WriteString(out, a.report(results, l.Seed))
	return errors.Join(err, printErr, m.stop(func(*server) bool { return true }), rig.ExpectCount("failures", len(failures(results)), 0), ctx.Err())
}

func (m *runner) measure(c cell) result {
	r, f := result{cell: c}, c.feature
	if largest := f.largest[c.way]; largest > 0 && c.size > largest {
		r.limit = "over its limit"
		return r
	}
	if c.size*c.clients*max(1, f.usage.Transaction) > cellBytes {
		r.limit = "over 1 GiB at once"
		return r
	}
	if f.reader != nil {
		return m.measureReader(c)
	}
	r.ours = m.enter(entry{f.ours(c.way), f, c.shape})
	for _, peer := range f.peers[c.way] {
		// JetStream syncs each message by itself, so it would take minutes to fill.
		tooSlow := c.depth > 0 && peer.client == &rig.NATSClient || c.clients > maxProcesses && peer.isProcess()
		if e := (entry{peer, f, c.shape}); m.peers && !tooSlow {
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
	o := outcome{name: e.name}
	s, err := m.get(e.server)
	database := s
	if e.feature.database != nil && e.server != e.feature.dxp && err == nil {
		database, err = m.get(e.feature.database)
	}
	if o.err = err; err != nil {
		return o
	}
	o.rate, o.err = rig.Play(m.ctx, m.lab, cellLimit+200*m.box, func(r *rig.Round) (rate float64, err error) {
		t, err := newTrial(r, e.feature, e.entrant, s, database, e.shape)
		if err != nil {
			return 0, err
		}
		limit := passBytes / e.size
		least := min(limit, e.leastPass())
		err = rig.WarmUp(m.warmUp(e), func() error {
			measured, err := timeBox(m.box, t.step(), least, limit, t.pass)
			rate = max(rate, measured)
			return err
		})
		if err == nil {
			err = t.finish()
		}
		if err != nil && r.Ctx.Err() != nil {
			err = context.Cause(r.Ctx)
		}
		return rate, err
	})
	if o.err != nil {
		o.err = errors.Join(o.err, m.stop(func(s *server) bool { return s == e.server || s == e.feature.database }))
	}
	return o
}

// warmUp returns how long an entry is measured again and again. Its best figure counts.
func (m *runner) warmUp(e entry) time.Duration {
	protocol, job := entry{entrant: e.entrant}, entry{entrant: e.entrant, feature: e.feature}
	defer func() { m.warm[protocol], m.warm[job] = true, true }()
	switch {
	case !e.server.compiles || m.warm[job]:
		return 0
	case m.warm[protocol]:
		return warmUpBoxes * m.box / 4
	}
	return warmUpBoxes * m.box
}

func (m *runner) measureReader(c cell) result {
	r := result{cell: c}
	_, err := rig.Play(m.ctx, m.lab, rig.RoundLimit, func(round *rig.Round) (_ any, err error) {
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
				o = enter(o.name, func() *exec.Cmd { return round.Tool(program, g.tools[i].args[1:]...) })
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
