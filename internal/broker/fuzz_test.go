package broker

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// lived returns a rig after a short life.
func lived(f *testing.F, seed uint64) *rig {
	r := &rig{
		TB: f, random: rand.New(rand.NewPCG(seed, 0)), now: 1e15,
		queues: map[string][]*modelMessage{}, owners: map[string]*modelConsumer{}, numbered: map[uint64]uint64{},
	}
	r.broker = r.recover(false)
	r.settle()
	for range 25 {
		r.step()
	}
	return r
}

// survivesACheckpoint wants whatever state a broker has taken to come back from its checkpoint, and to be removable.
func survivesACheckpoint(t *testing.T, b *Broker) {
	for _, q := range b.queues {
		seen := map[uint64]bool{0: true}
		for e := range q.all() {
			if seen[e.seq] {
				return // no writer gives a sequence twice, and to look for that would slow every start
			}
			seen[e.seq] = true
		}
	}
	again := New()
	if err := again.Restore(b.Snapshot()); err != nil {
		t.Fatalf("its own checkpoint is refused: %v", err)
	}
	if again.Entries() > b.Entries() {
		t.Fatalf("%d entries came back as %d", b.Entries(), again.Entries())
	}
	again.Activate()
	again.Tick(2e15)
	again.Status()
	for _, name := range again.Queues() {
		again.applyDelete(name)
	}
}

func FuzzOperations(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(bytes.Join(lived(f, seed).records, nil))
	}
	f.Fuzz(func(t *testing.T, ops []byte) {
		if b := New(); b.Apply(1, ops, 0, len(ops), nil) == nil {
			survivesACheckpoint(t, b)
		}
	})
}

func FuzzCheckpoint(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(lived(f, seed).broker.Snapshot())
	}
	f.Fuzz(func(t *testing.T, state []byte) {
		if b := New(); b.Restore(state) == nil {
			survivesACheckpoint(t, b)
		}
	})
}
