package trace

import "slices"

// Past these, only the earliest and the latest time are kept.
const (
	maxTimes   = 2048
	maxStrides = 64
)

// Stride is Count times that are Step apart.
type Stride struct {
	First, Step Micros
	Count       int
}

// Last returns the latest of its times.
func (s Stride) Last() Micros { return s.First + s.Step*Micros(s.Count-1) }

// Times gathers the distinct times in a file's rows, so that a gap in them is not taken for data.
type Times struct {
	sorted   []Micros // once there are too many, only the first and the last
	previous Micros
	tooMany  bool
}

// Add notes a row's time.
func (t *Times) Add(at Micros) {
	n := len(t.sorted)
	switch {
	case n > 0 && at == t.previous:
	case t.tooMany:
		t.sorted[0], t.sorted[1] = min(t.sorted[0], at), max(t.sorted[1], at)
	case n == 0 || at > t.sorted[n-1]:
		t.sorted = append(t.sorted, at)
	default:
		if i, known := slices.BinarySearch(t.sorted, at); !known {
			t.sorted = slices.Insert(t.sorted, i, at)
		}
	}
	if t.previous = at; len(t.sorted) > maxTimes {
		t.sorted, t.tooMany = []Micros{t.sorted[0], t.sorted[maxTimes]}, true
	}
}

// Describe sets an event's From, Until and Times.
func (t *Times) Describe(e *Event) {
	if len(t.sorted) == 0 {
		return
	}
	if e.From, e.Until = t.sorted[0], t.sorted[len(t.sorted)-1]; t.tooMany || e.From == e.Until {
		return
	}
	strides := []Stride{{First: e.From, Count: 1}}
	for _, at := range t.sorted[1:] {
		if s := &strides[len(strides)-1]; s.Count == 1 || at == s.Last()+s.Step {
			s.Step = at - s.Last()
			s.Count++
		} else {
			strides = append(strides, Stride{First: at, Count: 1})
		}
	}
	if len(strides) <= maxStrides {
		e.Times = strides
	}
}
