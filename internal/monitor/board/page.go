package board

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/config"
)

const (
	defaultSlots = 24
	defaultLimit = 100
	// A standing looks back over this many slots.
	lookBack = 24
)

func (b *Board) configured() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.books)), func(name string) bool { return b.books[name].settings == nil })
}

// choose returns the book that a query is for, and fills in its name.
func (b *Board) choose(q *Query) (*book, error) {
	names := b.configured()
	if q.Expectation == "" && len(names) == 1 {
		q.Expectation = names[0]
	}
	switch {
	case len(names) == 0:
		return nil, fault.New(fault.NotFound, "nothing is expected yet: add an entry under expectations in the configuration")
	case q.Expectation == "":
		return nil, fault.New(fault.Invalid, "there are several expectations: name one of %.500s", strings.Join(names, ", "))
	case !slices.Contains(names, q.Expectation):
		return nil, fault.New(fault.NotFound, "there is no expectation %.200q: name one of %.500s", q.Expectation, strings.Join(names, ", "))
	case q.Slots < 0 || q.Slots > MaxSlots || q.Offset < 0 || q.Limit < 0:
		return nil, fault.New(fault.Invalid, "a page has from 1 to %d slots, and its offset and limit are not negative", MaxSlots)
	case !q.From.IsZero() && !q.Until.IsZero() && !q.From.Before(q.Until):
		return nil, fault.New(fault.Invalid, "the start of the time must be before its end")
	case !plausible(q.From) || !plausible(q.Until):
		return nil, fault.New(fault.Invalid, "the board shows the years from 1970 to 2999")
	}
	return b.books[q.Expectation], nil
}

func plausible(t time.Time) bool { return t.IsZero() || t.Year() >= 1970 && t.Year() < 3000 }

// seconds rounds up, since a slot is in a range only if it is not before the range's start.
func seconds(t time.Time) int64 { return t.Add(time.Second - 1).Unix() }

// stations returns those that match a pattern, and are expected now or were between two times.
func (bk *book) stations(pattern string, from, until int64) []*station {
	return slices.DeleteFunc(slices.Clone(bk.sorted), func(s *station) bool {
		then := slices.ContainsFunc(s.Spans, func(sp span) bool { return max(sp.From, from) < min(sp.Until, until) })
		return !then && !s.current() || pattern != "" && !config.Matches(pattern, s.Name)
	})
}

func (q Query) end(now time.Time) int64 {
	if q.Until.IsZero() {
		return now.Unix() + 1
	}
	return seconds(q.Until)
}

func (bk *book) slotsFor(q Query, now time.Time) []slot {
	until := q.end(now)
	if q.From.IsZero() {
		return bk.Eras.before(until, cmp.Or(q.Slots, defaultSlots))
	}
	return bk.Eras.between(seconds(q.From), until, cmp.Or(q.Slots, MaxSlots+1))
}

// A mark is a cell's state in a byte.
type mark uint8

const (
	exempt mark = iota
	notDue
	missing
	onTime
	late
	// uncounted is added to a cell that was filled though nobody expected it.
	uncounted = 8
)

func (m mark) state() State { return [...]State{Exempt, NotDue, Missing, OnTime, Late}[m&^uncounted] }

func (t *Tally) count(marks []mark) {
	var n [2 * uncounted]int
	for _, m := range marks {
		n[m]++
	}
	t.add(Tally{n[onTime], n[late], n[missing]})
}

func (t *Tally) add(more Tally) {
	t.OnTime, t.Late, t.Missing = t.OnTime+more.OnTime, t.Late+more.Late, t.Missing+more.Missing
}

// grid returns a row of marks for each station, and shows filled, if there is one, the cells behind them.
func (b *Board) grid(ctx context.Context, stations []*station, slots []slot, now time.Time, filled func(row, column int, c cell)) ([][]mark, error) {
	empty := make([]mark, len(slots))
	for i, s := range slots {
		if start, _ := s.era.dayOf(s.at); start < now.Add(-Keep).Unix() {
			empty[i] = exempt
		} else if empty[i] = notDue; s.deadline().Before(now) {
			empty[i] = missing
		}
	}
	rows := make([][]mark, len(stations))
	for i, s := range stations {
		rows[i] = slices.Clone(empty)
		if len(slots) > 0 && (!s.current() || s.Spans[len(s.Spans)-1].From > slots[0].at) {
			for column := range slots {
				if !s.expectedAt(slots[column].at) {
					rows[i][column] = exempt
				}
			}
		}
	}
	for first, end := 0, 0; first < len(slots); first = end {
		e := slots[first].era
		start, next := e.dayOf(slots[first].at)
		for end < len(slots) && slots[end].era == e && slots[end].at < next {
			end++
		}
		d, err := b.openDay(ctx, e, start)
		if err != nil {
			return nil, err
		}
		for row, s := range stations {
			column := first
			for _, c := range d.of(s) {
				for column < end && slots[column].at < c.slot {
					column++
				}
				if column == end || slots[column].at != c.slot {
					continue
				}
				if rows[row][column] = markOf(c, rows[row][column]); filled != nil {
					filled(row, column, c)
				}
			}
		}
	}
	return rows, nil
}

