package filetree

import (
	"context"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"dxp/internal/exchange"
	"dxp/message"
)

const (
	// maxListed is how many of a queue's messages show at a time, oldest first.
	maxListed = 100_000
	// reviewPause, for each message, lies between two walks of a whole queue. So a client that
	// lists many folders does work in proportion to what it sees.
	reviewPause = 10 * time.Microsecond
	inboxLife   = 10 * time.Minute
	peekBatch   = 1024
)

// inbox knows the names of a queue's messages, so that each is read once however often it is
// listed. Whether one is still waiting is always the exchange's to say. All who read the queue share it.
type inbox struct {
	queue string
	idle  *time.Timer

	mu       sync.Mutex
	items    map[uint64]item
	seqs     map[message.ID]uint64
	folders  map[string]*shelf // by path within the queue's folder, which is "."
	last     uint64            // the newest message that has been seen
	reviewed time.Time
}

type item struct {
	id       message.ID
	name     string
	size     int64
	modified time.Time
}

// shelf is one folder of an inbox.
type shelf struct {
	files   map[string][]uint64 // by name, oldest first
	folders map[string]bool
}

// inbox returns a queue's, locked. One that nobody uses is forgotten.
func (t *Tree) inbox(queue string) *inbox {
	t.mu.Lock()
	in := t.inboxes[queue]
	if in == nil {
		in = &inbox{queue: queue, items: map[uint64]item{}, seqs: map[message.ID]uint64{}, folders: map[string]*shelf{}}
		in.idle = time.AfterFunc(inboxLife, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			delete(t.inboxes, queue)
		})
		t.inboxes[queue] = in
	}
	in.idle.Reset(inboxLife)
	t.mu.Unlock()
	in.mu.Lock()
	return in
}

// update learns of new messages. Now and then it also forgets those that have gone, and finds
// older ones that have come back, such as dead letters that were retried.
func (in *inbox) update(session *exchange.Session) error {
	review := time.Since(in.reviewed) >= time.Duration(len(in.items))*reviewPause
	after, limit := in.last, maxListed-len(in.items)
	if review {
		after, limit = 0, maxListed
	}
	seqs, err := session.Following(in.queue, after, limit)
	if err != nil {
		return err
	}
	if review {
		in.last = 0
		for _, seq := range slices.Sorted(maps.Keys(in.items)) {
			if _, stays := slices.BinarySearch(seqs, seq); !stays {
				in.forget(seq)
			}
		}
		defer func() { in.reviewed = time.Now() }()
	}
	if len(seqs) > 0 {
		in.last = seqs[len(seqs)-1]
	}
	seqs = slices.DeleteFunc(seqs, func(seq uint64) bool { return in.items[seq].name != "" })
	for batch := range slices.Chunk(seqs, peekBatch) {
		if err := session.Peek(in.queue, batch, in.learn); err != nil {
			return err
		}
	}
	return nil
}

func (in *inbox) learn(seq uint64, m *message.Message) {
	it := item{id: m.ID, name: nameOf(m), size: m.Size(), modified: m.Accepted}
	if m.Structured() {
		it.size = int64(len(m.Flat()))
	} else if m.File != nil && m.File.Modified.Unix() > 0 {
		it.modified = m.File.Modified
	}
	in.items[seq], in.seqs[m.ID] = it, seq
	files, base := in.shelf(path.Dir(it.name)).files, path.Base(it.name)
	at, _ := slices.BinarySearch(files[base], seq)
	files[base] = slices.Insert(files[base], at, seq)
}

func (in *inbox) shelf(name string) *shelf {
	if in.folders[name] == nil {
		if in.folders[name] = (&shelf{files: map[string][]uint64{}, folders: map[string]bool{}}); name != "." {
			in.shelf(path.Dir(name)).folders[path.Base(name)] = true
		}
	}
	return in.folders[name]
}

func (in *inbox) forget(seq uint64) {
	it, known := in.items[seq]
	if !known {
		return
	}
	delete(in.items, seq)
	delete(in.seqs, it.id)
	name, base := path.Dir(it.name), path.Base(it.name)
	s := in.folders[name]
	switch at, _ := slices.BinarySearch(s.files[base], seq); {
	case len(s.files[base]) == 1:
		delete(s.files, base)
	case at == 0:
		s.files[base] = s.files[base][1:]
	default:
		s.files[base] = slices.Delete(s.files[base], at, at+1)
	}
	for ; name != "." && len(s.files)+len(s.folders) == 0; name = path.Dir(name) {
		delete(in.folders, name)
		s = in.folders[path.Dir(name)]
		delete(s.folders, path.Base(name))
	}
}

