package link

import (
	"sync"
	"time"
)

const (
	minWindow   = 32 << 10
	firstWindow = 64 << 10
	maxWindow   = 16 << 20
	// gotStep is how many bytes a receiver lets pass before it says so.
	gotStep = minWindow / 4
	// slack is the queueing that the window allows for, beyond the line's round trip.
	slack = 50 * time.Millisecond
)

// window keeps about twice as much on its way as the line carries in a round trip. That fills a
// long line, and keeps an urgent message from queueing behind megabytes on a slow one.
type window struct {
	moved chan struct{}

	mu                sync.Mutex
	size, sent, acked int64
	leastTrip         time.Duration
	since             time.Time // the start of the period being measured
	ackedThen         int64
	limited           bool // the sender has had to wait in this period
}

func newWindow() *window { return &window{size: firstWindow, moved: make(chan struct{}, 1)} }

// sample takes a round trip, and returns the shortest so far.
func (w *window) sample(trip time.Duration) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.leastTrip == 0 || trip < w.leastTrip {
		w.leastTrip = trip
	}
	return w.leastTrip
}

// room returns the window's size, or 0 while that much is on its way.
func (w *window) room() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sent-w.acked >= w.size {
		w.limited = true
		return 0
	}
	return w.size
}

func (w *window) add(bytes int64, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sent-w.acked < gotStep && !w.limited { // a pause says nothing of the line
		w.since, w.ackedThen = now, w.acked
	}
	w.sent += bytes
}

func (w *window) got(total int64, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.acked = min(max(w.acked, total), w.sent)
	if period, took := w.leastTrip+slack, now.Sub(w.since); took >= period {
		if carried := float64(w.acked-w.ackedThen) * float64(period) / float64(took); w.limited {
			w.size = min(max(int64(2*carried), w.size/2, minWindow), maxWindow)
		}
		w.since, w.ackedThen, w.limited = now, w.acked, false
	}
	offer(w.moved, struct{}{})
}
