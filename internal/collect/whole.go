package collect

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"dxp/message"
)

// batchBytes bounds the small files that are in memory.
const batchBytes = 8 << 20

// version is what was last sent from a path.
type version struct {
	stamp
	Hash []byte
	Gone int64 `json:",omitempty"` // since when it is missing, in seconds since 1970
}

func (c *collector) clearsAway() bool { return c.Delete || c.MoveTo != "" }

// sendVersions sends the settled files that are new, the small ones first.
func (c *collector) sendVersions(ctx context.Context, files []*file) error {
	if err := c.noteAbsences(ctx); err != nil {
		return err
	}
	var small, large, sent []*file
	for _, f := range files {
		last, known := c.versions.all[f.path]
		switch same := known && last.stamp == stampOf(f.Entry); {
		case same && !c.clearsAway(), !c.settled(f):
		case same && f.read: // nothing is cleared away on the word of its stamp alone
			sent = append(sent, f)
		case f.Size <= message.MaxInline:
			small = append(small, f)
		default:
			large = append(large, f)
		}
	}
	err := c.clearAway(ctx, sent)
	for len(small) > 0 && err == nil {
		n, size := 0, int64(0)
		for ; n < min(len(small), batchFiles) && size < batchBytes; n++ {
			size += small[n].Size
		}
		err, small = c.sendSmall(ctx, small[:n]), small[n:]
	}
	for i := 0; i < len(large) && err == nil; i++ {
		err = c.sendLarge(ctx, large[i])
	}
	return err
}

// noteAbsences tells a file that was only out of sight, as on an unmounted disk, from one that was
// removed and written again: writing would have changed its stamp.
func (c *collector) noteAbsences(ctx context.Context) error {
	var gone, back, forgotten []string
	for name, v := range c.versions.all {
		switch f := c.files[name]; {
		case f != nil && v.Gone != 0 && v.stamp == stampOf(f.Entry):
			back = append(back, name)
		case !c.missing(name):
		case v.Gone == 0:
			gone = append(gone, name)
		case time.Since(time.Unix(v.Gone, 0)) > goneMemory:
			forgotten = append(forgotten, name)
		}
	}
	return errors.Join(
		c.versions.update(ctx, c.session, gone, func(v *version) { v.Gone = time.Now().Unix() }),
		c.versions.update(ctx, c.session, back, func(v *version) { v.Gone = 0 }),
		c.versions.forget(ctx, c.session, forgotten),
	)
}

// isNew compares what was read with the last version. Where sent files are cleared away, another
// file at the path is a new one, whatever it holds.
func (c *collector) isNew(f *file, hash message.Digest) bool {
	last := c.versions.all[f.path]
	return !slices.Equal(last.Hash, hash[:]) || last.stamp != stampOf(f.Entry) && (last.Gone != 0 || c.clearsAway())
}

// read gives use all of a file, and then makes sure that it was one version throughout.
func (c *collector) read(f *file, use func(io.Reader) error) error {
	err := c.folder.Read(f.path, 0, f.Size, use)
	now, statErr := c.folder.Stat(f.path)
	if errors.Is(statErr, fs.ErrNotExist) || statErr == nil && !stampOf(f.Entry).stillIs(now) {
		return errChanged
	} else if err != nil {
		return err
	}
	return statErr
}

func (c *collector) sendSmall(ctx context.Context, files []*file) error {
	bodies, failures := make([][]byte, len(files)), make([]error, len(files))
	var readers errgroup.Group
	readers.SetLimit(c.folder.Parallel())
	for i, f := range files {
		readers.Go(func() error {
			bodies[i] = make([]byte, f.Size)
			failures[i] = c.read(f, func(content io.Reader) error {
				_, err := io.ReadFull(content, bodies[i])
				return err
			})
			return nil
		})
	}
	_ = readers.Wait()

	var messages []message.Message
	var read []*file
	records := map[string]version{}
	for i, f := range files {
		m, hash := newMessage(f.path, f, bodies[i]), sha256.Sum256(bodies[i])
		if err := errors.Join(failures[i], m.Check()); err != nil {
			c.fail(f.path, err)
			continue
		}
		if c.isNew(f, hash) {
			messages = append(messages, m)
		}
		read, records[f.path] = append(read, f), version{stamp: stampOf(f.Entry), Hash: hash[:]}
	}
	tx := c.session.Begin()
	if len(messages) > 0 {
		_ = tx.Send(c.To, messages) // the commit fails with it
	}
	if err := c.versions.commit(ctx, tx, records); err != nil {
		return err
	}
	c.progress.Count(len(messages))
	return c.clearAway(ctx, read)
}

// sendLarge streams a file into the node's store. If that has it already, the copy is dropped.
func (c *collector) sendLarge(ctx context.Context, f *file) error {
	tx, record, count := c.session.Begin(), version{stamp: stampOf(f.Entry)}, 0
	if err := c.read(f, func(content io.Reader) error {
		return tx.SendLarge(c.To, newMessage(f.path, f, nil), content, f.Size, func(hash message.Digest) bool {
			if record.Hash = hash[:]; c.isNew(f, hash) {
				count = 1
			}
			return count == 1
		})
	}); err != nil {
		tx.Rollback()
		c.fail(f.path, err)
		return ctx.Err()
	}
	if err := c.versions.commit(ctx, tx, map[string]version{f.path: record}); err != nil {
		return err
	}
	c.progress.Count(count)
	return c.clearAway(ctx, []*file{f})
}
