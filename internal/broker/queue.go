package broker

import (
	linked "container/list"
	"iter"
	"unique"

	"dxp/message"
)

// priorities is the number of lanes in a queue. A higher one goes first.
const priorities = message.MaxPriority + 1

// entry is one message in one queue, in 40 bytes. What few messages have is in the queue's maps.
type entry struct {
	seq uint64
	Location
	head       uint32 // 1 + its place in the chunk's heads, or 0
	deliveries uint16 // times handed out, as far as the journal knows
	failures   uint16 // of those, the ones that count toward the limit
	priority   uint8
	state      state
	flags      flags
}

type state uint8

// The numbers of ready, waiting and dead are stored.
const (
	ready   state = iota
	held          // by a consumer
	waiting       // until its time in queue.due
	leaving       // an operation that removes it from its list is on its way to the disk
	dead
	gone
)

type flags uint16

const (
	hasBlob flags = 1 << iota
	// suspect marks a message that failed together with others, or with its consumer.
	suspect
	hasExpiry
	hasGroup
	hasAbout
	hasNote
	watchDelivered
	watchConsumed
	watchFailed
	// A message is handed out only once deliveries counts that on disk, so that a repeat is
	// marked even after a crash. These two are not stored.
	counting
	counted
	stalling // it is backing off, and the rest of its group waits for it

	extraFlags  = hasBlob | hasExpiry | hasGroup | hasAbout | hasNote
	watchFlags  = watchDelivered | watchConsumed | watchFailed
	storedFlags = extraFlags | watchFlags | suspect
)

// Policy is a queue's settings. It is not stored: the operations carry its decisions.
type Policy struct {
	MaxDeliveries int // 0 for no limit
	// The wait after a first failure is Backoff, and doubles up to MaxBackoff.
	Backoff, MaxBackoff Time
	// AlwaysBackOff has a Retry wait as a Nack does.
	AlwaysBackOff bool
	// These two are 0 for no limit.
	MaxMessages int
	MaxBytes    int64
	KeepExpired Time
	// KeepDelivered has acknowledged messages wait to be kept.
	KeepDelivered bool
}

// extras is what an entry has in its queue's maps, as its flags announce.
type extras struct {
	blob    uint64
	expires Time
	group   group
	about   uint64 // the message that a reply, a notice or an event is about
	note    unique.Handle[note]
}

type queue struct {
	name   string
	policy Policy
	paused bool
	// transit is set for a link's queue, and shut while its messages can only fail.
	transit bool
	shut    string
	traced  bool

	lanes  [priorities]list
	states [gone]int // how many entries are in each state
	bytes  int64     // of the entries in the lanes
	// These are by the sequence of the message.
	due      map[uint64]Time
	blobs    map[uint64]uint64
	expiries map[uint64]Time
	groups   map[uint64]group
	about    map[uint64]uint64
	notes    map[uint64]unique.Handle[note]

	byAbout map[uint64][]uint64 // the other way round

	sweepAt   Time // when the expiries are next looked at, or 0
	restUntil Time // no sweep comes sooner
	searching bool // the next Tick goes on with an unfinished search
	stalled   map[group]*stalledGroup

	dead   list
	deaths map[uint64]death

	views     []*view // the first has no selector
	consumers []*Consumer
	browsers  int
	// These two keep a queue's work from growing with the number of its consumers.
	turns     linked.List // the consumers that have credit, the next one first
	expecting []*Consumer // those that may have to be woken
	loading   bool
	dirty     bool

	// These count messages on their way to the disk; the promised ones are counted as delivered.
	incoming, promised int
	incomingBytes      int64

	accepted, acknowledged int64 // since the node started
}

func newQueue(name string, headBytes *int) *queue {
	q := &queue{
		name: name, transit: isTransit(name), traced: isTraced(name), views: []*view{{}}, dead: list{headBytes: headBytes},
		due: map[uint64]Time{}, blobs: map[uint64]uint64{}, expiries: map[uint64]Time{}, groups: map[uint64]group{},
		about: map[uint64]uint64{}, notes: map[uint64]unique.Handle[note]{}, byAbout: map[uint64][]uint64{},
		stalled: map[group]*stalledGroup{}, deaths: map[uint64]death{},
	}
	for p := range q.lanes {
		q.lanes[p].headBytes = headBytes
	}
	return q
}

// find looks for a message that is not dead.
func (q *queue) find(seq uint64) *entry {
	e, _ := q.findInChunk(seq)
	return e
}

