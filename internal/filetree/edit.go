package filetree

import (
	"cmp"
	"context"
	"path"
	"time"

	"dxp/fault"
	"dxp/internal/config"
)

func exists(name string) error { return fault.New(fault.Conflict, "%q exists already", name) }

// checkParent is called with the account locked.
func (v *View) checkParent(at place) error {
	parent := path.Dir(at.path)
	switch e := v.account.find(parent); {
	case e != nil && e.state != folder:
		return notFolder(parent)
	case e == nil && !v.given(placeOf(parent)):
		return fault.New(fault.NotFound, "there is no folder %q: make it first", parent)
	}
	return nil
}

// Mkdir makes a folder.
func (v *View) Mkdir(ctx context.Context, name string) error {
	_, missing := v.locate(name)
	at, err := v.locateNew(name)
	switch {
	case err != nil:
		return err
	case missing != nil && at.name == "":
		return nil // it is a queue that has just been created
	case v.given(at):
		return exists(at.path)
	}
	a := v.account
	if err := cmp.Or(checkNew(at), a.admit(at)); err != nil {
		return err
	}
	a.mu.Lock()
	return a.commit(ctx, v.session, func(c *change) error {
		if a.find(at.path) != nil {
			return exists(at.path)
		}
		c.put(&entry{}, at.path, record{state: folder, modified: a.x.Now()})
		return cmp.Or(v.checkParent(at), a.x.Room(0))
	})
}

// Rmdir removes an empty folder.
func (v *View) Rmdir(ctx context.Context, name string) error {
	at, err := v.locate(name)
	if err != nil {
		return err
	}
	if v.given(at) {
		return fault.New(fault.Forbidden, "the folder %q comes from the configuration, and cannot be removed", at.path)
	}
	notEmpty := fault.New(fault.Conflict, "the folder %q is not empty", at.path)
	if at.area == config.ReceiveFolder { // where a folder goes with its last file
		if info, err := v.statWaiting(at); err == nil && !info.Mode.IsDir() {
			return notFolder(at.path)
		} else if fault.CodeOf(err) != fault.NotFound {
			return cmp.Or(err, notEmpty)
		}
		return nil
	}
	a := v.account
	a.mu.Lock()
	return a.commit(ctx, v.session, func(c *change) error {
		switch e := a.find(at.path); {
		case e == nil:
			return notFound(at.path)
		case e.state != folder:
			return notFolder(at.path)
		case len(a.folders[at.path]) > 0:
			return notEmpty
		default:
			c.drop(e)
			return nil
		}
	})
}

// Remove deletes a file. Under /receive that acknowledges it. Under /send it withdraws a file
// that has not been sent yet, and has no effect on one that has.
func (v *View) Remove(ctx context.Context, name string) error {
	at, err := v.locate(name)
	switch {
	case err != nil:
		return err
	case v.given(at):
		return isFolder(at.path)
	case at.area == config.ReceiveFolder:
		return v.acknowledge(ctx, at)
	}
	a := v.account
	a.lockIdle(at.path)
	return a.commit(ctx, v.session, func(c *change) error {
		e := a.find(at.path)
		switch {
		case e == nil:
			return notFound(at.path)
		case e.state == folder:
			return isFolder(at.path)
		case e.state == followed:
			c.flush(e)
		case e.packSize > 0:
			a.tendBy(a.x.Now().Add(packAge))
		}
		c.drop(e)
		return nil
	})
}

