package exchange

import (
	"context"
	"errors"
	"io"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/message"
)

// A queue can be read as a folder. Looking at it is no delivery, and counts as no failure.
// Messages go by this node's sequences, since one from another node has another in its id.

// MayReceive says why the session could not read a destination. It creates nothing.
func (s *Session) MayReceive(d message.Destination) error { return s.check(d, mayReceive) }

// withQueue runs f with the broker locked, if the session may list the queue.
func (s *Session) withQueue(queue string, f func(*broker.Broker)) error {
	if err := s.check(message.Destination{Kind: message.Queue, Name: queue}, mayList); err != nil {
		return err
	}
	s.x.lock()
	defer s.x.unlock()
	f(s.x.broker)
	return nil
}

// Following returns the sequences of a queue's oldest messages after one, held and delayed ones included.
func (s *Session) Following(queue string, after uint64, limit int) (seqs []uint64, err error) {
	err = s.withQueue(queue, func(b *broker.Broker) { seqs = b.Following(queue, after, limit) })
	return seqs, err
}

// Available returns the first of the messages that a consumer could be given now, up to limit.
func (s *Session) Available(queue string, seqs []uint64, limit int) (available []uint64, err error) {
	err = s.withQueue(queue, func(b *broker.Broker) {
		for i := 0; i < len(seqs) && len(available) < limit; i++ {
			if b.Available(queue, seqs[i]) {
				available = append(available, seqs[i])
			}
		}
	})
	return available, err
}

// Peek visits those of the messages that are still in a queue and can be read. It must not keep their bodies.
// A user who may not read those gets a Blob with only the size in their place.
func (s *Session) Peek(queue string, seqs []uint64, visit func(seq uint64, m *message.Message)) error {
	s.x.reading.RLock()
	defer s.x.reading.RUnlock()
	places := make([]broker.Location, len(seqs))
	err := s.withQueue(queue, func(b *broker.Broker) {
		for i, seq := range seqs {
			places[i], _ = b.Locate(queue, seq)
		}
	})
	withheld := s.checkAccount(s.x.access.Load(), ReadBodies) != nil
	reader := s.x.newReader()
	defer reader.close()
	for i := 0; i < len(seqs) && err == nil; i++ {
		if places[i] == (broker.Location{}) {
			continue
		}
		var m message.Message
		if err = reader.read(seqs[i], places[i], &m); err == nil {
			if withheld {
				m.Blob = &message.Blob{Size: max(m.Size(), int64(len(m.Flat())))}
				m.Body, m.Map, m.Stream = nil, nil, nil
			}
			visit(seqs[i], &m)
		} else if fault.CodeOf(err) == fault.Damaged {
			s.x.Log.Error("a stored message is damaged", "id", m.ID, "error", err)
			err = nil
		} else if errors.Is(err, errFreed) {
			err = nil
		}
	}
	return err
}

// Pick returns the body of a message in a queue.
func (s *Session) Pick(queue string, seq uint64) (io.ReadSeekCloser, error) {
	return s.OpenBody(message.Destination{Kind: message.Queue, Name: queue}.String(), message.ID{Node: s.x.incarnation, Seq: seq})
}

// Collect acknowledges a message that no consumer holds, and returns once that is on disk.
func (s *Session) Collect(ctx context.Context, queue string, seq uint64) error {
	if err := s.MayReceive(message.Destination{Kind: message.Queue, Name: queue}); err != nil {
		return err
	}
	var collected bool
	err := s.x.commit(ctx, func() { collected = s.x.broker.Collect(queue, seq) })
	if err == nil && !collected {
		return fault.New(fault.NotFound, "another consumer has taken the message")
	}
	return err
}
