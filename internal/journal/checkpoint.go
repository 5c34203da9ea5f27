package journal

import (
	"encoding/json"
	"slices"
)

const (
	partSize = 512 << 10
	// extentSize is how much one purge removes; writes wait while it runs.
	extentSize = 16 << 20
)

// checkpoint is the payload of a closing record.
type checkpoint struct {
	Through uint64   `json:"through"` // the last record that the state reflects
	Parts   []uint64 `json:"parts"`
	Extents extents  `json:"extents"` // of the records before this one

	size   int64 // of the state
	behind int64 // bytes of operations that a recovery would replay
}

// extents divide the journal into runs of records, oldest first.
type extents []Extent

// Extent is the records from First up to the next extent.
type Extent struct {
	First uint64 `json:"first"`
	Bytes int64  `json:"bytes"`
}

func (e *extents) add(seq uint64, size int) {
	if len(*e) == 0 || (*e)[len(*e)-1].Bytes >= extentSize {
		*e = append(*e, Extent{First: seq})
	}
	(*e)[len(*e)-1].Bytes += int64(size)
}

// Usage says how much the journal holds. Sizes are in bytes.
type Usage struct {
	Total      int64
	Checkpoint int64 // the size of the last one
	Behind     int64 // operations written since
	// Extents are the units in which space is freed, oldest first.
	Extents []Extent
	// Covered is how many of them the last checkpoint lets Purge free.
	Covered int
}

// Usage reports what is on disk.
func (j *Journal) Usage() Usage {
	j.mu.Lock()
	defer j.mu.Unlock()
	usage := Usage{Checkpoint: j.checkpoint.size, Behind: j.checkpoint.behind, Extents: slices.Clone(j.extents)}
	for i, e := range j.extents {
		usage.Total += e.Bytes
		if e.First <= j.floor(0) {
			usage.Covered = i
		}
	}
	return usage
}

// Checkpoint stores the machine's state as it was just after record through, a part at a time
// among the other traffic. It counts only once it returns. One runs at a time.
func (j *Journal) Checkpoint(through uint64, state []byte) error {
	j.mu.Lock()
	covered := j.checkpoint.behind
	// A fresh extent lets Purge come right up to this checkpoint.
	j.extents = append(j.extents, Extent{First: max(through, j.extents[len(j.extents)-1].First) + 1})
	j.mu.Unlock()

	next := checkpoint{Through: through, size: int64(len(state))}
	for part := range slices.Chunk(state, partSize) {
		seq, err := j.writeOwn(kindPart, part)
		if err != nil {
			return err
		}
		next.Parts = append(next.Parts, seq)
	}
	j.mu.Lock()
	next.Extents = j.extents
	closing, err := json.Marshal(next)
	j.mu.Unlock()
	if err != nil {
		return err
	}
	if _, err := j.writeOwn(kindCheckpoint, closing); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	next.behind = j.checkpoint.behind - covered
	j.checkpoint = next
	return nil
}

func (j *Journal) writeOwn(k kind, payload []byte) (uint64, error) {
	written := make(chan uint64, 1)
	j.appendOwn(k, payload, func(seq uint64) { written <- seq })
	select {
	case seq := <-written:
		return seq, nil
	case <-j.done:
		return 0, j.err
	}
}

// Purge frees the extents that lie before both the last checkpoint and record keep, the oldest
// that the machine will still Read (0 if none).
func (j *Journal) Purge(keep uint64) error {
	for {
		j.mu.Lock()
		var upTo uint64
		if len(j.extents) > 1 && j.extents[1].First <= j.floor(keep) {
			upTo = j.extents[1].First
		}
		last := len(j.extents) < 3 || j.extents[2].First > j.floor(keep)
		j.mu.Unlock()
		if upTo == 0 {
			return nil
		} else if !last {
			upTo = blockStart(j.dir, upTo)
		}
		j.lookout.before(upTo)
		if err := j.withEngine(func(e *engine) error { return e.purge(j.life, upTo) }); err != nil {
			return err
		}
		j.mu.Lock()
		j.extents = j.extents[1:]
		j.mu.Unlock()
	}
}

// floor is the first record that recovery or the machine needs. The checkpoint's own records
// lie after it, so it is never past the end of the stream.
func (j *Journal) floor(keep uint64) uint64 {
	if keep == 0 {
		return j.checkpoint.Through + 1
	}
	return min(keep, j.checkpoint.Through+1)
}
