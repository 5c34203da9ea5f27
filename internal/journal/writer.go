package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"dxp/fault"
)

const (
	// window is the most records that are ever unconfirmed. A takeover writes as many at once,
	// so that none of the old writer's can find the sequence that it expects.
	window = 3
	// linger is how long operations that are in no hurry wait for company.
	linger       = 2 * time.Millisecond
	restartPause = time.Second
	// emptyWeight is what a record without operations counts for, so that heartbeats are purged in good time.
	emptyWeight = 512
)

var (
	errStalled = errors.New("a write was not confirmed in time")
	// errStrayAnswer happens when the cluster's leader changes: the engine can then answer one append twice.
	errStrayAnswer = errors.New("the engine answered, although no write was waiting")
)

// writer is the state of the one goroutine that appends.
type writer struct {
	id          uint64 // tells our fences from another writer's
	epoch       uint64
	established bool
	head        position // the last record sent
	commits     uint64   // records confirmed, other than fences
	inFlight    []*pending
	group       []*pending // on disk, and waiting for the record that completes them
	scratch     []byte
	pausing     bool // it sends nothing more, so that the leader can change
	paused      time.Time
}

// write runs until the journal is closed, fenced or broken. A failed write only stalls it:
// nothing is applied until the engine has restarted and the same records are on disk.
func (j *Journal) write() error {
	if j.Member != nil {
		return j.writeAsMember()
	}
	err := j.writeUntilFailure()
	for mayRecover(err) {
		j.Log.Warn("a journal write failed; restarting its engine", "error", err)
		commits := j.writer.commits
		if err = j.restart(); err == nil {
			err = j.writeUntilFailure()
		}
		// A restart can succeed, and leave no more room for the record than there was.
		if j.writer.commits == commits && mayRecover(err) {
			select {
			case <-j.closing:
				return fmt.Errorf("the journal cannot write: %w", err)
			case <-time.After(restartPause):
			}
		}
	}
	return err
}

// mayRecover is false for our own verdicts, and for a device error: after one, the page cache
// can show data that the disk does not have.
func mayRecover(err error) bool {
	_, verdict := errors.AsType[*fault.Error](err)
	return !verdict && !strings.Contains(err.Error(), "input/output error")
}

func (j *Journal) writeUntilFailure() error {
	w, e := &j.writer, j.engine
	watchdog := time.NewTicker(engineTimeout)
	defer watchdog.Stop()
	var beats <-chan time.Time
	if j.Member != nil {
		watchdog.Reset(memberPatience)
		beat := time.NewTicker(beatInterval)
		defer beat.Stop()
		beats = beat.C
	}
	var (
		lingered <-chan time.Time
		closing  = j.closing
		hurry    bool
		awaited  uint64 // the oldest unconfirmed record at the watchdog's last tick
	)
	for {
		lingering, err := j.fillWindow(hurry || closing == nil)
		if err != nil {
			return err
		}
		switch {
		case w.pausing && len(w.inFlight) == 0:
			return errPaused
		case !lingering && closing == nil && len(w.inFlight) == 0:
			return ErrClosed
		case !lingering:
			lingered, hurry = nil, false
		case lingered == nil:
			lingered = time.After(linger)
		}

		select {
		case <-j.intake.wake:
		case <-lingered:
			hurry = true
		case <-closing:
			closing = nil
		case err := <-e.trouble:
			return err
		case <-beats:
			if err := j.beat(); err != nil {
				return err
			}
		case <-watchdog.C:
			if len(w.inFlight) > 0 && len(e.acks) > 0 { // this goroutine was the slow one
				continue
			}
			if len(w.inFlight) > 0 {
				if awaited == w.inFlight[0].seq {
					return errStalled
				}
				awaited = w.inFlight[0].seq
			}
		case ack := <-e.acks:
			if len(w.inFlight) == 0 {
				return errStrayAnswer
			}
			stored := w.inFlight[0]
			if err := e.confirm(ack, stored.seq); err != nil {
				return err
			}
			w.inFlight = append(w.inFlight[:0], w.inFlight[1:]...)
			// The disk starts on the next record while this one is applied.
			_, sendErr := j.fillWindow(hurry)
			if err := errors.Join(j.commit(stored), sendErr); err != nil {
				return err
			}
		}
	}
}

