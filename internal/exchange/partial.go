package exchange

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"dxp/fault"
	"dxp/internal/blob"
	"dxp/message"
)

// SingleUse starts a key that its caller never gives to another upload, so that Finished can find it.
const SingleUse = "once/"

var (
	errNoPartial = fault.New(fault.NotFound, "there is no such upload; it may have expired, so begin it again")
	// ErrPartialTaken is what a Partial answers once it is closed, dropped, or opened by another caller.
	ErrPartialTaken = fault.New(fault.Conflict, "another connection has taken this upload over, or it has been dropped")
)

// Partial is a hold on an upload that outlasts connections and restarts. Whoever opens the upload
// last has it, so a dead connection never blocks a live one. It must be closed.
type Partial struct {
	session *Session
	entry   *partialEntry
	key     string
	moved   chan struct{}
}

// BeginPartial opens the session's upload with the given key, or begins it if there is none of
// that size. The batch holds one message, whose body the upload is to be, and is checked now so
// that a refusal comes early. If that is refused, or was stored before, there is a result instead.
// The note is kept with a new upload for the caller.
//
// The key should tell versions of the content apart. To be sure, compare Sum with the start of
// the content, and Restart if they differ.
func (s *Session) BeginPartial(ctx context.Context, key string, batch *Batch, size int64, note []byte) (*Partial, Result, error) {
	if key == "" || len(key) > maxPartialKey || !utf8.ValidString(key) || len(note) > maxPartialNote || size < 0 {
		return nil, Result{Err: fault.New(fault.Invalid, "an upload has a size, a key of 1 to %d bytes of text, and a header of at most %d KiB", maxPartialKey, maxPartialNote>>10)}, nil
	}
	ps := &s.x.partials
	e, release, err := ps.take(ctx, s.name, key)
	if err != nil {
		return nil, Result{}, err
	}
	defer release()
	var has int64
	found := e.label != nil && e.label.Size == size
	if found {
		ps.mu.Lock()
		has, found = e.last.Offset, e.last.ID.IsZero() || batch.Sender.ID == ""
		ps.mu.Unlock()
	}
	// This comes after taking the turn, since whoever had that may have been finishing.
	result, err := s.admitUpload(ctx, batch, size, size-has)
	if result.Repeat && found && has == size && e.holder == nil {
		err = ps.drop(e)
	}
	if err != nil || result != (Result{}) {
		return nil, result, err
	}
	if found && s.x.reopen(e) == nil {
		return s.hold(e, key), Result{}, nil
	}
	label := &partialLabel{PartialStatus: PartialStatus{App: s.name, Key: key, Destination: batch.Destination, Size: size, Note: note}}
	if file := batch.Messages[0].File; file != nil {
		label.Name = file.Name
	}
	if err = s.x.makeRoomForPartial(s.name); err == nil {
		err = s.x.createPartial(e, *label)
	}
	if err != nil {
		result, err = asResult(err)
		return nil, result, err
	}
	return s.hold(e, key), Result{}, nil
}

// OpenPartial opens an upload that exists, even one that has been finished without a sender.
func (s *Session) OpenPartial(ctx context.Context, key string) (*Partial, error) {
	if err := s.checkKey(s.x.access.Load()); err != nil {
		return nil, err
	}
	e, release, err := s.x.partials.take(ctx, s.name, key)
	if err != nil {
		return nil, err
	}
	defer release()
	if e.label == nil || s.x.reopen(e) != nil {
		return nil, errNoPartial
	}
	return s.hold(e, key), nil
}

// Finished returns the id of an upload that another member of the cluster has stored in the last
// retiredLife, or else zero. Its key starts with SingleUse, and its batch had no sender.
func (s *Session) Finished(ctx context.Context, key string) (message.ID, error) {
	if s.x.Member == nil {
		return message.ID{}, nil
	}
	earlier, err := s.recall(ctx, Sender{ID: key}, 1, 1)
	if err != nil || !earlier[0].Repeat {
		return message.ID{}, err
	}
	return earlier[0].ID, nil
}

