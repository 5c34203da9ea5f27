package exchange

import (
	"bytes"
	"errors"
	"io"
	"time"

	"dxp/fault"
	"dxp/internal/blob"
	"dxp/internal/broker"
	"dxp/internal/envelope"
	"dxp/message"
)

var errFreed = fault.New(fault.NotFound, "the message has just left its queue")

// reader fetches envelopes for a goroutine that holds x.reading. Neighbours mostly share a
// source, so it keeps the last one at hand.
type reader struct {
	x       *Exchange
	records interface {
		Read(seq uint64) ([]byte, error)
	}
	packs  blob.PackReader
	record uint64
	ops    []byte
}

func (x *Exchange) newReader() *reader {
	return &reader{x: x, records: x.journal, packs: x.blobs.Packs()}
}

func (r *reader) close() { r.packs.Close() }

func (r *reader) envelope(at broker.Location) ([]byte, error) {
	if pack, packed := at.Pack(); packed {
		return r.packs.Item(pack, at.Offset, at.Size)
	}
	if r.record != at.Source && at.InMemory() {
		r.x.mu.Lock()
		ops := r.x.broker.Memory(at.Source)
		r.x.mu.Unlock()
		if ops == nil {
			return nil, errFreed
		}
		r.record, r.ops = at.Source, ops
	} else if r.record != at.Source {
		ops, err := r.records.Read(at.Source)
		if err != nil {
			return nil, err
		}
		r.record, r.ops = at.Source, ops
	}
	if uint64(at.Offset)+uint64(at.Size) > uint64(len(r.ops)) {
		return nil, fault.New(fault.Damaged, "record %d of the journal is shorter than the index says", at.Source)
	}
	return r.ops[at.Offset : at.Offset+at.Size], nil
}

func (r *reader) read(seq uint64, at broker.Location, m *message.Message) error {
	r.x.stamp(m, seq)
	raw, err := r.envelope(at)
	if err != nil {
		return err
	}
	if err := envelope.Decode(raw, m); err != nil {
		return fault.New(fault.Damaged, "message %s: %v", m.ID, err)
	}
	stampOrigin(m)
	return nil
}

type inlineBody struct{ *bytes.Reader }

func (inlineBody) Close() error { return nil }

func (x *Exchange) openBody(m *message.Message) (io.ReadSeekCloser, error) {
	if m.Blob == nil {
		return inlineBody{bytes.NewReader(m.Flat())}, nil
	}
	file, err := x.blobs.Body(m.Blob)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Unchecked returns a body that no longer fails at its end unless it matches its SHA-256, for a
// caller that sees to that itself. A blob that is not compressed then comes as a vault.File.
func Unchecked(body io.ReadSeekCloser) io.ReadSeekCloser {
	if checked, ok := body.(blob.Body); ok {
		return checked.Unchecked()
	}
	return body
}

// OpenBody returns the body of a message that is in a queue, or among its dead letters.
// The present incarnation and a sequence of the index name any message, whatever its own id.
func (s *Session) OpenBody(queueName string, id message.ID) (io.ReadSeekCloser, error) {
	m, err := s.findMessage(queueName, id, mayBrowse)
	if err != nil {
		return nil, err
	}
	return s.x.openBody(m)
}

func (s *Session) findMessage(queueName string, id message.ID, r right) (*message.Message, error) {
	x := s.x
	queue, err := s.queueNamed(queueName, r)
	if err != nil {
		return nil, err
	}
	var m message.Message
	if err = x.readMessage(queue, id.Seq, &m); m.ID != id && id.Node != x.incarnation || fault.CodeOf(err) == fault.NotFound {
		var seq uint64
		if seq, err = x.findForeign(queue, id); err == nil {
			m = message.Message{}
			err = x.readMessage(queue, seq, &m)
		}
	}
	if fault.CodeOf(err) == fault.NotFound {
		return nil, notFound(id, "in queue "+queue)
	} else if err != nil {
		return nil, err
	}
	return &m, nil
}

// readMessage reads one of a queue's messages or dead letters.
func (x *Exchange) readMessage(queue string, seq uint64, m *message.Message) error {
	x.reading.RLock()
	defer x.reading.RUnlock()
	x.mu.Lock()
	at, found := x.broker.Locate(queue, seq)
	x.mu.Unlock()
	if !found {
		return errFreed
	}
	reader := x.newReader()
	defer reader.close()
	return reader.read(seq, at, m)
}

// eachHead visits the heads of those of a queue's messages that are still there. That of a
// damaged one is empty.
func (x *Exchange) eachHead(queue string, seqs []uint64, visit func(i int, head []byte)) error {
	x.reading.RLock()
	defer x.reading.RUnlock()
	places := make([]broker.Location, len(seqs))
	x.mu.Lock()
	for i, seq := range seqs {
		places[i], _ = x.broker.Locate(queue, seq)
	}
	x.mu.Unlock()
	reader := x.newReader()
	defer reader.close()
	for i, at := range places {
		if at == (broker.Location{}) {
			continue
		}
		raw, err := reader.envelope(at)
		if err != nil && fault.CodeOf(err) != fault.Damaged && !errors.Is(err, errFreed) {
			return err
		}
		head, _ := envelope.Split(raw)
		visit(i, head)
	}
	return nil
}

// loadHeads reads back what a selector needs and the broker does not have.
func (x *Exchange) loadHeads(wanted broker.Wanted) {
	heads := make([][]byte, len(wanted.Seqs))
	err := x.eachHead(wanted.Queue, wanted.Seqs, func(i int, head []byte) { heads[i] = append([]byte{}, head...) })
	if err != nil {
		select {
		case <-x.journal.Done():
			return
		case <-time.After(troublePause):
			x.Log.Warn("cannot read messages for a selector; trying again", "error", err)
		}
	}
	x.lock()
	defer x.unlock()
	x.broker.Learn(wanted, heads)
}