func (j *Journal) fillWindow(hurry bool) (lingering bool, err error) {
	w := &j.writer
	for len(w.inFlight) < window && !w.pausing {
		next, lingering := j.intake.take(len(w.inFlight) == 0, hurry)
		if next == nil {
			return lingering, nil
		}
		w.inFlight = append(w.inFlight, next)
		if err := j.send(next); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (j *Journal) send(p *pending) error {
	j.encode(&p.record)
	p.seal(j.writer.head, j.writer.epoch)
	j.writer.head, p.sent = p.position, time.Now()
	return j.engine.append(&p.record)
}

func (j *Journal) commit(p *pending) error {
	j.writer.commits++
	j.unwritten.Add(-int64(len(p.payload())))
	j.advance(&p.record)
	j.extendLease(p.sent)
	if !p.hasOps() {
		p.written(p.seq)
		return nil
	}
	j.cache.put(p.seq, p.payload())
	if err := j.apply(p); err != nil {
		return fault.New(fault.Internal, "apply record %d: %v", p.seq, err)
	}
	return nil
}

// apply gives the machine a record of operations, once the last of its group is on disk.
func (j *Journal) apply(p *pending) error {
	w := &j.writer
	if w.group = append(w.group, p); p.kind == kindMoreOps {
		return nil
	}
	for _, member := range w.group {
		if err := j.machine.Apply(member.seq, member.payload(), member.parts); err != nil {
			return err
		}
	}
	clear(w.group)
	w.group = w.group[:0]
	return nil
}

// advance notes that r is on disk.
func (j *Journal) advance(r *record) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.confirmed = r.position
	size := r.size()
	if len(r.payload()) == 0 {
		size = emptyWeight
	}
	j.extents.add(r.seq, size)
	if r.hasOps() {
		j.checkpoint.behind += int64(size)
	}
}

// fence is the payload of a fence: the writer's id, and whether it has written before. A new
// writer will not complete a group that it finds open; one that only restarts its engine will.
func (w *writer) fence() []byte {
	payload := binary.LittleEndian.AppendUint64(nil, w.id)
	if w.established {
		return append(payload, 1)
	}
	return append(payload, 0)
}

func isNewWriter(fence *record) bool { return bytes.HasSuffix(fence.payload(), []byte{0}) }

// takeOver begins a new epoch after the last confirmed record.
func (j *Journal) takeOver() error {
	w := &j.writer
	head, began := j.last(), time.Now()
	fences := make([]record, window)
	for i := range fences {
		fences[i] = newRecord(kindFence, w.fence())
		fences[i].seal(head, w.epoch+1)
		head = fences[i].position
	}
	if err := j.engine.appendAtomically(fences); err != nil {
		return err
	}
	for i := range fences {
		j.advance(&fences[i])
	}
	w.epoch, w.head, w.established = w.epoch+1, head, true
	j.extendLease(began)
	return nil
}

func (w *writer) owns(fence *record) bool { return binary.LittleEndian.Uint64(fence.payload()) == w.id }

// restart gives the journal a fresh engine, as one that has failed a write takes no more. It
// learns which unconfirmed records were stored after all, and sends the others again.
func (j *Journal) restart() error {
	j.releaseBallast()
	if err := j.replaceEngine(); err != nil {
		return err
	}
	state, err := j.engine.state()
	if err != nil {
		return err
	}
	if confirmed := j.last().seq; state.LastSeq < confirmed {
		return shortTail(state.LastSeq, confirmed)
	}
	if err := j.scan(j.last().seq+1, state.LastSeq, j.findUnconfirmed); err != nil {
		return err
	}
	return j.sendAgain()
}

// findUnconfirmed takes a record that is stored although no answer said so.
func (j *Journal) findUnconfirmed(r *record) error {
	switch w := &j.writer; {
	case len(w.inFlight) > 0 && w.inFlight[0].position == r.position:
		stored := w.inFlight[0]
		w.inFlight = w.inFlight[1:]
		return j.commit(stored)
	case r.kind == kindFence && w.owns(r):
		j.advance(r)
		w.epoch = r.epoch
		return nil
	default:
		return errFenced
	}
}

// sendAgain fences the unconfirmed records off, and writes them anew.
func (j *Journal) sendAgain() error {
	err := j.takeOver()
	for i := 0; err == nil && i < len(j.writer.inFlight); i++ {
		err = j.send(j.writer.inFlight[i])
	}
	return err
}

func (j *Journal) replaceEngine() error {
	j.engineMu.Lock()
	defer j.engineMu.Unlock()
	if j.engine != nil {
		j.engine.stop()
		j.engine = nil
	}
	e, err := startEngine(j.dir, j.Log)
	if err != nil {
		return err
	}
	if e.stream == nil {
		e.stop()
		return errors.New("the engine did not find the journal")
	}
	j.engine = e
	return nil
}
