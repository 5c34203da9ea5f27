package board

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"dxp/internal/config"
	"dxp/internal/monitor/nametime"
	"dxp/internal/monitor/shelf"
	"dxp/internal/schedule"
	"dxp/message"
)

// Board has a book for each expectation. One goroutine changes it, and any may ask.
type Board struct {
	files *shelf.Shelf

	mu      sync.Mutex
	books   map[string]*book
	byQueue map[string][]*book // of the expectations that are in the configuration
	cache   map[piece][]byte
	cached  int

	saved                       Saved
	indexChanged, recentChanged bool
	recentCells                 int
}

// book is all that is known of one expectation. It stays when that leaves the configuration.
type book struct {
	Eras     calendar   `json:"eras"`
	Stations []*station `json:"stations"` // by number

	byName      map[string]*station
	sorted      []*station
	withdrawing []*station // those that have withdrawn files

	// These are from the configuration. Without it, settings is nil.
	settings *config.Expectation
	home     string // the node on which its queue lives
	loaded   bool
	layout   *nametime.Layout
	nameZone *time.Location

	found      slot // the slot that was last looked up, and the next one
	foundEnd   int64
	standing   *Standing // until a cell is filled, or another slot falls due
	standingAt int64
}

type station struct {
	Name string `json:"name"`
	// Spans are when it was expected. The last one ends never if it still is.
	Spans []span `json:"spans"`

	number int
	// filled are the slots of its last file. One that grows is loaded again and again, with all its old rows.
	filled   []span
	filledAt time.Time
	// withdrawn are the files whose cells no longer count, although sheets may still have them.
	withdrawn map[message.ID]bool
}

type span struct {
	From  int64 `json:"from"`
	Until int64 `json:"until"`
}

func (s *station) expectedAt(slot int64) bool { return spanAt(s.Spans, slot) >= 0 }

func (s *station) current() bool { return len(s.Spans) > 0 && s.Spans[len(s.Spans)-1].Until == never }

// spanAt returns the index of the span in which a time lies, or -1.
func spanAt(spans []span, at int64) int {
	return slices.IndexFunc(spans, func(s span) bool { return s.From <= at && at < s.Until })
}

// Configure makes the document's expectations the ones that count from now on. It reports whether
// that has changed what Save stores.
func (b *Board) Configure(doc *config.Document, now time.Time) (changed bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	at := seconds(now)
	b.byQueue = map[string][]*book{}
	for name, bk := range b.books {
		if _, kept := doc.Expectations[name]; !kept {
			bk.settings, changed = nil, bk.expect(nil, at) || changed
		}
	}
	for name, e := range doc.Expectations {
		bk := cmp.Or(b.books[name], &book{})
		if t := (timing{e.Schedule, cmp.Or(e.Zone, "UTC"), time.Duration(e.Within)}); len(bk.Eras) == 0 || bk.Eras.present().timing != t {
			next := &era{timing: t, From: at, Sheets: map[int64]*sheet{}}
			if err := next.open(); err != nil {
				return changed, err
			}
			if len(bk.Eras) > 0 {
				next.From = max(at, bk.Eras.present().From) // the clock may have been put back
			}
			bk.Eras, changed = append(bk.Eras, next), true
		}
		if err := bk.configure(doc, e); err != nil {
			return changed, err
		}
		b.books[name], changed = bk, bk.expect(doc.StationsOf(e), at) || changed
		b.byQueue[e.QueueName()] = append(b.byQueue[e.QueueName()], bk)
	}
	b.indexChanged = b.indexChanged || changed
	return changed, nil
}

func (bk *book) configure(doc *config.Document, e config.Expectation) (err error) {
	bk.settings, bk.home, bk.loaded, bk.standing, bk.foundEnd = &e, doc.HomeOf(e.QueueName()), false, nil, bk.found.at
	for _, load := range doc.Loads {
		bk.loaded = bk.loaded || load.Queue == e.QueueName()
	}
	if bk.layout, err = nametime.Compile(e.NameTime); err == nil {
		bk.nameZone, err = schedule.Zone(cmp.Or(e.NameZone, e.Zone))
	}
	return err
}

// expect makes names, which are in order, the stations that are expected from a time on.
func (bk *book) expect(names []string, at int64) (changed bool) {
	for _, name := range names {
		if bk.byName[name] == nil {
			bk.Stations = append(bk.Stations, &station{Name: name})
		}
	}
	bk.index()
	for _, s := range bk.Stations {
		_, wanted := slices.BinarySearch(names, s.Name)
		last := len(s.Spans) - 1
		switch {
		case wanted == s.current():
			continue
		case !wanted:
			s.Spans[last].Until = max(at, s.Spans[last].From)
		case last >= 0 && s.Spans[last].Until >= at:
			s.Spans[last].Until = never
		default:
			s.Spans = append(s.Spans, span{at, never})
		}
		changed = true
	}
	return changed
}

func (bk *book) index() {
	bk.byName = make(map[string]*station, len(bk.Stations))
	for i, s := range bk.Stations {
		s.number, s.filled, bk.byName[s.Name] = i, nil, s
	}
	bk.sorted = slices.SortedFunc(slices.Values(bk.Stations), func(a, b *station) int { return strings.Compare(a.Name, b.Name) })
}
