package exchange

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"dxp/fault"
	"dxp/internal/journal"
	"dxp/message"
)

const oneQueue = "queues: {q: {max_deliveries: 3, backoff: 1m, max_backoff: 1h}}"

func numbers(n int) (bodies []string) {
	for i := range n {
		bodies = append(bodies, strconv.Itoa(i+1))
	}
	return bodies
}

func TestReturnedMessagesKeepTheirPlaceAndARepeatIsMarked(t *testing.T) {
	f := start(t, oneQueue)
	f.send("q", "a", "b", "c", "d")
	c := f.consume("q", 3)
	got := f.take(c, 3)
	c.Ack(got[1].Tag)
	c.Release(got[2].Tag)
	f.restart()
	f.equal(f.drain("q"), "[a#2 c#1 d#1]")
}

func TestCompetingConsumersShareByCredit(t *testing.T) {
	f := start(t, oneQueue)
	first, second := f.consume("q", 2), f.consume("q", 3)
	f.send("q", numbers(10)...)
	f.equal(len(f.take(first, 2)), 2)
	f.equal(len(f.take(second, 3)), 3)
	f.equal(f.drain("q"), "[6#1 7#1 8#1 9#1 10#1]")
}

func TestNackBacksOffAcrossRestartsAndEndsAsADeadLetter(t *testing.T) {
	f := start(t, oneQueue)
	f.send("q", "poison")
	for attempt, wait := range []time.Duration{time.Minute, 2 * time.Minute, 0} {
		c := f.consume("q", 1)
		d := f.take(c, 1)[0]
		f.equal(d.Count, attempt+1)
		c.Nack("no such item", d.Tag)
		f.restart()
		f.advance(wait * 2 / 3)
		f.equal(f.drain("q"), "[]")
		f.advance(wait / 3)
	}
	dead := f.dead()
	f.equal(len(dead), 1)
	f.equal(dead[0].Reason, "gave up after 3 failed deliveries; the last time, no such item")

	f.send("q", "later")
	count, err := f.RetryDead(DeadFilter{IDs: []message.ID{dead[0].Message.ID}})
	f.must(err)
	f.equal(count, 1)
	f.equal(f.drain("q"), "[poison#4 later#1]")
	_, err = f.DropDead(DeadFilter{IDs: []message.ID{dead[0].Message.ID}})
	f.refused(err, fault.NotFound)
}

func TestPoisonDoesNotTakeItsNeighbours(t *testing.T) {
	f := start(t, oneQueue)
	f.send("q", numbers(10)...)
	var processed []string
	for len(processed) < 9 || len(f.dead()) == 0 {
		c := f.consume("q", 10)
		// Its acknowledgements are lost with it, so even message 1 looks guilty at first.
		got := f.take(c, 1)
		if !slices.ContainsFunc(got, func(d Delivery) bool { return string(d.Message.Body) == "3" }) {
			for _, d := range got {
				processed = append(processed, string(d.Message.Body))
				c.Ack(d.Tag)
			}
			c.Close()
		}
		c.Abandon()
	}
	f.equal(processed, "[1 2 4 5 6 7 8 9 10]")
	f.equal(len(f.dead()), 1)
}

func TestIsolationGivesWayToAConsumerThatAnswersInBatches(t *testing.T) {
	f := start(t, oneQueue)
	f.send("q", "a", "b")
	for range 2 {
		c := f.consume("q", 2)
		f.take(c, 2)
		c.Abandon()
	}
	c := f.consume("q", 2)
	f.equal(len(f.take(c, 1)), 1)
	f.advance(time.Minute)
	f.equal(string(f.take(c, 1)[0].Message.Body), "b")
}

func TestStaleAckSettlesOnlyItsOwnMessage(t *testing.T) {
	f := start(t, oneQueue)
	f.send("q", "a", "b", "c")
	old := f.consume("q", 1)
	tag := f.take(old, 1)[0].Tag
	old.Abandon()
	again := f.consume("q", 0)
	again.Ack(tag, tag+1, tag+99) // b was never delivered
	again.Nack("not held", tag+2)
	f.equal(f.drain("q"), "[b#1 c#1]")
}

func TestResendIsRecognisedHoweverLate(t *testing.T) {
	f := start(t, oneQueue)
	batch := func(id string, first uint64, bodies ...string) *Batch {
		return &Batch{Destination: "q", Sender: Sender{ID: id, Durable: true}, First: first, Resend: true, Messages: texts(bodies...)}
	}
	original := f.submit(batch("s", 2, "two", "three"))
	f.equal(f.drain("q"), "[two#1 three#1]")
	f.must(f.x.checkpoint())
	f.advance(400 * 24 * time.Hour)
	f.must(f.x.commit(f.ctx, f.x.broker.ForgetSenders))
	f.restart()

	again := f.submit(batch("s", 1, "one", "two", "three", "four"))
	f.equal(again[1], Result{ID: original[0].ID, Repeat: true})
	f.equal(again[2], Result{ID: original[1].ID, Repeat: true})
	f.submit(batch("reinstalled", 2, "new"))
	f.equal(f.drain("q"), "[one#1 four#1 new#1]")

	// A stored message is not reported as refused, whatever has changed since.
	f.must(f.apply("{}", ApplyOptions{Prune: true}))
	results := f.submit(batch("s", 4, "four", "five"))
	f.equal(results[0], Result{ID: again[3].ID, Repeat: true})
	f.refused(results[1].Err, fault.NotFound)
}

