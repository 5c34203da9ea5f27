package journal

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"dxp/fault"
)

// lines is a machine whose operations are lines of text.
type lines struct {
	mu      sync.Mutex
	text    []byte
	records []uint64
	oldest  uint64
}

func (m *lines) Restore(state []byte) error { m.text = state; return nil }
func (m *lines) OldestRecord() uint64       { return m.oldest }

func (m *lines) Apply(seq uint64, ops []byte, parts []Part) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.text, m.records = append(m.text, ops...), append(m.records, seq)
	for _, part := range parts {
		part.Ticket.(chan uint64) <- seq
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) (*Journal, *lines) {
	t.Helper()
	m := &lines{}
	j, err := Open(t.Context(), dir, m, Options{Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	return j, m
}

func start(j *Journal, urgency Urgency, text string) chan uint64 {
	done := make(chan uint64, 1)
	j.Append(done, urgency, func(ops []byte) []byte { return append(ops, text...) })
	return done
}

func write(j *Journal, text string) uint64 { return <-start(j, Now, text) }

// crash leaves the journal as a killed process would, and returns its folder.
func crash(t *testing.T, j *Journal) string {
	t.Helper()
	must(t, j.Close())
	mark, err := openMark(filepath.Join(j.dir, "mark"))
	must(t, err)
	must(t, errors.Join(mark.advance(j.confirmed, false), mark.file.Close()))
	index, _ := filepath.Glob(filepath.Join(j.dir, "jetstream/*/streams/journal/msgs/index.db"))
	must(t, os.Remove(index[0]))
	return j.dir
}

func spoil(t *testing.T, dir, text string) {
	t.Helper()
	for _, path := range blockFiles(dir) {
		block, err := os.ReadFile(path)
		must(t, err)
		if at := bytes.Index(block, []byte(text)); at >= 0 {
			block[at] ^= 0xff
			block[at+1] ^= 0xff
			must(t, os.WriteFile(path, block, 0o600))
			return
		}
	}
	t.Fatalf("no block holds %q", text)
}

func wantRefusal(t *testing.T, dir string, m *lines, code fault.Code, words string) {
	t.Helper()
	for range 2 { // a second try must not find the damage tidied away
		j, err := Open(t.Context(), dir, m, Options{Log: slog.New(slog.DiscardHandler)})
		if err == nil {
			_ = j.Close()
		}
		if fault.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
			t.Fatalf("Open = %v, want %s with %q", err, code, words)
		}
	}
}

func TestAppendsShareRecordsAndKeepTheirOrder(t *testing.T) {
	dir := t.TempDir()
	j, m := open(t, dir)
	var want string
	var last chan uint64
	for i := range 2000 {
		line := fmt.Sprintln(i)
		want, last = want+line, start(j, Now, line)
	}
	seq := <-last
	if string(m.text) != want || len(m.records) > 1000 {
		t.Fatalf("%d bytes in %d records, want %d bytes in far fewer records than appends", len(m.text), len(m.records), len(want))
	}
	must(t, j.Close())

	j, m = open(t, dir)
	defer func() { must(t, j.Close()) }()
	ops, err := j.Read(seq)
	must(t, err)
	if string(m.text) != want || !strings.HasSuffix(string(ops), "1999\n") {
		t.Fatalf("replayed %d bytes of %d; the last record is %q", len(m.text), len(want), ops)
	}
}

func TestOperationsInNoHurryAreWrittenAloneAndAtClose(t *testing.T) {
	dir := t.TempDir()
	j, _ := open(t, dir)
	<-start(j, Soon, "a")
	start(j, Soon, "b")
	must(t, j.Close())
	j, m := open(t, dir)
	must(t, j.Close())
	if string(m.text) != "ab" {
		t.Fatalf("replayed %q", m.text)
	}
}

func TestPurgeKeepsWhatRecoveryAndTheMachineNeed(t *testing.T) {
	dir := t.TempDir()
	j, _ := open(t, dir)
	var seqs []uint64
	for range 40 {
		seqs = append(seqs, write(j, strings.Repeat("x", fullRecord)))
	}
	must(t, j.Purge(0))
	if total := j.Usage().Total; total < 40*fullRecord {
		t.Fatalf("purged down to %d bytes without a checkpoint", total)
	}

	state := bytes.Repeat([]byte("state "), partSize/2)
	must(t, j.Checkpoint(seqs[39], state))
	write(j, "after")
	must(t, j.Purge(seqs[20]))
	if total := j.Usage().Total; total > 30*fullRecord {
		t.Fatalf("%d bytes are left", total)
	}
	j, m := open(t, crash(t, j))
	_, err := j.Read(seqs[20])
	must(t, err)
	if string(m.text) != string(state)+"after" {
		t.Fatalf("recovered %d bytes, want the state and what came after it", len(m.text))
	}

	must(t, j.Purge(0))
	if _, err := j.Read(seqs[39]); err == nil || j.Usage().Total > 2*fullRecord {
		t.Fatalf("the last record before the checkpoint is still there; %d bytes are left", j.Usage().Total)
	}
	must(t, j.Close())
	wantRefusal(t, dir, &lines{oldest: seqs[20]}, fault.Damaged, "are missing")
}

func TestAPurgeToTheStartOfABlockLeavesTheOthersAsTheyAre(t *testing.T) {
	j, _ := open(t, t.TempDir())
	var seqs []uint64
	for range 20 {
		seqs = append(seqs, write(j, strings.Repeat("x", fullRecord)))
	}
	if start := blockStart(j.dir, seqs[2]); start != seqs[2] {
		t.Errorf("in the oldest block, record %d became %d", seqs[2], start)
	}
	later := blockFiles(j.dir)[1:]
	before := contentOf(t, later)
	must(t, j.engine.purge(t.Context(), blockStart(j.dir, seqs[12])))
	if !slices.Equal(blockFiles(j.dir), later) || !bytes.Equal(contentOf(t, later), before) {
		t.Errorf("%v are left, or have changed", blockFiles(j.dir))
	}
	must(t, j.Close())
}

func TestUnfinishedCheckpointDoesNotCount(t *testing.T) {
	j, _ := open(t, t.TempDir())
	must(t, j.Checkpoint(write(j, "a"), []byte("A")))
	write(j, "b")
	_, err := j.writeOwn(kindPart, []byte("half a state"))
	must(t, err)
	write(j, "c")
	j, m := open(t, crash(t, j))
	must(t, j.Close())
	if string(m.text) != "Abc" {
		t.Fatalf("recovered %q", m.text)
	}
}

// A takeover of one record would let the old writer's second pipelined append through.
func TestTakeoverFencesEveryPipelinedAppend(t *testing.T) {
	old, m := open(t, t.TempDir())
	write(old, "kept")
	rival := &Journal{writer: writer{id: 1, epoch: old.writer.epoch}, confirmed: old.last()}
	conn, err := old.engine.server.Connect()
	must(t, err)
	rival.engine = &engine{}
	must(t, rival.engine.use(conn))
	defer rival.engine.conn.Close()
	must(t, rival.takeOver())

	var unanswered []chan uint64
	for range 2 * window {
		unanswered = append(unanswered, start(old, Now, strings.Repeat("x", fullRecord)))
	}
	if err := old.Err(); !errors.Is(err, errFenced) {
		t.Fatalf("the old writer stopped with %v", err)
	}
	must(t, old.engine.conn.Flush())
	// The new writer's next record finds its place, and is handled after all of the old one's.
	next := &pending{record: newRecord(kindOps, []byte("new"))}
	must(t, rival.send(next))
	must(t, checkAck(<-rival.engine.acks, next.seq))
	if string(m.text) != "kept" || slices.ContainsFunc(unanswered, func(c chan uint64) bool { return len(c) > 0 }) {
		t.Fatal("the old writer acknowledged something after the takeover")
	}
	if err := old.Close(); !errors.Is(err, errFenced) {
		t.Fatalf("Close = %v", err)
	}
}

func TestAnAnswerToNoWriteLosesNothing(t *testing.T) {
	j, m := open(t, t.TempDir())
	write(j, "before ")
	var acks chan *nats.Msg
	must(t, j.withEngine(func(e *engine) error { acks = e.acks; return nil }))
	// The last of these has room only once the writer has taken the first.
	for range cap(acks) + 1 {
		acks <- &nats.Msg{Data: []byte(`{"seq":1}`)}
	}
	write(j, "after")
	must(t, j.Close())
	if string(m.text) != "before after" {
		t.Fatalf("the journal holds %q", m.text)
	}
}

func TestEngineRestartLosesAndDoublesNothing(t *testing.T) {
	dir := t.TempDir()
	j, m := open(t, dir)
	var want string
	for round := range 5 {
		var last chan uint64
		for i := range 6 {
			line := fmt.Sprintln(round, i, strings.Repeat("x", worthPipelining))
			want, last = want+line, start(j, Now, line)
		}
		must(t, j.withEngine(func(e *engine) error {
			e.server.Logger().Fatalf("no space left on device")
			return nil
		}))
		<-last
	}
	must(t, j.Close())
	j, replayed := open(t, dir)
	must(t, j.Close())
	if string(m.text) != want || string(replayed.text) != want || j.writer.epoch < 4 {
		t.Fatalf("applied %d and replayed %d bytes of %d, in epoch %d", len(m.text), len(replayed.text), len(want), j.writer.epoch)
	}
}

func TestDeviceErrorStopsTheJournal(t *testing.T) {
	j, _ := open(t, t.TempDir())
	j.engine.server.Logger().Errorf("Critical write error: sync 1.blk: input/output error")
	if err := j.Err(); !strings.Contains(err.Error(), "input/output error") || j.Close() == nil {
		t.Fatalf("stopped with %v", err)
	}
}

func filled(t *testing.T) *Journal {
	j, _ := open(t, t.TempDir())
	for i := range 20 {
		write(j, fmt.Sprintf("record-%02d;", i))
	}
	return j
}

func TestDamageAfterACrashStopsTheStartAndKeepsTheEvidence(t *testing.T) {
	dir := crash(t, filled(t))
	spoil(t, dir, "record-10;")
	wantRefusal(t, dir, &lines{}, fault.Damaged, "evidence")
	kept, _ := filepath.Glob(filepath.Join(dir, "evidence", "*.blk"))
	if len(kept) == 0 {
		t.Fatal("no block was kept")
	}
	if block, _ := os.ReadFile(kept[0]); !bytes.Contains(block, []byte("record-19;")) {
		t.Fatal("the evidence lacks the sound records after the damage")
	}
}

func TestDamageAfterACleanStopIsNotSkipped(t *testing.T) {
	j := filled(t)
	must(t, j.Close())
	spoil(t, j.dir, "record-10;")
	wantRefusal(t, j.dir, &lines{}, fault.Damaged, "record")
}

func TestDamageBelowTheCheckpoint(t *testing.T) {
	j, _ := open(t, t.TempDir())
	needed := write(j, "needed;")
	write(j, "spoilt;")
	for range 10 { // into another block
		write(j, strings.Repeat("x", fullRecord))
	}
	must(t, j.Checkpoint(write(j, "."), nil))
	dir := crash(t, j)
	spoil(t, dir, "spoilt;")
	wantRefusal(t, dir, &lines{oldest: needed}, fault.Damaged, "missing")
}

func TestLostTailIsNoticed(t *testing.T) {
	dir := crash(t, filled(t))
	path := blockFiles(dir)[0]
	info, err := os.Stat(path)
	must(t, err)
	must(t, os.Truncate(path, info.Size()-5))
	wantRefusal(t, dir, &lines{}, fault.Damaged, "was acknowledged")
}

func TestTornUnacknowledgedWriteIsHarmless(t *testing.T) {
	dir := crash(t, filled(t))
	block, err := os.OpenFile(blockFiles(dir)[0], os.O_APPEND|os.O_WRONLY, 0)
	must(t, err)
	_, err = block.WriteString("\xff\x00\x00\x80 the first bytes of a long record")
	must(t, errors.Join(err, block.Close()))
	j, m := open(t, dir)
	must(t, j.Close())
	if _, err := os.Stat(filepath.Join(dir, "evidence")); len(m.records) != 20 || err == nil {
		t.Fatalf("%d records; evidence: %v", len(m.records), err)
	}
}

func TestSoundBlocksAreNotEvidence(t *testing.T) {
	j := filled(t)
	must(t, j.Checkpoint(j.last().seq, nil))
	must(t, j.Purge(0)) // which leaves tombstones
	dir := crash(t, j)
	must(t, keepEvidence(blockFiles(dir), filepath.Join(dir, "evidence")))
	if _, err := os.Stat(filepath.Join(dir, "evidence")); err == nil || len(blockFiles(dir)) == 0 {
		t.Fatal("a sound block was taken for a damaged one, or none was looked at")
	}
}

func TestNoJournalIsCreatedWhereOneShouldBe(t *testing.T) {
	j := filled(t)
	must(t, j.Close())
	meta, _ := filepath.Glob(filepath.Join(j.dir, "jetstream/*/streams/journal/meta.inf"))
	must(t, os.WriteFile(meta[0], []byte("{damaged"), 0o600))
	wantRefusal(t, j.dir, &lines{}, fault.Damaged, "missing or unreadable")
	must(t, os.RemoveAll(filepath.Join(j.dir, "jetstream")))
	wantRefusal(t, j.dir, &lines{}, fault.Damaged, "missing or unreadable")
}

func TestAnotherNodesStreamIsRefused(t *testing.T) {
	ours, theirs := filled(t), filled(t)
	must(t, errors.Join(ours.Close(), theirs.Close()))
	must(t, os.Rename(filepath.Join(ours.dir, "mark"), filepath.Join(theirs.dir, "mark")))
	wantRefusal(t, theirs.dir, &lines{}, fault.Damaged, "another node")
}

func TestNewerFormatIsRefused(t *testing.T) {
	j := filled(t)
	must(t, j.Close())
	mark, err := openMark(filepath.Join(j.dir, "mark"))
	must(t, err)
	mark.Version++
	must(t, errors.Join(mark.advance(j.confirmed, false), mark.file.Close()))
	wantRefusal(t, j.dir, &lines{}, fault.Conflict, "run a newer dxp")
}

func TestTornMarkFallsBackToItsOtherSlot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mark")
	mark, err := createMark(path, 7)
	must(t, err)
	must(t, errors.Join(mark.advance(position{seq: 5}, false), mark.advance(position{seq: 9}, false)))
	_, err = mark.file.WriteAt([]byte("torn"), int64(mark.Serial%2)*markSlot+12)
	must(t, errors.Join(err, mark.file.Close()))
	mark, err = openMark(path)
	must(t, errors.Join(err, mark.file.Close()))
	if mark.Seq != 5 || mark.Identity != 7 {
		t.Fatalf("read %+v", mark.mark)
	}
}

