package broker

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"dxp/internal/envelope"
	"dxp/internal/selector"
	"dxp/message"
)

// The reference model keeps each queue as a plain list, and searches all of it for every answer.
// The test drives it and a broker with the same random operations, and compares what they do.

type modelMessage struct {
	seq                  uint64
	priority, colour     int
	group                string
	fleeting             bool
	due, expires         Time
	deliveries, failures int
	holder               *modelConsumer
	dead                 bool
}

type modelConsumer struct {
	*Consumer
	queue  string
	colour int // what its selector wants, or 0 for all

	declined map[uint64]bool
}

const modelLimit = 3

var modelQueues = []string{"a", "b"}

type rig struct {
	testing.TB
	random *rand.Rand
	now    Time

	broker     *Broker
	records    [][]byte // the journal; a record's sequence is its index + 1
	checkpoint []byte
	covered    int

	queues    map[string][]*modelMessage
	owners    map[string]*modelConsumer // by queue, selector and group
	consumers []*modelConsumer
	numbered  map[uint64]uint64
	delivered int
}

func (r *rig) write(ops []byte, stored func(Stored)) {
	r.records = append(r.records, slices.Clone(ops))
	record := r.records[len(r.records)-1]
	if err := r.broker.Apply(uint64(len(r.records)), record, 0, len(record), stored); err != nil {
		r.Fatal(err)
	}
}

// settle plays the broker's owner until it asks for nothing more.
func (r *rig) settle() {
	for {
		r.broker.Tick(r.now)
		out := r.broker.Flush()
		if len(out.Ops)+len(out.Wanted) == 0 {
			return
		}
		r.write(bytes.Join(out.Ops, nil), nil)
		for _, wanted := range out.Wanted {
			heads := make([][]byte, len(wanted.Seqs))
			for i, seq := range wanted.Seqs {
				if at, found := r.broker.Locate(wanted.Queue, seq); found {
					heads[i], _ = envelope.Split(r.read(at))
				}
			}
			r.broker.Learn(wanted, heads)
		}
	}
}

func (r *rig) read(at Location) []byte {
	if at.InMemory() {
		return r.broker.Memory(at.Source)[at.Offset:][:at.Size]
	}
	return r.records[at.Source-1][at.Offset:][:at.Size]
}

func (r *rig) recover(fromCheckpoint bool) *Broker {
	b, first := New(), 0
	if fromCheckpoint && r.checkpoint != nil {
		if err := b.Restore(r.checkpoint); err != nil {
			r.Fatal(err)
		}
		first = r.covered
	}
	for i := first; i < len(r.records); i++ {
		if err := b.Apply(uint64(i+1), r.records[i], 0, len(r.records[i]), nil); err != nil {
			r.Fatal(err)
		}
	}
	b.Activate()
	for _, name := range modelQueues {
		b.SetPolicy(name, Policy{MaxDeliveries: modelLimit, Backoff: 1e6, MaxBackoff: 1e6, KeepExpired: 1e15})
	}
	return b
}

func (r *rig) restart() {
	for len(r.consumers) > 0 {
		r.unsubscribe()
	}
	r.broker.Stop()
	r.settle()
	r.broker = r.recover(r.random.IntN(4) > 0)
	for name, messages := range r.queues {
		r.queues[name] = slices.DeleteFunc(messages, func(m *modelMessage) bool { return m.fleeting })
	}
}

func pick[T any](r *rig, from []T) T { return from[r.random.IntN(len(from))] }

func (r *rig) chance(oneIn int) bool { return r.random.IntN(oneIn) == 0 }

func (r *rig) send() {
	fleeting := r.chance(5)
	send := Send{Queues: pick(r, [][]string{{"a"}, {"a"}, {"b"}, {"a", "b"}})}
	if !fleeting {
		send.Sender, send.First = Sender{App: "app", ID: "s"}, 1+r.random.Uint64N(uint64(len(r.numbered)+50))
	}
	var models []modelMessage
	for range 1 + r.random.IntN(pick(r, []int{1, 4, 40})) {
		model := modelMessage{priority: pick(r, []int{4, 4, 4, 0, 9}), colour: 1 + r.random.IntN(3), fleeting: fleeting}
		if r.chance(4) {
			model.group = pick(r, []string{"x", "y"})
		}
		m := message.Message{Priority: &model.priority, Group: model.group, Properties: map[string]any{"colour": model.colour}}
		// Half seconds, while the clock moves in whole ones, so that a sequence's few microseconds decide nothing.
		if r.chance(6) {
			m.TTL, model.expires = 2500e6, r.now+2500e3
		}
		if r.chance(6) {
			m.Delay, model.due = 1500e6, r.now+1500e3
		}
		send.Messages, models = append(send.Messages, m), append(models, model)
	}

	i := 0
	stored := func(s Stored) {
		model, number := models[i], send.First+uint64(i)
		i++
		original, repeat := r.numbered[number]
		if repeat = repeat && !fleeting; s.Repeat != repeat || repeat && s.Seq != original {
			r.Fatalf("number %d was stored as %+v; the model has %d", number, s, original)
		} else if repeat {
			return
		}
		if model.seq = s.Seq; !fleeting {
			r.numbered[number] = s.Seq
		}
		for _, name := range send.Queues {
			r.queues[name] = append(r.queues[name], new(model))
		}
	}
	if fleeting {
		r.broker.SendInMemory(&send, stored)
	} else {
		r.write(r.broker.AppendSend(nil, &send), stored)
	}
}

