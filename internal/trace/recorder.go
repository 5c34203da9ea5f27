package trace

import "slices"

// fullChunk is the size from which events go into another chunk.
const fullChunk = 128 << 10

// Recorder gathers the events that have not been stored yet. A nil one takes none.
type Recorder struct {
	run     Event // which the next may extend
	encoder Encoder
	open    []byte
	closed  []chunk
}

type chunk struct {
	events []byte
	record uint64 // the last one of the journal that they come from, if they are replayed
}

// Mark adds an event about one message.
func (r *Recorder) Mark(kind Kind, at Micros, queue string, seq uint64, app, detail string) {
	if r == nil {
		return
	}
	if run := &r.run; seq == run.Seq+uint64(run.Count) && kind == run.Kind && at == run.At && queue == run.Queue && app == run.App && detail == run.Detail {
		run.Count++
		return
	}
	r.endRun()
	r.run.Kind, r.run.At, r.run.Queue, r.run.Seq, r.run.Count, r.run.App, r.run.Detail = kind, at, queue, seq, 1, app, detail
}

// Add adds any event.
func (r *Recorder) Add(e *Event) {
	if r != nil {
		r.endRun()
		r.write(e)
	}
}

func (r *Recorder) endRun() {
	if r.run.Count > 0 {
		r.write(&r.run)
		r.run.Kind, r.run.Count = 0, 0
	}
}

func (r *Recorder) write(e *Event) {
	if r.open = r.encoder.Append(r.open, e); len(r.open) >= fullChunk {
		r.close()
	}
}

func (r *Recorder) close() {
	if len(r.open) > 0 {
		r.closed, r.open, r.encoder = append(r.closed, chunk{events: slices.Clone(r.open)}), r.open[:0], Encoder{}
	}
}

// EndRecord says that the events since its last call come from replaying a record.
func (r *Recorder) EndRecord(record uint64) {
	if r == nil {
		return
	}
	r.endRun()
	r.close()
	for i := len(r.closed) - 1; i >= 0 && r.closed[i].record == 0; i-- {
		r.closed[i].record = record
	}
}

// Forget drops the replayed events up to a record, which turn out to be stored already.
func (r *Recorder) Forget(through uint64) {
	for r != nil && len(r.closed) > 0 && r.closed[0].record <= through {
		r.closed[0], r.closed = chunk{}, r.closed[1:]
	}
}

// Take returns all that has been gathered, as chunks of under twice fullChunk.
func (r *Recorder) Take() (chunks [][]byte) {
	if r == nil {
		return nil
	}
	r.endRun()
	r.close()
	for _, c := range r.closed {
		if last := len(chunks) - 1; last >= 0 && len(chunks[last])+len(c.events) < fullChunk {
			chunks[last] = append(chunks[last], c.events...)
		} else {
			chunks = append(chunks, c.events)
		}
	}
	r.closed = nil
	return chunks
}
