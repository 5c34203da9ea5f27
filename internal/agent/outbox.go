package agent

import (
	"bytes"
	"time"

	"dxp/client"
	"dxp/internal/wire"
	"dxp/message"
)

// The window bounds what is in memory, however long the node is away. A batch shares one sync.
const (
	windowMessages = 4096
	windowBytes    = 8 << 20
	batchMessages  = 512
	batchBytes     = 2 << 20
	// reportEvery is how often a file that takes long says how far it is.
	reportEvery = 10 * time.Second
)

// job is one message on its way.
type job struct {
	ticket  ticket
	dest    string
	message *message.Message
	size    int64
	source  string // the file to stream, if the body is not in memory
	done    func(message.Incarnation, error)

	line    *client.Sender
	receipt *client.Receipt
}

// outbox turns files that are ready into jobs, and sees those through.
type outbox struct {
	small       []*entry // queued; an entry that has left that phase is passed over
	large, huge track
	batch       []*job           // their tickets are not yet on disk
	flying      int              // jobs, the batch included
	bytes       int64            // of their bodies in memory
	gates       map[string]*gate // by destination
	sends       chan *job
}

// track is the streamed files of one range of sizes, which wait only for each other.
type track struct {
	queued      []*entry
	busy, slots int // being hashed or streamed, and how many may be
}

func (t *track) ready() bool { return len(t.queued) > 0 && t.busy < t.slots }

func (o *outbox) track(size int64) *track {
	if size > wire.HugeBody {
		return &o.huge
	}
	return &o.large
}

// queueOf returns where a file waits for its turn.
func (o *outbox) queueOf(e *entry) *[]*entry {
	if e.large() {
		return &o.track(e.seen.size).queued
	}
	return &o.small
}

func (o *outbox) empty() bool {
	return len(o.small)+len(o.large.queued)+len(o.huge.queued)+o.flying+o.large.busy+o.huge.busy == 0 && o.nextProbe() == never
}

func (a *agent) startOutbox() {
	a.outbox.gates = map[string]*gate{}
	a.outbox.large.slots, a.outbox.huge.slots = wire.AtOnce(false), wire.AtOnce(true)
	a.outbox.sends = make(chan *job, windowMessages)
	sent := make(chan *job, cap(a.outbox.sends))
	a.consume(a.outbox.sends, func(j *job) {
		var err error
		if j.receipt, err = j.line.SendAsync(a.ctx, j.ticket.seq, j.dest, j.message); err != nil {
			a.post(func() { a.finish(j, message.ID{}, err) })
			return
		}
		sent <- j
	})
	a.consume(sent, func(j *job) {
		id, err := j.receipt.Wait(a.ctx)
		a.post(func() { a.finish(j, id, err) })
	})
}

func (a *agent) consume(jobs <-chan *job, handle func(*job)) {
	a.workers.Go(func() {
		for {
			select {
			case j := <-jobs:
				handle(j)
			case <-a.ctx.Done():
				return
			}
		}
	})
}

func (a *agent) enqueue(e *entry) {
	a.setPhase(e, queued)
	queue := a.outbox.queueOf(e)
	*queue = append(*queue, e)
}

func (e *entry) large() bool { return e.stream == nil && e.seen.size > message.MaxInline }

// canShip reports whether a queued file can be taken up.
func (a *agent) canShip() bool {
	o := &a.outbox
	return a.node.incarnation != 0 && (len(o.small) > 0 && o.roomForBatch() || o.large.ready() || o.huge.ready())
}

func (o *outbox) roomForBatch() bool {
	return o.flying+batchMessages <= windowMessages && o.bytes+batchBytes <= windowBytes
}