// mayBePlain reports whether a file can go by its own name, which it cannot if that is a folder's
// or could be taken for another's.
func (in *inbox) mayBePlain(name string) bool {
	return in.folders[name] == nil && in.marked(name) == 0
}

// marked returns the message that has a name as its marked one, or 0.
func (in *inbox) marked(name string) uint64 {
	if id := markOf(name); !id.IsZero() && marked(in.items[in.seqs[id]].name, id) == name {
		return in.seqs[id]
	}
	return 0
}

// find returns the waiting message that a name stands for. A plain name is the oldest that has it,
// and a marked one stays good even when no other message shares the name any more.
func (in *inbox) find(session *exchange.Session, name string) (seq uint64, err error) {
	var candidates []uint64
	if seq := in.marked(name); seq != 0 {
		candidates = []uint64{seq}
	} else if s := in.folders[path.Dir(name)]; s != nil && in.mayBePlain(name) {
		candidates = s.files[path.Base(name)]
	}
	found, err := session.Available(in.queue, candidates, 1)
	if len(found) == 0 {
		return 0, err
	}
	return found[0], nil
}

// lookUp returns a waiting message, or 0 for a folder.
func (v *View) lookUp(at place) (uint64, Info, error) {
	in := v.account.inbox(at.queue)
	defer in.mu.Unlock()
	seq, err := in.find(v.session, at.name)
	if seq == 0 && err == nil {
		if err = in.update(v.session); err == nil {
			seq, err = in.find(v.session, at.name)
		}
	}
	switch {
	case err != nil:
		return 0, Info{}, err
	case seq != 0:
		return seq, Info{v.Encode(path.Base(at.name)), in.items[seq].size, in.items[seq].modified, fileMode}, nil
	case in.folders[at.name] != nil:
		return 0, Info{Modified: v.since, Mode: openFolder}, nil
	}
	return 0, Info{}, notFound(at.path)
}

func (v *View) statWaiting(at place) (Info, error) {
	_, info, err := v.lookUp(at)
	return info, err
}

func (v *View) lookUpFile(at place) (uint64, Info, error) {
	seq, info, err := v.lookUp(at)
	if err == nil && seq == 0 {
		err = isFolder(at.path)
	}
	return seq, info, err
}

func (v *View) listWaiting(at place, found map[string]Info) error {
	in := v.account.inbox(at.queue)
	defer in.mu.Unlock()
	if err := in.update(v.session); err != nil {
		return err
	}
	s := in.folders[path.Clean(at.name)]
	if s == nil {
		return nil
	}
	var seqs []uint64
	for _, named := range s.files {
		seqs = append(seqs, named...)
	}
	seqs, err := v.session.Available(in.queue, seqs, len(seqs))
	for _, seq := range seqs {
		it := in.items[seq]
		name := path.Base(it.name)
		if _, taken := found[name]; taken || !in.mayBePlain(it.name) {
			name = marked(name, it.id)
		}
		found[name] = Info{Size: it.size, Modified: it.modified, Mode: fileMode}
	}
	for name := range s.folders {
		found[name] = Info{Modified: v.since, Mode: openFolder}
	}
	return err
}

func (v *View) openWaiting(at place) (*Reader, error) {
	seq, info, err := v.lookUpFile(at)
	if err != nil {
		return nil, err
	}
	body, err := v.session.Pick(at.queue, seq)
	if err != nil {
		return nil, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.read) >= 2*maxListed { // a client that never deletes
		clear(v.read)
	}
	v.read[at.path] = seq
	return &Reader{info: info, body: body}, nil
}

// acknowledge removes the message that the client has read under a name. That may have passed to
// another message since, which must not go unseen.
func (v *View) acknowledge(ctx context.Context, at place) (err error) {
	v.mu.Lock()
	seq, read := v.read[at.path]
	delete(v.read, at.path)
	if v.mu.Unlock(); !read {
		if seq, _, err = v.lookUpFile(at); err != nil {
			return err
		}
	}
	if err = v.session.Collect(ctx, at.queue, seq); err == nil {
		in := v.account.inbox(at.queue)
		defer in.mu.Unlock()
		in.forget(seq)
	}
	return err
}
