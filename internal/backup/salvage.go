package backup

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path"
	"time"

	"dxp/internal/exchange"
)

// Parts takes what a salvage has saved. A part whose content fails is left out, and Parts returns that error.
type Parts struct{ w *writer }

// Salvage makes a data folder as Restore does, from what x has and what fill adds before that.
func Salvage(ctx context.Context, x *exchange.Stopped, to Target, fill func(Parts) error) (Summary, error) {
	in, out := io.Pipe()
	written := make(chan error, 1)
	go func() {
		w := newWriter(out, nil)
		about, err := json.Marshal(About{Node: x.Incarnation().String(), Taken: time.Now().UTC()})
		if err = cmp.Or(err, w.add(partAbout, bytes.NewReader(about))); err == nil {
			err = fill(Parts{w})
		}
		if err == nil {
			err = x.Backup(ctx, func(name string, content io.Reader) error { return w.add(partExchange+name, content) })
		}
		if err == nil {
			err = w.finish()
		}
		written <- errors.Join(err, out.CloseWithError(err))
	}()
	summary, err := Restore(ctx, in, nil, to)
	_ = in.Close() // it never fails
	return summary, cmp.Or(err, <-written)
}

// Kept adds a part of the archive.
func (p Parts) Kept(part io.Reader) error { return p.w.add(partKept, part) }

// File adds one to a folder, whose path is from the data folder, with slashes.
func (p Parts) File(folder Folder, name string, content io.Reader) error {
	kind := partFile
	if folder.Plain {
		kind = partPlain
	}
	if err := p.w.add(partFolder+folder.Path, bytes.NewReader(nil)); err != nil {
		return err
	}
	return p.w.add(kind+path.Join(folder.Path, name), withTime(time.Now(), content))
}
