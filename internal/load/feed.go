package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"dxp/fault"
	"dxp/internal/convert"
	"dxp/message"
)

// feed converts the files of one transaction into chunks, while the database writes earlier ones.
// Of its session it uses everything but the connection.
type feed struct {
	*session
	out   chan<- *chunk
	chunk *chunk
	head  [documentHead]byte
}

// errCannotRead marks a reason to wait that is the node's, and not the database's.
var errCannotRead = errors.New("a file cannot be read now")

// unreadable says that a file cannot be loaded as things stand, so that waiting is no use.
type unreadable string

func (u unreadable) Error() string { return string(u) }

func (fd *feed) run(ctx context.Context, files []*file) error {
	fd.chunk = chunks.Get().(*chunk)
	for _, f := range files {
		if err := fd.read(ctx, f); blamesFile(err) {
			f.unreadable = convert.Storable(err.Error())
		} else if err != nil {
			return fmt.Errorf("%w: %w", errCannotRead, err)
		} else if f.progress != nil {
			f.source.reached = f.progress
		}
	}
	return fd.flush(ctx)
}

func blamesFile(err error) bool {
	_, cannotLoad := errors.AsType[unreadable](err)
	_, cannotConvert := errors.AsType[*convert.FileError](err)
	_, cannotRead := errors.AsType[*fs.PathError](err)
	code := fault.CodeOf(err)
	return cannotLoad || cannotConvert || code == fault.Damaged || code == fault.NotFound || (cannotRead && !isShortage(err))
}

// isShortage reports an error that passes by itself, such as too many open files.
func isShortage(err error) bool {
	var cause interface{ Temporary() bool }
	return errors.As(err, &cause) && cause.Temporary()
}

func (fd *feed) flush(ctx context.Context) error {
	select {
	case fd.out <- fd.chunk:
		fd.chunk = chunks.Get().(*chunk)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (fd *feed) read(ctx context.Context, f *file) error {
	if f.damaged || f.verdict != "" && !f.isPiece() {
		return nil
	}
	body, err := f.open()
	if err != nil {
		return asDamage(err)
	}
	defer func() { _ = body.Close() }()
	switch {
	case f.earlier != nil && f.source != nil:
		return fd.reread(ctx, f, body)
	case f.isPiece():
		return fd.readPiece(ctx, f, body)
	case f.source != nil:
		return fd.readVersion(ctx, f, body)
	}
	return fd.readWhole(ctx, f, body, nil)
}

func (fd *feed) readWhole(ctx context.Context, f *file, body io.ReadSeeker, g *growth) (err error) {
	if f.unchecked {
		intact := make(chan error, 1)
		go func() { intact <- f.check(ctx) }()
		defer func() { err = cmp.Or(<-intact, err) }()
	}
	converter, err := fd.converterFor(body)
	if err != nil {
		return err
	}
	var text io.Reader = body
	if f.Kind == message.Text && f.File == nil { // it is UTF-8, whatever the format says of files
		text = io.MultiReader(strings.NewReader("\ufeff"), body)
	}
	reader := converter.Open(text, fd.origin(ctx, f))
	defer reader.Close()
	return fd.drain(ctx, f, reader, g)
}

// drain adds a reader's rows and rejects to the chunks, less those that g has seen before.
func (fd *feed) drain(ctx context.Context, f *file, reader *convert.Reader, g *growth) error {
	for ctx.Err() == nil {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		records, rejects := batch.Records, batch.Rejects
		fd.sight(f, records)
		if g != nil {
			var cut *retraction
			if records, rejects, cut = g.sift(batch); cut != nil {
				if err := fd.flush(ctx); err != nil {
					return err
				}
				fd.chunk.retraction = cut
			}
		}
		for _, r := range rejects {
			fd.chunk.addReject(reject{f, batch.Member, r.Line, r.Text, r.Reason})
		}
		for i := range records {
			fd.add(f, batch.Member, &records[i])
		}
		f.touched = f.touched || len(records)+len(rejects) > 0
		if fd.chunk.full() {
			if err := fd.flush(ctx); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (fd *feed) add(f *file, member string, record *convert.Record) {
	for i, position := range fd.target.key {
		if record.Values[position].Null {
			reason := fmt.Sprintf("%s is missing, and is part of the key", fd.Key[i])
			fd.chunk.addReject(reject{f, member, record.Line, string(record.Text), reason})
			return
		}
	}
	fd.chunk.add(f, member, record)
}
