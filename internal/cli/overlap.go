package cli

import (
	"slices"
	"sync"

	"dxp/internal/wire"
	"dxp/message"
)

// overlap moves large bodies on the side, so that they hold up nothing but what must follow them.
type overlap struct {
	running sync.WaitGroup
	mu      sync.Mutex
	slots   map[slotClass]chan struct{}
	last    map[string]chan struct{} // closed when the latest unfinished job with an order key ends
}

// slotClass is the jobs that take turns. None waits for one that is far larger, or less urgent.
type slotClass struct {
	huge     bool
	priority int
}

func newOverlap() *overlap {
	return &overlap{slots: map[slotClass]chan struct{}{}, last: map[string]chan struct{}{}}
}

// orderKeys name what a message must not overtake: its group, the versions of its file, and the
// other pieces of a followed one.
func orderKeys(m *message.Message) (keys []string) {
	if m.Group != "" {
		keys = append(keys, "group/"+m.Group)
	}
	if m.File != nil {
		keys = append(keys, "name/"+m.File.Name)
	}
	if m.File != nil && m.File.Identity != "" {
		keys = append(keys, "identity/"+m.File.Identity)
	}
	return keys
}

// takes reports whether a message belongs on the side: it is large, or must follow one that is there.
func (o *overlap) takes(m *message.Message, size int64) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return size > message.MaxInline || len(o.last) > 0 && slices.ContainsFunc(orderKeys(m), func(key string) bool { return o.last[key] != nil })
}

// start runs a message's job once it is its turn.
func (o *overlap) start(m *message.Message, size int64, job func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	class := slotClass{size > wire.HugeBody, m.Level()}
	if o.slots[class] == nil {
		o.slots[class] = make(chan struct{}, wire.AtOnce(class.huge))
	}
	slots, keys, done := o.slots[class], orderKeys(m), make(chan struct{})
	var before []chan struct{}
	for _, key := range keys {
		if earlier := o.last[key]; earlier != nil {
			before = append(before, earlier)
		}
		o.last[key] = done
	}
	o.running.Go(func() {
		for _, earlier := range before {
			<-earlier
		}
		slots <- struct{}{}
		job()
		<-slots
		o.mu.Lock()
		defer o.mu.Unlock()
		for _, key := range keys {
			if o.last[key] == done {
				delete(o.last, key)
			}
		}
		close(done)
	})
}