// ship prepares one batch, records it along with the results so far, and sends it.
func (a *agent) ship() error {
	o := &a.outbox
	a.probeGates()
	if a.canShip() {
		for _, t := range []*track{&o.large, &o.huge} {
			for t.ready() {
				a.prepare(&t.queued)
			}
		}
		limit := o.bytes + batchBytes
		for n, room := 0, o.roomForBatch(); room && n < batchMessages && len(o.small) > 0 && o.bytes < limit; n++ {
			a.prepare(&o.small)
		}
	}
	if a.commitAt == never && (a.state.dirty() || len(a.afterCommit) > 0) {
		a.commitAt = a.now() + commitDelay
	}
	if len(o.batch) == 0 && a.now() < a.commitAt && (!a.Once || !o.empty()) {
		return a.state.err
	}
	if err := a.commit(); err != nil {
		return err
	}
	for _, j := range o.batch {
		a.send(j)
	}
	o.batch = nil
	if a.state.dirty() {
		a.commitAt = a.now() + commitDelay
	}
	return nil
}

// prepare takes up the first file of a queue.
func (a *agent) prepare(queue *[]*entry) {
	e := (*queue)[0]
	if *queue = (*queue)[1:]; len(*queue) == 0 {
		*queue = nil
	}
	if e.phase != queued || a.outbox.queueOf(e) != queue || a.heldAtGate(e) {
		return
	}
	e.phase = idle
	switch err := a.confine(a.abs(e.path)); {
	case err != nil:
		a.fail(e, err)
	case e.stream != nil:
		a.preparePiece(e)
	case e.large():
		a.prepareLarge(e)
	default:
		a.prepareSmall(e)
	}
}

func (a *agent) add(j *job) {
	o := &a.outbox
	j.line = a.sender(j.ticket.sender).line
	o.batch = append(o.batch, j)
	o.flying++
	o.bytes += int64(len(j.message.Body))
	if j.source != "" {
		o.track(j.size).busy++
	}
	if g := o.gates[j.dest]; g != nil {
		g.postpone(a.now()) // this job is its probe
	}
	if o.flying == 1 {
		a.node.askAt = min(a.node.askAt, a.now()+askStalled)
	}
}

func (a *agent) send(j *job) {
	if j.size <= message.MaxInline {
		a.outbox.sends <- j
		return
	}
	a.work(func() func() {
		id, err := a.stream(j)
		return func() { a.finish(j, id, err) }
	})
}

// stream sends a large body. The node refuses one that no longer matches its hash.
func (a *agent) stream(j *job) (message.ID, error) {
	m := *j.message
	if m.Body = nil; j.source == "" {
		return j.line.Put(a.ctx, j.ticket.seq, j.dest, &m, bytes.NewReader(j.message.Body), j.size)
	}
	f, err := openFile(j.source)
	if err != nil {
		return message.ID{}, err
	}
	defer func() { _ = f.Close() }()
	return j.line.Put(a.ctx, j.ticket.seq, j.dest, &m, f, j.size, client.WithProgress(a.reporter(j)))
}

// reporter logs where a file resumes, and how far it is every so often.
func (a *agent) reporter(j *job) func(done int64) {
	var due time.Duration
	return func(done int64) {
		first := due == 0
		if a.now() < due || done == j.size {
			return
		}
		if due = a.now() + reportEvery; !first {
			a.Log.Info("sending", "file", j.message.File.Name, "bytes", done, "of", j.size)
		} else if done > 0 {
			a.Log.Info("resuming", "file", j.message.File.Name, "bytes", done, "of", j.size)
		}
	}
}

func (a *agent) finish(j *job, id message.ID, err error) {
	o := &a.outbox
	o.flying--
	if j.source != "" {
		o.track(j.size).busy--
	} else {
		o.bytes -= j.size
	}
	if err == nil {
		a.summary.Bytes += j.size
		a.openGate(j.dest)
		if id.Node == 0 { // the node had it already
			id.Node = a.node.incarnation
		}
		a.meetNode(id.Node)
	}
	j.done(id.Node, err)
}

// backOff is the pause after the given number of failures in a row.
func backOff(failures uint8) time.Duration {
	return min(time.Second/2<<min(failures, 7), time.Minute)
}
