// Package broker is the state machine behind the queues. It does no I/O, has no clock and takes
// no lock: its owner feeds it the time and the journal's records, and writes the operations
// that it asks for. A subscription is a queue too; which queues a topic feeds is for the owner to say.
//
// What must survive a restart changes in Apply, when its operation is on disk, and replay is the
// same Apply. Who holds which message is not stored; after a restart nobody does. The operations
// for non-persistent messages take the same way, without the disk.
package broker

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"dxp/internal/envelope"
	"dxp/internal/trace"
	"dxp/message"
)

// Time is microseconds since 1970, or a length of time in microseconds.
type Time int64

// Broker holds the index of every queue, and the node's other durable state.
type Broker struct {
	queues                    map[string]*queue
	senders                   map[string]map[string]*sender // by app and id
	keys                      map[string]*keyWindow         // by app
	settings                  map[string][]byte
	storage                   storage
	lastSeq                   uint64
	lastEvent, lastLocalEvent uint64

	active       bool // false during replay
	now          Time
	timers       minHeap[timer]
	neededTimers int      // how many were left when they were last weeded
	dirty        []*queue // may have something to hand out
	head         envelope.Head
	idOf         func(seq uint64) message.ID
	trace        *trace.Recorder
	headBytes    int
	effort       int // entries that this Flush may still pass over

	journaled, local opBuffer
	scratch          []byte
	out              Output
}

// Output is what the broker asks its owner to do.
type Output struct {
	Ops     [][]byte // append each of these to the journal
	Urgent  bool     // a consumer is waiting for them
	Freed   []uint64 // these blobs are no longer needed
	Wanted  []Wanted // answer each with Learn
	Events  bool     // TakeEvents has something
	HasRoom bool     // a queue with a limit may take more
}

// New returns an empty broker that is ready for replay.
func New() *Broker {
	return &Broker{
		lastLocalEvent: inMemory,
		idOf:           func(seq uint64) message.ID { return message.ID{Seq: seq} },
		queues:         map[string]*queue{},
		senders:        map[string]map[string]*sender{},
		keys:           map[string]*keyWindow{},
		settings:       map[string][]byte{},
		storage:        storage{blobs: map[uint64]*blobUse{}, memory: map[uint64]*memoryRecord{}},
	}
}

// Activate ends replay. From now on the broker serves consumers and writes operations.
func (b *Broker) Activate() { b.active = true }

// SetIDs says how a sequence becomes a message's id, which selectors can see.
func (b *Broker) SetIDs(idOf func(seq uint64) message.ID) { b.idOf = idOf }

// effortPerFlush keeps a search through a deep queue from holding up all the others.
const effortPerFlush = 20_000

// Flush hands out what can be handed out, and returns all that the calls since the last Flush
// have asked for. The result is valid until the next call of any method.
func (b *Broker) Flush() Output {
	b.effort = effortPerFlush
	for b.applyLocal(); len(b.dirty) > 0; b.applyLocal() {
		for i := 0; i < len(b.dirty); i++ {
			q := b.dirty[i]
			q.dirty = false
			b.dispatch(q)
			b.out.Events = b.out.Events || q.name == EventQueue && q.states[ready] > 0
		}
		b.dirty = b.dirty[:0]
	}
	out := b.out
	out.Ops, b.out = b.journaled.take(), Output{}
	return out
}

func (b *Broker) applyLocal() {
	for _, ops := range b.local.take() {
		_ = b.Apply(0, ops, 0, len(ops), nil) // we have just written them, and applying writes none
	}
}

func (b *Broker) touch(q *queue) {
	if !q.dirty {
		q.dirty = true
		b.dirty = append(b.dirty, q)
	}
}

// queue returns the named queue. Which queues exist is for the owner to say.
func (b *Broker) queue(name string) *queue {
	q := b.queues[name]
	if q == nil {
		q = newQueue(name, &b.headBytes)
		b.queues[name] = q
	}
	return q
}

func (b *Broker) sortedQueues() []*queue {
	queues := make([]*queue, 0, len(b.queues))
	for _, name := range slices.Sorted(maps.Keys(b.queues)) {
		queues = append(queues, b.queues[name])
	}
	return queues
}

// Setting returns the value that Set stored under key, or nil.
func (b *Broker) Setting(key string) []byte { return b.settings[key] }

// Settings yields the stored values whose keys start with prefix, by the rest of the key.
func (b *Broker) Settings(prefix string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for key, value := range b.settings {
			if name, found := strings.CutPrefix(key, prefix); found && !yield(name, value) {
				return
			}
		}
	}
}
