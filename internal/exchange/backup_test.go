package exchange

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dxp/fault"
	"dxp/internal/shrink"
	"dxp/internal/vault"
	"dxp/message"
)

var largeText = strings.Repeat("a line of a large file\n", 20_000)

func (f *fixture) sendLarge(destination, body string) message.ID {
	f.t.Helper()
	result, err := f.Upload(f.ctx, &Batch{Destination: destination, Messages: []message.Message{{}}}, strings.NewReader(body), int64(len(body)))
	f.must(errors.Join(err, result.Err))
	return result.ID
}

func (f *fixture) bodyOf(queue string, id message.ID) string {
	f.t.Helper()
	body, err := f.OpenBody(queue, id)
	f.must(err)
	text, err := io.ReadAll(body)
	f.must(errors.Join(err, body.Close()))
	return string(text)
}

// restore moves the fixture to a copy of its exchange. meanwhile runs once the backup has begun.
func (f *fixture) restore(meanwhile func()) {
	f.t.Helper()
	options := f.options
	options.Dir = filepath.Join(f.options.Dir, "restored")
	f.must(os.Mkdir(options.Dir, 0o700))
	r, err := NewRestorer(options)
	f.must(err)
	f.must(f.x.Backup(f.ctx, func(name string, content io.Reader) error {
		if name == partState && meanwhile != nil {
			meanwhile()
		}
		return r.Add(name, content)
	}))
	_, err = r.Finish()
	f.must(err)
	f.options = options
	f.restart()
}

func TestMessagesKeepTheirIDsThroughRestores(t *testing.T) {
	f := start(t, "queues: {q: {}}")
	var ids []message.ID
	var lost message.ID
	for range 2 {
		ids = append(ids, f.sendLarge("q", largeText))
		f.restore(func() { lost = f.sendLarge("q", "after the backup began") })
		f.restart()
		if f.x.Incarnation() == lost.Node {
			t.Fatal("the restored node has its old incarnation")
		}
	}
	ids = append(ids, f.sendLarge("q", largeText))
	f.equal(ids[2].Node, f.x.Incarnation())
	_, err := f.OpenBody("q", lost)
	f.refused(err, fault.NotFound)

	for _, id := range ids {
		f.equal(f.bodyOf("q", id) == largeText, true)
		selector := "JMSMessageID = 'ID:" + id.String() + "'"
		count, err := f.CountIdle(f.ctx, "q", selector)
		f.equal([]any{count, err}, []any{1, nil})
		c := f.openAs(f.Session, Source{Destination: "q", Selector: selector})
		c.Grant(1)
		d := f.take(c, 1)[0]
		f.equal(d.Message.ID, id)
		c.Reject("no", d.Tag)
		f.must(c.Flush(f.ctx))
		count, err = f.DropDead(DeadFilter{IDs: []message.ID{id}})
		f.equal([]any{count, err}, []any{1, nil})
	}
}

func TestARestoredNodeKnowsItsAccountsRepliesAndRepeats(t *testing.T) {
	f := start(t, channels)
	secret, err := f.NewSecret("erp", false)
	f.must(err)
	authority := f.x.Authority().Certificate()
	keyed := f.ask(f.x.As("erp"), "order", message.Message{Key: "k", Body: []byte(`{"item": 1}`)})
	f.sendAs(f.x.As("stock"), f.next(f.x.As("stock"), "type/order").ReplyTo, message.Message{Body: []byte("done")})
	f.sendAs(f.Session, "q", message.Message{NonPersistent: true})
	f.sendAs(f.Session, "q", message.Message{Body: []byte("later"), Delay: time.Hour})
	f.restore(nil)

	erp, err := f.x.Login("erp", secret)
	f.must(err)
	f.equal(f.x.Authority().Certificate(), authority)
	f.equal(f.ask(erp, "order", message.Message{Key: "k", Body: []byte(`{"item": 1}`)}), keyed)
	f.equal(told(f.next(erp, message.ReplyDestination(keyed))), "stock reply: done")
	f.equal(f.drain("q"), "[]")
	f.advance(time.Hour)
	f.equal(f.drain("q"), "[later#1]")
}

func TestABackupOutlastsPurgeAndCompaction(t *testing.T) {
	f := start(t, "queues: {q: {}, busy: {}, other: {}}")
	f.send("q", "packed")
	f.churn()
	f.send("queue/q,queue/other", "in the journal")
	large := f.sendLarge("q", largeText)
	f.x.stop() // the test does the keeper's chores
	f.x.keeping.Wait()
	f.restore(func() {
		f.equal(len(f.drain("q"))+len(f.drain("other")), 4)
		for range 3 {
			f.send("busy", slices.Repeat([]string{strings.Repeat("x", 64<<10)}, 64)...)
			f.drain("busy")
			f.must(errors.Join(f.x.checkpoint(), f.x.reclaim(f.ctx, true)))
			f.x.deleteFreed()
		}
		f.equal(f.x.journal.Usage().Total > 12<<20, true)
		f.equal(len(f.blobs()), 2)
	})
	f.equal(f.bodyOf("q", large) == largeText, true)
	f.equal(f.drain("q"), "[packed#1 in the journal#1 #1]")
	f.equal(f.drain("other"), "[in the journal#1]")
	f.eventually("the restored blobs are freed", func() bool { return len(f.blobs()) == 0 })
}