func (s *Session) hold(e *partialEntry, key string) *Partial {
	p := &Partial{session: s, entry: e, key: key, moved: make(chan struct{}, 1)}
	s.x.partials.mu.Lock()
	defer s.x.partials.mu.Unlock()
	if e.holder != nil {
		raise(e.holder.moved)
	}
	e.holder = p
	return p
}

func (x *Exchange) createPartial(e *partialEntry, label partialLabel) error {
	ps := &x.partials
	if label.Sender = label.Key; !strings.HasPrefix(label.Key, SingleUse) {
		label.Sender = "upload/" + rand.Text()
	}
	text, err := json.Marshal(label)
	if err == nil {
		err = ps.drop(e)
	}
	if err == nil {
		e.open, err = ps.files.Create(e.name, text, ps.onMark(e))
	}
	if err != nil {
		return diskFull(err)
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	e.label, e.last = &label, blob.Mark{Time: x.Now()}
	return nil
}

// reopen readies an upload for a new holder, with all that it has on disk. One that is damaged is dropped.
func (x *Exchange) reopen(e *partialEntry) (err error) {
	ps := &x.partials
	if e.open != nil {
		if !e.open.OnTrial() && e.open.Sync() == nil {
			return nil
		}
		_ = e.open.Close() // it goes on from its last mark
		e.open = nil
	}
	if !e.last.ID.IsZero() {
		return nil
	}
	if e.open, err = ps.files.Resume(e.name, ps.onMark(e)); err != nil {
		x.Log.Warn("cannot resume a partial upload, so it is dropped", "app", e.app, "file", e.label.Name, "error", err)
		_ = ps.drop(e) // what is left of it is removed at the next start
	}
	return err
}

func (ps *partials) onMark(e *partialEntry) func(blob.Mark) {
	return func(mark blob.Mark) {
		ps.mu.Lock()
		defer ps.mu.Unlock()
		if !mark.Time.IsZero() {
			e.last = mark
		}
		if e.holder != nil {
			raise(e.holder.moved)
		}
	}
}

// do runs an operation if the upload is still this holder's.
func (p *Partial) do(operation func(e *partialEntry) error) error {
	e := p.entry
	e.turn <- struct{}{}
	defer p.session.x.partials.release(e, p.key)
	if e.holder != p {
		return ErrPartialTaken
	}
	return diskFull(operation(e))
}

// doOpen is do for an operation that a finished upload has no need of.
func (p *Partial) doOpen(operation func(*blob.Partial) error) error {
	return p.do(func(e *partialEntry) error {
		if e.open == nil {
			return nil
		}
		return operation(e.open)
	})
}

// Status says, among other things, how much is on disk. Right after opening, that is where the
// next Write goes. It may be called at any time, and is empty if the upload is no longer held.
func (p *Partial) Status() PartialStatus {
	ps := &p.session.x.partials
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p.entry.holder != p {
		return PartialStatus{}
	}
	return p.entry.status()
}

// Moved yields when Status or Err may have changed. The disk catches up by itself every 4 MiB, so a sender
// that keeps at most 16 MiB ahead of Status neither stalls nor ever sends more than that again.
func (p *Partial) Moved() <-chan struct{} { return p.moved }

// Err says whether the upload can go on. A caller that only waits for Moved should ask, since the
// disk may have failed in the background.
func (p *Partial) Err() error { return p.doOpen((*blob.Partial).Err) }

// Sum returns the SHA-256 of all that has been written.
func (p *Partial) Sum() (sum message.Digest, err error) {
	err = p.doOpen(func(open *blob.Partial) error {
		sum = open.Sum()
		return nil
	})
	return sum, err
}

// Write appends all of data or none, and keeps none of it in memory.
func (p *Partial) Write(data []byte) (int, error) {
	err := p.do(func(e *partialEntry) error {
		if e.open == nil || e.open.Offset()+int64(len(data)) > e.label.Size {
			return fault.New(fault.Invalid, "the upload is longer than the %d bytes that were announced", e.label.Size)
		}
		err := cmp.Or(p.session.checkKey(p.session.x.access.Load()), p.session.x.journal.Room(int64(len(data))))
		if err == nil {
			_, err = e.open.Write(data)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(data), nil
}

// Sync returns once all that has been written is on disk.
func (p *Partial) Sync() error { return p.doOpen((*blob.Partial).Sync) }

// Tentatively keeps, and syncs, all that write writes. If that fails, or the node does meanwhile,
// it keeps none of it, and the upload must be opened anew.
func (p *Partial) Tentatively(write func() error) error {
	err := p.doOpen(func(open *blob.Partial) error {
		defer open.SetTrial(true)
		return open.Sync()
	})
	if err == nil {
		err = write()
	}
	if err != nil {
		p.Close()
		return err
	}
	return p.doOpen(func(open *blob.Partial) error {
		open.SetTrial(false)
		return open.Sync()
	})
}

// Restart throws away what has been written, and begins again.
func (p *Partial) Restart() error {
	return p.do(func(e *partialEntry) error {
		x := p.session.x
		if err := x.createPartial(e, *e.label); err != nil {
			return err
		}
		x.partials.mu.Lock()
		defer x.partials.mu.Unlock()
		e.holder = p
		return nil
	})
}

// Finish stores the batch's only message with the whole upload as its body, as Upload would. A
// file that differs from its SHA256 is refused and dropped; after other refusals the upload stays.
//
// It happens once. If the batch has a sender, its number sees to that, and the upload is gone.
// Otherwise a record of the upload stays until it expires, and finishing again is a repeat.
func (p *Partial) Finish(ctx context.Context, batch *Batch) (result Result, err error) {
	s := p.session
	err = p.do(func(e *partialEntry) error {
		if e.open == nil {
			result = Result{ID: e.last.ID, Repeat: true}
			return nil
		}
		if e.open.Offset() != e.label.Size {
			result.Err = fault.New(fault.Invalid, "the upload has %d of its %d bytes, so it was not stored", e.open.Offset(), e.label.Size)
			return nil
		}
		if err := e.open.Sync(); err != nil {
			return err
		}
		numbered := *batch
		if batch.Sender.ID == "" {
			numbered.Sender, numbered.First, numbered.Resend = Sender{ID: e.label.Sender}, 1, true
		}
		var err error
		if result, err = s.SendStored(ctx, &numbered, e.open.Path(), e.open.Sum()); err != nil {
			return err
		}
		if result.Err == nil && batch.Sender.ID == "" {
			open := e.open
			e.open = nil
			if err = open.Retire(result.ID); err == nil {
				err = s.Retire(numbered.Sender)
			} else {
				_ = s.x.reopen(e) // so that finishing again finds the repeat
			}
		} else if result.Err == nil || fault.CodeOf(result.Err) == fault.Damaged {
			err = s.x.partials.drop(e)
		}
		if err != nil {
			s.x.Log.Warn("cannot tidy up after an upload; it will expire", "error", err)
		}
		return nil
	})
	return result, err
}

// Abort deletes the upload.
func (p *Partial) Abort() error { return p.do(p.session.x.partials.drop) }

// Close lets go of the upload, and keeps what has been written. It may be called at any time.
func (p *Partial) Close() {
	x := p.session.x
	_ = p.do(func(e *partialEntry) error { // it fails if there is nothing to let go of
		if e.open != nil {
			if err := e.open.Close(); err != nil {
				x.Log.Warn("cannot keep the end of a partial upload", "app", e.app, "file", e.label.Name, "error", err)
			}
			e.open = nil
		}
		x.partials.mu.Lock()
		defer x.partials.mu.Unlock()
		e.holder = nil
		return nil
	})
}
