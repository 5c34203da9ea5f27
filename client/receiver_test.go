package client_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"dxp/client"
	"dxp/fault"
	"dxp/message"
)

func TestAStaleAckSettlesNoOtherMessage(t *testing.T) {
	r := newRig(t)
	r.fill(2)
	proxy, c := r.throughProxy()
	receiver := r.receive(c, client.ReceiveOptions{Prefetch: 1})
	stale := r.expect(receiver, 1, 1)
	proxy.cut()
	r.await("the node has noticed", func() bool { q := r.queue(); return q.GetConsumers() == 0 && q.GetReady() == 2 })
	proxy.mend()
	r.expect(receiver, 1, 2).Ack()
	r.expect(receiver, 2, 1)

	stale.Ack()
	stale.Reject("too late")
	r.must(receiver.Flush(r.ctx))
	if q := r.queue(); q.GetHeld() != 1 || q.GetDead() != 0 {
		t.Errorf("the second message is no longer held: %v", q)
	}
}

func TestAnAckGivenDuringARestartStillCounts(t *testing.T) {
	r := newRig(t)
	r.fill(2)
	receiver := r.receive(r.direct, client.ReceiveOptions{Prefetch: 1})
	first := r.expect(receiver, 1, 1)
	r.node.Stop()
	first.Ack()
	r.node.Restart(t)
	r.must(receiver.Flush(r.ctx))
	r.wantStored(1)
	if d := r.next(receiver); string(d.Body) != "2" {
		t.Errorf("got message %s again", d.Body)
	}
}

func TestASlowHandlerIsNotAFailure(t *testing.T) {
	r := newRig(t)
	var hours atomic.Int64
	r.node.Options.Now = func() time.Time { return time.Now().Add(time.Duration(hours.Load()) * time.Hour) }
	r.node.Restart(t)
	r.fill(100)
	receiver := r.receive(r.direct, client.ReceiveOptions{Prefetch: 100})
	for n := 1; n <= 100; n++ {
		d := r.expect(receiver, n, 1)
		hours.Add(1)
		d.Ack()
		r.must(receiver.Flush(r.ctx))
	}
	if q := r.queue(); q.GetAcknowledged() != 100 || q.GetDead() != 0 {
		t.Errorf("not each was handled once: %v", q)
	}
}

func TestPrefetchAndLimitLeaveTheRestToOthers(t *testing.T) {
	r := newRig(t)
	r.fill(10)
	r.expect(r.receive(r.direct, client.ReceiveOptions{Prefetch: 3}), 1, 1)
	limited := r.receive(r.direct, client.ReceiveOptions{Limit: 2})
	r.expect(limited, 4, 1).Ack()
	r.expect(limited, 5, 1).Ack()
	_, err := limited.Next(r.ctx)
	r.wantCode(err, fault.Conflict)
	r.expect(r.receive(r.direct, client.ReceiveOptions{}), 6, 1)
}

func TestCloseReturnsPrefetchedMessagesUncounted(t *testing.T) {
	r := newRig(t)
	r.fill(10)
	receiver := r.receive(r.direct, client.ReceiveOptions{})
	r.expect(receiver, 1, 1).Ack()
	r.expect(receiver, 2, 1).Release()
	r.must(receiver.Close(r.ctx))
	if _, err := receiver.Next(r.ctx); !errors.Is(err, client.ErrClosed) {
		t.Errorf("after Close, Next gives %v", err)
	}
	receiver = r.receive(r.direct, client.ReceiveOptions{})
	for n := 2; n <= 10; n++ {
		r.expect(receiver, n, 1)
	}
}

func TestNacksEndInADeadLetterAndRejectGoesThereAtOnce(t *testing.T) {
	r := newRig(t)
	receiver := r.receive(r.direct, client.ReceiveOptions{})
	r.fill(1)
	for count := 1; count <= 3; count++ {
		r.expect(receiver, 1, count).Nack("not now")
	}
	r.fill(1)
	r.expect(receiver, 1, 1).Reject("never \xff")
	r.must(receiver.Flush(r.ctx))
	r.wantStored(0)
	if dead := r.queue().GetDead(); dead != 2 {
		t.Errorf("%d dead letters, want 2", dead)
	}
}

func TestAPoisonMessageTakesNoOtherWithIt(t *testing.T) {
	r := newRig(t)
	r.fill(10)
	handled, deaths := map[string]int{}, 0
	for deaths < 3 || len(handled) < 9 {
		c := r.node.Client(t)
		receiver := r.receive(c, client.ReceiveOptions{Prefetch: 10})
		for deaths < 3 || len(handled) < 9 {
			d := r.next(receiver)
			if string(d.Body) == "1" {
				deaths++
				break
			}
			handled[string(d.Body)]++
			d.Ack()
			r.must(receiver.Flush(r.ctx))
		}
		r.must(c.Close())
	}
	r.await("the queue is empty", func() bool { return r.stored() == 0 })
	if q := r.queue(); deaths != 3 || q.GetDead() != 1 || q.GetAcknowledged() != 9 {
		t.Errorf("after %d deaths and %v: %v", deaths, handled, q)
	}
}

func TestCreditForSmallBodiesIsNotSpentOnLargeOnes(t *testing.T) {
	r := newRig(t)
	r.fill(2)
	receiver := r.receive(r.direct, client.ReceiveOptions{Prefetch: 2048})
	r.expect(receiver, 1, 1).Ack()
	r.expect(receiver, 2, 1).Ack() // by now it has asked for thousands
	sent := 0
	for ; r.queue().GetReady() == 0; r.must(receiver.Flush(r.ctx)) {
		if sent > 224 {
			t.Fatalf("the receiver has taken %d large bodies, and takes more", sent)
		}
		for range 16 {
			m := &message.Message{Body: make([]byte, message.MaxInline), NonPersistent: true}
			m.Body[0] = byte(sent)
			_, err := r.direct.SendAsync(r.ctx, "work", m)
			r.must(err)
			sent++
		}
		r.must(r.direct.Flush(r.ctx))
	}
	for n := range sent {
		if d := r.next(receiver); d.Body[0] != byte(n) || d.Count != 1 {
			t.Fatalf("got body %d with count %d, want %d for the first time", d.Body[0], d.Count, n)
		}
	}
}