func TestRoomKeepsTheReserve(t *testing.T) {
	j, _ := open(t, t.TempDir())
	defer func() { must(t, j.Close()) }()
	must(t, j.Room(1))
	if err := j.Room(1 << 60); fault.CodeOf(err) != fault.Full {
		t.Fatalf("Room = %v", err)
	}
}

func TestGroupOfRecordsCountsOnlyOnceItIsComplete(t *testing.T) {
	j, m := open(t, t.TempDir())
	big := strings.Repeat("x", fullRecord)
	done := make(chan uint64, 1)
	j.Atomically(func() {
		start(j, Now, big)
		start(j, Now, big)
	}, done)
	<-done
	if len(m.records) != 3 {
		t.Fatalf("the group took %d records", len(m.records))
	}

	j.intake.setAtomic(true) // and the process dies before the group's end
	unanswered := start(j, Now, "lost"+big)
	dir := crash(t, j)
	for _, want := range []string{big + big, big + big + "next"} {
		j, m = open(t, dir)
		if string(m.text) != want || len(unanswered) > 0 {
			t.Fatalf("recovered %d bytes, want %d", len(m.text), len(want))
		}
		write(j, "next")
		must(t, j.Close())
	}
}

func TestCloseGivesUpOnARecordThatNoEngineTakes(t *testing.T) {
	j, _ := open(t, t.TempDir())
	limited := j.engine.stream.CachedInfo().Config
	limited.MaxMsgSize = 1000 // as on a disk that has room only for fences
	_, err := j.engine.js.UpdateStream(t.Context(), limited)
	must(t, err)
	start(j, Now, strings.Repeat("x", 2000))
	if err := j.Close(); err == nil || !strings.Contains(err.Error(), "cannot write") {
		t.Fatalf("Close = %v", err)
	}
}
