package agent

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"time"

	"dxp/message"
)

// goneMemory is how long a file that went missing is remembered, in case its disk comes back.
const goneMemory = 90 * 24 * time.Hour

func longGone(since int64) bool { return time.Since(time.Unix(since, 0)) > goneMemory }

func (a *agent) loadVersions() {
	each(a.state, versionTable, func(path string, v *version) {
		a.holdTicket(v.ticket)
		if v.gone == 0 {
			a.entries[path] = &entry{path: path, version: *v, treatment: a.rules.treat(path)}
		}
	})
}

// upToDate reports whether the stamp alone shows that there is nothing to do for a file.
func (a *agent) upToDate(e *entry) bool {
	v := &e.version
	return e.treatment == whole && v.stamp == e.seen && !v.racy && a.acknowledged(e) && !a.clearsAway()
}

// acknowledged reports whether the node has the version that was last sent from a path.
// Until the node has answered, it is taken to be the same one.
func (a *agent) acknowledged(e *entry) bool {
	v := &e.version
	return v.dest == a.rules.destination(e.path) && !v.ticket.issued() &&
		(v.node == a.node.incarnation || a.node.incarnation == 0)
}

// buryVersion keeps the record of a missing file on disk only.
func (a *agent) buryVersion(e *entry) {
	if e.version.dest != "" {
		e.version.gone = time.Now().Unix()
		a.state.put(versionTable, e.path, &e.version)
	}
}

// recallVersion tells a file that was only out of sight, as on an unmounted disk, from one that
// was removed and written again: writing would have moved its change time.
func (a *agent) recallVersion(e *entry, st stamp) {
	if !a.state.get(versionTable, e.path, &e.version) {
		return
	}
	if e.version.stamp.sameButForMount(st) {
		e.version.gone = 0
		a.state.put(versionTable, e.path, &e.version)
	} else {
		a.forgetVersion(e)
	}
}

// noteRemoval makes the next file at a path a new delivery, whatever it holds.
func (a *agent) noteRemoval(e *entry) {
	st, _, _ := statPath(a.abs(e.path))
	switch {
	case st == e.version.stamp: // the event is late: the file that was last read is the next one
	case e.phase == busy:
		e.removed = true
	default:
		a.forgetVersion(e)
	}
}

func (a *agent) forgetVersion(e *entry) {
	if e.version.dest != "" {
		a.releaseTicket(&e.version.ticket)
		e.version = version{}
		a.state.delete(versionTable, e.path)
	}
}

func (a *agent) expireVersions() {
	each(a.state, versionTable, func(path string, v *version) {
		if v.gone != 0 && longGone(v.gone) && a.entries[path] == nil {
			a.forgetVersion(&entry{path: path, version: *v})
		}
	})
}

// racy reports whether a write from now on could leave the file's stamp as it is.
func (a *agent) racy(e *entry) bool { return a.now() < e.since+e.seen.tick() }

// prepareSmall reads a file that travels inline.
func (a *agent) prepareSmall(e *entry) {
	racy := a.racy(e)
	body, err := readSmall(a.abs(e.path), e.seen, racy)
	if err != nil {
		a.fail(e, err)
		return
	}
	if j := a.offer(e, e.seen, sha256.Sum256(body), racy); j != nil {
		j.message.Body = body
		a.add(j)
	}
}

// prepareLarge hashes a file on the side, so that small ones go on.
func (a *agent) prepareLarge(e *entry) {
	path, st, racy, last := a.abs(e.path), e.seen, a.racy(e), e.version
	if racy { // too large to read twice, and a moment does not matter
		a.schedule(e, e.since+st.tick())
		return
	}
	e.phase = busy
	a.outbox.track(st.size).busy++
	a.work(func() func() {
		hash, err := last.hash, error(nil)
		if last.stamp != st || last.racy {
			hash, err = hashLarge(a.ctx, path, st)
		}
		return func() {
			a.outbox.track(st.size).busy--
			if stale := a.leaveBusy(e); err != nil && !stale {
				a.fail(e, err)
			} else if stale {
				a.lookAfresh(e)
			} else if j := a.offer(e, st, hash, false); j != nil {
				j.source = path
				a.add(j)
			}
		}
	})
}

