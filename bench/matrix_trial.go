package main

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"dxp/bench/launch"
)

const (
	// inFlightBytes bounds the window of large bodies.
	inFlightBytes = 64 << 20
	// dialers clients connect at a time.
	dialers = 16
	// filesPerMessages is how much shallower a deep queue of files is.
	filesPerMessages = 10
)

// trial is one entrant's clients in one cell. They stay connected from one pass to the next.
type trial struct {
	*round
	*feature
	site      *site
	database  *site // for inTable: where the table is
	near, far *broker
	size      int
	random    *rand.ChaCha8
	station   *station // for inTable

	senders   []sender
	receivers []receiver
	// due has what each receiver should get, and then what only the bulk client should.
	due     []*workload
	backlog int
	filled  time.Duration // how long that took to send
}

// shape is the part of a cell that its clients see.
type shape struct{ size, clients, depth int }

// newTrial fills the queue to its depth, and connects the clients.
func newTrial(r *round, f *feature, e entrant, s, database *site, sh shape) (t *trial, err error) {
	t = &trial{round: r, feature: f, site: s, database: database, size: sh.size, random: r.random(), near: s.near, far: s.far}
	if f.ending == atSubscribers {
		if t.near, err = s.topic(); err != nil {
			return nil, err
		}
		t.far = t.near
	}
	t.near, t.far = new(*t.near), new(*t.far)
	for _, b := range []*broker{t.near, t.far} {
		b.clients, b.usage = r, f.usage
		b.usage.files = f.usage.files || e.client == &ftpClient || e.client == &sftpClient
		if f.usage.selectors {
			b.sources = slices.Repeat(b.sources, len(regions))
		}
	}
	if f.ending == inTable {
		t.station = newStation(t.random, max(1, sh.size/bytesPerRow-1))
	}
	for range len(t.far.sources) + 1 {
		t.due = append(t.due, &workload{})
	}
	client := e.client
	if e.calls != nil {
		calls, err := e.calls.messaging(t.near)
		if client = &calls; err != nil {
			return nil, err
		}
	}
	if f.ending == atConsumer || f.ending == atSubscribers {
		for i := range t.far.sources {
			in, err := client.receiver(r.ctx, t.far, i)
			if err != nil {
				return nil, err
			}
			t.receivers = append(t.receivers, in)
		}
	}
	if err := t.fill(sh.depth); err != nil {
		return nil, err
	}
	t.senders = make([]sender, sh.clients)
	var dials []func() error
	for i := range t.senders {
		dials = append(dials, func() (err error) {
			t.senders[i], err = client.sender(r.ctx, t.near)
			return err
		})
	}
	return t, r.together(dialers, dials...)
}

// plain returns a broker for the bulk client, which marks nothing but files.
func plain(b *broker) *broker {
	b = new(*b)
	b.usage = usage{files: b.usage.files}
	return b
}

// fill lays down a backlog of 1 KiB. No selector matches it.
func (t *trial) fill(depth int) error {
	if depth == 0 {
		return nil
	}
	if t.backlog = max(1, depth/len(t.far.sources)); t.usage.selectors {
		t.backlog = depth
	} else if t.near.usage.files {
		t.backlog = max(1, depth/filesPerMessages)
	}
	out, err := t.site.bulk.sender(t.ctx, plain(t.far))
	if err != nil {
		return err
	}
	bodies := t.make(t.backlog, bodySize, func(receiver int, _ []byte) bool { return t.usage.selectors == (receiver == len(t.receivers)) })
	start := time.Now()
	if err := out.send(bodies, window); err != nil {
		return err
	}
	t.filled = time.Since(start)
	return out.finish()
}

// make returns new bodies, and notes which receivers should get each.
func (t *trial) make(count, size int, isFor func(receiver int, body []byte) bool) (bodies [][]byte) {
	if t.station != nil {
		for range count {
			_, text := t.station.next()
			bodies = append(bodies, withoutZone(text))
		}
		return bodies
	}
	_, bodies = makeBodies(t.random, len(t.due[0].bodies), count, size)
	all := append(t.due[0].bodies, bodies...)
	for i, w := range t.due {
		w.bodies = all
		for _, body := range bodies {
			w.seen = append(w.seen, !isFor(i, body))
		}
	}
	return bodies
}

// step is what the count of a pass must be a multiple of, for every client to have a whole share.
func (t *trial) step() int {
	step := len(t.senders) * max(1, t.usage.transaction)
	if t.usage.selectors && step%2 == 1 {
		step *= 2
	}
	return step
}

