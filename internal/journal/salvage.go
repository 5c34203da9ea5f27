package journal

import (
	"encoding/json"
	"slices"

	"dxp/fault"
)

// Salvager is a Machine that can go on where records are missing.
type Salvager interface {
	Restore(state []byte) error
	// Glean takes what may be the start of a state, when there is no whole one. It reports whether it was.
	Glean(start []byte) bool
	Apply(seq uint64, ops []byte, parts []Part) error
	// Skip is told of each gap, at its place. The first may stand for a checkpoint that is lost.
	Skip(Gap)
}

// Replay gives a machine the last checkpoint that is whole, and every record after it that is.
func (s *Survey) Replay(m Salvager) error {
	through, restored, err := s.restore(m)
	if err != nil {
		return err
	}
	from, _ := s.search(through + 1)
	if !restored && len(s.places) > 0 && s.places[0].seq > 1 {
		if err := s.glean(m); err != nil {
			return err
		}
	}
	last := position{seq: through}
	var group []uint64
	for i, p := range s.places[from:] {
		if p.seq != last.seq+1 {
			m.Skip(s.GapAt(last.seq + 1))
		} else if i > 0 && p.prevSum != last.sum {
			s.flaw(*p.block, "record %d does not follow record %d", p.seq, last.seq)
		}
		last = p.position
		if group, err = s.replay(m, p, group); err != nil {
			return err
		}
	}
	if last.seq < s.marked {
		m.Skip(s.GapAt(last.seq + 1))
	}
	return nil
}

// replay takes and returns the records that wait for one to complete their group.
func (s *Survey) replay(m Salvager, p place, group []uint64) ([]uint64, error) {
	switch p.kind {
	case kindMoreOps:
		return append(group, p.seq), nil
	case kindFence:
		payload, err := s.Read(p.seq)
		if fence := newRecord(kindFence, payload); err != nil || isNewWriter(&fence) {
			return nil, err
		}
	case kindOps:
		for _, seq := range append(group, p.seq) {
			ops, err := s.Read(seq)
			if err == nil {
				err = m.Apply(seq, ops, nil)
			}
			if err != nil {
				return nil, err
			}
		}
		return nil, nil
	}
	return group, nil
}

// restore returns the last record that the state reflects, if any checkpoint is whole.
func (s *Survey) restore(m Salvager) (through uint64, restored bool, err error) {
	for _, p := range slices.Backward(s.places) {
		if p.kind != kindCheckpoint {
			continue
		}
		var c checkpoint
		var state []byte
		closing, err := s.Read(p.seq)
		if err == nil {
			err = json.Unmarshal(closing, &c)
		}
		if err == nil {
			state, err = s.join(c.Parts)
		}
		if err == nil {
			return c.Through, true, m.Restore(state)
		} else if fault.CodeOf(err) != fault.Damaged {
			return 0, false, err
		}
	}
	return 0, false, nil
}

func (s *Survey) join(parts []uint64) (state []byte, err error) {
	for _, seq := range parts {
		part, err := s.Read(seq)
		if err != nil {
			return nil, err
		}
		state = append(state, part...)
	}
	return state, nil
}

// glean offers the runs of parts that no gap interrupts, the newest first, until one is taken.
func (s *Survey) glean(m Salvager) error {
	runs := [][]uint64{nil}
	for i, p := range s.places {
		if p.kind == kindCheckpoint || p.kind == kindFence || i > 0 && p.seq != s.places[i-1].seq+1 {
			runs = append(runs, nil)
		}
		if p.kind == kindPart {
			runs[len(runs)-1] = append(runs[len(runs)-1], p.seq)
		}
	}
	for _, run := range slices.Backward(runs) {
		if start, err := s.join(run); err != nil || len(start) > 0 && m.Glean(start) {
			return err
		}
	}
	return nil
}
