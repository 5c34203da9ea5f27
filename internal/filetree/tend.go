package filetree

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/message"
)

const (
	// tendGap lets the files that settle one after another share a round, and a write.
	tendGap = 50 * time.Millisecond
	// tendInterval is how soon a change of the settings, or of the free space, is noticed.
	tendInterval = time.Minute
	retryPause   = 5 * time.Second

	// Content leaves its record for a pack after packAge, or once its account has packSize of it.
	packAge  = 10 * time.Second
	packSize = 2 << 20

	// headroom is the free space, beyond the node's reserve, below which no copy of a sent file is kept.
	headroom = 256 << 20
)

// watch sees to it that an entry that has changed is looked at in time.
func (a *account) watch(e *entry) {
	switch now := a.x.Now(); {
	case a.inline >= packSize:
		a.tendBy(now)
	case len(e.inline) > 0:
		a.tendBy(now.Add(packAge))
	}
	if deadline := deadlineOf(e, a.settings()); !deadline.IsZero() {
		a.tendBy(deadline)
	}
}

func (a *account) tendBy(deadline time.Time) {
	now := a.x.Now()
	wait := min(max(deadline.Sub(now), tendGap), tendInterval)
	if at := time.Now().Add(wait); a.alarmAt.IsZero() || at.Before(a.alarmAt) {
		a.alarmAt = at
		a.alarm.Reset(wait)
	}
}

// deadlineOf returns when an entry is to be sent or to expire, or zero for never.
func deadlineOf(e *entry, settings config.Files) time.Time {
	switch {
	case e.state == folder || e.writer != nil:
		return time.Time{}
	case e.state == settling:
		return e.due
	case e.state == sent || e.state == followed:
		return e.written.Add(settings.VisibleTime())
	case placeOf(e.path).area == config.SendFolder:
		return e.written.Add(settings.AbandonTime())
	}
	return time.Time{}
}

// tend does an account's chores.
func (a *account) tend() {
	a.tending.RLock()
	defer a.tending.RUnlock()
	a.chore.Lock()
	defer a.chore.Unlock()
	if a.life.Err() != nil {
		return
	}
	err := errors.Join(a.dropOrphaned(), a.meetDeadlines(), a.giveWay(), a.pack(), a.storeTimes(a.life))
	if err != nil && a.life.Err() == nil {
		a.log.Warn("cannot tidy an account's files; trying again", "app", a.name, "error", err)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.tendBy(a.x.Now().Add(retryPause))
	}
}

func (a *account) meetDeadlines() (err error) {
	a.mu.Lock()
	now, settings := a.x.Now(), a.settings()
	var due []*entry
	var next time.Time
	for e := range a.all() {
		switch deadline := deadlineOf(e, settings); {
		case deadline.IsZero():
		case !deadline.After(now):
			due = append(due, e)
		case next.IsZero() || deadline.Before(next):
			next = deadline
		}
	}
	if a.alarmAt = (time.Time{}); !next.IsZero() {
		a.tendBy(next)
	}
	slices.SortFunc(due, func(x, y *entry) int { return x.written.Compare(y.written) })
	var waits []func() error
	for _, e := range due {
		if wait := a.meetDeadline(e); wait != nil {
			waits = append(waits, wait)
		}
	}
	a.mu.Unlock()
	for _, wait := range waits {
		err = cmp.Or(wait(), err)
	}
	return err
}

// meetDeadline sends a file or removes it. Each has a change of its own, so that a queue that
// refuses holds up no other.
func (a *account) meetDeadline(e *entry) (wait func() error) {
	c := a.begin(a.x.As(a.name))
	if r := c.flush(e); e.state == settling {
		c.put(e, e.path, r)
	} else {
		c.drop(e)
	}
	name, why := e.path, e.whyUnsent()
	abandoned := e.state == incomplete || e.state == stored
	wait, err := c.start(a.life)
	switch {
	case err == nil && abandoned:
		a.log.Warn("an abandoned upload has expired", "app", a.name, "path", name, "why", why)
	case err != nil && a.life.Err() == nil:
		if e.refusal == "" {
			a.log.Warn("cannot send an upload; it is kept, and tried again", "app", a.name, "path", name, "error", err)
		}
		e.refusal, e.due = err.Error(), a.x.Now().Add(retryPause)
		a.tendBy(e.due)
	}
	return wait
}

