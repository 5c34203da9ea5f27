package filetree

import (
	"context"
	"iter"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
)

// Limits on an account.
const (
	maxEntries = 100_000
	maxWriters = 256
)

// entry is a file or a folder under /send or /home.
type entry struct {
	record
	path     string
	recorded bool    // the journal has it, which it need not while its first upload is open
	version  int     // counts the changes of the record
	writer   *Writer // that has it open
	refusal  string  // why it is overdue
}

// account is one app's part of the tree.
type account struct {
	*Tree
	name  string
	used  atomic.Int64 // of its quota
	alarm *time.Timer
	chore sync.Mutex // one round of chores at a time

	orphaned atomic.Bool // its files are those of an account that has been removed

	// mu is held until a change is on its way to the disk, but not while it waits for it. A
	// Writer's own lock is taken first.
	mu      sync.Mutex
	folders map[string]map[string]*entry // by their folder's path, then by name
	retimed map[*entry]bool              // whose time the journal does not have yet
	entries int
	writers int
	inline  int64
	alarmAt time.Time
}

func newAccount(t *Tree, name string) *account {
	a := &account{Tree: t, name: name, folders: map[string]map[string]*entry{}, retimed: map[*entry]bool{}}
	a.alarm = time.AfterFunc(time.Hour, a.tend)
	a.alarm.Stop()
	return a
}

func (a *account) settings() config.Files {
	doc, _ := a.x.Config()
	return doc.Apps[a.name].Files
}

func (a *account) find(name string) *entry { return a.folders[path.Dir(name)][path.Base(name)] }

func (a *account) all() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for _, entries := range a.folders {
			for _, e := range entries {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// family returns an entry and all below it.
func (a *account) family(e *entry) []*entry {
	family := []*entry{e}
	for i := 0; i < len(family); i++ {
		for _, child := range a.folders[family[i].path] {
			family = append(family, child)
		}
	}
	return family
}

func (a *account) link(e *entry) {
	parent := path.Dir(e.path)
	if a.folders[parent] == nil {
		a.folders[parent] = map[string]*entry{}
	}
	a.folders[parent][path.Base(e.path)] = e
	a.count(e, 1)
}

func (a *account) unlink(e *entry) {
	parent := path.Dir(e.path)
	if delete(a.folders[parent], path.Base(e.path)); len(a.folders[parent]) == 0 {
		delete(a.folders, parent)
	}
	a.count(e, -1)
}

func (a *account) count(e *entry, sign int) {
	a.entries += sign
	a.inline += int64(sign * len(e.inline))
	a.used.Add(int64(sign) * e.charge())
	a.copies.Add(int64(sign) * (e.size - e.charge()))
}

// claim takes size more bytes of the quota.
func (a *account) claim(size int64) error {
	if quota := a.settings().Quota; a.used.Add(size) > int64(quota) && quota > 0 {
		a.used.Add(-size)
		return fault.New(fault.Full, "%s has reached its quota of %v: delete files under /home, or uploads that were not finished", a.name, quota)
	}
	return nil
}

// lockIdle locks the account at a moment when nobody is writing the file at name.
func (a *account) lockIdle(name string) {
	for {
		a.mu.Lock()
		e := a.find(name)
		if e == nil || e.writer == nil {
			return
		}
		w := e.writer
		a.mu.Unlock()
		w.Break()
	}
}

// change is edits of records, and the sends that go with them, which happen together or not at all.
// It is made with the account locked.
type change struct {
	*account
	session *exchange.Session
	tx      *exchange.Transaction
	edits   []edit
}

// edit gives an entry a path and a record, or removes it if there is no path.
type edit struct {
	entry  *entry
	path   string
	record record
}

func (a *account) begin(session *exchange.Session) *change {
	c := &change{account: a, session: session, tx: session.Begin()}
	for e := range a.retimed {
		c.tx.Store(recordPrefix+a.name+e.path, e.encode())
	}
	return c
}

func (c *change) put(e *entry, name string, r record) {
	if e.recorded && e.path != name {
		c.tx.Store(recordPrefix+c.name+e.path, nil)
	}
	if name != "" {
		c.tx.Store(recordPrefix+c.name+name, r.encode())
	}
	c.edits = append(c.edits, edit{e, name, r})
}

func (c *change) drop(e *entry) { c.put(e, "", record{}) }

// start sends the change on its way to the disk, and makes it in memory. The caller must then
// call wait, best after it has unlocked the account.
func (c *change) start(ctx context.Context) (wait func() error, err error) {
	pending, err := c.tx.Commit(ctx)
	if err != nil {
		return nil, err
	}
	clear(c.retimed)
	replaced := make([]content, len(c.edits))
	for i, edit := range c.edits {
		e := edit.entry
		if replaced[i] = e.content; c.find(e.path) == e {
			c.unlink(e)
		}
		if e.state != edit.record.state || !e.written.Equal(edit.record.written) {
			e.refusal = ""
		}
		e.path, e.record, e.recorded, e.version = edit.path, edit.record, true, e.version+1
		if e.path != "" {
			c.store.retain(e.content)
			c.link(e)
			c.watch(e)
		}
	}
	return func() error {
		if _, err := pending.Wait(context.Background()); err != nil {
			return err
		}
		for _, old := range replaced {
			c.store.release(old)
		}
		return nil
	}, nil
}

// commit makes the change that plan describes. It unlocks the account, which the caller has
// locked, and returns once the change is on disk.
func (a *account) commit(ctx context.Context, session *exchange.Session, plan func(*change) error) error {
	c := a.begin(session)
	c.tx.Fail(plan(c))
	wait, err := c.start(ctx)
	if a.mu.Unlock(); err != nil {
		return err
	}
	return wait()
}
