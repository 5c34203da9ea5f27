package portal

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"dxp/fault"
	"dxp/internal/monitor/board"
)

const maxSlotsShown = 96

func boardRoutes() []route {
	return []route{
		{"GET /board", view, showBoard},
		{"GET /board/csv", view, exportBoard},
		{"GET /board/new", administer, showNewExpectation},
		{"POST /board/new", administer, addExpectation},
	}
}

var cellTones = map[board.State]string{board.OnTime: "good", board.Late: "warn", board.Missing: "bad"}

type boardPage struct {
	Standings []board.Standing
	board.Standing
	Zone           string
	Total          board.Tally
	Stations       int
	Pager          pager
	Earlier, Later string

	Days  []heading
	Slots []string
	Rows  []boardRow
	Rates *board.Rates
}

// heading is a day, over its slots.
type heading struct {
	Text string
	Span int
}

type boardRow struct {
	Station string
	Cells   []cell
	Tally   board.Tally
}

type cell struct{ Class, Text, Link string }

// boardQuery reads the query, which the page and its export share.
func (v *visit) boardQuery() (page boardPage, q board.RatesQuery, zone *time.Location, err error) {
	if page.Standings, err = v.Monitor.Standings(v.ctx); err != nil || len(page.Standings) == 0 {
		return page, q, nil, err
	}
	q.Expectation = cmp.Or(v.Value("expectation"), page.Standings[0].Expectation)
	i := slices.IndexFunc(page.Standings, func(s board.Standing) bool { return s.Expectation == q.Expectation })
	if i < 0 {
		return page, q, nil, fault.New(fault.NotFound, "%s", v.t("There is no expectation %s.", q.Expectation))
	}
	page.Standing = page.Standings[i]
	first, err := v.Monitor.Board(v.ctx, board.Query{Expectation: q.Expectation, Slots: 1, Limit: 1})
	if err != nil {
		return page, q, nil, err
	}
	page.Zone, zone = first.Zone, first.Slots[0].Location()
	q.By, q.Trouble, q.Slots = board.Period(v.Value("by")), v.Value("trouble") != "", max(0, min(v.number("slots"), maxSlotsShown))
	q.Station, q.Offset, q.Limit = around(v.Value("station")), v.offset(), pageSize
	q.Until, err = v.moment("until", zone)
	return page, q, zone, err
}

func showBoard(v *visit) error {
	page, q, zone, err := v.boardQuery()
	switch {
	case err != nil || len(page.Standings) == 0:
	case q.By == "":
		err = v.fillSlots(&page, q.Query, zone)
	default:
		err = v.fillRates(&page, q)
	}
	if err != nil {
		return err
	}
	page.Pager = v.pager(page.Stations)
	return v.show("board", page)
}

func (v *visit) fillRates(page *boardPage, q board.RatesQuery) (err error) {
	if page.Rates, err = v.Monitor.Rates(v.ctx, q); err != nil {
		return err
	}
	page.Stations = page.Rates.Stations
	for _, t := range page.Rates.Totals {
		page.Total = sum(page.Total, t)
	}
	return nil
}

func (v *visit) fillSlots(page *boardPage, q board.Query, zone *time.Location) error {
	found, err := v.Monitor.Board(v.ctx, q)
	if err != nil || len(found.Slots) == 0 {
		return err
	}
	page.Total, page.Stations = found.Total, found.Stations
	for _, slot := range found.Slots {
		if day, n := slot.In(zone).Format("01-02"), len(page.Days); n > 0 && page.Days[n-1].Text == day {
			page.Days[n-1].Span++
		} else {
			page.Days = append(page.Days, heading{day, 1})
		}
		page.Slots = append(page.Slots, slot.In(zone).Format("15:04"))
	}
	page.Earlier = v.With("until", found.Slots[0].In(zone).Format(momentField))
	if !q.Until.IsZero() {
		page.Later = v.With("until", "")
		if later := q.Until.Add(q.Until.Sub(found.Slots[0])); later.Before(v.Exchange.Now()) {
			page.Later = v.With("until", later.In(zone).Format(momentField))
		}
	}
	names := map[board.State]string{
		board.OnTime: v.t("On time"), board.Late: v.t("Late"), board.Missing: v.t("Missing"), board.NotDue: v.t("Not yet due"), board.Exempt: v.t("Not expected"),
	}
	for _, row := range found.Rows {
		shown := boardRow{Station: row.Station, Tally: row.Tally}
		for i, c := range row.Cells {
			one := cell{Class: cmp.Or(cellTones[c.State], string(c.State)), Text: page.Slots[i] + " " + names[c.State]}
			if !c.ID.IsZero() {
				one.Text, one.Link = one.Text+" · "+c.At.In(zone).Format(time.DateTime), c.ID.String()
			}
			shown.Cells = append(shown.Cells, one)
		}
		page.Rows = append(page.Rows, shown)
	}
	return nil
}

func exportBoard(v *visit) error {
	_, q, _, err := v.boardQuery()
	csv := new(bytes.Buffer)
	if err == nil && q.By == "" {
		err = v.Monitor.BoardCSV(v.ctx, csv, q.Query)
	} else if err == nil {
		err = v.Monitor.RatesCSV(v.ctx, csv, q)
	}
	if err != nil {
		return err
	}
	v.download(q.Expectation+"-"+cmp.Or(string(q.By), "slots")+".csv", "text/csv; charset=utf-8")
	_, _ = csv.WriteTo(v.w) // the browser has gone
	return nil
}

// rateTone colours a share of 1.
func rateTone(share float64) string {
	switch {
	case share >= 0.99:
		return "good"
	case share >= 0.9:
		return "warn"
	}
	return "bad"
}
