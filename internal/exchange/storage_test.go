package exchange

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"dxp/fault"
	"dxp/internal/journal"
	"dxp/internal/shrink"
	"dxp/message"
)

const twoQueues = "queues: {q: {}, busy: {}}"

func (f *fixture) blobs() []string {
	paths, err := filepath.Glob(filepath.Join(f.options.Dir, "blobs", "*"))
	f.must(err)
	return paths
}

// spoilPack changes a letter of the message "spoilt", and nothing else.
func (f *fixture) spoilPack() {
	f.eventually("one pack is left, which is not to be packed again", func() bool {
		f.x.lock()
		defer f.x.unlock()
		return len(f.blobs()) == 1 && len(f.x.broker.SparsePacks(f.x.slack(false)/64)) == 0
	})
	path := strings.TrimSuffix(f.blobs()[0], shrink.Suffix)
	content, err := shrink.Open(nil, path)
	f.must(err)
	pack, err := io.ReadAll(content)
	f.must(err)
	f.must(content.Close())
	f.must(shrink.Write(nil, path, bytes.NewReader(bytes.Replace(pack, []byte("spoilt"), []byte("spoils"), 1))))
}

// churn passes 20 MiB through the journal, and waits for the space to come back.
func (f *fixture) churn() {
	f.t.Helper()
	for range 5 {
		f.send("busy", slices.Repeat([]string{strings.Repeat("x", 64<<10)}, 64)...)
		f.drain("busy")
	}
	f.eventually("the journal shrank", func() bool { return f.x.journal.Usage().Total < 3*f.options.Slack })
}

func TestForgottenAndDeadMessagesDoNotPinTheJournal(t *testing.T) {
	f := start(t, twoQueues)
	f.send("q", "dead", "forgotten")
	c := f.consume("q", 1)
	c.Reject("unreadable", f.take(c, 1)[0].Tag)
	f.churn()
	f.eventually("one pack is left", func() bool { return len(f.blobs()) == 1 })

	f.restart()
	f.equal(f.dead()[0].Reason, "unreadable")
	_, err := f.RetryDead(DeadFilter{Queue: "q"})
	f.must(err)
	f.equal(f.drain("q"), "[dead#2 forgotten#1]")
	f.eventually("the pack was deleted", func() bool { return len(f.blobs()) == 0 })
}

func TestSparsePackIsRewritten(t *testing.T) {
	f := start(t, twoQueues)
	f.send("q", append(slices.Repeat([]string{strings.Repeat("x", 1000)}, 200), "last")...)
	f.churn()
	c := f.consume("q", 200)
	for _, d := range f.take(c, 200) {
		c.Ack(d.Tag)
	}
	f.eventually("only a small pack is left", func() bool {
		paths := f.blobs()
		info, err := os.Stat(paths[0])
		return len(paths) == 1 && err == nil && info.Size() < 100
	})
	f.restart()
	f.equal(f.drain("q"), "[last#1]")
}

func TestDamagedMessageBecomesADeadLetter(t *testing.T) {
	f := start(t, twoQueues)
	f.send("q", "spoilt", "sound")
	f.churn()
	f.spoilPack()
	f.equal(f.drain("q"), "[sound#1]")
	if dead := f.dead(); len(dead) != 1 || !strings.Contains(dead[0].Reason, "checksum") {
		t.Fatalf("dead letters: %+v", dead)
	}
}

