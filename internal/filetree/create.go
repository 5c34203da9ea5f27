package filetree

import (
	"cmp"
	"context"

	"dxp/fault"
)

// WriteOptions say how a file is opened for writing. FTP's STOR is Create and Truncate, its APPE
// is Create and Append, and its STOR after REST is Create, Truncate and Offset.
type WriteOptions struct {
	Create    bool // make it if it is not there
	Exclusive bool // fail if it is there
	// Truncate drops what the file holds from Offset on. Write starts at Offset, which must not
	// lie past the end.
	Truncate bool
	Offset   int64
	// Append makes Write start at the end.
	Append bool
	// Settle holds the sending back for the account's settle time after Close, for a protocol in
	// which a transfer that was cut can look complete. A resume within that time goes on with it.
	Settle bool
}

// Create opens a file for writing. An earlier Writer of the same file is broken, as its client
// has most likely lost its connection. The context bounds the Writer's waits for a full queue.
func (v *View) Create(ctx context.Context, name string, options WriteOptions) (*Writer, error) {
	at, err := v.locateNew(name)
	if err == nil && v.given(at) {
		err = isFolder(at.path)
	}
	a := v.account
	if err = cmp.Or(err, checkNew(at)); err == nil {
		err = a.admit(at)
	}
	if err != nil {
		return nil, err
	}
	w := &Writer{view: v, account: a, ctx: ctx, options: options}
	w.mu.Lock()
	defer w.mu.Unlock()
	if options.Exclusive {
		a.mu.Lock()
	} else {
		a.lockIdle(at.path)
	}
	err = w.attach(at)
	if a.mu.Unlock(); err != nil {
		return nil, err
	}
	if options.Truncate && options.Offset < w.size.Load() || options.Truncate && w.size.Load() == 0 {
		if err := w.cut(options.Offset); err != nil {
			w.end(err)
			return nil, err
		}
	}
	if w.next = options.Offset; options.Append {
		w.next = w.size.Load()
	}
	return w, nil
}

// attach makes the writer its file's. It is called with the account locked.
func (w *Writer) attach(at place) error {
	a, options := w.account, w.options
	e := a.find(at.path)
	switch {
	case e == nil && !options.Create:
		return notFound(at.path)
	case e == nil:
		now := a.x.Now()
		e = &entry{path: at.path, record: record{state: incomplete, modified: now, written: now, lines: options.Append}}
		w.changed = true
	case e.state == folder:
		return isFolder(at.path)
	case options.Exclusive:
		return exists(at.path)
	}
	if options.Offset < 0 || options.Offset > e.size {
		return fault.New(fault.Invalid, "%q has %d bytes, so it cannot be resumed at byte %d: ask for its size first", at.path, e.size, options.Offset)
	}
	if a.writers >= maxWriters {
		return fault.New(fault.TooLarge, "%s has %d uploads open, which is the limit: finish some first", a.name, maxWriters)
	}
	if err := w.view.checkParent(at); err != nil {
		return err
	}
	if w.changed {
		a.link(e)
	}
	a.writers++
	e.writer, w.entry = w, e
	// To reopen a file at its end and close it is to say that nothing is missing.
	w.changed = w.changed || e.state == incomplete && (options.Append || options.Offset > 0)
	w.intact = e.size
	w.size.Store(e.size)
	return nil
}
