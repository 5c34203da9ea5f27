package collect

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"dxp/internal/agent"
	"dxp/internal/remote"
	"dxp/message"
)

// stream is a followed file, under whatever name it has now.
type stream struct {
	Name []byte // what its pieces are called
	Path []byte // where it is, or was last
	// Mark ends where the lines that have been sent do.
	agent.Mark
	Seen stamp // its stamp when it last had no more to send
	Lost int64 `json:",omitempty"` // since when the file at Path is another, in seconds since 1970
}

// follow sends the new lines of files. A file is known by its content, so it stays the same stream
// when it is renamed, or is copied and then truncated.
func (c *collector) follow(ctx context.Context, files []*file) error {
	held := map[string]bool{}
	var forgotten []string
	for _, id := range slices.Sorted(maps.Keys(c.streams.all)) {
		s := c.streams.all[id]
		if s.Lost == 0 {
			c.fail(string(s.Path), c.track(ctx, id))
		} else if time.Since(time.Unix(s.Lost, 0)) > goneMemory {
			forgotten = append(forgotten, id)
		}
		if c.streams.all[id].Lost == 0 {
			held[string(s.Path)] = true
		}
	}
	// A rotated file's last lines come before those of its successor.
	slices.SortStableFunc(files, func(a, b *file) int { return a.Modified.Compare(b.Modified) })
	for _, f := range files {
		if !held[f.path] && f.Size > 0 && (c.settled(f) || c.listedAt.Sub(f.first) > agent.LongestSettle(c.settle)) {
			c.fail(f.path, c.adopt(ctx, f))
		}
	}
	return c.streams.forget(ctx, c.session, forgotten)
}

// track sends a stream's new lines, or notes that it is no longer where it was.
func (c *collector) track(ctx context.Context, id string) error {
	s := c.streams.all[id]
	f, stays := c.files[string(s.Path)], false
	switch {
	case f == nil && !c.missing(string(s.Path)):
		return nil
	case f == nil || !c.rules.InPieces(f.path):
	case s.Seen == stampOf(f.Entry) && (s.End >= f.Size || !c.finished(s, f)):
		return nil
	case f.Size >= s.End:
		sample, err := c.sample(f)
		if err == nil {
			stays, err = sample.Continues(s.Mark)
		}
		if err != nil {
			return err
		}
	}
	if stays {
		return c.sendLines(ctx, id, s, f)
	}
	if f != nil {
		f.first = time.Now()
	}
	return c.streams.update(ctx, c.session, []string{id}, func(s *stream) { s.Lost = time.Now().Unix() })
}

// finished reports whether a last line without an end is all that it will be, as in a file that has
// been rotated away and has settled.
func (c *collector) finished(s stream, f *file) bool {
	return (f.path != string(s.Name) || c.rules.RotatedFrom(f.path) != "") && c.settled(f)
}

// adopt finds the lost stream that a file continues, or else starts one.
func (c *collector) adopt(ctx context.Context, f *file) error {
	sample, err := c.sample(f)
	if err != nil {
		return err
	}
	from := c.rules.RotatedFrom(f.path)
	var best string
	var bestRank []int64
	for id, s := range c.streams.all {
		named := string(s.Path) == f.path || string(s.Name) == cmp.Or(from, f.path)
		if s.Lost == 0 {
			if string(s.Path) == from && sample.StartsLike(s.Mark) {
				return nil // a copy, whose original is yet to be truncated
			}
			continue
		}
		continues, err := sample.Continues(s.Mark)
		if err != nil {
			return err
		}
		// A copy may have been made before the last lines that were sent.
		if continues && (named || s.Telling()) || named && f.Size < s.End && sample.StartsLike(s.Mark) {
			rank := []int64{0, s.End, s.Lost}
			if named {
				rank[0] = 1
			}
			if slices.Compare(rank, bestRank) > 0 {
				best, bestRank = id, rank
			}
		}
	}
	s, known := c.streams.all[best]
	if !known {
		best, s.Name = rand.Text(), []byte(f.path)
	}
	s.Path, s.Lost = []byte(f.path), 0
	return c.sendLines(ctx, best, s, f)
}

// sendLines sends the whole lines that follow a stream's mark.
func (c *collector) sendLines(ctx context.Context, id string, s stream, f *file) error {
	for more := true; more; {
		data, err := c.readOn(s.Mark, f)
		if err != nil {
			return err
		}
		more = s.End+int64(len(data)) < f.Size
		var pieces []message.Message
		for len(data) > 0 {
			lines, err := nextPiece(s.Mark, data)
			if err != nil && len(pieces) == 0 {
				return err
			}
			if len(lines) == 0 && !more && c.finished(s, f) {
				lines = data
			} else if len(lines) == 0 {
				break
			}
			piece := newMessage(string(s.Name), f, lines)
			piece.File.Identity, piece.File.Offset = id, s.End
			pieces, s.Mark, data = append(pieces, piece), s.After(lines), data[len(lines):]
		}
		tx := c.session.Begin()
		if len(pieces) > 0 {
			_ = tx.Send(c.To, pieces) // the commit fails with it
		}
		if s.Seen = (stamp{}); !more {
			s.Seen = stampOf(f.Entry)
		}
		if err := c.streams.commit(ctx, tx, map[string]stream{id: s}); err != nil {
			return err
		}
		c.progress.Count(len(pieces))
	}
	return nil
}

// nextPiece returns lines that travel inline, unless the first is too long for that.
func nextPiece(mark agent.Mark, data []byte) ([]byte, error) {
	if lines, err := mark.Lines(data[:min(len(data), message.MaxInline)]); len(lines) > 0 || err != nil {
		return lines, err
	}
	return mark.Lines(data)
}

// readOn returns some of what follows a mark. The same read covers the mark's tail, so a file that
// has been replaced since it was recognised is not taken for the old one.
func (c *collector) readOn(mark agent.Mark, f *file) ([]byte, error) {
	if f.Size <= mark.End {
		return nil, nil
	}
	data := make([]byte, int64(len(mark.Tail))+min(f.Size-mark.End, agent.MaxLine))
	if _, err := (remoteFile{c.folder, f.path}).ReadAt(data, mark.End-int64(len(mark.Tail))); err != nil {
		return nil, err
	}
	data, continues := bytes.CutPrefix(data, mark.Tail)
	if !continues {
		return nil, errChanged
	}
	return data, nil
}

func (c *collector) sample(f *file) (agent.Sample, error) {
	return agent.NewSample(remoteFile{c.folder, f.path}, f.Size)
}

// remoteFile reads whatever has a name at the time.
type remoteFile struct {
	folder remote.Folder
	path   string
}

func (r remoteFile) ReadAt(p []byte, offset int64) (n int, err error) {
	err = r.folder.Read(r.path, offset, int64(len(p)), func(content io.Reader) (err error) {
		n, err = io.ReadFull(content, p)
		return err
	})
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		err = errChanged
	}
	return n, err
}
