package exchange

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"dxp/fault"
	"dxp/internal/blob"
	"dxp/message"
)

// Limits on partial uploads.
const (
	// PartialLife is how long a partial upload is kept after its last byte. It is shorter than
	// senderLife, so that one whose end was cut short by a crash is still known as a repeat.
	PartialLife = 72 * time.Hour
	// partialLifeWhenFull replaces it while the disk is short of space.
	partialLifeWhenFull = time.Hour
	// maxPartials is for each app. Past it, the one that has been idle longest makes way.
	maxPartials    = 1000
	maxPartialKey  = 256
	maxPartialNote = 128 << 10
)

// PartialStatus describes an upload that can be resumed. None of it is delivered until it is whole.
type PartialStatus struct {
	App, Key    string
	Destination string
	Name        string // of the file, if it is one
	Size        int64
	// Note is what the caller gave to BeginPartial.
	Note []byte `json:",omitempty"`

	// Offset is how many bytes are on disk.
	Offset  int64     `json:"-"`
	Expires time.Time `json:"-"`
	Active  bool      `json:"-"` // somebody has it open
	// ID is set once an upload with no sender of its own has been finished.
	ID message.ID `json:"-"`
}

// partialLabel is what never changes about a partial upload.
type partialLabel struct {
	PartialStatus
	// Sender numbers the message if the caller does not.
	Sender string
}

// partialEntry is a partial upload, or the place for one.
type partialEntry struct {
	app, name string
	// turn is held during each operation, and guards open.
	turn chan struct{}
	open *blob.Partial

	// These are written with both turn and partials.mu held, except for last.
	label  *partialLabel // nil if there is no upload
	holder *Partial
	last   blob.Mark // guarded by partials.mu alone
}

// partials is the node's partial uploads.
type partials struct {
	files *blob.Partials
	mu    sync.Mutex
	byApp map[string]map[string]*partialEntry // by key
}

func (x *Exchange) openPartials() (err error) {
	ps := &x.partials
	ps.byApp = map[string]map[string]*partialEntry{}
	ps.files, err = x.blobs.OpenPartials(filepath.Join(x.Dir, "partials"), x.Now, func(_ string, text []byte, last blob.Mark) error {
		var label partialLabel
		if err := json.Unmarshal(text, &label); err != nil {
			return err
		}
		e := ps.entry(label.App, label.Key)
		e.label, e.last = &label, last
		return nil
	})
	return err
}

func (ps *partials) entry(app, key string) *partialEntry {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.byApp[app] == nil {
		ps.byApp[app] = map[string]*partialEntry{}
	}
	if ps.byApp[app][key] == nil {
		sum := sha256.Sum256([]byte(app + "\x00" + key))
		ps.byApp[app][key] = &partialEntry{app: app, name: hex.EncodeToString(sum[:16]), turn: make(chan struct{}, 1)}
	}
	return ps.byApp[app][key]
}

// take waits for the turn at a key's entry, which it makes if there is none.
func (ps *partials) take(ctx context.Context, app, key string) (e *partialEntry, release func(), err error) {
	for {
		e = ps.entry(app, key)
		if err := awaitTurn(ctx, e.turn); err != nil {
			return nil, nil, err
		}
		ps.mu.Lock()
		current := ps.byApp[app][key] == e
		ps.mu.Unlock()
		if current {
			return e, func() { ps.release(e, key) }, nil
		}
		<-e.turn
	}
}