// Rename moves a file or a folder, and replaces a file that has the new name. A finished upload
// that thereby gets a name under /send that is not temporary is sent.
func (v *View) Rename(ctx context.Context, oldName, newName string) error {
	from, fromErr := v.locate(oldName)
	to, toErr := v.locateNew(newName)
	if err := cmp.Or(fromErr, toErr, checkNew(from), checkNew(to)); err != nil {
		return err
	}
	if v.given(from) || v.given(to) {
		return fault.New(fault.Forbidden, "a folder that comes from the configuration cannot be renamed or replaced")
	}
	if from == to {
		_, err := v.Stat(oldName)
		return err
	}
	a := v.account
	a.lockIdle(to.path)
	return a.commit(ctx, v.session, func(c *change) error {
		e, replaced := a.find(from.path), a.find(to.path)
		switch {
		case e == nil:
			return notFound(from.path)
		case within(to.path, from.path):
			return fault.New(fault.Invalid, "%q cannot move into itself", from.path)
		case replaced != nil && (replaced.state == folder || e.state == folder):
			return exists(to.path)
		case replaced != nil:
			c.flush(replaced)
			c.drop(replaced)
		}
		err := v.checkParent(to)
		for _, moved := range a.family(e) {
			if err == nil {
				err = c.move(moved, placeOf(to.path+moved.path[len(from.path):]))
			}
		}
		return err
	})
}

// move gives one entry a new place, and sends it if that calls for it.
func (c *change) move(e *entry, to place) error {
	r, from := e.record, placeOf(e.path)
	elsewhere := from.area != to.area || from.queue != to.queue
	if r.state == followed && (e.writer == nil || elsewhere) {
		r = c.flush(e) // a logger that rotates its file has finished the last line
	}
	if elsewhere {
		r.delivered, r.identity, r.lines = 0, "", false
	}
	switch {
	case r.state == incomplete && e.writer == nil && c.sends(to) && (elsewhere || !c.sends(from)):
		return fault.New(fault.Conflict, "the upload of %q broke off, so it cannot be sent: resume it, or upload it again", from.path)
	case r.state == folder || r.state == incomplete || !elsewhere && (r.state == sent || r.state == followed):
	case e.writer != nil && c.sends(to): // its file may be growing
		r.state, r.due = settling, c.x.Now()
	default:
		r.written = c.x.Now()
		r = c.finish(to, r, false)
	}
	c.put(e, to.path, r)
	return checkNew(to)
}

// A time is not worth a sync of its own. It goes to the disk with the account's next change, or
// after retimedAge, or once maxRetimed are waiting.
const (
	retimedAge = time.Second
	maxRetimed = 256
)

// SetModified records the client's time for a file. Modes and owners are not kept, so a protocol
// answers a change of those with Stat.
func (v *View) SetModified(ctx context.Context, name string, modified time.Time) error {
	at, err := v.locate(name)
	if err != nil {
		return err
	}
	a := v.account
	a.mu.Lock()
	e := a.find(at.path)
	if e == nil {
		a.mu.Unlock()
		_, err := v.Stat(name)
		return err
	}
	if e.writer != nil {
		e.writer.modified = modified
	}
	if e.modified = modified; e.recorded {
		a.retimed[e] = true
		a.tendBy(a.x.Now().Add(retimedAge))
	}
	many := len(a.retimed) >= maxRetimed
	if a.mu.Unlock(); many {
		return a.storeTimes(ctx)
	}
	return nil
}

// storeTimes makes a change that holds only the times that wait for one.
func (a *account) storeTimes(ctx context.Context) error {
	a.mu.Lock()
	return a.commit(ctx, a.x.As(a.name), func(*change) error { return nil })
}

// Truncate cuts a file to a size, as an upload that ends there would.
func (v *View) Truncate(ctx context.Context, name string, size int64) error {
	at, err := v.locate(name)
	if err != nil {
		return err
	}
	var open *Writer
	v.account.mu.Lock()
	if e := v.account.find(at.path); e != nil {
		open = e.writer
	}
	if v.account.mu.Unlock(); open != nil && open.view == v {
		return open.Truncate(size)
	}
	if info, err := v.Stat(name); err != nil || info.Size == size {
		return err
	}
	w, err := v.Create(ctx, name, WriteOptions{Truncate: true, Offset: size})
	if err != nil {
		return err
	}
	return w.Close()
}
