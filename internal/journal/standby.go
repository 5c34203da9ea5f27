package journal

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"

	"dxp/fault"
	"dxp/internal/cluster"
)

const (
	// takeoverAfter is how long the journal must stand still before a standby takes over. It is
	// longer than a lease, so the old writer has stopped answering from memory by then.
	takeoverAfter = 1800 * time.Millisecond
	// stuckAfter replaces it while the writer says that it is there. That outlasts an election.
	stuckAfter = 15 * time.Second
	// giveWay is the head start of a member that is the better choice.
	giveWay = 200 * time.Millisecond

	followPause = 15 * time.Millisecond
	retryPause  = 50 * time.Millisecond
)

// ErrStartAgain says that a standby has lost its place, as when it has fallen behind a purge.
var ErrStartAgain = errors.New("the standby must read the journal again")

// standby is a member's state while it follows.
type standby struct {
	*Journal
	closing uint64    // of the checkpoint that was restored
	seeded  uint64    // the last record of the single node that the cluster started from
	moved   time.Time // when the last record came
	// invited says that the last record lets this member take over without the usual wait.
	invited, named bool
	marked, tried  time.Time
}

// standBy mirrors the journal into the machine, and returns once it has taken over.
func (j *Journal) standBy(ctx context.Context, single string) (err error) {
	if j.mark, err = openMark(filepath.Join(j.dir, "mark")); err != nil {
		return err
	}
	j.stand(false, false)
	conn, err := j.Member.Connect(ctx)
	if err != nil {
		return startAgain(ctx, err)
	}
	j.engine = &engine{}
	if err := j.engine.use(conn); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, conn.Close)()
	j.engine.patience = memberPatience
	s := &standby{Journal: j}
	if err = s.join(ctx, single); err == nil {
		err = s.follow(ctx)
	}
	if err != nil && (ctx.Err() != nil || conn.IsClosed()) {
		return startAgain(ctx, err)
	}
	return err
}

func startAgain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w: %w", ErrStartAgain, err)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func (s *standby) follow(ctx context.Context) (err error) {
	// A copy answers once it has nearly caught up with the others.
	for s.closing, err = s.restoreCheckpoint(); errors.Is(err, nats.ErrNoResponders) && s.checkpoint.Through == 0; s.closing, err = s.restoreCheckpoint() {
		if err := sleep(ctx, retryPause); err != nil {
			return err
		}
	}
	if err != nil {
		return s.explain(ctx, err, s.checkpoint.Through+1)
	}
	s.moved = time.Now()
	for next := s.checkpoint.Through + 1; ; {
		records, err := s.engine.poll(next, 4*readAhead)
		if err != nil {
			return s.explain(ctx, err, next)
		}
		for i := range records {
			if err := s.take(&records[i]); err != nil {
				return err
			}
		}
		next += uint64(len(records))
		if err := s.note(); err != nil {
			s.Log.Debug("cannot write the journal's mark", "error", err)
		}
		if len(records) > 0 {
			continue
		}
		if s.isDue() && s.tryTakeOver() {
			return nil
		}
		if err := sleep(ctx, followPause); err != nil {
			return err
		}
	}
}

// explain tells a record that the writer has purged from one that this member's copy has lost.
func (s *standby) explain(ctx context.Context, err error, seq uint64) error {
	switch code := fault.CodeOf(err); {
	case code == fault.Conflict:
		return err
	case code == fault.Damaged && s.Member.Log().First <= seq && !s.Member.ReportDamage(fmt.Sprint("record ", seq), err):
		return fmt.Errorf("%w, in the other members' copies too: restore a backup", err)
	}
	_ = sleep(ctx, retryPause) // startAgain sees to a context that has ended
	return startAgain(ctx, err)
}

func (s *standby) take(r *record) error {
	if err := s.decode(r); err != nil {
		return fmt.Errorf("%w: all members need the same --data-key", err)
	}
	successor := string(r.payload())
	s.named = r.kind == kindHandover && successor == s.Member.Name() || r.kind == kindFence && s.writer.owns(r)
	s.invited = s.named || r.kind == kindHandover && successor == ""
	s.moved = time.Now()
	return s.replayRecord(r, s.closing)
}

// note tells the other members, and the mark, how far this one has come.
func (s *standby) note() error {
	s.stand(false, true)
	if time.Since(s.marked) < markInterval || s.confirmed.seq < s.mark.Seq {
		return nil
	}
	s.marked = time.Now()
	return s.mark.advance(s.confirmed, false)
}

// isDue reports whether it is time to take over. That only succeeds at the very end of the log, so
// none of this is needed for safety, except for the wait that outlasts a lease.
func (s *standby) isDue() bool {
	own, wait := s.Member.Own(), takeoverAfter
	_, writerIsThere := s.Member.OtherActive()
	switch {
	case s.confirmed.seq < max(s.mark.Seq, s.seeded, s.Member.HighestMark()) || time.Since(s.tried) < retryPause:
		return false
	case s.named:
		return true
	case s.invited:
		wait = 0
	case writerIsThere:
		wait = stuckAfter
	}
	if own.Leads {
		wait += giveWay
	}
	if own.LowDisk {
		wait += 5 * giveWay
	}
	return time.Since(s.moved) >= wait
}

func (s *standby) tryTakeOver() bool {
	s.tried = time.Now()
	log := s.Member.Log()
	if floor := s.floor(s.machine.OldestRecord()); s.confirmed.seq > 0 && (log.First == 0 || log.Missing > 0 || log.First > floor) {
		if log.First == 0 || s.Member.ReportDamage("start", damaged("this member's copy lacks records from %d on", floor)) {
			return false
		}
	}
	if err := s.takeOver(); err != nil {
		s.Log.Debug("a takeover has failed", "error", err)
		return false
	}
	s.writer.group = nil // never completed, so never acknowledged
	s.trimExtents(log.First)
	s.stand(true, false)
	return true
}

// stand tells the other members of a cluster how this one stands.
func (j *Journal) stand(active, following bool) {
	if j.Member == nil {
		return
	}
	standing := cluster.Standing{Active: active, Following: following, Applied: j.last().seq, Epoch: j.writer.epoch}
	if standing.Mark = standing.Applied; !active && following || standing.Applied == 0 && j.mark != nil {
		standing.Mark = max(standing.Mark, j.mark.Seq)
	}
	j.Member.Stand(standing)
}
