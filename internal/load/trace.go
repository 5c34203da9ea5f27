package load

import (
	"context"
	"slices"

	"dxp/internal/convert"
	"dxp/internal/exchange"
	"dxp/internal/trace"
	"dxp/message"
)

// sighting is what the trace is told of a file's rows.
type sighting struct {
	times trace.Times
	dated bool
	// These are for a file that was loaded before, and so has no counts.
	rows, rejects int64
}

// timeColumn returns the position of the column that says when a row is from, or -1. A time goes
// before a date, and one in the key before the others.
func (s *session) timeColumn() int {
	columns := s.converter.Columns()
	for _, wanted := range []convert.Type{convert.Time, convert.Date} {
		for _, position := range s.target.key {
			if columns[position].Type == wanted {
				return position
			}
		}
	}
	for _, wanted := range []convert.Type{convert.Time, convert.Date} {
		if position := slices.IndexFunc(columns, func(c convert.Column) bool { return c.Type == wanted }); position >= 0 {
			return position
		}
	}
	return -1
}

// sight notes the times in records that have their whole key.
func (s *session) sight(f *file, records []convert.Record) {
	position := s.timeColumn()
	if position < 0 {
		return
	}
	f.seen.dated = s.converter.Columns()[position].Type == convert.Date
	for i := range records {
		values := records[i].Values
		if !values[position].Null && !slices.ContainsFunc(s.target.key, func(p int) bool { return values[p].Null }) {
			f.seen.times.Add(trace.Micros(values[position].Int))
		}
	}
}

// skim reads the files that the ledger had already, since a crash may have kept the trace from
// hearing of them. A piece cannot be read alone, and what cannot be read now is left out.
func (s *session) skim(ctx context.Context, files []*file) {
	for _, f := range files {
		if !f.loaded || f.isPiece() || f.damaged {
			continue
		}
		body, err := f.open()
		if err != nil {
			continue
		}
		fd := &feed{session: s}
		if converter, err := fd.converterFor(body); err == nil {
			reader := converter.Open(body, fd.origin(ctx, f))
			for batch, err := reader.Next(); err == nil && ctx.Err() == nil; batch, err = reader.Next() {
				s.sight(f, batch.Records)
				f.seen.rows, f.seen.rejects = f.seen.rows+int64(len(batch.Records)), f.seen.rejects+int64(len(batch.Rejects))
			}
			reader.Close()
		}
		_ = body.Close()
	}
}

func (f *file) event(table string) trace.Event {
	e := trace.Event{Kind: trace.Loaded, Detail: table, Rows: f.counts.good() + f.seen.rows, Rejects: f.counts.Rejected + f.seen.rejects, Dated: f.seen.dated}
	f.seen.times.Describe(&e)
	return e
}

// note tells the trace of the files that a load has put into its table.
func (r *reading) note(table string, files []*file) {
	for _, f := range files {
		if e := f.event(table); f.failure == "" && (!f.loaded || e.Rows > 0) {
			r.consumer.Note(&exchange.Delivery{Tag: f.tag, Message: *f.Message}, e)
		}
	}
}

// emptied returns the versions of a file that had rows, if its reload has left it none in any load.
func (f *file) emptied() (versions []message.ID) {
	takes := func(l *loader) bool { return l.Takes(f.about.Name) }
	if f.failure != "" || f.earlier == nil || !f.earlier.instead.IsZero() || f.counts.good() > 0 || slices.ContainsFunc(f.again.others, takes) {
		return nil
	}
	if f.earlier.counts.good() > 0 {
		versions = append(versions, f.ID)
	}
	for _, version := range f.earlier.covers {
		versions = append(versions, version.Message)
	}
	return versions
}

// noteReloaded is note for kept files. It leaves out those that were only looked up. The emptied
// ones come first, so that the others can fill the board's cells that they have had.
func (l *loader) noteReloaded(ctx context.Context, files []*file) error {
	return l.exchange.NoteKept(ctx, l.Queue, func(yield func(*message.Message, trace.Event) bool) {
		for _, f := range files {
			for _, id := range f.emptied() {
				version := *f.Message
				if version.ID = id; !yield(&version, trace.Event{Kind: trace.Loaded, Detail: l.Table, Emptied: true}) {
					return
				}
			}
		}
		for _, f := range files {
			if e := f.event(l.Table); f.failure == "" && e.Rows > 0 && !yield(f.Message, e) {
				return
			}
		}
	})
}