// pass times so many bodies, from the first send until the last has arrived.
func (t *trial) pass(count int) (time.Duration, error) {
	bodies := t.make(count, t.size, func(receiver int, body []byte) bool {
		return t.ending != atCaller && receiver < len(t.far.sources) && (!t.usage.selectors || class(body) == receiver)
	})
	inFlight := max(1, min(window, inFlightBytes/t.size)/len(t.senders))
	var sends, takes []func() error
	staged := false
	for i, out := range t.senders {
		share := bodies[i*count/len(t.senders) : (i+1)*count/len(t.senders)]
		if len(share) == 0 {
			continue
		}
		if s, ok := out.(stager); ok {
			if err := s.stage(share); err != nil {
				return 0, err
			}
			staged = true
		}
		sends = append(sends, func() error { return out.send(share, inFlight) })
	}
	for i, in := range t.receivers {
		share := count
		if t.usage.selectors {
			share /= len(regions)
		}
		takes = append(takes, func() error { return in.take(share, t.due[i]) })
	}
	// On a peer, a file that is still on its way would be fetched too. So files are fetched afterwards.
	if !t.near.usage.files {
		sends, takes = append(sends, takes...), nil
	}
	if staged {
		if err := t.syncDisk(); err != nil {
			return 0, err
		}
	}
	start := time.Now()
	if err := t.together(len(sends), sends...); err != nil {
		return 0, err
	}
	if err := t.complete(); err != nil {
		return 0, err
	}
	if err := t.together(len(takes), takes...); err != nil {
		return 0, err
	}
	took := time.Since(start)
	return took, t.check(t.receivers)
}

// complete does, or waits for, what follows the last send.
func (t *trial) complete() error {
	if t.near.files.unsynced {
		if err := t.syncDisk(); err != nil {
			return err
		}
	}
	switch {
	case t.ending != inFolder && t.ending != inTable:
		return nil
	case t.far.node != nil: // it acknowledges a file once that is published, or its rows are committed
		return launch.Await(t.ctx, 2*time.Millisecond, t.drained)
	case t.ending == inTable:
		names, err := t.far.files.stored.names()
		if err != nil {
			return err
		}
		load := t.kind.importers[len(t.kind.importers)-1].command(t.database.round, t.database.db, names)
		load.Dir = string(t.far.files.stored)
		_, err = launch.Output(load)
		return err
	}
	return nil
}

func (t *trial) drained() (bool, error) {
	held, err := t.far.node.waiting(t.ctx)
	return held == 0, err
}

// check looks at what has been left in folders, and clears them.
func (t *trial) check(receivers []receiver) error {
	if t.ending == inFolder {
		receivers = []receiver{t.site.published}
	}
	for i, in := range receivers {
		if c, ok := in.(checker); ok {
			if err := c.check(t.due[i]); err != nil {
				return err
			}
		}
	}
	if t.ending != inTable || t.far.node != nil {
		return nil
	}
	names, err := t.far.files.stored.names()
	for _, name := range names {
		err = errors.Join(err, os.Remove(filepath.Join(string(t.far.files.stored), name)))
	}
	return err
}

// finish takes what is left of the backlog, and checks that all has arrived and nothing is left.
func (t *trial) finish() error {
	var ends []func() error
	for i, in := range t.receivers {
		ends = append(ends, func() error {
			if t.ending == atSubscribers && t.backlog > 0 { // a subscription is its consumer's alone
				if err := in.take(t.backlog, t.due[i]); err != nil {
					return err
				}
			}
			return in.finish()
		})
	}
	for _, out := range t.senders {
		ends = append(ends, out.finish)
	}
	if err := t.together(dialers, ends...); err != nil {
		return err
	}
	if t.ending == atConsumer && t.backlog > 0 {
		if err := t.emptyBacklog(); err != nil {
			return err
		}
	}
	for _, w := range t.due {
		if err := w.expectAll(); err != nil {
			return err
		}
	}
	if t.ending == inTable {
		err := t.database.db.expect(t.ctx, t.station.totals)
		_, clearErr := t.database.db.ExecContext(t.ctx, t.kind.clear)
		return cmp.Or(err, clearErr)
	}
	if t.far.node != nil {
		return launch.Await(t.ctx, 2*time.Millisecond, t.drained)
	}
	return nil
}

func (t *trial) emptyBacklog() error {
	in, err := t.site.bulk.receiver(t.ctx, plain(t.far), 0)
	if err != nil {
		return err
	}
	w := t.due[0]
	if t.usage.selectors {
		w = t.due[len(t.receivers)]
	}
	if err := in.take(t.backlog, w); err != nil {
		return err
	}
	return errors.Join(t.check([]receiver{in}), in.finish())
}

// timeBox makes ever longer passes until one lasts most of the box, and returns that one's rate.
// The shorter ones warm the server up. A count is a multiple of step, and at most limit if that allows.
func timeBox(box time.Duration, step, limit int, pass func(count int) (time.Duration, error)) (float64, error) {
	for count, first := step, true; ; first = false {
		took, err := pass(count)
		if err != nil {
			return 0, err
		}
		next := min(limit, 32*count, int(float64(count)*box.Seconds()/took.Seconds())) / step * step
		if enough := took > box*2/3 || next <= count; enough && (!first || took > 4*box) {
			return float64(count) / took.Seconds(), nil
		}
		count = max(count, next)
	}
}
