package load

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"dxp/message"
)

// rerun is what the files of a reload's batch have in common.
type rerun struct {
	dryRun bool
	// fresh says that the ledger lacked these files, so that they load as if they had just come.
	fresh  bool
	report *ReloadReport
	others []*loader // the queue's other loads
}

// earlierRun is what a transaction knows of a file that it loads again.
type earlierRun struct {
	counts  Counts
	absent  bool        // from the ledger
	instead message.ID  // a later version that holds all of it, and stands for it
	own     *progress   // of a piece or a version
	covers  []*progress // the versions that it stands for
}

// errRehearsed rolls back the transaction of a dry run.
var errRehearsed = errors.New("a dry run commits nothing")

// removal is what a transaction has taken back.
type removal struct {
	totals
	rows int64
}

// takeBack removes all that earlier runs made of files, and returns those that are to be read.
// Each keeps its stamp, and so its age.
func (s *session) takeBack(ctx context.Context, files []*file) (_ []*file, removed removal, err error) {
	files = slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return f.verdict != "" })
	if len(files) == 0 {
		return nil, removed, nil
	} else if files[0].again.fresh {
		return s.takeBackUnrecorded(ctx, files)
	}
	if err := s.findEarlierRuns(ctx, files); err != nil {
		return nil, removed, err
	}
	files = slices.DeleteFunc(files, func(f *file) bool { return f.earlier.absent })
	if err := s.findOwnProgress(ctx, files); err != nil {
		return nil, removed, err
	}
	files = slices.DeleteFunc(files, func(f *file) bool { return !f.earlier.instead.IsZero() })
	if len(files) == 0 {
		return nil, removed, nil
	}
	var own, covered []int64
	for _, f := range files {
		own = append(own, f.stamp)
		for _, version := range f.earlier.covers {
			covered = append(covered, version.Stamp)
		}
	}
	all, ofFiles := slices.Concat(own, covered), " WHERE "+s.conn.In(fileColumn, "$1")
	var c Counts
	err = s.conn.Query(ctx, "SELECT inserted, replaced, duplicates, superseded, rejected FROM dxp_files"+ofFiles, []any{all}, c.fields(), func() { removed.add(c) })
	if err == nil {
		removed.files, err = s.conn.Exec(ctx, "DELETE FROM dxp_files"+ofFiles, own)
	}
	if err == nil && len(covered) > 0 {
		_, err = s.conn.Exec(ctx, "UPDATE dxp_files SET inserted = 0, replaced = 0, duplicates = 0, superseded = 0, rejected = 0"+ofFiles, covered)
	}
	if err == nil {
		removed.rows, err = s.erase(ctx, all)
	}
	return files, removed, err
}

// takeBackUnrecorded covers a file whose ledger row an operator has deleted: it gets the same stamp again.
func (s *session) takeBackUnrecorded(ctx context.Context, files []*file) (_ []*file, removed removal, err error) {
	if files, err = s.admit(ctx, files); err != nil {
		return nil, removed, err
	}
	alone := slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return f.source != nil })
	if len(alone) > 0 {
		removed.rows, err = s.erase(ctx, mapped(alone, func(f *file) int64 { return f.stamp }))
	}
	return files, removed, err
}

func (s *session) erase(ctx context.Context, stamps []int64) (rows int64, err error) {
	ofFiles := " WHERE " + s.conn.In(fileColumn, "$1")
	if _, err := s.conn.Exec(ctx, "DELETE FROM dxp_rejects"+ofFiles, stamps); err != nil {
		return 0, err
	}
	return s.conn.Exec(ctx, "DELETE FROM "+s.conn.Quote(s.Table)+ofFiles, stamps)
}

