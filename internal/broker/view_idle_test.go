package broker

import (
	"fmt"
	"slices"
	"testing"

	"dxp/internal/selector"
	"dxp/message"
)

func TestAPollingSelectorSearchesALongQueueOnce(t *testing.T) {
	b := New()
	b.Activate()
	b.Tick(1e15)
	send := func(messages ...message.Message) {
		b.SendInMemory(&Send{Queues: []string{"q"}, Messages: messages}, nil)
		b.Flush()
	}
	// poll answers nothing, so what it gets goes back. It also returns how many entries it passed over.
	poll := func(kind string, credit int) (seqs []uint64, passed int) {
		wants, err := selector.Parse("JMSType = '" + kind + "'")
		if err != nil {
			t.Fatal(err)
		}
		c := b.Subscribe("q", Interest{Selector: wants}, func() {})
		b.Grant(c, credit)
		b.Flush()
		passed = effortPerFlush - b.effort
		for _, h := range b.Take(c, nil, 1<<30) {
			seqs = append(seqs, h.Seq)
		}
		b.Unsubscribe(c, false)
		return seqs, passed
	}
	const others = 4 * chunkSize
	send(message.Message{Type: "wanted"})
	send(make([]message.Message, others)...)
	first, passed := poll("wanted", 10)
	if len(first) != 1 || passed != others {
		t.Fatalf("the first poll got %d, and passed %d", len(first), passed)
	}
	send(message.Message{Type: "wanted"})
	if again, passed := poll("wanted", 10); len(again) != 2 || again[0] != first[0] || passed != 0 {
		t.Fatalf("after %v, the next poll got %v, and passed %d", first, again, passed)
	}

	// More are returned than an idle view remembers one by one.
	send(slices.Repeat([]message.Message{{Type: "wanted"}}, 3*chunkSize)...)
	all, _ := poll("wanted", others)
	if again, _ := poll("wanted", others); len(all) != 3*chunkSize+2 || !slices.Equal(again, all) {
		t.Fatalf("%d were returned, and %d came again", len(all), len(again))
	}

	for i := range 3 * maxIdleViews {
		poll(fmt.Sprint(i), 1)
	}
	if views := len(b.queues["q"].views); views != maxIdleViews+1 {
		t.Errorf("the queue has %d views", views)
	}
}