func markOf(c cell, empty mark) mark {
	m := onTime
	if c.late {
		m = late
	}
	if empty == exempt {
		m |= uncounted
	}
	return m
}

// pageOf returns the part of a list that a query asks for.
func pageOf[T any](all []T, q Query, columns int) ([]T, error) {
	all = all[min(q.Offset, len(all)):]
	all = all[:min(cmp.Or(q.Limit, defaultLimit), len(all))]
	if len(all)*columns > MaxCells {
		return nil, fault.New(fault.TooLarge, "a page is limited to %d cells: ask for fewer stations or a shorter time, or export it as CSV", MaxCells)
	}
	return all, nil
}

// Page returns a page of the board as it is at a time.
func (b *Board) Page(ctx context.Context, q Query, now time.Time) (*Page, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	bk, err := b.choose(&q)
	if err != nil {
		return nil, err
	}
	slots := bk.slotsFor(q, now)
	if len(slots) > MaxSlots {
		return nil, fault.New(fault.TooLarge, "that time has more than the %d slots of a page: shorten it, ask for rates, or export it as CSV", MaxSlots)
	}
	page := &Page{Expectation: q.Expectation, Zone: bk.Eras.present().Zone, Slots: []time.Time{}, Rows: []Row{}}
	stations, err := b.matching(ctx, bk, q, slots, now, &page.Total)
	if page.Stations = len(stations); err == nil {
		stations, err = pageOf(stations, q, len(slots))
	}
	if err != nil {
		return nil, err
	}
	for _, s := range slots {
		page.Slots = append(page.Slots, s.time())
	}
	page.Rows, err = b.rows(ctx, stations, slots, now)
	return page, err
}

// matching returns the stations of a query, and adds up their cells.
func (b *Board) matching(ctx context.Context, bk *book, q Query, slots []slot, now time.Time, total *Tally) (chosen []*station, err error) {
	var from, until int64
	if len(slots) > 0 {
		from, until = slots[0].at, slots[len(slots)-1].at+1
	}
	stations := bk.stations(q.Station, from, until)
	marks, err := b.grid(ctx, stations, slots, now, nil)
	for i, row := range marks {
		var t Tally
		if t.count(row); !q.Trouble || t.Late+t.Missing > 0 {
			chosen = append(chosen, stations[i])
			total.add(t)
		}
	}
	return chosen, err
}

func (b *Board) rows(ctx context.Context, stations []*station, slots []slot, now time.Time) ([]Row, error) {
	rows := make([]Row, len(stations))
	for i, s := range stations {
		rows[i] = Row{Station: s.Name, Cells: make([]Cell, len(slots))}
	}
	marks, err := b.grid(ctx, stations, slots, now, func(row, column int, c cell) {
		if !c.id.IsZero() {
			rows[row].Cells[column] = Cell{ID: c.id, At: c.at.Time().Truncate(time.Millisecond)}
		}
	})
	for i, row := range marks {
		rows[i].Tally.count(row)
		for column, m := range row {
			rows[i].Cells[column].State = m.state()
		}
	}
	return rows, err
}

// Standings says for each expectation who is late or missing at a time. The lists must not be changed.
func (b *Board) Standings(ctx context.Context, now time.Time) ([]Standing, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := []Standing{}
	for _, name := range b.configured() {
		bk := b.books[name]
		if due := bk.Eras.lastDue(now); bk.standing == nil || bk.standingAt != due.at {
			standing, err := b.stand(ctx, bk, due, now)
			if err != nil {
				return nil, err
			}
			standing.Expectation, bk.standing, bk.standingAt = name, standing, due.at
		}
		all = append(all, *bk.standing)
	}
	return all, nil
}

func (b *Board) stand(ctx context.Context, bk *book, due slot, now time.Time) (*Standing, error) {
	stations := bk.stations("", 0, 0)
	standing := &Standing{Queue: bk.settings.QueueName(), Stations: len(stations), Behind: []Behind{}}
	if due.at < bk.Eras[0].From {
		return standing, nil
	}
	standing.Slot, standing.Deadline = due.time(), due.deadline()
	slots := bk.Eras.before(due.at+1, lookBack)
	marks, err := b.grid(ctx, stations, slots, now, nil)
	for i, row := range marks {
		last := row[lookBack-1]
		if standing.Tally.count(row[lookBack-1:]); last != late && last != missing {
			continue
		}
		first := lookBack - 1
		for first > 0 && row[first-1] == last {
			first--
		}
		standing.Behind = append(standing.Behind, Behind{stations[i].Name, last.state(), slots[first].time(), lookBack - first})
	}
	return standing, err
}
