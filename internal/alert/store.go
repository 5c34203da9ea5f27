package alert

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"dxp/fault"
)

// The names under which the book is kept in the journal, so that it outlasts a restart or a takeover.
const (
	entryPrefix   = "alert/entry/"
	silencePrefix = "alert/silence/"
	markPrefix    = "alert/mark/"
	lastName      = "alert/last"
)

func entryName(e *entry) string    { return entryPrefix + strconv.FormatUint(e.ID, 10) }
func silenceName(s Silence) string { return silencePrefix + strconv.FormatUint(s.ID, 10) }

func (b *book) keep(e *entry) {
	if e.fired() {
		b.unsaved[entryName(e)] = e
	}
}

func (b *book) keepMark(k key) {
	if m, exists := b.marks[k]; exists {
		b.unsaved[markPrefix+k.name()] = m
	} else {
		b.unsaved[markPrefix+k.name()] = nil
	}
}

// readBook takes a function that returns the stored values whose names have a prefix.
func readBook(storedUnder func(prefix string) map[string][]byte, now time.Time) *book {
	b := &book{open: map[key]*entry{}, marks: map[key]mark{}, unsaved: map[string]any{}}
	for _, e := range decodeAll[*entry](storedUnder(entryPrefix)) {
		if e.name, e.seen, e.hiddenUntil = e.key.name(), now, now.Add(aftermath); e.Resolved.IsZero() {
			b.open[e.key] = e
		} else {
			b.history = append(b.history, e)
		}
	}
	slices.SortFunc(b.history, func(a, b *entry) int { return cmp.Or(a.Resolved.Compare(b.Resolved), cmp.Compare(a.ID, b.ID)) })
	b.silences = decodeAll[Silence](storedUnder(silencePrefix))
	slices.SortFunc(b.silences, func(a, b Silence) int { return cmp.Compare(a.ID, b.ID) })
	for _, m := range decodeAll[mark](storedUnder(markPrefix)) {
		b.marks[m.key] = m
	}
	for _, id := range decodeAll[uint64](storedUnder(lastName)) {
		b.lastID = id
	}
	b.applySilences(now)
	return b
}

// decodeAll passes over what it cannot read: a lost alert fires again.
func decodeAll[T any](stored map[string][]byte) (all []T) {
	for _, text := range stored {
		var value T
		if json.Unmarshal(text, &value) == nil {
			all = append(all, value)
		}
	}
	return all
}

// takeUnsaved returns the values that have changed. An empty one is removed.
func (b *book) takeUnsaved() map[string][]byte {
	values := map[string][]byte{}
	for name, value := range b.unsaved {
		if value == nil {
			values[name] = nil
		} else if text, err := json.Marshal(value); err == nil { // all but a time past the year 9999
			values[name] = text
		}
	}
	clear(b.unsaved)
	return values
}

// lastWord is how long a node that is stopping waits for its alerts to be stored.
const lastWord = time.Second

// save returns once all changes so far are on disk. It fails only for good, when the node is ending.
func (m *Manager) save() error {
	m.saving.Lock()
	defer m.saving.Unlock()
	m.mu.Lock()
	values := m.book.takeUnsaved()
	m.mu.Unlock()
	if len(values) == 0 || m.unstored != nil {
		return m.unstored
	}
	stored := make(chan error, 1)
	go func() { stored <- m.x.Put(values) }() // which waits for as long as a cluster has no majority
	select {
	case m.unstored = <-stored:
	case <-m.stopping:
		select {
		case m.unstored = <-stored:
		case <-time.After(lastWord):
			m.unstored = fault.New(fault.Unavailable, "the node is stopping: try again")
		}
	}
	return m.unstored
}
