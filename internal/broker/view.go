package broker

import (
	"slices"

	"dxp/internal/selector"
)

// maxIdleViews is how many selectors of a queue keep their place while they have no consumer.
const maxIdleViews = 16

// view finds the next message of a queue that a selector wants. It passes no entry twice, so a
// selector neither starves behind other messages nor reads them again. Consumers with the same
// selector share a view.
type view struct {
	selector *selector.Selector
	about    uint64 // if not 0, it wants only what is about this message
	browsing bool   // its one consumer sees each message once, and takes none
	users    int
	credit   int
	taken    int // by its present users, as far as promise cares
	owners   map[group]*Consumer
	// busyGroups is how many owners were left when the idle ones were last forgotten.
	busyGroups int

	lanes [priorities]struct {
		cursor uint64 // every ready and wanted entry below it is in behind, or is parked
		behind minHeap[place]
	}
	unsure bool // the last peek had to stop before it knew

	// A consumer that has declined a message has a view of its own, made from the shared one.
	declined map[uint64]bool
	shared   *view
}

// place is where a message stands in line.
type place struct {
	seq      uint64
	priority uint8
}

func (e *entry) place() place { return place{seq: e.seq, priority: e.priority} }

func (p place) before(q place) bool {
	return p.priority > q.priority || p.priority == q.priority && p.seq < q.seq
}

func (v *view) notice(q *queue, e *entry) {
	lane := &v.lanes[e.priority]
	if e.seq >= lane.cursor || v.browsing {
		return
	}
	// Behind a consumer that takes nothing, returns would pile up for ever. Start again instead.
	limit := chunkSize
	if !v.idle() {
		limit += 2 * q.lanes[e.priority].len
	}
	if lane.behind.add(e.place()); len(lane.behind) > limit {
		lane.cursor, lane.behind = lane.behind[0].seq, nil
	}
}

func (v *view) idle() bool { return v.users == 0 && v.selector != nil }

// retire deals with a view that has lost its last user. A client that polls is a new consumer at each
// call, so in a long queue the latest selectors keep their place, and need not search it again.
func (q *queue) retire(left *view) {
	if left.taken = 0; left == q.views[0] {
		return
	}
	q.views = slices.DeleteFunc(q.views, func(v *view) bool { return v == left })
	if left.browsing || left.shared != nil || left.about != 0 || q.messages() <= chunkSize {
		return
	}
	idle := 0
	for _, v := range q.views {
		if v.idle() {
			idle++
		}
	}
	if idle == maxIdleViews {
		oldest := slices.IndexFunc(q.views, (*view).idle)
		q.views = slices.Delete(q.views, oldest, oldest+1)
	}
	q.views = append(q.views, left)
}

// pass goes by the entry that peek has returned, which stays ready.
func (v *view) pass(e *entry) {
	if lane := &v.lanes[e.priority]; len(lane.behind) > 0 {
		lane.behind.dropLeast()
	} else {
		lane.cursor = e.seq + 1
	}
}

// peek returns the wanted entry that is first in line, or nil.
func (b *Broker) peek(q *queue, v *view) *entry {
	if v.unsure = false; v.about != 0 {
		return b.firstAbout(q, v)
	}
	for p := priorities - 1; p >= 0; p-- {
		lane, entries := &v.lanes[p], &q.lanes[p]
		if entries.len == 0 {
			lane.behind = nil
			continue
		}
		for ; len(lane.behind) > 0; lane.behind.dropLeast() {
			if e, in := entries.find(lane.behind[0].seq); e != nil && b.wants(q, v, e, in) {
				return e
			} else if v.unsure {
				return nil
			}
		}
		for e, in := range entries.from(lane.cursor) {
			if lane.cursor = e.seq; b.wants(q, v, e, in) {
				return e
			} else if v.unsure {
				return nil
			}
			lane.cursor++
		}
	}
	return nil
}

// wants sets v.unsure if it cannot tell now, and sees to it that the queue is looked at again.
func (b *Broker) wants(q *queue, v *view, e *entry, in *chunk) bool {
	if e.state != ready && (!v.browsing || e.state != held) || v.declined[e.seq] {
		return false
	}
	if e.flags&hasExpiry != 0 && q.expiries[e.seq] <= b.now {
		if e.idle() {
			b.expire(q, e)
		}
		return false
	}
	if v.selector == nil {
		return true
	}
	head := in.head(e)
	if head == nil {
		v.unsure = true
		b.wantHeads(q, e)
		return false
	}
	if !b.spendEffort(q, v) {
		return false
	}
	b.head.ID, b.head.Deliveries = b.idOf(e.seq), int(e.deliveries)
	if e.flags&counted == 0 {
		b.head.Deliveries++
	}
	if b.head.Read(head) == nil && v.selector.Match(&b.head) {
		b.effort++
		return true
	}
	return false
}

// spendEffort reports whether this Flush may pass over one more entry.
func (b *Broker) spendEffort(q *queue, v *view) bool {
	if b.effort > 0 {
		b.effort--
		return true
	}
	v.unsure = true
	if !q.searching {
		q.searching = true
		b.schedule(timer{at: atOnce, queue: q})
	}
	return false
}
