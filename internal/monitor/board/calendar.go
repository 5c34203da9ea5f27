package board

import (
	"math"
	"slices"
	"time"

	"dxp/internal/schedule"
)

// Times here are whole seconds since 1970.
const (
	never = math.MaxInt64
	// longestGap is more than any schedule leaves between two slots: 29 February may take eight years.
	longestGap = 9 * 366 * 24 * time.Hour
)

// timing is what gives an expectation its slots.
type timing struct {
	Schedule string        `json:"schedule"`
	Zone     string        `json:"zone"`
	Within   time.Duration `json:"within"`
}

// era is the time during which an expectation had one timing, so that a change leaves the past as
// it was. The first also stands for all that came before it.
type era struct {
	timing
	From   int64            `json:"from"`
	Sheets map[int64]*sheet `json:"sheets"` // by the start of their day

	schedule *schedule.Schedule
	recent   map[int64]map[int][]cell // by day and station: what no sheet has yet
	counts   map[[2]int64]int         // of the slots between two times
}

func (e *era) open() (err error) {
	e.recent, e.counts = map[int64]map[int][]cell{}, map[[2]int64]int{}
	e.schedule, err = schedule.Parse(e.Schedule, e.Zone)
	return err
}

func (e *era) local(at int64) time.Time { return time.Unix(at, 0).In(e.schedule.Zone()) }

// dayStart returns the first moment of a date, even where the clocks skip its midnight.
func dayStart(year int, month time.Month, day int, zone *time.Location) time.Time {
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if start.Hour() > 12 {
		_, start = start.ZoneBounds()
	}
	return start
}

// dayOf returns the start of a moment's day, and that of the next.
func (e *era) dayOf(at int64) (start, end int64) {
	year, month, day := e.local(at).Date()
	zone := e.schedule.Zone()
	return dayStart(year, month, day, zone).Unix(), max(dayStart(year, month, day+1, zone).Unix(), at+1)
}

// count returns how many slots lie from one time up to another.
func (e *era) count(from, until int64, remember bool) int {
	n, known := e.counts[[2]int64{from, until}]
	if known {
		return n
	}
	for at := e.schedule.Next(e.local(from - 1)); at.Unix() < until; at = e.schedule.Next(at) {
		n++
	}
	if remember {
		e.counts[[2]int64{from, until}] = n
	}
	return n
}

// slot is a moment for which data is expected.
type slot struct {
	at  int64
	era *era
}

func (s slot) time() time.Time     { return time.Unix(s.at, 0).UTC() }
func (s slot) deadline() time.Time { return s.time().Add(s.era.Within) }

// calendar is an expectation's eras, oldest first.
type calendar []*era

// eraAt also returns when that era starts and ends.
func (c calendar) eraAt(at int64) (e *era, from, until int64) {
	from, until = math.MinInt64, never
	i := len(c) - 1
	for ; i > 0 && c[i].From > at; i-- {
		until = c[i].From
	}
	if i > 0 {
		from = c[i].From
	}
	return c[i], from, until
}

func (c calendar) present() *era { return c[len(c)-1] }

// slotAt returns the last slot that is not after a time.
func (c calendar) slotAt(at int64) slot {
	e, from, _ := c.eraAt(at)
	last, found := e.schedule.Missed(e.local(at).Add(-longestGap), e.local(at))
	if (!found || last.Unix() < from) && e != c[0] {
		return c.slotAt(from - 1)
	}
	return slot{last.Unix(), e}
}

// slotAfter returns the first slot that is after a time.
func (c calendar) slotAfter(at int64) slot {
	e, _, until := c.eraAt(at + 1)
	if next := e.schedule.Next(e.local(at)).Unix(); next < until {
		return slot{next, e}
	}
	return c.slotAfter(until - 1)
}

// between returns the slots from one time up to another, but no more than limit.
func (c calendar) between(from, until int64, limit int) (slots []slot) {
	for s := c.slotAfter(from - 1); s.at < until && len(slots) < limit; s = c.slotAfter(s.at) {
		slots = append(slots, s)
	}
	return slots
}

// before returns the last count slots before a time, in order.
func (c calendar) before(until int64, count int) []slot {
	slots := make([]slot, count)
	for i := range slices.Backward(slots) {
		slots[i] = c.slotAt(until - 1)
		until = slots[i].at
	}
	return slots
}

// lastDue returns the last slot whose deadline has passed.
func (c calendar) lastDue(now time.Time) slot {
	due := slot{at: math.MinInt64}
	for _, e := range c {
		_, _, until := c.eraAt(e.From)
		if s := c.slotAt(min(now.Add(-e.Within-1).Unix(), until-1)); s.at > due.at && s.deadline().Before(now) {
			due = s
		}
	}
	return due
}

// part is as much of a day as lies in one era.
type part struct {
	era         *era
	day         int64
	from, until int64
}

func (c calendar) parts(from, until int64) (parts []part) {
	for from < until {
		e, _, eraEnd := c.eraAt(from)
		day, dayEnd := e.dayOf(from)
		parts = append(parts, part{e, day, from, min(until, dayEnd, eraEnd)})
		from = min(dayEnd, eraEnd)
	}
	return parts
}
