package journal

import (
	"errors"
	"fmt"
	"time"

	"dxp/fault"
)

const (
	// beatInterval is how often the active member of a cluster writes, if only to show that it can.
	beatInterval = 250 * time.Millisecond
	leaseTime    = 1500 * time.Millisecond
	// memberPatience is how long a member waits for an answer that a change of leader may have lost.
	memberPatience = 750 * time.Millisecond
	// giveUpAfter is how long the active member tries to write before it makes way. It outlasts an election.
	giveUpAfter = 12 * time.Second
	// aloneAfter replaces it while it hears no other member.
	aloneAfter = 2 * time.Second
	// lagPatience is how long a read waits for the member's own copy to get a confirmed record.
	lagPatience = 5 * time.Second
)

var (
	errPaused = errors.New("the writer has paused")
	// origin makes a number of a reading of the monotonic clock.
	origin = time.Now()
	// unfenced lets a member that is cut off go on. Only the linker can set it, for the test that
	// shows that the judge of histories would notice.
	unfenced string
)

// Leased reports whether no other writer can have taken over, so that this one may answer from its
// memory. A standby waits longer than a lease after the last record, which was sent no later than that.
func (j *Journal) Leased() bool {
	return j.Member == nil || int64(time.Since(origin)) < j.lease.Load() || unfenced != ""
}

func (j *Journal) extendLease(sent time.Time) { j.lease.Store(int64(sent.Sub(origin) + leaseTime)) }

// HandOverTo names the member that is to take over once the journal is closed.
func (j *Journal) HandOverTo(member string) { j.successor.Store(&member) }

// writeAsMember is write in a cluster, where answers are lost whenever the leader changes.
func (j *Journal) writeAsMember() error {
	defer j.lease.Store(0)
	for {
		err := j.writeUntilFailure()
		if errors.Is(err, ErrClosed) {
			j.handOver()
			return err
		} else if _, own := errors.AsType[*fault.Error](err); own && !errors.Is(err, errFenced) {
			return err
		}
		if j.writer.pausing = false; errors.Is(err, errPaused) {
			j.Member.MoveLead()
		}
		j.Log.Debug("the journal's writer starts a new epoch", "why", err)
		if err := j.resume(); err != nil {
			return err
		}
	}
}

// beat shows the standbys that the writer is alive, and looks at how the cluster stands.
func (j *Journal) beat() error {
	w := &j.writer
	if active, found := j.Member.OtherActive(); found && active.Epoch > w.epoch || j.engine.conn.IsClosed() {
		return errFenced
	}
	j.stand(true, false)
	if len(w.inFlight) == 0 {
		j.Append(nil, Now, func(ops []byte) []byte { return ops })
	}
	if time.Since(w.paused) > time.Second && j.Member.ShouldMoveLead() {
		w.pausing, w.paused = true, time.Now()
	}
	return nil
}

// resume finds out what has become of the unconfirmed records, and goes on if nobody else has written.
func (j *Journal) resume() error {
	e := j.engine
	e.patience = memberPatience / 4
	for began := time.Now(); ; e.patience = min(2*e.patience, 2*memberPatience) {
		records, err := e.poll(j.last().seq+1, 4*readAhead)
		for i := range records {
			if err := j.findUnconfirmed(&records[i]); err != nil {
				return err
			}
		}
		if err == nil && len(records) == 0 {
			// This fails too while the member's own copy is behind, or there is no leader.
			if err = j.sendAgain(); err == nil {
				return nil
			}
		}
		patience := giveUpAfter
		select {
		case <-j.closing:
			patience = memberPatience
		default:
			if len(j.Member.Others()) == 0 {
				patience = aloneAfter
			}
		}
		active, found := j.Member.OtherActive()
		switch {
		case found && active.Epoch > j.writer.epoch, fault.CodeOf(err) == fault.Damaged: // another has written, and purged
			return errFenced
		case e.conn.IsClosed() || time.Since(began) > patience && unfenced == "":
			return fault.New(fault.Unavailable, "this member cannot reach a majority of the cluster")
		case err != nil:
			time.Sleep(followPause)
		}
	}
}

// handOver lets a standby take over at once. Without it, that only takes longer.
func (j *Journal) handOver() {
	j.lease.Store(0)
	var successor string
	if name := j.successor.Load(); name != nil {
		successor = *name
	}
	last := &pending{record: newRecord(kindHandover, []byte(successor))}
	if j.send(last) == nil {
		select {
		case <-j.engine.acks:
		case <-time.After(memberPatience):
		}
	}
}

// fetchConfirmed is fetch for a record that is known to be stored. In a cluster, this member's own
// copy may be behind, or may have lost what the others have.
func (j *Journal) fetchConfirmed(e *engine, seq uint64) ([]record, error) {
	if j.Member == nil {
		return e.fetch(seq, readAhead)
	}
	for began := time.Now(); ; time.Sleep(time.Millisecond) {
		records, err := e.poll(seq, readAhead)
		switch {
		case len(records) > 0:
			return records, nil
		case err == nil && time.Since(began) < lagPatience && j.life.Err() == nil:
			continue
		case fault.CodeOf(err) == fault.Damaged && j.Leased() && !j.Member.ReportDamage(fmt.Sprint("record ", seq), err):
			return nil, err
		}
		return nil, fault.New(fault.Unavailable, "this member cannot read record %d of the journal, so another must take over", seq)
	}
}
