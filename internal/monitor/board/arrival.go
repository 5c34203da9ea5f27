package board

import (
	"time"

	"dxp/internal/config"
	"dxp/internal/trace"
	"dxp/message"
)

const (
	day = 24 * time.Hour
	// A file fills no slot that is further ahead of its arrival than this, except for the next one,
	// and none from further before the expectation was made.
	maxAhead  = day
	maxBefore = 7 * day
	// maxFilled is the most slots that one file fills.
	maxFilled = 100_000
)

// Observe takes any event of the trace, and fills or empties the cells that it is for.
func (b *Board) Observe(node string, incarnation message.Incarnation, e *trace.Event) {
	if e.Kind != trace.Accepted && (e.Kind != trace.Loaded || e.Rows == 0 && !e.Emptied) {
		return
	}
	for _, bk := range b.byQueue[e.Queue] {
		s := bk.byName[e.App]
		// A gateway's word counts only for the queues that live there.
		if s == nil || bk.loaded != (e.Kind == trace.Loaded) || node != bk.home && node != config.Hub || !bk.settings.Takes(e.Name) {
			continue
		}
		id := e.Origin
		if id.IsZero() {
			id = message.ID{Node: incarnation, Seq: e.Seq}
		}
		if b.mu.Lock(); e.Emptied {
			b.withdraw(bk, s, id)
		} else {
			b.fill(bk, s, bk.slotsOf(e, s), cell{id: id, at: e.At})
		}
		b.mu.Unlock()
	}
}

func (b *Board) fill(bk *book, s *station, slots []slot, c cell) {
	for _, sl := range slots {
		c.slot, c.late = sl.at, c.at.Time().After(sl.deadline())
		start, _ := sl.era.dayOf(sl.at)
		if sl.era.recent[start] == nil {
			sl.era.recent[start] = map[int][]cell{}
		}
		recent, added := sl.era.recent[start], false
		if recent[s.number], added = fill(recent[s.number], c); added {
			b.recentCells++
		}
		b.recentChanged, bk.standing = true, nil
	}
}

// slotAt is the calendar's, for times that are mostly close together. It also returns the next slot's time.
func (bk *book) slotAt(at int64) (slot, int64) {
	if at < bk.found.at || at >= bk.foundEnd {
		if bk.found = bk.Eras.slotAfter(at - 1); bk.found.at != at { // looking back takes longer
			bk.found = bk.Eras.slotAt(at)
		}
		bk.foundEnd = bk.Eras.slotAfter(at).at
	}
	return bk.found, bk.foundEnd
}

// finder works out the slots of one file.
type finder struct {
	*book
	arrived     time.Time
	from, until int64  // the times that can fill a slot
	known       []span // the slots that are filled already
	slots       []slot
	spans       []span // all the file's slots
}

// slotsOf returns the slots that an event fills, less some that are known to be filled.
func (bk *book) slotsOf(e *trace.Event, s *station) []slot {
	now := e.At.Time()
	f := finder{book: bk, arrived: now}
	if e.Kind == trace.Loaded {
		f.arrived = trace.Micros(min(int64(e.Seq), int64(e.At))).Time() // a sequence is the time of acceptance
	}
	f.arrived = f.arrived.Add(time.Duration(bk.settings.Early))
	_, next := bk.slotAt(now.Unix())
	f.from = max(bk.Eras[0].From-int64(maxBefore/time.Second), now.Add(-Keep).Unix())
	if f.until = max(now.Add(maxAhead).Unix(), next); !now.Before(s.filledAt) {
		f.known = s.filled
	}
	if by := bk.settings.By; by == config.ByArrival || (by == config.ByName || !f.byData(e)) && !f.byName(e.Name) {
		f.add(f.arrived.Unix(), f.arrived.Unix())
	}
	s.filled, s.filledAt = f.spans, now
	return f.slots
}

func (f *finder) byData(e *trace.Event) bool {
	if e.From == 0 && e.Until == 0 {
		return false
	}
	strides := e.Times
	if strides == nil && !e.Dated {
		f.add(f.shifted(e.From.Time()), f.shifted(e.Until.Time()))
		return true
	} else if strides == nil {
		const step = trace.Micros(day / time.Microsecond)
		first := max(e.From, e.Until-step*trace.Micros(2*Keep/day))
		strides = []trace.Stride{{First: first, Step: step, Count: int((e.Until-first)/step) + 1}}
	}
	for _, stride := range strides {
		for i := range stride.Count {
			if at := (stride.First + stride.Step*trace.Micros(i)).Time(); e.Dated {
				f.addDate(at)
			} else {
				f.add(f.shifted(at), f.shifted(at))
			}
		}
	}
	return true
}

func (f *finder) byName(name string) bool {
	if name == "" {
		return false
	}
	at, dated, found := f.layout.Find(name, f.nameZone)
	if found && dated {
		f.addDate(at)
	} else if found {
		f.add(f.shifted(at), f.shifted(at))
	}
	return found
}

func (f *finder) shifted(at time.Time) int64 { return at.Add(time.Duration(f.settings.Shift)).Unix() }

// addDate adds the slot of the arrival if that is on the date, as it is for the pieces of a day's
// log, and otherwise the date's first.
func (f *finder) addDate(date time.Time) {
	year, month, monthDay := date.Date()
	zone := f.Eras.present().schedule.Zone()
	start, end := f.shifted(dayStart(year, month, monthDay, zone)), f.shifted(dayStart(year, month, monthDay+1, zone))
	if end < f.from || start > f.until {
		return
	}
	at := start
	if s, _ := f.slotAt(f.arrived.Unix()); start <= s.at && s.at < end {
		at = s.at
	} else if first := f.Eras.slotAfter(start - 1); first.at < end {
		at = first.at
	}
	f.add(at, at)
}

// add adds the slots in which the times from one to another lie. Its calls come in order.
func (f *finder) add(from, last int64) {
	for at := max(from, f.from); at <= min(last, f.until) && len(f.slots) < maxFilled; {
		n := len(f.spans) - 1
		if n >= 0 && f.spans[n].From <= at && at < f.spans[n].Until {
			at = f.spans[n].Until
			continue
		}
		var taken span
		if i := spanAt(f.known, at); i >= 0 {
			taken = f.known[i]
		} else {
			s, next := f.slotAt(at)
			f.slots, taken = append(f.slots, s), span{s.at, next}
		}
		if n >= 0 && f.spans[n].Until == taken.From {
			f.spans[n].Until = taken.Until
		} else {
			f.spans = append(f.spans, taken)
		}
		at = taken.Until
	}
}
