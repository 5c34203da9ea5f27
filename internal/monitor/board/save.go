package board

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"dxp/internal/monitor/shelf"
)

const (
	// Keep is how long the board remembers, which is more than 13 months and the present one.
	Keep = 430 * day
	// keepMessages is how long it remembers which message filled a cell, which is nearly all of its size.
	keepMessages = 92 * day

	// Recent cells are saved together, until there are so many or they are spread over so many
	// days of one expectation. Only then are the sheets, which are much larger, written again.
	maxRecentCells = 16_000
	maxRecentDays  = 8
)

// Saved names the files from which a board is opened.
type Saved struct {
	Index  savedFile `json:"index,omitzero"`
	Recent savedFile `json:"recent,omitzero"`
}

type savedFile struct {
	Name string       `json:"name"`
	At   shelf.Extent `json:"at"`
}

// recentDay is the recent cells of one day, as they are saved.
type recentDay struct {
	Book string         `json:"book"`
	Era  int            `json:"era"`
	Day  int64          `json:"day"`
	Rows map[int][]byte `json:"rows"`
}

// Open returns the board as it was saved. No expectation counts until Configure.
func Open(ctx context.Context, files *shelf.Shelf, saved Saved) (*Board, error) {
	b := &Board{files: files, saved: saved, books: map[string]*book{}, cache: map[piece][]byte{}}
	var recent []recentDay
	for file, into := range map[*savedFile]any{&saved.Index: &b.books, &saved.Recent: &recent} {
		if file.Name == "" {
			continue
		}
		text, err := files.Read(ctx, file.Name, file.At, nil)
		if text != nil {
			err = json.Unmarshal(text, into)
		}
		if err != nil {
			return nil, fmt.Errorf("read the arrival board: %w", err)
		}
	}
	for _, bk := range b.books {
		bk.index()
		for _, e := range bk.Eras {
			if err := e.open(); err != nil {
				return nil, err
			}
		}
	}
	for _, r := range recent {
		if bk := b.books[r.Book]; bk != nil { // unless the index is lost
			rows := map[int][]cell{}
			for number, row := range r.Rows {
				rows[number] = readRow(nil, r.Day, row)
				b.recentCells += len(rows[number])
			}
			bk.Eras[r.Era].recent[r.Day] = rows
		}
	}
	return b, nil
}

// Full reports whether so much is only in memory that it is time to Save.
func (b *Board) Full() bool { return b.recentCells >= maxRecentCells }

// Save writes what has changed, and forgets what is too old.
func (b *Board) Save(ctx context.Context, now time.Time) (Saved, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var recent []recentDay
	cells := 0
	for name, bk := range b.books {
		if err := b.tend(ctx, bk, now); err != nil {
			return b.saved, err
		}
		if bk.settings == nil && !slices.ContainsFunc(bk.Eras, func(e *era) bool { return len(e.Sheets)+len(e.recent) > 0 }) {
			delete(b.books, name)
			b.indexChanged = true
		}
		for i, e := range bk.Eras {
			for start, stations := range e.recent {
				r := recentDay{name, i, start, make(map[int][]byte, len(stations))}
				for number, row := range stations {
					r.Rows[number], cells = appendRow(nil, start, row), cells+len(row)
				}
				recent = append(recent, r)
			}
		}
	}
	b.recentCells = cells
	if err := b.write(ctx, &b.indexChanged, b.books, &b.saved.Index); err != nil {
		return b.saved, err
	}
	err := b.write(ctx, &b.recentChanged, recent, &b.saved.Recent)
	return b.saved, err
}

// tend writes, thins and drops the sheets of a book as they are due.
func (b *Board) tend(ctx context.Context, bk *book, now time.Time) error {
	if err := b.eraseWithdrawn(ctx, bk); err != nil {
		return err
	}
	forgetBefore, thinBefore := now.Add(-Keep).Unix(), now.Add(-keepMessages).Unix()
	for _, e := range bk.Eras {
		var days []int64
		if b.Full() || len(e.recent) > maxRecentDays || e != bk.Eras.present() || bk.settings == nil {
			days = slices.Collect(maps.Keys(e.recent))
		}
		for start, s := range e.Sheets {
			if start < forgetBefore {
				delete(e.Sheets, start)
				b.indexChanged = true
			} else if start < thinBefore && !s.Thin && !slices.Contains(days, start) {
				days = append(days, start)
			}
		}
		for _, start := range days {
			if err := b.writeSheet(ctx, bk, e, start, start < thinBefore); err != nil {
				return err
			}
		}
		maps.DeleteFunc(e.counts, func(times [2]int64, _ int) bool { return times[0] < forgetBefore })
	}
	return nil
}

func (b *Board) write(ctx context.Context, changed *bool, value any, to *savedFile) error {
	if !*changed {
		return nil
	}
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	content, at := shelf.Pack(nil, text)
	name, err := b.files.Put(ctx, content)
	if err == nil {
		*to, *changed = savedFile{name, at}, false
	}
	return err
}

// Files returns those that the board needs.
func (b *Board) Files() (names []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	names = slices.DeleteFunc([]string{b.saved.Index.Name, b.saved.Recent.Name}, func(name string) bool { return name == "" })
	for _, bk := range b.books {
		for _, e := range bk.Eras {
			for _, s := range e.Sheets {
				names = append(names, s.File)
			}
		}
	}
	return names
}