// giveWay removes large copies of sent files when all copies take more of the disk than is left
// free, and small ones too when hardly any is.
func (a *account) giveWay() error {
	switch {
	case a.x.Room(headroom+a.copies.Load()) == nil:
		return nil
	case a.x.Room(headroom) == nil:
		return a.shed(maxEntries, message.MaxInline+1)
	}
	return a.shed(maxEntries, 0)
}

// shed removes up to count copies of some size or more before their time, oldest first.
func (a *account) shed(count int, size int64) error {
	a.mu.Lock()
	return a.commit(a.life, a.x.As(a.name), func(c *change) error {
		var copies []*entry
		for e := range a.all() {
			if e.state == sent && e.writer == nil && e.size >= size {
				copies = append(copies, e)
			}
		}
		slices.SortFunc(copies, func(x, y *entry) int { return x.written.Compare(y.written) })
		for _, e := range copies[:min(count, len(copies))] {
			c.drop(e)
		}
		return nil
	})
}

// makeRoom frees the disk of copies of sent files if it is short of space.
func (t *Tree) makeRoom() {
	if t.x.Room(headroom+t.copies.Load()) == nil {
		return
	}
	for _, a := range t.allAccounts() {
		_ = a.giveWay() // the write that needs the room says if there is none
	}
}

// admit refuses one more entry if the account has too many, even without its oldest copies.
func (a *account) admit(at place) error {
	full := func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.entries >= maxEntries && a.find(at.path) == nil
	}
	if !full() {
		return nil
	}
	if err := a.shed(maxEntries/10, 0); err != nil || !full() {
		return err
	}
	return fault.New(fault.TooLarge, "%s has %d files and folders, which is the limit: delete some", a.name, maxEntries)
}

// move is an entry whose content is going to a pack.
type move struct {
	entry   *entry
	version int
	content
}

// pack moves small content out of memory, and out of packs that are mostly garbage. Many files
// share one sync, and no client waits for it.
func (a *account) pack() error {
	moves := a.chooseMoves()
	if len(moves) == 0 {
		return nil
	}
	defer func() {
		for _, m := range moves {
			a.store.release(m.content)
		}
	}()
	pack := &draft{store: a.store, small: packSize}
	defer pack.close()
	offsets, sums := make([]int64, len(moves)), make([][]byte, len(moves))
	for i, m := range moves {
		offsets[i] = pack.size
		from, err := a.store.open(m.content)
		if err != nil {
			return err
		}
		sum := sha256.New()
		_, err = io.CopyBuffer(io.MultiWriter(pack, sum), from, make([]byte, m.size))
		if sums[i] = m.sum; m.sum == nil { // damage moves along, and still shows
			sums[i] = sum.Sum(nil)
		}
		if err = errors.Join(err, from.Close()); err != nil {
			return err
		}
	}
	if err := pack.spill(); err != nil {
		return err
	}
	packed, sync, err := pack.snapshot()
	if err == nil {
		err = sync()
	}
	if err != nil {
		return err
	}
	a.mu.Lock()
	return a.commit(a.life, a.x.As(a.name), func(c *change) error {
		for i, m := range moves {
			if e := m.entry; e.version == m.version && e.writer == nil {
				r := e.record
				r.content = content{size: m.size, number: pack.number, offset: offsets[i], packSize: pack.size, sum: sums[i], extents: packed.extents}
				c.put(e, e.path, r)
			}
		}
		return nil
	})
}

// chooseMoves retains the content that it returns.
func (a *account) chooseMoves() (moves []move) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now, pressed := a.x.Now(), a.inline >= packSize
	live := map[uint64]int64{}
	for e := range a.all() {
		if e.packSize > 0 {
			live[e.number] += e.size
		}
		pressed = pressed || len(e.inline) > 0 && now.Sub(e.written) >= packAge
	}
	if !pressed && a.inline > 0 {
		a.tendBy(now.Add(packAge))
	}
	var size int64
	for e := range a.all() {
		sparse := e.state != sent && 2*live[e.number] < e.packSize // copies soon go by themselves
		if e.writer != nil || !sparse && (!pressed || len(e.inline) == 0) {
			continue
		}
		if size += e.size; size > maxInline {
			a.tendBy(now)
			break
		}
		a.store.retain(e.content)
		moves = append(moves, move{e, e.version, e.content})
	}
	return moves
}