func TestOneOffAndRetiredSendersAreForgotten(t *testing.T) {
	f := start(t, oneQueue)
	repeat := func(from Sender) bool {
		f.must(f.x.commit(f.ctx, f.x.broker.ForgetSenders))
		return f.submit(&Batch{Destination: "q", Sender: from, First: 1, Messages: texts("a")})[0].Repeat
	}
	oneOff, retired := Sender{ID: "one-off"}, Sender{ID: "retired", Durable: true}
	f.equal([]bool{repeat(oneOff), repeat(retired)}, "[false false]")
	f.must(f.Retire(retired))
	f.advance(time.Hour)
	f.equal([]bool{repeat(oneOff), repeat(retired)}, "[true false]")
	f.advance(senderLife + time.Hour)
	f.equal(repeat(oneOff), false)
}

func TestOneBadMessageDoesNotSpoilItsBatch(t *testing.T) {
	f := start(t, oneQueue)
	messages := texts("a", "\xff", "c", "d", "e")
	messages[1].Kind = message.Text
	messages[2].File = &message.File{Name: "../c"}
	messages[3].File = &message.File{Name: "d", SHA256: message.Digest{1}}
	results := f.submit(&Batch{Destination: "q", Messages: messages})
	f.refused(results[1].Err, fault.Invalid)
	f.refused(results[2].Err, fault.Invalid)
	f.refused(results[3].Err, fault.Damaged)
	f.equal(f.drain("q"), "[a#1 e#1]")
}

func TestRightsAreCheckedAtEveryCall(t *testing.T) {
	f := start(t, "queues: {orders-east: {}, secret: {}}\napps: {erp: {send: ['orders*'], receive: [orders-east]}}")
	secret, err := f.NewSecret("erp", false)
	f.must(err)
	f.restart()
	_, err = f.x.Login("admin", secret)
	f.refused(err, fault.Unauthenticated)
	erp, err := f.x.Login("erp", secret)
	f.must(err)

	send := func(destination string) error {
		_, err := erp.Send(f.ctx, destination, &message.Message{Sender: "admin"})
		return err
	}
	f.must(send("queue/orders-east"))
	f.refused(send("secret"), fault.Forbidden)
	f.refused(send("absent"), fault.Forbidden)
	if err := send("orders-eats"); !strings.Contains(err.Error(), "did you mean orders-east?") {
		t.Fatal(err)
	}
	_, err = erp.Export()
	f.refused(err, fault.Forbidden)
	c, err := erp.Consume("orders-east")
	f.must(err)
	c.Grant(1)
	f.equal(f.take(c, 1)[0].Message.Sender, "erp")

	f.refused(f.apply("queues: {secret: {}}", ApplyOptions{Prune: true}), fault.Conflict)
	f.must(f.apply("apps: {erp: {receive: []}}", ApplyOptions{}))
	_, err = c.Next(f.ctx)
	f.refused(err, fault.Forbidden)

	// An app that is removed and added again does not get its old secrets back.
	f.must(f.apply("queues: {orders-east: {}}", ApplyOptions{Prune: true}))
	f.must(f.apply("apps: {erp: {send: [orders-east]}}", ApplyOptions{}))
	f.refused(send("orders-east"), fault.Unauthenticated)
}

func TestNonPersistentMessageNeverStandsForAPersistentOne(t *testing.T) {
	f := start(t, oneQueue)
	for _, m := range []message.Message{{Key: "k", NonPersistent: true}, {Key: "k", Body: []byte("kept")}} {
		_, err := f.Send(f.ctx, "q", &m)
		f.must(err)
	}
	f.x.stop()
	f.x.keeping.Wait()
	f.must(f.x.checkpoint())
	f.restart()
	f.equal(f.drain("q"), "[kept#1]")
}

func TestOnlyAStoredMessagesAcknowledgementCostsAWrite(t *testing.T) {
	f := start(t, "queues: {q: {}}")
	c := f.consume("q", 0)
	confirmedAtOnce := func(m message.Message) bool {
		c.Grant(1)
		f.submit(&Batch{Destination: "q", Messages: []message.Message{m}})
		tag := f.take(c, 1)[0].Tag
		f.x.lock() // so that nothing is applied meanwhile
		defer f.x.unlock()
		c.settle(Ack, "", []uint64{tag})
		select {
		case <-f.x.settled(journal.Now):
			return true
		default:
			return false
		}
	}
	f.equal(confirmedAtOnce(message.Message{}), false)
	f.eventually("one in memory is confirmed at once", func() bool { return confirmedAtOnce(message.Message{NonPersistent: true}) })
}