func TestLargeBodyLivesInABlobUntilItIsAcknowledged(t *testing.T) {
	f := start(t, twoQueues)
	body := bytes.Repeat([]byte("0123456789"), message.MaxInline/5)
	upload := func(content io.Reader) (Result, error) {
		messages := []message.Message{{File: &message.File{Name: "big"}}}
		return f.Upload(f.ctx, &Batch{Destination: "q", Sender: Sender{ID: "s"}, First: 1, Messages: messages}, content, int64(len(body)))
	}
	if _, err := upload(io.MultiReader(bytes.NewReader(body[:1000]), iotest.ErrReader(io.ErrClosedPipe))); !errors.Is(err, io.ErrClosedPipe) {
		t.Fatalf("a broken upload gave %v", err)
	}
	short, err := upload(bytes.NewReader(body[1:]))
	f.must(err)
	f.refused(short.Err, fault.Invalid)
	f.equal(f.blobs(), "[]")

	for _, repeat := range []bool{false, true} {
		result, err := upload(bytes.NewReader(body))
		f.must(errors.Join(err, result.Err))
		f.equal(result.Repeat, repeat)
	}
	f.must(os.WriteFile(filepath.Join(f.options.Dir, "blobs", "00000000000000ab"), []byte("left by a crash"), 0o600))
	f.churn()
	f.restart()
	f.equal(len(f.blobs()), 2) // the body, and the pack with its envelope

	c := f.consume("q", 1)
	d := f.take(c, 1)[0]
	content, err := c.Open(&d)
	f.must(err)
	got, err := io.ReadAll(content)
	f.must(errors.Join(err, content.Close()))
	f.equal(bytes.Equal(got, body) && d.Message.File.Size == int64(len(body)), true)
	c.Ack(d.Tag)
	f.eventually("the blobs were deleted", func() bool { return len(f.blobs()) == 0 })
}

func TestDataFolderIsLocked(t *testing.T) {
	f := start(t, twoQueues)
	if _, err := Open(f.options); err == nil || !strings.Contains(err.Error(), "another dxp") {
		t.Fatalf("a second Open gave %v", err)
	}
}

func TestDamagedPackDoesNotStopReclaiming(t *testing.T) {
	f := start(t, twoQueues)
	f.send("q", append(slices.Repeat([]string{strings.Repeat("x", 1000)}, 200), "spoilt")...)
	f.churn()
	f.spoilPack() // while the keeper still deletes the other packs
	f.x.stop()
	f.x.keeping.Wait()
	f.equal(len(f.drain("q")), 200)

	f.send("busy", slices.Repeat([]string{strings.Repeat("x", 64<<10)}, 64)...)
	f.drain("busy")
	f.refused(f.x.reclaim(f.ctx, false), fault.Damaged)
	f.equal(f.x.journal.Usage().Total < f.options.Slack, true)
}

func TestCloseReleasesAllWhoWaitForAJournalThatCannotWrite(t *testing.T) {
	f := start(t, twoQueues)
	x, stuck := f.x, f.Session
	x.journal.Append(nil, journal.Now, func(ops []byte) []byte { return append(ops, make([]byte, 3*journal.MaxAppend)...) })
	x.keeping.Go(func() { _ = x.checkpoint() })
	f.must(x.unwritten.Acquire(f.ctx, maxUnwritten))
	sent := make(chan error)
	go func() {
		_, err := stuck.Send(f.ctx, "q", &message.Message{})
		sent <- err
	}()
	f.equal(x.Close() != nil, true)
	f.open()
	f.refused(<-sent, fault.Unavailable)
}

func TestFullDiskRecoversWhileSubscriptionsShareABacklog(t *testing.T) {
	f := start(t, "topics: {t: {}}\nsubscriptions: {a: {topic: t}, b: {topic: t}, c: {topic: t}}")
	f.x.stop()
	f.x.keeping.Wait()
	const half = 32
	for range 2 {
		f.send("topic/t", slices.Repeat([]string{strings.Repeat("x", 64<<10)}, half)...)
		f.must(f.x.checkpoint())
	}
	for _, name := range []string{"a", "b", "c"} {
		c := f.consume(name, half)
		for _, d := range f.take(c, half) {
			c.Ack(d.Tag)
		}
		f.must(c.Flush(f.ctx))
	}
	f.must(f.x.reclaim(f.ctx, true))
	f.equal(f.x.journal.Usage().Total < 3<<20, true)
}
