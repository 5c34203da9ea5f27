package matrix

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"dxp/bench/launch"
	"dxp/bench/rig"
)

const (
	// inFlightBytes bounds the window of large bodies.
	inFlightBytes = 64 << 20
	// dialers clients connect at a time.
	dialers = 16
	// filesPerMessages is how much shallower a deep queue of files is.
	filesPerMessages = 10
	// backlogBytes bounds a deep queue of large bodies.
	backlogBytes = 512 << 20
	// timedPasses is how many passes a cell's rate is the median of.
	timedPasses = 3
)

// trial is one entrant's clients in one cell. They stay connected from one pass to the next.
type trial struct {
	*rig.Round
	*feature
	site      *site
	database  *site // for inTable: where the table is
	near, far *rig.Broker
	size      int
	random    *rand.ChaCha8
	station   *rig.Station // for inTable

	senders   []rig.Sender
	receivers []rig.Receiver
	// due has what each receiver should get, and then what only the bulk client should.
	due     []*rig.Workload
	backlog int
	filled  time.Duration // how long that took to send
}

// newTrial fills the queue to its depth, and connects the clients.
func newTrial(r *rig.Round, f *feature, e entrant, s, database *site, sh shape) (t *trial, err error) {
	t = &trial{Round: r, feature: f, site: s, database: database, size: sh.size, random: r.Random(), near: s.near, far: s.far}
	if f.ending == atSubscribers {
		if t.near, err = s.topic(); err != nil {
			return nil, err
		}
		t.far = t.near
	}
	t.near, t.far = new(*t.near), new(*t.far)
	for _, b := range []*rig.Broker{t.near, t.far} {
		b.Clients, b.Usage = r, f.usage
		b.Usage.Files = f.usage.Files || e.client == &rig.FTPClient || e.client == &rig.SFTPClient
		if f.usage.Selectors {
			b.Sources = slices.Repeat(b.Sources, len(rig.Regions))
		}
	}
	if f.ending == inTable {
		t.station = rig.NewStation(t.random, max(1, sh.size/rig.BytesPerRow-1))
	}
	for range len(t.far.Sources) + 1 {
		t.due = append(t.due, &rig.Workload{})
	}
	client := e.client
	if e.calls != nil {
		calls, err := e.calls.Messaging(t.near)
		if client = &calls; err != nil {
			return nil, err
		}
	}
	if f.ending == atConsumer || f.ending == atSubscribers {
		for i := range t.far.Sources {
			in, err := client.Receiver(r.Ctx, t.far, i)
			if err != nil {
				return nil, err
			}
			t.receivers = append(t.receivers, in)
		}
	}
	if err := t.fill(sh.depth); err != nil {
		return nil, err
	}
	t.senders = make([]rig.Sender, sh.clients)
	var dials []func() error
	for i := range t.senders {
		dials = append(dials, func() (err error) {
			t.senders[i], err = client.Sender(r.Ctx, t.near)
			return err
		})
	}
	return t, r.Together(dialers, dials...)
}

// plain returns a broker for the bulk client, which marks nothing but files.
func plain(b *rig.Broker) *rig.Broker {
	b = new(*b)
	b.Usage = rig.Usage{Files: b.Usage.Files}
	return b
}

// fill lays down a backlog, which no selector matches.
func (t *trial) fill(depth int) error {
	if depth == 0 {
		return nil
	}
	if t.backlog = max(1, depth/len(t.far.Sources)); t.usage.Selectors {
		t.backlog = depth
	} else if t.near.Usage.Files {
		t.backlog = max(1, depth/filesPerMessages)
	}
	if t.size > rig.BodySize {
		t.backlog = min(t.backlog, backlogBytes/t.size)
	}
	out, err := t.site.bulk.Sender(t.Ctx, plain(t.far))
	if err != nil {
		return err
	}
	bodies := t.make(t.backlog, t.size, func(receiver int, _ []byte) bool { return t.usage.Selectors == (receiver == len(t.receivers)) })
	start := time.Now()
	if err := out.Send(bodies, t.window()); err != nil {
		return err
	}
	t.filled = time.Since(start)
	return out.Finish()
}

