package agent

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"dxp/client"
	"dxp/internal/disk"
	"dxp/message"
)

// A resend first becomes a plan in the state: a list of files, each with its place as its number
// under a sender id of its own. So it can stop anywhere, and the node still stores each file once.

const (
	// rewound stands for the node of a followed file that is to be sent again from its start.
	rewound = ^message.Incarnation(0)
	// resendPage is how many files are sent between two writes of the state.
	resendPage = 32

	// These keys, with a resend's id, are in the header table.
	planKey     = "plan/"
	progressKey = "resend/"
)

// resending is the folder's work on the node's resends, one at a time.
type resending struct {
	done     map[string]int64 // how many files each has sent; it is replaced, never changed
	busy     bool
	wanted   bool // one is not done, and has not been given up
	left     int  // files
	failures uint8
	retryAt  time.Duration
	givenUp  map[string]bool // with Once
}

type plan []planned

type planned struct {
	path     string
	moved    bool // it lies in MoveTo
	modified int64
}

func (p *plan) fields(c *codec) {
	count := uint64(len(*p))
	if integer(c, &count); c.reading {
		*p = make(plan, min(count, uint64(len(c.data))))
	}
	for i := range *p {
		f := &(*p)[i]
		c.text(&f.path)
		c.flag(&f.moved)
		integer(c, &f.modified)
	}
}

// progress stays for good, so that no resend is done twice.
type progress struct {
	sender      string // empty once it is finished
	next, files int64
}

func (p *progress) fields(c *codec) {
	c.text(&p.sender)
	integer(c, &p.next)
	integer(c, &p.files)
}

func (r *resending) next() time.Duration {
	if r.wanted && !r.busy && r.retryAt > 0 {
		return r.retryAt
	}
	return never
}

// resend takes up the first resend that is not done.
func (a *agent) resend() {
	r := &a.resending
	if a.desk == nil || r.busy {
		return
	}
	resends, settled := a.desk.resends()
	r.wanted = !settled
	for _, resend := range resends {
		if _, done := r.done[resend.ID]; done || r.givenUp[resend.ID] {
			continue
		}
		var p progress
		begun := a.state.get(headerTable, progressKey+resend.ID, &p)
		if begun && p.sender == "" {
			r.done = maps.Collect(maps.All(r.done))
			r.done[resend.ID] = p.files
			continue
		}
		if r.wanted = true; a.scans.completed == 0 || a.node.incarnation == 0 || a.now() < r.retryAt {
			return
		}
		var files plan
		if r.busy, r.retryAt = true, 0; begun {
			a.state.get(headerTable, planKey+resend.ID, &files)
			a.resendNext(resend, files, p, a.client.Sender(p.sender))
		} else {
			a.planResend(resend)
		}
		return
	}
}

func chosen(resend client.Resend, name string) bool {
	return resend.Pattern == "" || matches(resend.Pattern, name)
}

func within(resend client.Resend, modified int64) bool {
	at := time.Unix(0, modified)
	return !at.Before(resend.From) && at.Before(resend.Until)
}

// planResend leaves out what has not been shipped yet, since that is on its way anyhow.
func (a *agent) planResend(resend client.Resend) {
	var files plan
	for _, e := range a.entries {
		if e.stream == nil && e.treatment == whole && e.version.stamp == e.seen && (e.phase == busy || a.acknowledged(e)) && chosen(resend, e.path) && within(resend, e.seen.modified) {
			files = append(files, planned{e.path, false, e.seen.modified})
		}
	}
	a.work(func() func() {
		moved, err := a.movedFiles(resend)
		files = append(files, moved...)
		slices.SortFunc(files, func(a, b planned) int {
			return cmp.Or(cmp.Compare(a.modified, b.modified), cmp.Compare(a.path, b.path))
		})
		return func() {
			if err != nil {
				a.resendFailed(resend, err)
				return
			}
			p := progress{sender: "resend-" + rand.Text(), files: a.rewind(resend)}
			a.Log.Info("sending a period again", "from", resend.From, "until", resend.Until, "files", int64(len(files))+p.files)
			a.state.put(headerTable, planKey+resend.ID, &files)
			a.saveResend(resend, p, func() { a.resendNext(resend, files, p, a.client.Sender(p.sender)) })
		}
	})
}

