package filetree

import (
	"context"
	"errors"

	"dxp/fault"
)

// Close ends an upload that the client has said is complete. If it succeeds, the file is on disk,
// and is sent once even if the node is killed. If it fails, it is as Break.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return w.failed
	}
	err := w.failed
	if err == nil && w.changed {
		err = w.merge()
	}
	if size := w.size.Load(); err == nil && size < w.expected {
		err = fault.New(fault.Invalid, "the file has %d of the %d bytes that were announced, so it is incomplete: resume it", size, w.expected)
	}
	if err != nil {
		w.abandon(err)
		return err
	}
	if !w.changed {
		err = w.keepModified()
	} else if err = w.save(true); err != nil {
		w.withdraw()
	}
	w.end(err)
	return err
}

func (w *Writer) keepModified() error {
	w.account.mu.Lock()
	return w.account.commit(w.ctx, w.view.session, func(c *change) error {
		if r := w.entry.record; !w.modified.IsZero() {
			r.modified = w.modified
			c.put(w.entry, w.entry.path, r)
		}
		return nil
	})
}

// withdraw removes a file that has come whole but was refused. A client that tried again would
// see its full size, and take it for sent.
func (w *Writer) withdraw() {
	a, e := w.account, w.entry
	a.mu.Lock()
	_ = a.commit(context.Background(), a.x.As(a.name), func(c *change) error { // it fails only if the node is stopping
		if e.state == incomplete && e.identity == "" && e.size >= w.size.Load() {
			c.drop(e)
		}
		return nil
	})
}

// Break ends an upload that was cut off. Nothing is sent, and what has arrived can be resumed.
// Lines that were being appended are taken back instead, since a logger sends them again whole.
// After Close it does nothing, so it can be deferred.
func (w *Writer) Break() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.ended {
		w.abandon(errBroken)
	}
}

func (w *Writer) abandon(why error) {
	a := w.account
	was, at := w.current()
	// An edit in the middle of a file cannot be resumed, so the file stays as it was.
	edited := w.patches != nil && w.patches.first < w.draft.size && was.state != incomplete
	if w.changed && !w.undoable.Load() && !edited {
		if err := w.save(false); err != nil && !errors.Is(err, errGap) {
			a.log.Warn("cannot keep the end of an incomplete upload", "app", a.name, "path", at.path, "error", err)
		}
	}
	if w.end(why); w.changed {
		a.log.Info("an upload is incomplete, and was not sent", "app", a.name, "path", at.path, "why", why)
	}
}

// end lets the file go, with its record as it was last saved.
func (w *Writer) end(why error) {
	_ = w.awaitCheckpoint() // the record shows how far it got
	if w.patches != nil {
		w.patches.log.close()
	}
	if w.draft != nil {
		w.draft.close()
	}
	if w.ended, w.failed = true, why; why == nil {
		w.failed = errClosed
	}
	a, e := w.account, w.entry
	a.used.Add(-w.claimed)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.writers--
	if e.writer = nil; !e.recorded {
		a.unlink(e)
	} else if e.path != "" {
		a.watch(e)
	}
}