func (s *session) findEarlierRuns(ctx context.Context, files []*file) error {
	byID := map[string]*file{}
	ids := mapped(files, func(f *file) string {
		byID[f.ID.String()], f.earlier = f, &earlierRun{absent: true}
		return f.ID.String()
	})
	var id string
	var stamp int64
	var c Counts
	return s.conn.Query(ctx, "SELECT message_id, dxp_file, inserted, replaced, duplicates, superseded, rejected FROM dxp_files WHERE "+
		s.conn.In("message_id", "$1")+" AND load_name = $2", []any{ids, s.name}, append([]any{&id, &stamp}, c.fields()...), func() {
		byID[id].stamp, byID[id].earlier = stamp, &earlierRun{counts: c}
	})
}

// findOwnProgress finds what each piece had read, and which versions of a watched file belong together.
func (s *session) findOwnProgress(ctx context.Context, files []*file) error {
	sources := s.linkSources(files)
	for name, src := range sources {
		mine := slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return f.source != src })
		where, args := "source = $1", []any{name}
		if mine[0].isPiece() {
			where += " AND " + s.conn.In("version", "$2")
			args = append(args, append(mapped(mine, func(f *file) int64 { return f.stamp }), 0))
		}
		if err := s.readProgress(ctx, sources, where, args...); err != nil {
			return err
		}
		byStamp, lines := map[int64]*progress{}, map[int64][]*progress{}
		for _, p := range src.stored {
			byStamp[p.Stamp], lines[p.Root] = p, append(lines[p.Root], p)
		}
		for _, f := range mine {
			if f.earlier.own = byStamp[f.stamp]; f.earlier.own != nil && !f.isPiece() {
				f.earlier.join(lines[f.earlier.own.Root])
			}
		}
	}
	return nil
}

// join lets the last of some versions, each of which grew from the one before, stand for them all.
// Where one ended and the next began was the old format's view, and the mended one may differ.
func (e *earlierRun) join(versions []*progress) {
	if last := versions[len(versions)-1]; last != e.own {
		e.instead = last.Message
	} else {
		e.covers = versions[:len(versions)-1]
	}
}

// reread reads the same bytes of a piece or a version as its earlier run.
func (fd *feed) reread(ctx context.Context, f *file, body io.ReadSeeker) error {
	own := f.earlier.own
	switch {
	case own == nil && f.earlier.counts == Counts{}:
		return nil
	case own == nil:
		return unreadable("dxp_sources no longer says which part of its file this was: send the file with dxp put")
	case !f.isPiece():
		g := &growth{file: f, loaded: own.Base, last: own.Base}
		err := fd.readWhole(ctx, f, body, g)
		own.Last = g.last
		return err
	}
	for _, part := range own.Parts {
		if _, err := body.Seek(part.From-f.about.Offset, io.SeekStart); err != nil {
			return err
		}
		if _, err := fd.readPart(ctx, f, body, part); err != nil {
			return err
		}
	}
	if len(f.parts) < len(own.Parts) {
		return unreadable("the format no longer finds the header of this followed file")
	}
	return nil
}

// saveLastRows tells the next version of each watched file where the mended format stopped.
func (s *session) saveLastRows(ctx context.Context, files []*file) error {
	for _, f := range files {
		if f.earlier == nil || f.earlier.own == nil || f.isPiece() {
			continue
		}
		version := f.stamp
		if f.earlier.own == f.source.latest() {
			version = 0
		}
		encoded, err := json.Marshal(f.earlier.own)
		if err == nil {
			_, err = s.conn.Exec(ctx, "UPDATE dxp_sources SET progress = $1 WHERE source = $2 AND version = $3", string(encoded), f.source.name, version)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keptBody lets a kept file, which is a stream, seek: it opens the file again to go back.
type keptBody struct {
	io.ReadCloser
	open func() (io.ReadCloser, error)
	at   int64
}

func (b *keptBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.at += int64(n)
	return n, err
}

func (b *keptBody) Seek(to int64, whence int) (int64, error) {
	if whence != io.SeekStart {
		return b.at, errors.ErrUnsupported
	}
	if to < b.at {
		again, err := b.open()
		if err != nil {
			return b.at, err
		}
		_ = b.Close() // it was only read
		b.ReadCloser, b.at = again, 0
	}
	_, err := io.CopyN(io.Discard, b, to-b.at)
	return b.at, err
}