// movedFiles looks where shipped files are moved to. It runs on the side.
func (a *agent) movedFiles(resend client.Resend) (files plan, err error) {
	if a.MoveTo == "" {
		return nil, nil
	} else if err := a.confine(a.MoveTo); err != nil {
		return nil, err
	}
	err = filepath.WalkDir(a.MoveTo, func(path string, _ fs.DirEntry, err error) error {
		if absent(err) {
			return nil
		} else if err != nil {
			return err
		} else if path == a.Dir {
			return filepath.SkipDir
		}
		name, _ := disk.Relative(a.MoveTo, path)
		if st, kind, err := statPath(path); err == nil && kind == regular && a.rules.treat(name) == whole && chosen(resend, name) && within(resend, st.modified) {
			files = append(files, planned{name, true, st.modified})
		}
		return a.ctx.Err()
	})
	return files, err
}

// rewind has each followed file that may hold lines of the period shipped from its start.
func (a *agent) rewind(resend client.Resend) (count int64) {
	for _, s := range a.streams.all {
		if e := s.holder; e != nil && (s.sent > 0 || s.ticket.issued()) && chosen(resend, s.name) && !time.Unix(0, e.seen.modified).Before(resend.From) {
			s.node = rewound
			a.save(s)
			a.touch(e)
			count++
		}
	}
	return count
}

func (a *agent) saveResend(resend client.Resend, p progress, then func()) {
	a.state.put(headerTable, progressKey+resend.ID, &p)
	a.commitAt, a.afterCommit = a.now(), append(a.afterCommit, then)
}

// resendNext sends the next page of a plan, whose progress so far is on disk.
func (a *agent) resendNext(resend client.Resend, files plan, p progress, line *client.Sender) {
	if a.ctx.Err() != nil {
		return
	}
	page := files[min(int(p.next), len(files)):]
	a.resending.left, page = len(page), page[:min(len(page), resendPage)]
	line.Settled(uint64(p.next))
	a.work(func() func() {
		var sent int64
		var err error
		if len(page) == 0 {
			err = line.Retire(a.ctx)
		} else {
			sent, err = a.resendPage(resend, page, uint64(p.next), line)
		}
		return func() {
			if err != nil {
				a.resendFailed(resend, err)
				return
			}
			delete(a.problems, "resend "+resend.ID)
			a.resending.failures, p.next, p.files = 0, p.next+int64(len(page)), p.files+sent
			if a.summary.Files += int(sent); len(page) > 0 {
				a.saveResend(resend, p, func() { a.resendNext(resend, files, p, line) })
				return
			}
			a.state.delete(headerTable, planKey+resend.ID)
			a.saveResend(resend, progress{files: p.files}, func() { a.resending.busy = false })
		}
	})
}

func (a *agent) resendFailed(resend client.Resend, err error) {
	r := &a.resending
	a.report("resend "+resend.ID, err)
	r.busy, r.failures = false, min(r.failures+1, 100)
	if r.retryAt = a.now() + backOff(r.failures); a.Once {
		r.givenUp[resend.ID], r.retryAt = true, 0
	}
}

// resendPage runs on the side. It passes over a file that has gone or changed since it was planned.
func (a *agent) resendPage(resend client.Resend, page plan, before uint64, line *client.Sender) (sent int64, err error) {
	var receipts []*client.Receipt
	for i, f := range page {
		receipt, failure := a.resendFile(resend, f, before+uint64(i)+1, line)
		if absent(failure) || errors.Is(failure, errChanged) {
			continue
		} else if err = failure; err != nil {
			break
		}
		if sent++; receipt != nil {
			receipts = append(receipts, receipt)
		}
	}
	for _, receipt := range receipts {
		if _, failure := receipt.Wait(a.ctx); err == nil {
			err = failure
		}
	}
	return sent, err
}

// resendFile returns no receipt for a large file, which the node has by then.
func (a *agent) resendFile(resend client.Resend, f planned, number uint64, line *client.Sender) (*client.Receipt, error) {
	path := a.abs(f.path)
	if f.moved {
		path = filepath.Join(a.MoveTo, filepath.FromSlash(f.path))
	}
	st, kind, err := statPath(path)
	if err == nil && (kind != regular || st.modified != f.modified) {
		err = errChanged
	}
	if err = errors.Join(err, a.confine(path)); err != nil {
		return nil, err
	}
	m, dest := a.newMessage(f.path, st, message.Digest{}), a.rules.destination(f.path)
	m.Properties = maps.Collect(maps.All(a.Properties))
	m.Properties[message.ResendProperty] = resend.ID
	if st.size <= message.MaxInline {
		if m.Body, err = readSmall(path, st, false); err != nil {
			return nil, err
		}
		return line.SendAsync(a.ctx, number, dest, m)
	}
	var body *os.File
	if m.File.SHA256, err = hashLarge(a.ctx, path, st); err == nil {
		body, err = openFile(path)
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	_, err = line.Put(a.ctx, number, dest, m, body, st.size)
	return nil, err
}