func (r *rig) subscribe() {
	c := &modelConsumer{queue: pick(r, modelQueues), colour: pick(r, []int{0, 0, 1, 2}), declined: map[uint64]bool{}}
	var wants *selector.Selector
	if c.colour != 0 {
		wants, _ = selector.Parse(fmt.Sprint("colour = ", c.colour))
	}
	c.Consumer = r.broker.Subscribe(c.queue, Interest{Selector: wants}, func() {})
	r.consumers = append(r.consumers, c)
}

func (r *rig) unsubscribe() {
	c := pick(r, r.consumers)
	r.broker.Unsubscribe(c.Consumer, false)
	r.consumers = slices.DeleteFunc(r.consumers, func(other *modelConsumer) bool { return other == c })
	maps.DeleteFunc(r.owners, func(_ string, owner *modelConsumer) bool { return owner == c })
	for _, m := range r.heldBy(c) {
		m.holder = nil
	}
}

func (r *rig) heldBy(c *modelConsumer) []*modelMessage {
	return r.where(c.queue, func(m *modelMessage) bool { return m.holder == c })
}

// where returns messages in the order of delivery.
func (r *rig) where(queue string, chosen func(*modelMessage) bool) []*modelMessage {
	messages := slices.DeleteFunc(slices.Clone(r.queues[queue]), func(m *modelMessage) bool { return !chosen(m) })
	slices.SortFunc(messages, func(a, b *modelMessage) int { return cmp.Or(b.priority-a.priority, cmp.Compare(a.seq, b.seq)) })
	return messages
}

func (c *modelConsumer) groupKey(m *modelMessage) string {
	return fmt.Sprint(c.queue, c.colour, m.group)
}

func (r *rig) take() {
	c, credit := pick(r, r.consumers), 1+r.random.IntN(12)
	stalled := map[string]bool{}
	for _, m := range r.queues[c.queue] {
		stalled[m.group] = stalled[m.group] || m.group != "" && !m.dead && m.failures > 0 && m.due > r.now
	}
	want := r.where(c.queue, func(m *modelMessage) bool {
		owner := r.owners[c.groupKey(m)]
		return !m.dead && m.holder == nil && m.due <= r.now && (c.colour == 0 || c.colour == m.colour) &&
			!c.declined[m.seq] && !stalled[m.group] && (owner == nil || owner == c || owner.declined[m.seq])
	})
	want = want[:min(credit, len(want))]

	r.broker.Grant(c.Consumer, credit)
	r.broker.Drain(c.Consumer)
	var got []Handout
	for turns := 0; !c.Drained(); turns++ {
		if r.settle(); turns > 10 {
			r.Fatal("the drain never ends")
		}
		got = r.broker.Take(c.Consumer, got, 1<<30)
	}
	if len(got) != len(want) {
		r.Fatalf("got %d messages, want %d", len(got), len(want))
	}
	for i, m := range want {
		var decoded message.Message
		if m.holder, m.deliveries = c, m.deliveries+1; got[i].Seq != m.seq || got[i].Count != m.deliveries {
			r.Fatalf("got %+v, want %+v", got[i], m)
		} else if err := envelope.Decode(r.read(got[i].Location), &decoded); err != nil || decoded.Level() != m.priority {
			r.Fatalf("message %d reads as %+v, %v", m.seq, decoded, err)
		}
		if m.group != "" && r.owners[c.groupKey(m)] == nil {
			r.owners[c.groupKey(m)] = c
		}
	}
	r.delivered += len(got)
}

