// Package filetree shows an account the exchange as folders and files. It holds the rules that
// SFTP and FTP share: /send/QUEUE/ takes uploads, /receive/QUEUE/ shows what is waiting, and
// /home/ is private.
//
// Paths and names are in the client's own encoding, going in and coming out. A path is absolute,
// or starts at View.Start; ".." stops at the root. Errors are faults: NotFound, Forbidden,
// Conflict (it exists, is not empty or is of the other kind), Invalid (a bad name or offset),
// TooLarge (a limit), Full (the quota, the queue or the disk) and Unauthenticated (the key was
// revoked). Their text is UTF-8, for View.Encode.
//
// Each file and folder is a record in the journal, which changes in the same write that sends the
// file. No client's name reaches the node's own file system: content lies in numbered files.
package filetree

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"dxp/internal/config"
	"dxp/internal/exchange"
)

// recordPrefix, an account's name and a path make the name of a record.
const recordPrefix = exchange.FileRecords

// Folder is where, in the data folder, the tree keeps content.
const Folder = "files"

// Tree is the files of all accounts of a node. It is safe for concurrent use.
type Tree struct {
	x      *exchange.Exchange
	log    *slog.Logger
	store  *store
	copies atomic.Int64 // bytes of files that have been sent

	life    context.Context
	end     context.CancelFunc
	tending sync.RWMutex // each account's chores hold it for reading, so that Close can wait for them

	mu       sync.Mutex
	accounts map[string]*account
	inboxes  map[string]*inbox // by queue
}

// Open recovers the tree, and starts sending what has settled and removing what has expired.
func Open(x *exchange.Exchange, log *slog.Logger) (*Tree, error) {
	t := &Tree{x: x, log: log, store: newStore(x, filepath.Join(x.Dir, Folder), log), accounts: map[string]*account{}, inboxes: map[string]*inbox{}}
	t.life, t.end = x.Turn()
	if files := x.ClusterFiles(Folder); files != nil {
		t.store.replica = &replica{Files: files.Sealed(x.Vault), life: t.life, absent: map[uint64][]extent{}}
	}
	for key, stored := range x.StoredUnder(recordPrefix) {
		r, err := decodeRecord(stored)
		if err != nil {
			return nil, fmt.Errorf("read the record of %q: %w", key, err)
		}
		name, rest, _ := strings.Cut(key, "/")
		if t.store.retain(r.content); t.store.replica != nil && r.number != 0 {
			t.store.replica.absent[r.number] = r.stretches()
		}
		t.account(name).link(&entry{record: r, path: "/" + rest, recorded: true})
	}
	if err := t.store.sweep(); err != nil {
		return nil, err
	}
	if t.store.replica != nil {
		t.tending.RLock()
		go func() {
			defer t.tending.RUnlock()
			t.store.tendReplica()
		}()
	}
	for _, a := range t.allAccounts() {
		a.mu.Lock()
		a.tendBy(x.Now())
		a.mu.Unlock()
	}
	x.OnAccountsChanged(t.findOrphans)
	t.findOrphans()
	return t, nil
}

// Close stops the tree's own work. Every Writer must have ended.
func (t *Tree) Close() {
	for _, a := range t.allAccounts() {
		a.mu.Lock()
		_, _ = a.begin(t.x.As(a.name)).start(t.life) // the times that wait, which the journal writes before it closes
		a.mu.Unlock()
	}
	t.end()
	t.tending.Lock()
	defer t.tending.Unlock()
	for _, a := range t.allAccounts() {
		a.alarm.Stop()
	}
}

// Hold keeps content from being deleted until release is called. So a copy of Folder that is made
// after one of the journal, both within a hold, has all that the journal's records name.
func (t *Tree) Hold() (release func()) { return t.store.hold() }

func (t *Tree) account(name string) *account {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.accounts[name] == nil {
		t.accounts[name] = newAccount(t, name)
	}
	return t.accounts[name]
}

func (t *Tree) allAccounts() []*account {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.accounts))
}

// Unsent describes a file under /send that nobody is writing, and that has not been sent.
type Unsent struct {
	App, Destination, Name string
	Size                   int64
	Written                time.Time
	Expires                time.Time // zero for one that is tried until it is sent
	// Why is "broke off", "temporary name", or what the destination has refused it with.
	Why string
}

// Unsent lists such files, oldest first: all for a user, and its own for an app.
func (t *Tree) Unsent(session *exchange.Session) (unsent []Unsent) {
	for _, a := range t.allAccounts() {
		if a.name != session.Name() && !session.Can(exchange.View) {
			continue
		}
		a.mu.Lock()
		for e := range a.all() {
			if why := e.whyUnsent(); why != "" {
				at, u := placeOf(e.path), Unsent{App: a.name, Size: e.size, Written: e.written, Why: why}
				u.Destination, _ = destination(t.x.As(a.name), at.queue) // it has a name even if it is gone
				if u.Name = at.name; e.refusal == "" {
					u.Expires = deadlineOf(e, a.settings())
				}
				unsent = append(unsent, u)
			}
		}
		a.mu.Unlock()
	}
	slices.SortFunc(unsent, func(a, b Unsent) int { return cmp.Or(a.Written.Compare(b.Written), cmp.Compare(a.Name, b.Name)) })
	return unsent
}

func (e *entry) whyUnsent() string {
	switch {
	case e.writer != nil || placeOf(e.path).area != config.SendFolder:
		return ""
	case e.state == incomplete:
		return "broke off"
	case e.state == stored:
		return "temporary name"
	}
	return e.refusal
}
