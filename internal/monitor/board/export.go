package board

import (
	"context"
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"dxp/fault"
)

const (
	// An export takes the board for this many slots at a time, and never while it writes.
	exportSlots = 48
	maxExported = 200_000 // slots
)

// WriteCells writes a query's cells as CSV, slot by slot, with times in the expectation's zone.
func (b *Board) WriteCells(ctx context.Context, w io.Writer, q Query, now time.Time) error {
	slots, stations, err := b.toExport(ctx, q, now)
	if err != nil {
		return err
	}
	out := newTable(w, "slot", "station", "state", "arrived", "id")
	for some := range slices.Chunk(slots, exportSlots) {
		b.mu.Lock()
		rows, err := b.rows(ctx, stations, some, now)
		b.mu.Unlock()
		if err != nil {
			return err
		}
		for column, s := range some {
			at := s.era.local(s.at)
			text := at.Format(time.RFC3339)
			for _, row := range rows {
				c, arrived, id := row.Cells[column], "", ""
				if !c.ID.IsZero() {
					arrived, id = c.At.In(at.Location()).Format(time.RFC3339), c.ID.String()
				}
				if err := out.Write(text, asText(row.Station), string(c.State), arrived, id); err != nil {
					return err
				}
			}
		}
	}
	return out.Flush()
}

func (b *Board) toExport(ctx context.Context, q Query, now time.Time) (slots []slot, stations []*station, err error) {
	b.mu.Lock()
	bk, err := b.choose(&q)
	if err == nil {
		if slots = bk.slotsFor(q, now); len(slots) > MaxSlots {
			slots = bk.Eras.between(slots[0].at, q.end(now), maxExported+1)
		}
	}
	b.mu.Unlock()
	if len(slots) > maxExported {
		return nil, nil, fault.New(fault.TooLarge, "an export is limited to %d slots: shorten its time", maxExported)
	}
	chosen := map[*station]bool{}
	for some := range slices.Chunk(slots, MaxSlots) {
		b.mu.Lock()
		matching, err := b.matching(ctx, bk, q, some, now, &Tally{})
		for _, s := range matching {
			chosen[s] = true
		}
		stations = slices.DeleteFunc(slices.Clone(bk.sorted), func(s *station) bool { return !chosen[s] })
		if b.mu.Unlock(); err != nil {
			return nil, nil, err
		}
	}
	return slots, stations, err
}

// WriteRates writes a query's tallies as CSV, with the rates in percent.
func (b *Board) WriteRates(ctx context.Context, w io.Writer, q RatesQuery, now time.Time) error {
	rates, err := b.allRates(ctx, q, now)
	if err != nil {
		return err
	}
	percent := func(share float64) string { return strconv.FormatFloat(100*share, 'f', 2, 64) }
	out := newTable(w, "period", "station", "due", "on_time", "late", "missing", "completeness", "timeliness")
	for i, period := range rates.Periods {
		for _, row := range rates.Rows {
			t := row.Tallies[i]
			if t.Due() == 0 {
				continue
			}
			err := out.Write(period, asText(row.Station), strconv.Itoa(t.Due()), strconv.Itoa(t.OnTime), strconv.Itoa(t.Late), strconv.Itoa(t.Missing),
				percent(t.Completeness()), percent(t.Timeliness()))
			if err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

// table writes CSV that a spreadsheet opens as UTF-8.
type table struct{ csv *csv.Writer }

func newTable(w io.Writer, columns ...string) table {
	t := table{csv.NewWriter(w)}
	columns[0] = "\ufeff" + columns[0]
	_ = t.Write(columns...) // Flush reports a failure too
	return t
}

func (t table) Write(cells ...string) error { return t.csv.Write(cells) }

func (t table) Flush() error {
	t.csv.Flush()
	return t.csv.Error()
}

var (
	afterSemicolon   = strings.NewReplacer(";=", ";'=", ";+", ";'+", ";-", ";'-", ";@", ";'@")
	changedByReading = regexp.MustCompile(`^(0\d+|\d{12,}|\d+([-.eE%]\d*)+)$`)
)

// asText puts an apostrophe before a name that a spreadsheet would run as a formula, or change as it
// does 001, 1e5 and 3-1. Spreadsheets in some countries also start a new cell after a semicolon.
func asText(name string) string {
	name = afterSemicolon.Replace(name)
	if strings.IndexAny(name, "=+-@'＝＋－＠") == 0 || changedByReading.MatchString(name) {
		return "'" + name
	}
	return name
}