func (r *rig) remove(queue string, gone ...*modelMessage) {
	r.queues[queue] = slices.DeleteFunc(r.queues[queue], func(m *modelMessage) bool { return slices.Contains(gone, m) })
}

func (r *rig) answer() {
	c := pick(r, r.consumers)
	for _, m := range r.heldBy(c) {
		if r.chance(4) {
			continue
		}
		outcome := pick(r, []Outcome{Ack, Ack, Ack, Nack, Retry, Decline, Reject, Release})
		r.broker.Settle(c.Consumer, outcome, "because", []uint64{m.seq})
		switch m.holder = nil; outcome {
		case Ack:
			r.remove(c.queue, m)
		case Nack, Retry, Decline:
			c.declined[m.seq] = outcome == Decline
			if m.failures++; outcome == Nack {
				m.due = r.now + 1e6
			}
			m.dead = m.failures >= modelLimit
		case Reject:
			m.dead = true
		case Release:
			m.deliveries--
		}
	}
}

func seqsOf(messages []*modelMessage) (seqs []uint64) {
	for _, m := range messages {
		seqs = append(seqs, m.seq)
	}
	return seqs
}

func (r *rig) administer() {
	from, to := "a", "b"
	if r.chance(2) {
		from, to = to, from
	}
	dead := r.chance(2)
	chosen := r.where(from, func(m *modelMessage) bool { return m.dead == dead && m.holder == nil && r.chance(3) })
	switch remove := r.chance(2); {
	case dead && remove:
		r.broker.Drop(from, seqsOf(chosen))
		r.remove(from, chosen...)
	case dead:
		r.broker.Revive(from, seqsOf(chosen))
		for _, m := range chosen {
			m.dead, m.failures, m.due, m.expires = false, 0, 0, 0
		}
	case remove:
		r.broker.Purge(from, seqsOf(chosen))
		r.remove(from, chosen...)
	default:
		r.broker.Transfer(from, to, seqsOf(chosen))
		for _, m := range chosen {
			if slices.Contains(seqsOf(r.queues[to]), m.seq) {
				continue
			}
			if m.failures > 0 {
				m.failures, m.due = 0, 0
			}
			r.remove(from, m)
			r.queues[to] = append(r.queues[to], m)
		}
	}
}

func (r *rig) compare() {
	for _, status := range r.broker.Status() {
		var want QueueStatus
		for _, m := range r.queues[status.Name] {
			m.dead = m.dead || m.holder == nil && m.expires != 0 && m.expires <= r.now
			switch {
			case m.dead:
				want.Dead++
			case m.holder != nil:
				want.Held++
			case m.due > r.now:
				want.Waiting++
			default:
				want.Ready++
			}
		}
		if got := (QueueStatus{Ready: status.Ready, Held: status.Held, Waiting: status.Waiting, Dead: status.Dead}); got != want {
			r.Fatalf("queue %s is %+v, want %+v", status.Name, got, want)
		}
	}
}

func (r *rig) step() {
	switch n := r.random.IntN(100); {
	case n < 20:
		r.send()
	case n < 26 || len(r.consumers) == 0:
		r.subscribe()
	case n < 31:
		r.unsubscribe()
	case n < 60:
		r.take()
	case n < 88:
		r.answer()
	case n < 95:
		r.administer()
	case n < 98:
		r.checkpoint, r.covered = r.broker.Snapshot(), len(r.records)
	default:
		r.restart()
	}
	r.settle()
	r.now += 1e6 // which also lets the next sweep for expired messages run
	r.settle()
	r.compare()
}

func TestBrokerAgreesWithTheModel(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := &rig{
				TB: t, random: rand.New(rand.NewPCG(seed, 0)), now: 1e15,
				queues: map[string][]*modelMessage{}, owners: map[string]*modelConsumer{}, numbered: map[uint64]uint64{},
			}
			r.broker = r.recover(false)
			for r.settle(); r.now < 1e15+600e6; {
				r.step()
			}
			if r.delivered < 100 {
				t.Fatalf("only %d deliveries", r.delivered)
			}

			// Once all is gone, so is all that it took.
			for len(r.consumers) > 0 {
				r.unsubscribe()
			}
			for _, name := range modelQueues {
				r.broker.Delete(name)
			}
			r.settle()
			if b := r.broker; b.Entries() != 0 || b.InMotion() != 0 || b.MemoryBytes() != 0 || b.headBytes != 0 {
				t.Fatalf("%d entries, %d journal bytes, %d memory bytes and %d head bytes are left", b.Entries(), b.InMotion(), b.MemoryBytes(), b.headBytes)
			}
		})
	}
}