// make returns new bodies, and notes which receivers should get each.
func (t *trial) make(count, size int, isFor func(receiver int, body []byte) bool) (bodies [][]byte) {
	if t.station != nil {
		for range count {
			_, text := t.station.Next()
			bodies = append(bodies, rig.WithoutZone(text))
		}
		return bodies
	}
	_, bodies = rig.MakeBodies(t.random, len(t.due[0].Bodies), count, size)
	all := append(t.due[0].Bodies, bodies...)
	for i, w := range t.due {
		w.Bodies = all
		for _, body := range bodies {
			w.Seen = append(w.Seen, !isFor(i, body))
		}
	}
	return bodies
}

// window is how many bodies all the senders together may have unconfirmed.
func (t *trial) window() int { return max(1, min(rig.Window, inFlightBytes/t.size)) }

// step is what the count of a pass must be a multiple of, for every client to have a whole share.
func (t *trial) step() int {
	step := len(t.senders) * max(1, t.usage.Transaction)
	if t.usage.Selectors && step%2 == 1 {
		step *= 2
	}
	return step
}

// pass times so many bodies, from the first send until the last has arrived.
func (t *trial) pass(count int) (time.Duration, error) {
	bodies := t.make(count, t.size, func(receiver int, body []byte) bool {
		return t.ending != atCaller && receiver < len(t.far.Sources) && (!t.usage.Selectors || rig.Class(body) == receiver)
	})
	inFlight := max(1, t.window()/len(t.senders))
	var sends, takes []func() error
	staged := false
	for i, out := range t.senders {
		share := bodies[i*count/len(t.senders) : (i+1)*count/len(t.senders)]
		if len(share) == 0 {
			continue
		}
		if s, ok := out.(rig.Stager); ok {
			if err := s.Stage(share); err != nil {
				return 0, err
			}
			staged = true
		}
		sends = append(sends, func() error { return out.Send(share, inFlight) })
	}
	for i, in := range t.receivers {
		share := count
		if t.usage.Selectors {
			share /= len(rig.Regions)
		}
		takes = append(takes, func() error { return in.Take(share, t.due[i]) })
	}
	// On a peer, a file that is still on its way would be fetched too. So files are fetched afterwards.
	if !t.near.Usage.Files {
		sends, takes = append(sends, takes...), nil
	}
	if staged {
		if err := t.SyncDisk(); err != nil {
			return 0, err
		}
	}
	start := time.Now()
	if err := t.Together(len(sends), sends...); err != nil {
		return 0, err
	}
	if err := t.complete(); err != nil {
		return 0, err
	}
	if err := t.Together(len(takes), takes...); err != nil {
		return 0, err
	}
	took := time.Since(start)
	defer t.forgetArrived()
	return took, t.check(t.receivers)
}

// forgetArrived frees the bodies that nobody is due to get any more. Warming up sends gigabytes.
func (t *trial) forgetArrived() {
	bodies := t.due[0].Bodies
	for i := range bodies {
		if bodies[i] != nil && !slices.ContainsFunc(t.due, func(w *rig.Workload) bool { return !w.Seen[i] }) {
			bodies[i] = nil
		}
	}
}

// complete does, or waits for, what follows the last send.
func (t *trial) complete() error {
	if t.near.Files.Unsynced {
		if err := t.SyncDisk(); err != nil {
			return err
		}
	}
	switch {
	case t.site.uncrossed != nil && t.backlog > 0: // the consumer has been served from the backlog
		return t.awaitNone(t.site.uncrossed)
	case t.ending != inFolder && t.ending != inTable:
		return nil
	case t.far.Node != nil: // it acknowledges a file once that is published, or its rows are committed
		return t.awaitNone(t.far.Node.Waiting)
	case t.ending == inTable:
		names, err := t.far.Files.Stored.Names()
		if err != nil {
			return err
		}
		load := t.kind.Fastest.Tool(t.database.round, t.database.db, names)
		load.Dir = string(t.far.Files.Stored)
		_, err = launch.Output(load)
		return err
	}
	return nil
}

func (t *trial) awaitNone(waiting func(context.Context) (int, error)) error {
	return launch.Await(t.Ctx, 2*time.Millisecond, func() (bool, error) {
		left, err := waiting(t.Ctx)
		return left == 0, err
	})
}

