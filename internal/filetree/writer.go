package filetree

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/message"
)

const (
	// checkpointStep is how often an open upload is made durable. One step may be on its way to
	// the disk while the next arrives, so a crash loses at most two.
	checkpointStep = 8 << 20
	// smallLog is the size from which a logger's file has its own on disk, to grow in.
	smallLog = 16 << 10
)

var (
	errClosed = fault.New(fault.Conflict, "the upload has ended")
	errBroken = fault.New(fault.Conflict, "the upload was cut off, or another has taken its file over")
)

// Writer is an upload, which must end with Close or Break. It is for one goroutine at a time,
// but any may call Break.
type Writer struct {
	view    *View
	account *account
	ctx     context.Context
	options WriteOptions
	entry   *entry

	size     atomic.Int64 // of what has come without a gap
	undoable atomic.Bool  // it adds lines, and a break takes them back
	modified time.Time    // the client's; guarded by the account's lock

	mu       sync.Mutex
	draft    *draft   // nil until something is written
	patches  *patches // nil while all comes in order
	next     int64    // where Write goes
	intact   int64    // the file is as it was up to here
	expected int64    // the size that the client has announced
	changed  bool
	lines    bool
	claimed  int64 // of the quota, beyond what the record is charged
	saved    int64 // the size at the last checkpoint
	saving   chan error
	failed   error
	ended    bool
}

// do runs an operation, unless an earlier one has failed.
func (w *Writer) do(operation func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failed == nil {
		w.failed = w.view.session.Valid()
	}
	if w.failed == nil {
		w.failed = operation()
	}
	return w.failed
}

// Write adds to what was last written. After an error, Close fails too.
func (w *Writer) Write(p []byte) (int, error) { return w.WriteAt(p, w.next) }

// WriteAt is that of io.WriterAt. Writes may come in any order, but must leave no gap by the end.
func (w *Writer) WriteAt(p []byte, offset int64) (int, error) {
	if err := w.do(func() error { return w.write(p, offset) }); err != nil {
		return 0, err
	}
	w.next = offset + int64(len(p))
	return len(p), nil
}

func (w *Writer) write(p []byte, offset int64) error {
	if offset < 0 || offset > 1<<60 {
		return fault.New(fault.Invalid, "%d is not an offset in a file", offset)
	} else if len(p) == 0 {
		return nil
	}
	if w.draft == nil || w.draft.size == 0 && w.patches == nil {
		if err := w.begin(p, offset); err != nil {
			return err
		}
	}
	if w.options.Append && offset < w.intact {
		return fault.New(fault.Conflict, "the file has %d bytes, so nothing can be appended at byte %d: ask for its size again", w.intact, offset)
	}
	// This comes before a write and never after, so a crash cannot leave a size that looks complete.
	if w.patches == nil && w.draft.size-w.saved >= checkpointStep {
		w.account.makeRoom()
		if err := w.checkpoint(); err != nil {
			return err
		}
	}
	if err := w.account.claim(int64(len(p))); err != nil {
		return err
	}
	w.claimed, w.changed = w.claimed+int64(len(p)), true
	if w.patches == nil && offset == w.draft.size {
		_, err := w.draft.Write(p)
		w.size.Store(w.draft.size)
		return err
	}
	if w.patches == nil {
		w.patches = newPatches(w.account.store)
	}
	return w.patches.add(p, offset)
}

// current returns the file's record and place.
func (w *Writer) current() (record, place) {
	w.account.mu.Lock()
	defer w.account.mu.Unlock()
	return w.entry.record, placeOf(w.entry.path)
}

// begin starts the draft, now that the first write shows what the client is about.
func (w *Writer) begin(first []byte, offset int64) (err error) {
	was, at := w.current()
	if offset == 0 && was.size > 0 && !w.options.Append && at.area == config.SendFolder {
		// Some clients write over a file and cut it afterwards. Nothing of the old one may be sent.
		if err := w.cut(0); err != nil {
			return err
		}
		was, at = w.current()
	}
	if w.lines, err = w.addsLines(was, at, first, offset); err != nil {
		return err
	}
	w.undoable.Store(w.lines && w.options.Append)
	if w.draft != nil {
		return nil
	}
	return w.draftFrom(was.content, was.size)
}

// addsLines tells a logger from a client that uploads a file, or resumes one.
func (w *Writer) addsLines(was record, at place, first []byte, offset int64) (bool, error) {
	switch {
	case !w.account.sends(at) || offset != was.size || was.identity == "" && !isText(first[:min(len(first), startSize)]):
		return false, nil
	case was.identity != "" || was.state == followed || was.size == 0 && w.account.settings().IsFollowed(at.name):
		return true, nil
	case was.state == incomplete:
		return was.lines, nil
	case was.size == 0:
		return w.options.Append, nil
	case was.state == settling && !w.options.Append:
		return false, nil
	}
	// A file that seemed whole and goes on in the middle of a line had been cut.
	last, err := w.account.store.read(was.content, was.size-1, 1)
	return err == nil && (isLineEnd(last[0]) || isLineEnd(first[0])), err
}

func (w *Writer) draftFrom(c content, length int64) error {
	small := int64(message.MaxInline)
	if w.lines {
		small = smallLog
	}
	d, err := w.account.store.draftFrom(c, length, small)
	if err != nil {
		return err
	}
	w.adopt(d)
	w.saved = length
	return nil
}

func (w *Writer) adopt(d *draft) {
	if w.draft != nil {
		w.draft.close()
	}
	w.draft = d
	w.size.Store(d.size)
}

