package board

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"dxp/internal/codec"
	"dxp/internal/monitor/shelf"
	"dxp/internal/trace"
	"dxp/message"
)

// maxCached bounds the bytes of sheets that stay in memory.
const maxCached = 16 << 20

// cell is a slot that a station has filled.
type cell struct {
	slot int64
	late bool
	id   message.ID // zero once its sheet is thin
	at   trace.Micros
}

// A row is a station's cells in order. Each is the step from the slot before with these flags, and
// then the message. Its time is kept to the millisecond.
const (
	isLate = 1 << iota
	hasMessage
	hasNode
	flagBits = iota
)

func appendRow(b []byte, day int64, cells []cell) []byte {
	var node message.Incarnation
	previous := day
	for _, c := range cells {
		head := uint64(c.slot-previous) << flagBits
		if previous = c.slot; c.late {
			head |= isLate
		}
		switch {
		case c.id.IsZero():
			b = codec.AppendUint(b, head)
			continue
		case c.id.Node != node:
			node = c.id.Node
			b = binary.BigEndian.AppendUint64(codec.AppendUint(b, head|hasMessage|hasNode), uint64(node))
		default:
			b = codec.AppendUint(b, head|hasMessage)
		}
		b = codec.AppendInt(codec.AppendInt(b, int64(c.id.Seq)-c.slot*1e6), int64(c.at)/1000-int64(c.id.Seq)/1000)
	}
	return b
}

// readRow appends a row's cells. The row has passed its checksum.
func readRow(cells []cell, day int64, row []byte) []cell {
	var node message.Incarnation
	for r := codec.NewReader(row); r.Len() > 0 && r.Err() == nil; {
		head := r.Uint()
		day += int64(head >> flagBits)
		c := cell{slot: day, late: head&isLate != 0}
		if head&hasNode != 0 {
			if raw := r.Fixed(8); raw != nil {
				node = message.Incarnation(binary.BigEndian.Uint64(raw))
			}
		}
		if head&hasMessage != 0 {
			c.id = message.ID{Node: node, Seq: uint64(c.slot*1e6 + r.Int())}
			c.at = trace.Micros((int64(c.id.Seq)/1000 + r.Int()) * 1000)
		}
		cells = append(cells, c)
	}
	return cells
}

// fill puts a cell in its place, unless that was filled earlier, and reports whether it was empty.
func fill(cells []cell, c cell) (_ []cell, added bool) {
	i, taken := slices.BinarySearchFunc(cells, c.slot, func(c cell, slot int64) int { return cmp.Compare(c.slot, slot) })
	if !taken {
		return slices.Insert(cells, i, c), true
	}
	if c.at < cells[i].at {
		cells[i] = c
	}
	return cells, false
}

// sheet is the file of one day. It has each station's counts, which is all that rates need, and each one's row.
type sheet struct {
	File   string       `json:"file"`
	Counts shelf.Extent `json:"counts"`
	Rows   shelf.Extent `json:"rows"`
	Thin   bool         `json:"thin,omitempty"` // it no longer says which message filled a cell
}

type piece struct {
	file string
	at   shelf.Extent
}

func (b *Board) read(ctx context.Context, p piece) (raw []byte, err error) {
	if raw = b.cache[p]; raw != nil {
		return raw, nil
	}
	raw, err = b.files.Read(ctx, p.file, p.at, nil)
	for other, held := range b.cache {
		if b.cached+cap(raw) <= maxCached {
			break
		}
		b.cached -= cap(held)
		delete(b.cache, other)
	}
	b.cache[p], b.cached = raw, b.cached+cap(raw)
	return raw, err
}

// dayCells is one day of an expectation, sheet and recent cells together.
type dayCells struct {
	day    int64
	rows   [][]byte
	recent map[int][]cell
	cells  []cell
}

func (b *Board) openDay(ctx context.Context, e *era, day int64) (*dayCells, error) {
	d := &dayCells{day: day, recent: e.recent[day]}
	if s := e.Sheets[day]; s != nil {
		raw, err := b.read(ctx, piece{s.File, s.Rows})
		if err != nil {
			return nil, err
		}
		for r := codec.NewReader(raw); r.Len() > 0 && r.Err() == nil; {
			d.rows = append(d.rows, r.Bytes())
		}
	}
	return d, nil
}

// saved returns the cells that the sheet has of a station, which are valid until the next call.
func (d *dayCells) saved(s *station) []cell {
	if d.cells = d.cells[:0]; s.number < len(d.rows) {
		d.cells = readRow(d.cells, d.day, d.rows[s.number])
	}
	return d.cells
}

// of is saved for the station's cells as they are now.
func (d *dayCells) of(s *station) []cell {
	if d.saved(s); s.withdrawn != nil {
		d.cells = slices.DeleteFunc(d.cells, s.hasWithdrawn)
	}
	for _, c := range d.recent[s.number] {
		d.cells, _ = fill(d.cells, c)
	}
	return d.cells
}

// tallyOf counts those of a station's cells that were expected of it.
func tallyOf(s *station, cells []cell, from, until int64) (t Tally) {
	for _, c := range cells {
		if from <= c.slot && c.slot < until && s.expectedAt(c.slot) {
			if c.late {
				t.Late++
			} else {
				t.OnTime++
			}
		}
	}
	return t
}

// readCounts fills in the counts of a sheet, which may be nil, by the stations' numbers.
func (b *Board) readCounts(ctx context.Context, s *sheet, counts []Tally) error {
	if clear(counts); s == nil {
		return nil
	}
	raw, err := b.read(ctx, piece{s.File, s.Counts})
	for i, r := 0, codec.NewReader(raw); r.Len() > 0 && i < len(counts); i++ {
		counts[i] = Tally{OnTime: int(r.Uint()), Late: int(r.Uint())}
	}
	return err
}

// writeSheet replaces a day's sheet with one that has its recent cells too.
func (b *Board) writeSheet(ctx context.Context, bk *book, e *era, day int64, thin bool) error {
	d, err := b.openDay(ctx, e, day)
	if err != nil {
		return err
	}
	var counts, rows, row []byte
	for _, s := range bk.Stations {
		cells := d.of(s)
		for i := 0; thin && i < len(cells); i++ {
			cells[i].id = message.ID{}
		}
		t := tallyOf(s, cells, day, never)
		counts = codec.AppendUint(codec.AppendUint(counts, uint64(t.OnTime)), uint64(t.Late))
		row = appendRow(row[:0], day, cells)
		rows = codec.AppendBytes(rows, row)
	}
	s := &sheet{Thin: thin}
	var content []byte
	content, s.Counts = shelf.Pack(content, counts)
	content, s.Rows = shelf.Pack(content, rows)
	if s.File, err = b.files.Put(ctx, content); err != nil {
		return err
	}
	e.Sheets[day], b.indexChanged, b.recentChanged = s, true, true
	delete(e.recent, day)
	return nil
}