func (q *queue) findInChunk(seq uint64) (*entry, *chunk) {
	for p := range q.lanes {
		if q.lanes[p].len == 0 {
			continue
		}
		if e, in := q.lanes[p].find(seq); e != nil {
			return e, in
		}
	}
	return nil, nil
}

func (q *queue) findLiveOrDead(seq uint64) *entry {
	e := q.find(seq)
	if e == nil {
		e, _ = q.dead.find(seq)
	}
	return e
}

// all yields every entry, dead ones last.
func (q *queue) all() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for p := range priorities + 1 {
			l := &q.dead
			if p < priorities {
				l = &q.lanes[p]
			}
			for e := range l.from(0) {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// messages counts those that are not dead.
func (q *queue) messages() int {
	return q.states[ready] + q.states[held] + q.states[waiting] + q.states[leaving]
}

// idle reports whether e only waits to be delivered.
func (e *entry) idle() bool { return e.state == ready || e.state == waiting }

func (b *Broker) setState(q *queue, e *entry, s state) {
	was := e.state
	q.states[was]--
	q.states[s]++
	e.state = s
	if was == waiting {
		delete(q.due, e.seq)
		b.resumeGroup(q, e)
	}
}

func (b *Broker) makeReady(q *queue, e *entry) {
	b.setState(q, e, ready)
	b.announce(q, e)
}

// announce tells the views of an entry that has become ready, so that a returned one keeps its place.
func (b *Broker) announce(q *queue, e *entry) {
	for _, v := range q.views {
		v.notice(q, e)
	}
	b.touch(q)
}

func (b *Broker) makeWait(q *queue, e *entry, until Time) {
	b.setState(q, e, waiting)
	q.due[e.seq] = until
	b.schedule(timer{at: until, queue: q, seq: e.seq})
	q.stallGroup(e)
}

// link puts a ready entry into the lanes, or a dead one among the dead letters.
func (b *Broker) link(q *queue, e entry, x extras, head []byte) *entry {
	e.flags &^= extraFlags
	if x.about != 0 {
		e.flags |= hasAbout
		q.index(e.seq, x.about)
	}
	if x.note != (unique.Handle[note]{}) {
		e.flags |= hasNote
		q.notes[e.seq] = x.note
	}
	if x.blob != 0 {
		e.flags |= hasBlob
		q.blobs[e.seq] = x.blob
	}
	if x.group != (group{}) {
		e.flags |= hasGroup
		q.groups[e.seq] = x.group
	}
	q.states[e.state]++
	b.storage.count(&e, +1)
	if e.state == dead {
		return q.dead.insert(e, nil)
	}
	if x.expires != 0 {
		e.flags |= hasExpiry
		q.expiries[e.seq] = x.expires
		b.sweepBy(q, x.expires)
	}
	q.bytes += b.size(&e, x)
	b.announce(q, &e)
	return q.lanes[e.priority].insert(e, head)
}

func (q *queue) extrasOf(e *entry) (x extras) {
	if e.flags&hasBlob != 0 {
		x.blob = q.blobs[e.seq]
	}
	if e.flags&hasExpiry != 0 {
		x.expires = q.expiries[e.seq]
	}
	if e.flags&hasGroup != 0 {
		x.group = q.groups[e.seq]
	}
	if e.flags&hasAbout != 0 {
		x.about = q.about[e.seq]
	}
	if e.flags&hasNote != 0 {
		x.note = q.notes[e.seq]
	}
	return x
}

// unlink undoes link. The caller links the copy that it returns somewhere else, or releases it.
func (b *Broker) unlink(q *queue, e *entry) (entry, extras) {
	if e.state == waiting {
		b.setState(q, e, leaving)
	}
	unlinked, x := *e, q.extrasOf(e)
	if len(q.due) > 0 {
		delete(q.due, e.seq)
	}
	if x != (extras{}) {
		delete(q.blobs, e.seq)
		delete(q.expiries, e.seq)
		delete(q.groups, e.seq)
		delete(q.notes, e.seq)
	}
	if x.about != 0 {
		q.unindex(e.seq, x.about)
	}
	q.states[e.state]--
	b.storage.count(e, -1)
	if e.state == dead {
		delete(q.deaths, e.seq)
		q.dead.remove(e.seq)
	} else {
		q.bytes -= b.size(e, x)
		q.lanes[e.priority].remove(e.seq)
		b.out.HasRoom = b.out.HasRoom || q.limited()
	}
	return unlinked, x
}

func (b *Broker) size(e *entry, x extras) int64 {
	if x.blob != 0 {
		return int64(e.Size) + b.storage.blobs[x.blob].size
	}
	return int64(e.Size)
}