// cut drops the recorded file's content from length on. That is on disk when it returns, as a
// client must not resume from the old size after a crash.
func (w *Writer) cut(length int64) error {
	a := w.account
	was, _ := w.current()
	if err := w.draftFrom(was.content, length); err != nil {
		return err
	}
	w.changed, w.intact = true, length
	if was.state == incomplete && was.size == 0 && (!was.lines || w.options.Append) {
		return nil
	}
	c, sync, err := w.draft.snapshot()
	if err == nil {
		err = sync()
	}
	if err != nil {
		return err
	}
	a.mu.Lock()
	return a.commit(w.ctx, w.view.session, func(change *change) error {
		if length == 0 {
			change.flush(w.entry) // its client was told that it is safe
		}
		change.put(w.entry, w.entry.path, w.recordOf(c, length, w.options.Append))
		return nil
	})
}

// recordOf returns the file's record with new content. It is called with the account locked.
func (w *Writer) recordOf(c content, intact int64, lines bool) record {
	r, now := w.entry.record, w.account.x.Now()
	r.state, r.content, r.lines, r.written, r.modified = incomplete, c, lines, now, cmp.Or(w.modified, now)
	if intact < r.delivered || intact == 0 {
		r.delivered, r.identity = 0, ""
	}
	return r
}

// saver returns a function that makes what has been written so far durable, and the file's
// content. If whole, it sends the file too.
func (w *Writer) saver(whole bool) (save func() error, err error) {
	c, sync, err := w.draft.snapshot()
	if err != nil {
		return nil, err
	}
	a, claimed, intact, lines := w.account, w.claimed, w.intact, w.lines
	w.claimed, w.saved = 0, c.size
	return func() error {
		defer a.used.Add(-claimed)
		if err := sync(); err != nil {
			return err
		}
		ctx := w.ctx
		if !whole { // which must outlast the connection, and waits for no queue
			ctx = context.WithoutCancel(ctx)
		}
		a.mu.Lock()
		return a.commit(ctx, w.view.session, func(change *change) error {
			r := w.recordOf(c, intact, lines)
			if whole {
				r = change.finish(placeOf(w.entry.path), r, w.options.Settle)
			}
			change.put(w.entry, w.entry.path, r)
			return nil
		})
	}, nil
}

// checkpoint saves in the background.
func (w *Writer) checkpoint() error {
	if err := w.awaitCheckpoint(); err != nil {
		return err
	}
	save, err := w.saver(false)
	if err == nil {
		done := make(chan error, 1)
		w.saving = done
		go func() { done <- save() }()
	}
	return err
}

func (w *Writer) awaitCheckpoint() (err error) {
	if w.saving != nil {
		if err, w.saving = <-w.saving, nil; err != nil {
			w.changed = false // after a sync has failed, no later one can vouch for the file
		}
	}
	return err
}

// save makes all that has come durable. A gap is an error, but what lies before it is saved.
func (w *Writer) save(whole bool) error {
	gap := w.merge()
	if gap != nil && !errors.Is(gap, errGap) {
		return gap
	}
	save, err := w.saver(whole && gap == nil)
	if err == nil {
		err = save()
	}
	if err != nil {
		w.changed = false
	}
	return cmp.Or(err, gap)
}

// merge leaves all in the draft, with nothing under way.
func (w *Writer) merge() error {
	if err := w.awaitCheckpoint(); err != nil {
		return err
	}
	if w.draft == nil {
		was, _ := w.current()
		w.lines = was.lines
		return w.draftFrom(was.content, was.size)
	}
	if w.patches == nil {
		return nil
	}
	p := w.patches
	w.patches = nil
	defer p.log.close()
	merged, err := p.apply(w.draft)
	if merged == nil {
		w.changed = false
		return err
	}
	if w.intact = min(w.intact, p.first); merged != w.draft {
		w.adopt(merged)
	}
	w.size.Store(merged.size)
	return err
}

// Sync returns once all that has been written is on disk. It sends nothing.
func (w *Writer) Sync() error {
	return w.do(func() error {
		if !w.changed {
			return nil
		}
		return w.save(false)
	})
}

// ReadAt reads back what the file holds now.
func (w *Writer) ReadAt(p []byte, offset int64) (n int, err error) {
	failed := w.do(func() error {
		if err := w.merge(); err != nil {
			return err
		}
		n, err = w.draft.ReadAt(p, offset)
		return nil
	})
	return n, cmp.Or(failed, err)
}

// Truncate cuts the file to a size. A larger one is taken as the size that it is to reach.
func (w *Writer) Truncate(size int64) error {
	return w.do(func() error {
		if w.expected = size; w.patches == nil && size >= w.size.Load() {
			return nil
		}
		if w.draft == nil {
			return w.cut(size)
		}
		if err := w.merge(); err != nil || size >= w.draft.size {
			return err
		}
		shorter := &draft{store: w.account.store, small: w.draft.small}
		if _, err := io.Copy(shorter, io.NewSectionReader(w.draft, 0, size)); err != nil {
			shorter.close()
			return err
		}
		w.adopt(shorter)
		w.changed, w.intact = true, min(w.intact, size)
		return nil
	})
}

// SetModified records the client's time, which is sent with the file.
func (w *Writer) SetModified(modified time.Time) {
	w.account.mu.Lock()
	defer w.account.mu.Unlock()
	w.modified = modified
}

// Info describes the file as it is now, without its name.
func (w *Writer) Info() Info {
	w.account.mu.Lock()
	defer w.account.mu.Unlock()
	return Info{Size: w.size.Load(), Modified: cmp.Or(w.modified, w.entry.modified), Mode: fileMode}
}
