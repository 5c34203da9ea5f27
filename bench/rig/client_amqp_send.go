package rig

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"dxp/internal/endpoint/amqp/frame"
)

const (
	coordinatorHandle = 1
	// framePayload leaves room in a frame for its performative.
	framePayload = ioSize - 256
)

// Send returns once the bodies are settled, or committed.
func (l *AMQPLink) Send(bodies [][]byte, inFlight int) error {
	if l.usage.Transaction > 0 {
		return l.transact(bodies)
	}
	return l.sendAll(bodies, inFlight, nil)
}

// sendAll returns once the bodies, and whatever then adds, are settled.
func (l *AMQPLink) sendAll(bodies [][]byte, inFlight int, then func() error) error {
	for _, body := range bodies {
		for l.unsettled >= inFlight || l.credit == 0 || l.in.Ready() {
			if err := l.hear(); err != nil {
				return err
			}
		}
		if err := l.transfer(0, &l.linkFlow, l.txn, l.sections(body), body); err != nil {
			return err
		}
	}
	if then != nil {
		if err := then(); err != nil {
			return err
		}
	}
	for l.unsettled > 0 {
		if err := l.hear(); err != nil {
			return err
		}
	}
	return nil
}

// hear takes in the server's next frame.
func (l *AMQPLink) hear() error {
	f, err := l.read()
	switch body := f.Body.(type) {
	case *frame.Flow:
		l.room = body.NextIncomingID.Value + body.IncomingWindow - l.nextID
		link := &l.linkFlow
		if body.Handle.Value == coordinatorHandle {
			link = &l.coordinator
		}
		if body.LinkCredit.Set {
			link.credit = uint32(max(0, int32(body.DeliveryCount.Value+body.LinkCredit.Value-link.count)))
		}
	case *frame.Disposition:
		if body.State.Kind == frame.Declared {
			l.txn = slices.Clone(body.State.TxnID)
		} else if body.State.Kind != frame.Accepted || !body.Settled {
			return fmt.Errorf("a message was not accepted: %+v", body.State)
		}
		l.unsettled -= int(body.Last.Or(body.First)-body.First) + 1
	}
	return err
}

// sections returns all that comes before the body of a persistent message that has an id, as one
// from a JMS client does.
func (l *AMQPLink) sections(body []byte) []byte {
	m, fields := l.usage.marks(body), 1
	out, list := frame.BeginList(frame.AppendDescriptor(l.head[:0], frame.DescHeader))
	if out = frame.AppendBool(out, true); m.priority != 0 {
		out, fields = frame.AppendUbyte(out, uint8(m.priority)), 2
	}
	out, list = frame.BeginList(frame.AppendDescriptor(frame.EndList(out, list, fields), frame.DescProperties))
	id := strconv.AppendUint(append(make([]byte, 0, 64), l.idPrefix...), uint64(l.deliveries), 10)
	out = append(frame.EndList(frame.AppendString(out, id), list, 1), l.Properties...)
	for _, property := range [...][2]string{{"region", m.region}, {"dxp_file_name", m.file}} { // no job has both
		if property[1] != "" {
			out, list = frame.BeginMap(frame.AppendDescriptor(out, frame.DescApplicationProperties))
			out = frame.EndMap(frame.AppendString(frame.AppendString(out, property[0]), property[1]), list, 1)
		}
	}
	l.head = frame.AppendSizedPrefix(frame.AppendDescriptor(out, frame.DescData), frame.KindBinary, len(body))
	return l.head
}

// transfer writes a delivery in as many frames as it needs.
func (l *AMQPLink) transfer(handle uint32, link *linkFlow, txn, head, body []byte) error {
	var tag [4]byte
	binary.BigEndian.PutUint32(tag[:], l.deliveries)
	t := frame.Transfer{
		Handle: handle, DeliveryID: frame.Some(l.deliveries), DeliveryTag: tag[:], MessageFormat: frame.Some[uint32](0),
		State: frame.State{Transactional: txn != nil, TxnID: txn}, More: true,
	}
	l.deliveries, l.unsettled, link.count, link.credit = l.deliveries+1, l.unsettled+1, link.count+1, link.credit-1
	for t.More {
		for l.room == 0 {
			if err := l.hear(); err != nil {
				return err
			}
		}
		part := min(len(body), framePayload-len(head))
		t.More = part < len(body)
		out, start, err := frame.BeginFrame(l.out, 0, &t)
		if err != nil {
			return err
		}
		l.out = append(append(out, head...), body[:part]...)
		frame.EndFrame(l.out, start, 0)
		head, body, l.nextID, l.room = nil, body[part:], l.nextID+1, l.room-1
		if len(l.out) >= framePayload && l.flush() != nil {
			return l.err
		}
	}
	return nil
}

func (l *AMQPLink) attachCoordinator() error {
	l.put(&frame.Attach{
		Name: l.idPrefix + "coordinator", Handle: coordinatorHandle, Role: frame.Sender, Source: &frame.Source{},
		Coordinator: &frame.Coordinator{Capabilities: []frame.Symbol{"amqp:local-transactions"}}, InitialDeliveryCount: frame.Some[uint32](0),
	})
	return l.sendAll(nil, 0, func() error { return l.tellCoordinator(declare()) })
}

func declare() frame.Described {
	return frame.Described{Descriptor: uint64(frame.DescDeclare), Value: frame.List{}}
}

// commit says outright that it does not fail, which Artemis needs.
func commit(txn []byte) frame.Described {
	return frame.Described{Descriptor: uint64(frame.DescDischarge), Value: frame.List{txn, false}}
}

func (l *AMQPLink) tellCoordinator(orders ...frame.Described) error {
	for _, order := range orders {
		value, err := frame.AppendValue(frame.AppendDescriptor(nil, frame.DescValue), order)
		for err == nil && l.coordinator.credit == 0 {
			err = l.hear()
		}
		if err == nil {
			err = l.transfer(coordinatorHandle, &l.coordinator, nil, value, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// transact declares the next transaction together with each commit, as Qpid JMS does.
func (l *AMQPLink) transact(bodies [][]byte) error {
	for group := range slices.Chunk(bodies, l.usage.Transaction) {
		err := l.sendAll(group, Window, func() error { return l.tellCoordinator(commit(l.txn), declare()) })
		if err != nil {
			return err
		}
	}
	return nil
}