// check looks at what has been left in folders, and clears them.
func (t *trial) check(receivers []rig.Receiver) error {
	if t.ending == inFolder {
		receivers = []rig.Receiver{t.site.published}
	}
	for i, in := range receivers {
		if c, ok := in.(rig.Checker); ok {
			if err := c.Check(t.due[i]); err != nil {
				return err
			}
		}
	}
	if t.ending != inTable || t.far.Node != nil {
		return nil
	}
	names, err := t.far.Files.Stored.Names()
	for _, name := range names {
		err = errors.Join(err, os.Remove(filepath.Join(string(t.far.Files.Stored), name)))
	}
	return err
}

// finish takes what is left of the backlog, and checks that all has arrived and nothing is left.
func (t *trial) finish() error {
	var ends []func() error
	for i, in := range t.receivers {
		ends = append(ends, func() error {
			if t.ending == atSubscribers && t.backlog > 0 { // a subscription is its consumer's alone
				if err := in.Take(t.backlog, t.due[i]); err != nil {
					return err
				}
			}
			return in.Finish()
		})
	}
	for _, out := range t.senders {
		ends = append(ends, out.Finish)
	}
	if err := t.Together(dialers, ends...); err != nil {
		return err
	}
	if t.ending == atConsumer && t.backlog > 0 {
		if err := t.emptyBacklog(); err != nil {
			return err
		}
	}
	for _, w := range t.due {
		if err := w.ExpectAll(); err != nil {
			return err
		}
	}
	if t.ending == inTable {
		err := t.database.db.Expect(t.Ctx, t.station.Totals)
		_, clearErr := t.database.db.ExecContext(t.Ctx, t.kind.Clear)
		return cmp.Or(err, clearErr)
	}
	if t.far.Node != nil {
		return t.awaitNone(t.far.Node.Waiting)
	}
	return nil
}

func (t *trial) emptyBacklog() error {
	in, err := t.site.bulk.Receiver(t.Ctx, plain(t.far), 0)
	if err != nil {
		return err
	}
	w := t.due[0]
	if t.usage.Selectors {
		w = t.due[len(t.receivers)]
	}
	if err := in.Take(t.backlog, w); err != nil {
		return err
	}
	return errors.Join(t.check([]rig.Receiver{in}), in.Finish())
}

// timeBox makes ever longer passes until one lasts most of the box, and returns the median rate of
// a few like it. The shorter ones warm the server up. A count is a multiple of step, and from least to limit if that allows.
func timeBox(box time.Duration, step, least, limit int, pass func(count int) (time.Duration, error)) (float64, error) {
	for count, first := max(step, least/step*step), true; ; first = false {
		took, err := pass(count)
		if err != nil {
			return 0, err
		}
		next := min(limit, 32*count, int(float64(count)*box.Seconds()/took.Seconds())) / step * step
		if enough := took > box*2/3 || next <= count; enough && (!first || took > 4*box) {
			took, err = medianPass(took, 8*box, func() (time.Duration, error) { return pass(count) })
			return float64(count) / took.Seconds(), err
		}
		count = max(count, next)
	}
}

// medianPass repeats a pass, unless the first took so long that no stall can have mattered.
func medianPass(first, long time.Duration, pass func() (time.Duration, error)) (time.Duration, error) {
	times := []time.Duration{first}
	for len(times) < timedPasses && first < long {
		took, err := pass()
		if err != nil {
			return 0, err
		}
		times = append(times, took)
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

// Weigh returns the seconds and the megabytes that a feature's job takes on a new node. For
// selectors the bodies are a backlog, and a tenth as many pass it.
func Weigh(r *rig.Round, name string, client *rig.MessagingClient, size, bodies int) (measured [2]float64, err error) {
	all := features()
	f := all[slices.IndexFunc(all, func(f *feature) bool { return f.name == name })]
	s, err := f.dxp.start(r)
	if err != nil {
		return measured, err
	}
	s.round = r
	sh := shape{size: size, clients: 1}
	if f.usage.Selectors {
		sh.depth, bodies = bodies, max(1, bodies/10/len(rig.Regions))*len(rig.Regions)
	}
	var t *trial
	var took time.Duration
	if t, err = newTrial(r, f, entrant{client: client}, s, s, sh); err == nil {
		took, err = t.pass(bodies)
	}
	if err != nil {
		return measured, err
	}
	used, err := rig.MemoryOf(s.far.PIDs[0])
	if err != nil {
		return measured, err
	}
	if agent, ok := t.senders[0].(*rig.FolderSender); ok {
		used.Peak += agent.Peak
	}
	return [2]float64{(t.filled + took).Seconds(), used.Peak}, t.finish()
}