// awaitTurn prefers a turn that is free to a context that has ended.
func awaitTurn(ctx context.Context, turn chan<- struct{}) error {
	select {
	case turn <- struct{}{}:
		return nil
	default:
	}
	select {
	case turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (ps *partials) release(e *partialEntry, key string) {
	ps.mu.Lock()
	if e.label == nil && ps.byApp[e.app][key] == e {
		delete(ps.byApp[e.app], key)
	}
	ps.mu.Unlock()
	<-e.turn
}

// drop deletes the upload of an entry whose turn the caller has.
func (ps *partials) drop(e *partialEntry) error {
	if e.open != nil {
		_ = e.open.Close() // what it holds no longer matters
		e.open = nil
	}
	ps.mu.Lock()
	if e.holder != nil {
		raise(e.holder.moved)
	}
	e.label, e.holder, e.last = nil, nil, blob.Mark{}
	ps.mu.Unlock()
	return ps.files.Remove(e.name)
}

// status is called with partials.mu held.
func (e *partialEntry) status() PartialStatus {
	status := e.label.PartialStatus
	status.Offset, status.Expires, status.ID, status.Active = e.last.Offset, e.last.Time.Add(PartialLife), e.last.ID, e.holder != nil
	return status
}

// list returns the uploads of an app, or of all if it is empty, from the one idle longest on.
func (ps *partials) list(app string) (list []PartialStatus) {
	ps.mu.Lock()
	for name, entries := range ps.byApp {
		if app != "" && name != app {
			continue
		}
		for e := range maps.Values(entries) {
			if e.label != nil {
				list = append(list, e.status())
			}
		}
	}
	ps.mu.Unlock()
	slices.SortFunc(list, func(a, b PartialStatus) int { return cmp.Or(a.Expires.Compare(b.Expires), cmp.Compare(a.Key, b.Key)) })
	return list
}

// dropIdle deletes an upload, unless it has been used since it was seen.
func (x *Exchange) dropIdle(seen PartialStatus, why string) bool {
	ps := &x.partials
	now, cancel := context.WithCancel(context.Background())
	cancel() // an upload whose turn is taken is not idle
	e, release, err := ps.take(now, seen.App, seen.Key)
	if err != nil {
		return false
	}
	defer release()
	ps.mu.Lock()
	idle := e.label != nil && e.status().Expires.Equal(seen.Expires)
	ps.mu.Unlock()
	if !idle {
		return false
	}
	if err := ps.drop(e); err != nil {
		x.Log.Warn("cannot delete a partial upload", "error", err)
	} else if seen.ID.IsZero() {
		x.Log.Info("partial upload dropped", "why", why, "app", seen.App, "file", seen.Name, "bytes", seen.Offset, "of", seen.Size)
	}
	return true
}

// expirePartials deletes the uploads that have been abandoned.
func (x *Exchange) expirePartials() {
	horizon := x.Now()
	if x.journal.Room(x.journal.Reserve()) != nil {
		horizon = horizon.Add(PartialLife - partialLifeWhenFull)
	}
	for _, status := range x.partials.list("") {
		if status.Expires.Before(horizon) {
			x.dropIdle(status, "abandoned")
		}
	}
}

// makeRoomForPartial keeps an app under its limit. Records of finished uploads go first.
func (x *Exchange) makeRoomForPartial(app string) error {
	x.partials.mu.Lock()
	count := len(x.partials.byApp[app]) // with the place for the new one
	x.partials.mu.Unlock()
	if count <= maxPartials {
		return nil
	}
	list := x.partials.list(app)
	for _, finished := range []bool{true, false} {
		for _, status := range list {
			if status.ID.IsZero() != finished && !status.Active && x.dropIdle(status, "its app has too many") {
				return nil
			}
		}
	}
	return fault.New(fault.Full, "%s has %d uploads under way, which is the limit: try again when some have finished", app, maxPartials)
}

// Partials lists the unfinished uploads of an app, and to a user those of all.
func (s *Session) Partials() ([]PartialStatus, error) {
	if err := s.checkKey(s.x.access.Load()); err != nil {
		return nil, err
	}
	app := s.name
	if s.Can(View) {
		app = ""
	}
	return slices.DeleteFunc(s.x.partials.list(app), func(status PartialStatus) bool { return !status.ID.IsZero() }), nil
}
