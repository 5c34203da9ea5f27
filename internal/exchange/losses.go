package exchange

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/internal/damage"
	"dxp/internal/disk"
	"dxp/internal/envelope"
	"dxp/internal/journal"
	"dxp/message"
)

// Here a Stopped works out which messages the damage has cost.

// salvager is the broker of a damaged journal.
type salvager struct {
	replayed
	s *Stopped
}

// Glean takes the settings, which a state starts with. Its index is no use without the rest.
func (m salvager) Glean(start []byte) bool {
	partial := broker.New()
	_ = disk.Guard(func() error { return partial.Restore(start) }) // it breaks off
	if len(partial.Setting(settingIncarnation)) != incarnationSize {
		return false
	}
	for key, value := range partial.Settings("") {
		m.Set(key, value)
	}
	return applyOwn(m.Broker) == nil
}

func (m salvager) Skip(gap journal.Gap) {
	f := m.s.findingFor(gap)
	f.Effect = "whatever was sent, acknowledged or changed " + period(gap.After, gap.Before) + " is undone"
	if m.Setting(settingIncarnation) == nil {
		f.Effect += ", and that may include the configuration, the accounts and the CA"
		return
	}
	// The damaged bytes are mostly right, and are only asked what they were about.
	guess := broker.New()
	_ = disk.Guard(func() error { return guess.Apply(gap.First, gap.Guess, 0, len(gap.Guess), nil) })
	m.s.x.readEras()
	placed := slices.Collect(guess.Placements())
	sortByPlace(placed)
	for _, at := range placed {
		if isMessage(at) {
			f.Lost = append(f.Lost, damage.Loss{Queue: at.Queue, ID: m.s.x.idOf(at.Seq).String(), Unsure: true})
		}
	}
}

func period(after, before time.Time) string {
	const layout = "2006-01-02T15:04:05.000000Z"
	switch {
	case after.IsZero() && before.IsZero():
		return "in them"
	case after.IsZero():
		return "before " + before.Format(layout)
	case before.IsZero():
		return "after " + after.Format(layout)
	}
	return fmt.Sprintf("between %s and %s", after.Format(layout), before.Format(layout))
}

func isMessage(at broker.Placed) bool {
	return at.Queue != broker.EventQueue && at.Queue != broker.TraceQueue
}

// finding returns the one for a key, and makes it if there is none.
func (s *Stopped) finding(key any, path, problem string) *damage.Finding {
	if _, known := s.findings[key]; !known {
		s.findings[key] = len(s.Findings)
		s.Findings = append(s.Findings, damage.Finding{Path: path, Problem: problem})
	}
	return &s.Findings[s.findings[key]]
}

func (s *Stopped) findingFor(gap journal.Gap) *damage.Finding {
	return s.finding([2]uint64{gap.First, gap.Last}, gap.Path, gap.Problem)
}

func (s *Stopped) placements() []broker.Placed {
	placed := slices.Collect(s.x.broker.Placements())
	sortByPlace(placed)
	return placed
}

// unreadable reports whether an error is the fault of the stored bytes, or of the disk just there.
func unreadable(err error) bool {
	return fault.CodeOf(err) == fault.Damaged || errors.Is(err, syscall.EIO)
}

// checkMessages reads every envelope and body, and discards the messages that lack one.
func (s *Stopped) checkMessages(ctx context.Context) error {
	b, reader := s.x.broker, s.newReader()
	defer reader.close()
	if oldest := b.OldestRecord(); oldest != 0 {
		for _, seq := range s.survey.Holes(oldest) {
			s.findingFor(s.survey.GapAt(seq))
		}
	}
	var lost []broker.Placed
	unread, bodies := map[broker.Location]bool{}, map[uint64]error{}
	for _, at := range s.placements() {
		var m message.Message
		f, err := s.checkEnvelope(reader, at, &m)
		if f != nil {
			unread[at.Location] = true
		}
		if err == nil && m.Blob != nil && at.Queue != broker.EventQueue { // an event needs no body
			f, err = s.checkBody(m.Blob, bodies)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		} else if f == nil {
			continue
		}
		if lost = append(lost, at); isMessage(at) {
			f.Lost = append(f.Lost, s.lossOf(at, &m))
		} else if f.Effect == "" {
			f.Effect = "a notice or a part of the trace is lost"
		}
	}
	for i := range s.Findings {
		if f := &s.Findings[i]; f.Effect == "" && f.Lost == nil {
			f.Effect = damage.NoLoss
		}
	}
	// A sender that has asked is told of the loss by an event, which needs the envelope too.
	for len(lost) > 0 {
		b.Discard(lost)
		if err := applyOwn(b); err != nil {
			return err
		}
		lost = slices.DeleteFunc(s.placements(), func(at broker.Placed) bool { return !unread[at.Location] })
	}
	return nil
}

func (s *Stopped) lossOf(at broker.Placed, m *message.Message) damage.Loss {
	s.x.stamp(m, at.Seq)
	stampOrigin(m)
	loss := damage.Loss{Queue: at.Queue, ID: m.ID.String()}
	if m.File != nil {
		loss.Name = m.File.Name
	}
	return loss
}

// checkEnvelope returns no finding for one that is sound.
func (s *Stopped) checkEnvelope(reader *reader, at broker.Placed, m *message.Message) (*damage.Finding, error) {
	raw, err := reader.envelope(at.Location)
	if err == nil {
		return nil, envelope.Decode(raw, m)
	} else if !unreadable(err) {
		return nil, err
	} else if pack, packed := at.Pack(); packed {
		return s.finding(pack, s.x.blobs.Path(pack), err.Error()), nil
	}
	return s.findingFor(s.survey.GapAt(at.Source)), nil
}

// checkBody reads each only once, as the verdicts remember.
func (s *Stopped) checkBody(blob *message.Blob, verdicts map[uint64]error) (*damage.Finding, error) {
	err, known := verdicts[blob.Number]
	if !known {
		var body io.ReadCloser
		if body, err = s.x.blobs.Body(blob); err == nil {
			_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, body, make([]byte, 256<<10))
			err = errors.Join(err, body.Close())
		}
		verdicts[blob.Number] = err
	}
	if unreadable(err) {
		return s.finding(blob.Number, s.x.blobs.Path(blob.Number), err.Error()), nil
	}
	return nil, err
}
