package board

import (
	"cmp"
	"context"
	"time"

	"dxp/fault"
)

const (
	defaultDays   = 14
	defaultMonths = 6
)

// period is a day or a month.
type period struct {
	label       string
	from, until int64
}

// periodsFor returns those that overlap the query's time.
func (bk *book) periodsFor(q RatesQuery, now time.Time) (periods []period, err error) {
	zone, last := bk.Eras.present().schedule.Zone(), now
	if !q.Until.IsZero() {
		last = q.Until.Add(-1)
	}
	year, month, monthDay := cmp.Or(q.From, last).In(zone).Date()
	start, layout, count := func(i int) time.Time { return dayStart(year, month, monthDay+i, zone) }, time.DateOnly, defaultDays
	if q.By == Month {
		start, layout, count = func(i int) time.Time { return dayStart(year, month+time.Month(i), 1, zone) }, "2006-01", defaultMonths
	} else if q.By != Day && q.By != "" {
		return nil, fault.New(fault.Invalid, "rates are by day or by month, not by %.50q", q.By)
	}
	first, count := 1-cmp.Or(q.Slots, count), cmp.Or(q.Slots, count)
	if !q.From.IsZero() {
		first, count = 0, cmp.Or(q.Slots, MaxSlots)
	}
	for i := first; i < first+count && !start(i).After(last); i++ {
		periods = append(periods, period{start(i).Format(layout), start(i).Unix(), start(i + 1).Unix()})
	}
	return periods, nil
}

// Rates returns a page of tallies by period, as they are at a time.
func (b *Board) Rates(ctx context.Context, q RatesQuery, now time.Time) (*Rates, error) {
	rates, err := b.allRates(ctx, q, now)
	if err == nil {
		rates.Rows, err = pageOf(rates.Rows, q.Query, len(rates.Periods))
	}
	return rates, err
}

func (b *Board) allRates(ctx context.Context, q RatesQuery, now time.Time) (*Rates, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	bk, err := b.choose(&q.Query)
	if err != nil {
		return nil, err
	}
	periods, err := bk.periodsFor(q, now)
	if err != nil {
		return nil, err
	}
	rates := &Rates{Expectation: q.Expectation, Zone: bk.Eras.present().Zone, Periods: []string{}, Rows: []RateRow{}, Totals: make([]Tally, len(periods))}
	if len(periods) == 0 {
		return rates, nil
	}
	stations := bk.stations(q.Station, periods[0].from, periods[len(periods)-1].until)
	tallies := make([][]Tally, len(periods))
	counts := make([]Tally, len(bk.Stations))
	for i, p := range periods {
		rates.Periods, tallies[i] = append(rates.Periods, p.label), make([]Tally, len(stations))
		for _, part := range bk.Eras.parts(max(p.from, bk.Eras[0].From, now.Add(-Keep).Unix()), min(p.until, now.Add(longestGap).Unix())) {
			if err := b.tally(ctx, bk, part, stations, counts, tallies[i], now); err != nil {
				return nil, err
			}
		}
	}
	for row, s := range stations {
		r, trouble := RateRow{s.Name, make([]Tally, len(periods))}, 0
		for i := range periods {
			r.Tallies[i] = tallies[i][row]
			trouble += r.Tallies[i].Late + r.Tallies[i].Missing
		}
		if !q.Trouble || trouble > 0 {
			rates.Rows = append(rates.Rows, r)
			for i, t := range r.Tallies {
				rates.Totals[i].add(t)
			}
		}
	}
	rates.Stations = len(rates.Rows)
	return rates, nil
}

// tally adds a part of a day to each station's sum. For a whole day that is over, the sheet's counts will do.
func (b *Board) tally(ctx context.Context, bk *book, p part, stations []*station, counts, sums []Tally, now time.Time) (err error) {
	e := p.era
	dueUntil := min(p.until, now.Add(-e.Within-1).Unix()+1)
	if p.day < now.Add(-Keep).Unix() || dueUntil <= p.from && e.Sheets[p.day] == nil && e.recent[p.day] == nil {
		return nil
	}
	_, dayEnd := e.dayOf(p.from)
	var d *dayCells
	if dueUntil < dayEnd || e.recent[p.day] != nil || len(bk.withdrawing) > 0 || p.from > max(p.day, e.From) || p.from > p.day && e != bk.Eras[0] {
		d, err = b.openDay(ctx, e, p.day)
	} else {
		err = b.readCounts(ctx, e.Sheets[p.day], counts)
	}
	if err != nil {
		return err
	}
	var counted span // most stations have the same
	slots := 0
	for i, s := range stations {
		t, filled := counts[s.number], counts[s.number]
		if d != nil {
			cells := d.of(s)
			t, filled = tallyOf(s, cells, p.from, p.until), tallyOf(s, cells, p.from, dueUntil)
		}
		due := 0
		for _, sp := range s.Spans {
			if sp = (span{max(sp.From, p.from), min(sp.Until, dueUntil)}); sp.From >= sp.Until {
				continue
			} else if sp != counted {
				counted, slots = sp, e.count(sp.From, sp.Until, dueUntil == dayEnd)
			}
			due += slots
		}
		t.Missing = max(due-filled.Due(), 0)
		sums[i].add(t)
	}
	return nil
}
