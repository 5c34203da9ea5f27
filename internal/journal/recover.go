package journal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"dxp/fault"
)

// recover starts the engine, proves that nothing acknowledged is gone, brings the machine up
// to date and takes over.
func (j *Journal) recover() error {
	evidence := filepath.Join(j.dir, evidenceName)
	err := j.examine(evidence)
	if err == nil {
		err = j.findStream()
	}
	if err == nil {
		err = j.replay(evidence)
	}
	if fault.CodeOf(err) == fault.Damaged {
		if _, statErr := os.Stat(evidence); statErr == nil {
			err = fmt.Errorf("%w; the damaged blocks are kept in %s", err, evidence)
		}
		return fmt.Errorf("%w. dxp will not start with acknowledged data missing: 'dxp check' says what is lost, "+
			"and can salvage the rest", err)
	} else if err != nil {
		return err
	}
	if err := errors.Join(j.mark.advance(j.confirmed, false), os.RemoveAll(evidence)); err != nil {
		return err
	}
	return j.takeOver()
}

// examine reads the mark, and keeps the evidence.
func (j *Journal) examine(evidence string) (err error) {
	if j.mark, err = openMark(filepath.Join(j.dir, "mark")); err != nil {
		return err
	}
	blocks := blockFiles(j.dir)
	if j.mark != nil && j.mark.Clean {
		blocks = blocks[max(0, len(blocks)-recentBlocks):]
	}
	if err := keepEvidence(blocks, evidence); err != nil {
		return fmt.Errorf("check the journal: %w", err)
	}
	// A start that succeeds drops the evidence, although the engine may not have met the damage yet.
	kept := blocksIn(evidence)
	j.lookout = &lookout{dir: j.dir, log: j.Log}
	j.lookout.list(func(path string) bool { return len(kept) > 0 || blockNumber(path) < blockNumber(blocks[0]) })
	return nil
}

func hasRecords(block string) bool {
	info, err := os.Stat(block)
	return err != nil || info.Size() > 0
}

func (j *Journal) findStream() (err error) {
	isNew := j.mark == nil && !slices.ContainsFunc(blockFiles(j.dir), hasRecords)
	if isNew { // a power cut may have left half a stream
		if err := os.RemoveAll(streamDir(j.dir)); err != nil {
			return err
		}
	}
	if j.engine, err = startEngine(j.dir, j.Log); err != nil {
		return err
	}
	if j.engine.stream == nil {
		if !isNew {
			return damaged("its stream in %s is missing or unreadable", j.dir)
		}
		if err := cmp.Or(j.engine.createStream(rand.Uint64()), j.engine.names.syncAll()); err != nil {
			return fmt.Errorf("create the journal: %w", err)
		}
	}
	if j.mark == nil {
		j.mark, err = createMark(filepath.Join(j.dir, "mark"), j.engine.identity())
	} else if j.mark.Identity != j.engine.identity() {
		err = damaged("the stream in %s belongs to another node", j.dir)
	}
	return err
}

func (j *Journal) replay(evidence string) error {
	state, err := j.engine.state()
	if err != nil {
		return err
	}
	stored, err := lastInEvidence(evidence)
	if err != nil {
		return err
	}
	if stored = max(stored, j.mark.Seq); state.LastSeq < stored {
		return shortTail(state.LastSeq, stored)
	}
	closing, err := j.restoreCheckpoint()
	if err != nil {
		return err
	}
	err = j.scan(j.checkpoint.Through+1, state.LastSeq, func(r *record) error { return j.replayRecord(r, closing) })
	j.writer.group = nil // never completed, so never acknowledged
	if err != nil {
		return err
	}
	j.trimExtents(state.FirstSeq)
	return checkWhole(state, j.floor(j.machine.OldestRecord()))
}

// replayRecord applies the next record. Closing is that of the checkpoint that was restored.
func (j *Journal) replayRecord(r *record, closing uint64) error {
	if j.confirmed.seq > 0 && r.prevSum != j.confirmed.sum || r.epoch < j.writer.epoch {
		return damaged("record %d does not follow record %d", r.seq, r.seq-1)
	}
	if r.seq == j.mark.Seq && r.sum != j.mark.Sum {
		return damaged("record %d is not the one that was acknowledged", r.seq)
	}
	j.writer.epoch = r.epoch
	if r.kind == kindCheckpoint && r.seq > closing { // a standby sees these come
		if err := j.readCheckpoint(r); err != nil {
			return err
		}
	}
	if r.seq < closing {
		j.confirmed = r.position // the checkpoint's extents count it already
	} else {
		j.advance(r)
	}
	if r.hasOps() {
		return j.apply(&pending{record: *r})
	}
	if r.kind == kindFence && isNewWriter(r) {
		j.writer.group = nil
	}
	return nil
}

// trimExtents forgets the extents that were purged after the last checkpoint.
func (j *Journal) trimExtents(first uint64) {
	for len(j.extents) > 1 && j.extents[1].First <= first {
		j.extents = j.extents[1:]
	}
}

func (j *Journal) readCheckpoint(closing *record) error {
	var c checkpoint
	if err := json.Unmarshal(closing.payload(), &c); err != nil {
		return damaged("checkpoint %d: %v", closing.seq, err)
	}
	c.size = int64(len(c.Parts)) * partSize
	j.checkpoint, j.extents = c, c.Extents
	return nil
}

// restoreCheckpoint loads the last checkpoint, if any, and returns its closing record's sequence.
func (j *Journal) restoreCheckpoint() (uint64, error) {
	closing, err := j.engine.lastCheckpoint()
	if closing == nil || err != nil {
		return 0, err
	}
	if err := j.decode(closing); err != nil {
		return 0, err
	}
	if err := j.readCheckpoint(closing); err != nil {
		return 0, err
	}
	state := make([]byte, 0, len(j.checkpoint.Parts)*partSize)
	for _, seq := range j.checkpoint.Parts {
		part, err := j.engine.fetch(seq, 1)
		if err == nil {
			err = j.decode(&part[0])
		}
		if err != nil {
			return 0, err
		}
		state = append(state, part[0].payload()...)
	}
	j.checkpoint.size = int64(len(state))
	return closing.seq, j.machine.Restore(state)
}

// scan visits the records from first to last, and fails if one is missing.
func (j *Journal) scan(first, last uint64, visit func(*record) error) error {
	for first <= last {
		records, err := j.engine.fetch(first, 4*readAhead)
		if err != nil {
			return err
		}
		for _, r := range records {
			if err := j.decode(&r); err != nil {
				return err
			}
			if err := visit(&r); err != nil {
				return err
			}
		}
		first += uint64(len(records))
	}
	return nil
}

// checkWhole looks for holes among the records from floor on, which replay does not all read.
func checkWhole(state jetstream.StreamState, floor uint64) error {
	if state.LastSeq == 0 {
		return nil
	}
	if state.FirstSeq > floor {
		return damaged("records %d to %d are missing", floor, state.FirstSeq-1)
	}
	missing := state.LastSeq - state.FirstSeq + 1 - state.Msgs
	for _, seq := range state.Deleted {
		if seq >= floor {
			return damaged("%d records are missing, the first of them number %d", missing, seq)
		}
		missing--
	}
	if missing > 0 {
		return damaged("%d records are missing", missing)
	}
	return nil
}

func shortTail(last, acknowledged uint64) error {
	return damaged("it ends at record %d, but record %d was acknowledged", last, acknowledged)
}