// offer compares what was read with the last version, and returns the job of sending it, if any.
func (a *agent) offer(e *entry, st stamp, hash message.Digest, racy bool) *job {
	v, dest := &e.version, a.rules.destination(e.path)
	// Where shipped files are cleared away, another file at the path is a new one.
	same := v.dest == dest && v.hash == hash && (!a.clearsAway() || v.stamp.sameButForRename(st))
	needed := !same || !a.acknowledged(e)
	if needed && (!same || !v.ticket.issued()) {
		a.releaseTicket(&v.ticket)
		v.ticket = a.issueTicket()
	}
	v.stamp, v.hash, v.dest, v.racy = st, hash, dest, racy
	a.state.put(versionTable, e.path, v)
	if !needed {
		a.shipped(e)
		return nil
	}
	e.phase = busy
	j := &job{ticket: v.ticket, dest: dest, message: a.newMessage(e.path, st, hash), size: st.size}
	j.done = func(node message.Incarnation, err error) { a.finishWhole(e, j, node, err) }
	return j
}

func (a *agent) finishWhole(e *entry, j *job, node message.Incarnation, err error) {
	if err == nil {
		a.summary.Files++
		a.releaseTicket(&e.version.ticket)
		e.version.node = node
		a.state.put(versionTable, e.path, &e.version)
	}
	switch {
	case a.leaveBusy(e):
		a.lookAfresh(e)
	case err != nil:
		a.refused(e, j, err)
	default:
		a.shipped(e)
	}
}

// leaveBusy reports whether anything happened to the file in the meantime.
func (a *agent) leaveBusy(e *entry) bool {
	stale := e.stale || e.removed
	if e.removed {
		a.forgetVersion(e)
	}
	e.phase, e.stale, e.removed = idle, false, false
	return stale
}

// lookAfresh sets a file on its way even if it is as it was last seen.
func (a *agent) lookAfresh(e *entry) {
	a.touch(e)
	a.look(e.path)
}

// shipped winds up a file that the node has.
func (a *agent) shipped(e *entry) {
	switch {
	case e.version.racy && (!a.Once || a.clearsAway()):
		a.schedule(e, e.since+e.seen.tick())
	case a.clearsAway():
		a.afterCommit = append(a.afterCommit, func() { a.clearAway(e) })
	default:
		a.recovered(e)
	}
}

// readSmall returns a file's content, or errChanged if its stamp is not st by the end.
func readSmall(path string, st stamp, racy bool) ([]byte, error) {
	f, err := openFile(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	body, err := readRange(f, 0, st.size)
	if err != nil {
		return nil, err
	}
	if racy { // the stamp may not show a write, but a second reading would
		if again, err := readRange(f, 0, st.size); err != nil || !bytes.Equal(body, again) {
			return nil, errChanged
		}
	}
	return body, unchanged(f, st)
}

// hashLarge returns a file's hash, or errChanged if its stamp is not st throughout.
func hashLarge(ctx context.Context, path string, st stamp) (message.Digest, error) {
	f, err := openFile(path)
	if err != nil {
		return message.Digest{}, err
	}
	defer func() { _ = f.Close() }()
	const step = 16 << 20
	sum, buffer := sha256.New(), make([]byte, 256<<10)
	for at := int64(0); at < st.size && err == nil; at += step {
		if _, err = io.CopyBuffer(sum, io.NewSectionReader(f, at, step), buffer); err == nil {
			err = errors.Join(ctx.Err(), unchanged(f, st))
		}
	}
	return message.Digest(sum.Sum(nil)), err
}

// readRange reads exactly the bytes from start to end.
func readRange(f io.ReaderAt, start, end int64) ([]byte, error) {
	data := make([]byte, end-start)
	if n, err := f.ReadAt(data, start); n < len(data) {
		if errors.Is(err, io.EOF) {
			err = errChanged
		}
		return nil, err
	}
	return data, nil
}

func unchanged(f *os.File, st stamp) error {
	now, err := statOpen(f)
	if err == nil && now != st {
		return errChanged
	}
	return err
}