func TestAStuckBackupGivesWayOnAFullDisk(t *testing.T) {
	f := start(t, "queues: {q: {}}")
	f.sendLarge("q", largeText)
	err := f.x.Backup(f.ctx, func(string, io.Reader) error {
		f.x.abandonBackups() // it is in nobody's way yet
		f.drain("q")
		f.x.deleteFreed()
		f.equal(len(f.blobs()), 1)
		f.x.abandonBackups()
		f.eventually("the blob is deleted", func() bool { return len(f.blobs()) == 0 })
		return nil
	})
	f.refused(err, fault.Full)
}

func TestABackupNeverHasHalfATransaction(t *testing.T) {
	f := start(t, "queues: {q: {}}")
	const each = 12 // enough for several records
	ctx, stop := context.WithCancel(f.ctx)
	sending := make(chan error)
	go func() {
		var err error
		for i := 0; i < 12 && err == nil; i++ {
			tx := f.Begin()
			for range each {
				err = errors.Join(err, tx.Send("q", texts(strings.Repeat("x", message.MaxInline))))
			}
			pending, refused := tx.Commit(f.ctx)
			if err = errors.Join(err, refused); err == nil {
				_, err = pending.Wait(f.ctx)
			}
		}
		stop()
		sending <- err
	}()
	for ctx.Err() == nil {
		h := &hold{}
		s, err := f.x.takeSnapshot(f.ctx, h)
		f.x.letGo(h)
		if err != nil || len(s.placed)%each != 0 {
			t.Errorf("a snapshot has %d messages: %v", len(s.placed), err)
		}
	}
	f.must(<-sending)
}

func TestADamagedBodyFailsTheBackupByName(t *testing.T) {
	f := start(t, "queues: {q: {}}")
	id := f.sendLarge("q", largeText)
	f.must(os.WriteFile(f.blobs()[0], []byte(strings.ToUpper(largeText)), 0o600))
	err := f.x.Backup(f.ctx, func(_ string, content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return err
	})
	f.refused(err, fault.Damaged)
	f.equal(strings.Contains(err.Error(), id.String()), true)
}

func TestARestoreMissesNoPart(t *testing.T) {
	f := start(t, "queues: {q: {}}")
	f.sendLarge("q", largeText)
	for _, omitted := range []string{partState, partPack, partBody} {
		r, err := NewRestorer(Options{})
		f.must(err)
		err = f.x.Backup(f.ctx, func(name string, content io.Reader) error {
			if strings.HasPrefix(name, omitted) {
				return nil
			}
			return r.Add(name, content)
		})
		if err == nil {
			_, err = r.Finish()
		}
		f.refused(err, fault.Damaged)
	}
}

func TestWaitingBodiesAreCompressedOnRequest(t *testing.T) {
	f := start(t, "queues: {q: {}}")
	f.options.Dir, f.options.Vault = filepath.Join(f.options.Dir, "encrypted"), vault.New([vault.KeySize]byte{1})
	f.options.Compress, f.options.CompressAfter = true, time.Millisecond
	f.restart()
	f.must(f.apply("queues: {q: {}}", ApplyOptions{}))
	id := f.sendLarge("q", largeText)
	f.eventually("it is compressed", func() bool { blobs := f.blobs(); return len(blobs) == 1 && strings.HasSuffix(blobs[0], shrink.Suffix) })
	stored, err := os.ReadFile(f.blobs()[0])
	f.must(err)
	f.equal(len(stored) < len(largeText)/10 && !bytes.Contains(stored, []byte("line")), true)

	f.options.Compress = false
	for _, orphan := range []string{"00000000000000ab" + shrink.Suffix, "00000000000000cd" + shrink.DraftSuffix} {
		f.must(os.WriteFile(filepath.Join(f.options.Dir, blobsName, orphan), nil, 0o600))
	}
	f.restart()
	f.equal([]any{len(f.blobs()), f.bodyOf("q", id) == largeText}, []any{1, true})
	f.drain("q")
	f.eventually("it is deleted", func() bool { return len(f.blobs()) == 0 })
}

func TestAcknowledgedMessagesWaitToBeKept(t *testing.T) {
	f := start(t, "queues: {q: {keep: 1h}, plain: {}}")
	f.send("queue/q,queue/plain", "one")
	f.sendLarge("q", largeText)
	f.drain("q")
	f.drain("plain")
	f.send("q", "undelivered")
	f.restart()
	f.restore(nil)
	f.equal(f.x.AwaitingKeep(), "[q]")

	failure := errors.New("the disk is full")
	for _, outcome := range []error{failure, nil} {
		_, err := f.x.KeepDelivered(f.ctx, "q", func(messages []Delivered) error {
			body, err := messages[1].Open()
			f.must(err)
			text, err := io.ReadAll(body)
			f.must(errors.Join(err, body.Close()))
			f.equal([]any{len(messages), string(messages[0].Body), string(text) == largeText}, []any{2, "one", true})
			return outcome
		})
		f.equal(err, outcome)
		f.restart()
	}
	f.equal(f.x.AwaitingKeep(), "[]")
	f.equal(f.drain("q"), "[undelivered#1]")
}

func TestARequestFromBeforeARestoreIsAnsweredByItsID(t *testing.T) {
	f := start(t, channels)
	id := f.ask(f.x.As("erp"), "order", message.Message{Body: []byte(`{"item": 1}`)})
	f.restore(nil)
	f.restore(nil)
	f.equal(f.next(f.x.As("stock"), "type/order").ReplyTo, message.ReplyDestination(id))
	f.sendAs(f.x.As("stock"), message.ReplyDestination(id), message.Message{Body: []byte("done")})
	reply := f.next(f.x.As("erp"), message.ReplyDestination(id))
	f.equal([]any{told(reply), reply.About(), reply.ID.Node}, []any{"stock reply: done", id, f.x.Incarnation()})
}
