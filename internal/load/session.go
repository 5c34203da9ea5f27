package load

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"dxp/internal/config"
	"dxp/internal/convert"
	"dxp/internal/load/db"
	"dxp/internal/load/mysql"
	"dxp/internal/load/postgres"
	"dxp/internal/load/sqlite"
	"dxp/internal/load/sqlserver"
	"dxp/message"
)

// plan is all of the configuration that one load depends on.
type plan struct {
	name string
	config.Load
	format convert.Format
	url    string
	urlErr error
}

func planFor(doc *config.Document, name string) plan {
	p := plan{name: name, Load: doc.Loads[name]}
	p.format, _ = doc.Format(p.Format) // a live configuration has been checked
	p.url, p.urlErr = doc.DatabaseURL(p.Database)
	return p
}

func (p *plan) connect(ctx context.Context) (db.Conn, error) {
	if p.urlErr != nil {
		return nil, p.urlErr
	}
	switch config.KindOfDatabase(p.url) {
	case config.SQLite:
		return sqlite.Open(ctx, strings.TrimPrefix(p.url, "sqlite:"))
	case config.MySQL:
		return mysql.Open(ctx, p.url)
	case config.SQLServer:
		return sqlserver.Open(ctx, p.url)
	default:
		return postgres.Open(ctx, p.url)
	}
}

// session is a load's connection, with its tables ready. After an error it must be closed.
type session struct {
	plan
	converter *convert.Converter
	documents *documents
	openKept  func(message.ID) (io.ReadCloser, error)
	commands  string

	conn                     db.Conn
	target                   *target
	ledger, rejects, sources *db.Table
	totals                   totals
}

func openSession(ctx context.Context, p plan, openKept func(message.ID) (io.ReadCloser, error)) (s *session, err error) {
	s = &session{plan: p, documents: documentsFor(p), openKept: openKept}
	if s.converter, err = convert.Compile(p.format); err != nil {
		return nil, err
	}
	if s.conn, err = p.connect(ctx); err != nil {
		return nil, err
	}
	if err := s.conn.Transact(ctx, "schema", func() error { return s.prepare(ctx) }); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) prepare(ctx context.Context) (err error) {
	var tables [4]*db.Table
	for i, l := range []layout{ledgerLayout, rejectsLayout, sourcesLayout, totalsLayout} {
		if tables[i], err = l.ensure(ctx, s.conn); err != nil {
			return err
		}
	}
	s.ledger, s.rejects, s.sources = tables[0], tables[1], tables[2]
	if s.target, err = openTarget(ctx, s.conn, s.Table, s.converter.Columns(), s.Key); err != nil {
		return err
	}
	return s.readTotals(ctx, tables[3])
}

// close has nothing to report: all that counts was committed, or will be done again.
func (s *session) close() { _ = s.conn.Close() }

// errSpoiled rolls back a transaction that a failed file has left its mark on.
var errSpoiled = errors.New("a failed file has spoiled its transaction")

// load commits files, which are in order of age, or gives them a failure. After an error
// some may be committed; the ledger tells at the next attempt.
func (s *session) load(ctx context.Context, files []*file) error {
	if len(files) == 0 {
		return nil
	}
	err := s.transact(ctx, files)
	refusal, refused := errors.AsType[*db.Refusal](err)
	switch {
	case refused && len(files) == 1 && files[0].verdict != "":
		return nil
	case refused && len(files) == 1:
		files[0].verdict = "the database refused it: " + convert.Storable(refusal.Reason)
		return s.load(ctx, files)
	case refused: // of the transaction as a whole, so any file may be the cause
		return s.loadEach(ctx, files[:len(files)/2], files[len(files)/2:])
	case errors.Is(err, errSpoiled):
		return s.loadEach(ctx, regroup(files)...)
	}
	return err
}

func (s *session) loadEach(ctx context.Context, groups ...[]*file) error {
	if all := slices.Concat(groups...); all[0].again != nil && !all[0].again.fresh {
		slices.Reverse(groups) // a reload takes the newest first
	}
	for _, files := range groups {
		if err := s.load(ctx, files); err != nil {
			return err
		}
	}
	return nil
}

// regroup plans the second try of a spoiled transaction. The first failure stands. A later one
// may be the fault of rows that are now undone, so each such file is tried by itself.
func regroup(files []*file) (groups [][]*file) {
	first := files[slices.IndexFunc(files, (*file).spoils)]
	first.verdict = first.failure
	for {
		i := slices.IndexFunc(files, (*file).spoils)
		if i < 0 {
			return append(groups, files)
		}
		groups, files = append(groups, files[:i], files[i:i+1]), files[i+1:]
	}
}

func (s *session) transact(ctx context.Context, files []*file) error {
	for _, f := range files {
		f.attempt = attempt{failure: f.verdict}
	}
	var sum totals
	var removed removal
	again := files[0].again
	err := s.conn.Transact(ctx, "table "+s.Table, func() (err error) {
		if again != nil {
			files, removed, err = s.takeBack(ctx, files)
		} else {
			files, err = s.admit(ctx, files)
		}
		if err == nil {
			err = s.write(ctx, files)
		}
		if err != nil {
			return err
		}
		judge(files, s.MaxRejects)
		if slices.ContainsFunc(files, (*file).spoils) {
			return errSpoiled
		}
		if err = s.saveProgress(ctx, files); err == nil {
			err = s.saveLastRows(ctx, files)
		}
		if files = slices.DeleteFunc(files, func(f *file) bool { return f.failure != "" }); err == nil && len(files) > 0 {
			sum, err = s.record(ctx, files, removed.totals)
		}
		if err == nil && again != nil && again.dryRun {
			return errRehearsed
		}
		return err
	})
	if err == nil {
		s.totals.files += sum.files
		s.totals.add(sum.Counts)
	} else if !errors.Is(err, errRehearsed) {
		return err
	}
	if again != nil {
		again.report.count(files, removed)
	}
	return nil
}

// admit returns the files that are not loaded yet, each with its stamp and its source.
func (s *session) admit(ctx context.Context, files []*file) ([]*file, error) {
	files, err := s.notLoaded(ctx, files)
	if err == nil {
		err = s.stamp(ctx, files)
	}
	if err == nil {
		err = s.findSources(ctx, files)
	}
	return files, err
}

// chunksPerCollection keeps a large file's memory flat. For the sake of messages, the node lets
// garbage grow to four times the live heap, which the chunks make large.
const chunksPerCollection = 64

// write converts files on one goroutine and stores their rows on another.
func (s *session) write(ctx context.Context, files []*file) error {
	converted := make(chan *chunk, 1)
	var converting errgroup.Group
	feeding, stopFeeding := context.WithCancel(ctx)
	converting.Go(func() error {
		defer close(converted)
		return (&feed{session: s, out: converted}).run(feeding, files)
	})
	var err error
	written := 0
	for c := range converted {
		if err = s.writeChunk(ctx, c); err != nil {
			break // and c is not reused, as a failed connection may still be reading it
		}
		c.release()
		if written++; written%chunksPerCollection == 0 {
			runtime.GC()
		}
	}
	stopFeeding()
	return cmp.Or(err, converting.Wait())
}

func (s *session) writeChunk(ctx context.Context, c *chunk) error {
	if c.retraction != nil {
		if err := s.target.retract(ctx, c.retraction); err != nil {
			return err
		}
	}
	rejects, err := s.target.write(ctx, c.rows)
	if err != nil {
		return err
	}
	return s.setAside(ctx, append(c.rejects, rejects...))
}
