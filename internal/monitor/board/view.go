// Package board keeps the arrival board: for each expectation, station and slot, whether the data
// came and whether it came in time.
package board

import (
	"time"

	"dxp/message"
)

// State is what a cell shows.
type State string

// The states of a cell.
const (
	OnTime  State = "on_time"
	Late    State = "late"
	Missing State = "missing" // its deadline has passed
	NotDue  State = "not_due"
	// Exempt is an empty slot for which the station was not expected. Filled or not, such a slot counts in no rate.
	Exempt State = "exempt"
)

// Query asks for a page of one expectation's board.
type Query struct {
	// Expectation may be left out if there is only one.
	Expectation string
	// From and Until bound the slots, Until being left out. Without From, it is the last Slots
	// before Until, and without either the last Slots up to the present one.
	From, Until time.Time
	Slots       int // 24 by default, at most MaxSlots
	// Station is a name, in which * matches any run of characters.
	Station string
	// Trouble keeps only the stations with a late or missing cell among the slots.
	Trouble bool
	// Offset and Limit page the stations, which are in order of name. Limit is 100 by default.
	Offset, Limit int
}

// Limits on a Query.
const (
	MaxSlots = 1500
	MaxCells = 500_000
)

// Page is stations down the side and slots across.
type Page struct {
	Expectation string      `json:"expectation"`
	Zone        string      `json:"zone"`
	Slots       []time.Time `json:"slots"`
	Rows        []Row       `json:"rows"`
	// Stations and Total cover all that the query matches, not just this page.
	Stations int   `json:"stations"`
	Total    Tally `json:"total"`
}

// Row is one station, with a cell for each of the page's slots.
type Row struct {
	Station string `json:"station"`
	Cells   []Cell `json:"cells"`
	Tally   Tally  `json:"tally"`
}

// Cell is one station's slot. ID and At say which message first filled it, and when.
type Cell struct {
	State State      `json:"state"`
	ID    message.ID `json:"id,omitzero"`
	At    time.Time  `json:"at,omitzero"`
}

// Tally counts cells.
type Tally struct {
	OnTime  int `json:"on_time"`
	Late    int `json:"late"`
	Missing int `json:"missing"`
}

// Due returns how many cells count.
func (t Tally) Due() int { return t.OnTime + t.Late + t.Missing }

// Completeness returns the share of the cells that were filled, from 0 to 1. It is 1 if none counts.
func (t Tally) Completeness() float64 { return t.share(t.OnTime + t.Late) }

// Timeliness returns the share of the cells that were filled in time.
func (t Tally) Timeliness() float64 { return t.share(t.OnTime) }

func (t Tally) share(n int) float64 {
	if t.Due() == 0 {
		return 1
	}
	return float64(n) / float64(t.Due())
}

// Period is a day or a month, in the expectation's zone.
type Period string

// The periods.
const (
	Day   Period = "day"
	Month Period = "month"
)

// RatesQuery asks for tallies by period. Slots counts periods here: by default 14 days or 6 months.
type RatesQuery struct {
	Query
	By Period // Day by default
}

// Rates is stations down the side and periods across.
type Rates struct {
	Expectation string `json:"expectation"`
	Zone        string `json:"zone"`
	// Periods are written as 2026-03-01 or 2026-03.
	Periods []string  `json:"periods"`
	Rows    []RateRow `json:"rows"`
	// Stations and Totals cover all that the query matches, not just this page.
	Stations int     `json:"stations"`
	Totals   []Tally `json:"totals"`
}

// RateRow is one station, with a tally for each period.
type RateRow struct {
	Station string  `json:"station"`
	Tallies []Tally `json:"tallies"`
}

// Standing is how an expectation stands at the last slot whose deadline has passed.
type Standing struct {
	Expectation string `json:"expectation"`
	Queue       string `json:"queue"`
	Stations    int    `json:"stations"`
	// Slot and Deadline are zero until a first slot has fallen due.
	Slot     time.Time `json:"slot,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
	Tally    Tally     `json:"tally"`
	// Behind are the stations whose cell is late or missing, in order of name.
	Behind []Behind `json:"behind"`
}

// Behind is a station that is late or missing now.
type Behind struct {
	Station string `json:"station"`
	State   State  `json:"state"`
	// Since is the first of the Slots in a row that have this state, of the last 24.
	Since time.Time `json:"since"`
	Slots int       `json:"slots"`
}
