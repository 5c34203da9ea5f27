package amqp

import (
	"bytes"
	"slices"

	"dxp/internal/endpoint/amqp/frame"
	"dxp/internal/endpoint/amqp/mapping"
	"dxp/message"
)

// A producer's credit covers about creditBytes of messages like its last ones.
const (
	creditBytes = 8 << 20
	firstCredit = 64
	minCredit   = 2
	maxCredit   = 2048
)

// producer is a link on which the client sends.
type producer struct {
	linkState
	destination   string       // empty if each message names its own
	coordinator   *coordinator // set if the link controls transactions
	settlesSecond bool
	takesRejected bool

	inHand  uint32 // messages that wait for their outcome
	typical int    // size of a message
	window  uint32 // that the client was last given

	// These describe the delivery that has arrived in part.
	assembling bool
	current    arrival
	assembled  []byte
}

// arrival is a delivery from the client.
type arrival struct {
	from          *producer
	id            uint32
	format        uint32
	settled       bool
	settlesSecond bool
	tagSize       uint8
	tag           [32]byte
	txnID         []byte // nil outside a transaction
}

func (p *producer) attach(theirs, ours *frame.Attach) (err error) {
	if !theirs.InitialDeliveryCount.Set {
		return frame.Errorf(frame.InvalidField, "a sender must give its initial-delivery-count")
	}
	p.deliveryCount, p.typical = theirs.InitialDeliveryCount.Value, creditBytes/firstCredit
	p.settlesSecond = theirs.ReceiverSettleMode == frame.SettleSecond
	p.takesRejected = theirs.Source == nil || len(theirs.Source.Outcomes) == 0 || slices.Contains(theirs.Source.Outcomes, "amqp:rejected:list")
	if theirs.Coordinator != nil {
		p.coordinator, ours.Coordinator = &coordinator{}, &frame.Coordinator{Capabilities: coordinatorCapabilities}
		p.session.transacted = true
		return nil
	}
	if theirs.Target == nil {
		return frame.Errorf(frame.InvalidField, "a sender must give a target")
	}
	target := frame.Target{Address: theirs.Target.Address, Dynamic: theirs.Target.Dynamic, ExpiryPolicy: theirs.Target.ExpiryPolicy}
	kind := mapping.KindOf(theirs.Target.Capabilities)
	if target.Dynamic {
		target.Address, err = p.createTemporary(kind)
		target.DynamicNodeProperties = deleteOnClose
	}
	if target.Address != "" {
		p.destination = mapping.Resolve(target.Address, kind)
		p.conn.unlocked(func() { err = p.conn.account.CheckSend(p.destination) })
		_, kind = mapping.Address(p.destination)
		target.Capabilities = []frame.Symbol{mapping.Capability(kind)}
	}
	if err == nil {
		ours.Target = &target
	}
	return err
}

func (p *producer) start() { p.topUp() }

func (p *producer) stop() {
	if p.dropAssembled(); p.coordinator != nil {
		p.conn.rollBackAll(p)
	}
}

// flow follows a sender that has let some of its credit lapse.
func (p *producer) flow(f *frame.Flow) {
	if lapsed := f.DeliveryCount.Or(p.deliveryCount) - p.deliveryCount; lapsed <= p.credit && !p.assembling {
		p.deliveryCount, p.credit = p.deliveryCount+lapsed, p.credit-lapsed
		p.topUp()
	}
}

// topUp gives credit for what has been answered. That is how a full queue holds its senders back.
func (p *producer) topUp() {
	budget := min(creditBytes, (maxStoring-p.conn.storing)/4) // several links may be held back at once
	window := uint32(min(max(budget/p.typical, minCredit), maxCredit))
	if p.credit+p.inHand <= min(window, p.window)/2 && !p.detached {
		p.credit, p.window = window-p.inHand, window
		p.sendFlow()
	}
}

func (p *producer) transfer(t *frame.Transfer, payload []byte) {
	if err := p.track(t, len(payload)); err != nil {
		if p.conn.doom(t.State.TxnID, err); p.assembling {
			p.conn.doom(p.current.txnID, err)
		}
		fail(p, err)
		return
	}
	switch {
	case t.Aborted:
		p.dropAssembled()
	case t.More:
		p.assemble(payload)
		return
	case p.assembling:
		p.assemble(payload)
		p.receive(p.dropAssembled(), true)
	default:
		p.receive(payload, false)
	}
	p.topUp()
}

// track notes what a frame says about its delivery.
func (p *producer) track(t *frame.Transfer, size int) error {
	switch {
	case p.assembling && t.DeliveryID.Or(p.current.id) != p.current.id:
		return frame.Errorf(frame.InvalidField, "delivery %d starts before delivery %d has ended", t.DeliveryID.Value, p.current.id)
	case p.assembling && t.MessageFormat.Or(p.current.format) != p.current.format:
		return frame.Errorf(frame.InvalidField, "the message-format of delivery %d changes between its frames", p.current.id)
	case len(p.assembled)+size > maxMessage:
		return frame.Errorf(frame.MessageSizeExceeded, "a message is limited to %d MiB; send more as a file, with 'dxp put'", message.MaxBody>>20)
	case t.More && p.conn.assembling+size > maxAssembling:
		return frame.Errorf(frame.ResourceLimitExceeded, "a connection's unfinished messages are limited to %d MiB; send fewer at a time", maxAssembling>>20)
	case p.assembling:
	case !t.DeliveryID.Set || t.DeliveryTag == nil:
		return frame.Errorf(frame.InvalidField, "the first transfer of a delivery must have its id and tag")
	case p.credit == 0:
		return frame.Errorf(frame.TransferLimitExceeded, "the link has no credit")
	default:
		p.deliveryCount, p.credit = p.deliveryCount+1, p.credit-1
		p.current = arrival{from: p, id: t.DeliveryID.Value, format: t.MessageFormat.Value, settlesSecond: p.settlesSecond}
		p.current.tagSize = uint8(copy(p.current.tag[:], t.DeliveryTag))
	}
	if t.ReceiverSettleMode.Value == frame.SettleSecond && !p.settlesSecond {
		return frame.Errorf(frame.InvalidField, "a delivery cannot ask to be settled second on a link that settles first")
	} else if t.ReceiverSettleMode == frame.Some(frame.SettleFirst) {
		p.current.settlesSecond = false
	}
	if p.current.settled = p.current.settled || t.Settled; t.State.Transactional {
		p.current.txnID = append([]byte{}, t.State.TxnID...)
	}
	return nil
}

func (p *producer) assemble(payload []byte) {
	if len(payload) > cap(p.assembled)-len(p.assembled) {
		// It is probably as large as the last, but what has come bounds what is set aside.
		likely := min(p.typical, 16*(len(p.assembled)+len(payload)))
		more := max(len(payload), len(p.assembled), likely-len(p.assembled))
		p.assembled = slices.Grow(p.assembled, min(more, maxMessage-len(p.assembled)))
	}
	p.assembling, p.assembled = true, append(p.assembled, payload...)
	p.conn.assembling += len(payload)
}

func (p *producer) dropAssembled() (dropped []byte) {
	p.conn.assembling -= len(p.assembled)
	dropped, p.assembled, p.assembling = p.assembled, nil, false
	return dropped
}

// receive takes a whole message, whose bytes it may keep if they are its own.
func (p *producer) receive(payload []byte, own bool) {
	c, a := p.conn, p.current
	p.inHand++
	p.typical = max(len(payload), p.typical/2, 1)
	if p.coordinator != nil {
		p.control(a, payload)
		return
	}
	m := &c.scratch
	destination, err := p.decode(payload, m)
	if a.txnID != nil {
		kept := []message.Message{*m}
		if kept[0].Native = bytes.Clone(m.Native); !own {
			kept[0].Body = bytes.Clone(m.Body)
		}
		a.answer(c.sendInTransaction(a.txnID, destination, kept, err))
	} else if err != nil {
		a.answer(err)
	} else {
		c.laneTo(destination).add(a, m, len(payload), own)
	}
	if *m = (message.Message{Native: m.Native}); cap(m.Native) > smallInput {
		m.Native = nil
	}
}

func (p *producer) decode(payload []byte, m *message.Message) (destination string, err error) {
	if p.current.format != 0 {
		return "", frame.Errorf(frame.NotImplemented, "only the standard message-format, 0, is supported")
	}
	claims, err := mapping.Decode(payload, m)
	if !p.conn.qpidJMS && m.Key == m.MessageID {
		m.Key = "" // another client may send a JMS message again, id and all, and mean it as a new one
	}
	switch name := p.conn.account.Name(); {
	case err != nil:
		return "", err
	case len(claims.UserID) > 0 && string(claims.UserID) != name:
		return "", frame.Errorf(frame.UnauthorizedAccess, "the message's user-id is %.200q, but %s has logged in; leave it out", claims.UserID, name)
	case p.destination != "":
		return p.destination, nil
	case claims.To == "":
		return "", frame.Errorf(frame.InvalidField, "a message on a link without an address must have one in its 'to' field")
	}
	return mapping.Resolve(claims.To, claims.Kind), nil
}

// answer tells the client that its message was accepted, or why not.
func (a *arrival) answer(refusal error) {
	p := a.from
	state := frame.State{Kind: frame.Accepted}
	if p.conn.transactions[string(a.txnID)] != nil {
		state.Transactional, state.TxnID = true, a.txnID
	}
	if refusal != nil {
		state.Kind, state.Error = frame.Rejected, p.conn.describe(refusal)
		state.Error.Info = frame.Map{{Key: frame.Symbol("delivery-tag"), Value: bytes.Clone(a.tag[:a.tagSize])}}
		// A client that will hear of it neither now nor at its commit must not go on sending into nothing.
		if a.settled && !state.Transactional || !a.settled && !p.takesRejected || state.Error.Condition == frame.ConnectionForced {
			fail(p, state.Error)
		}
	}
	a.conclude(&state)
}

func (a *arrival) conclude(state *frame.State) {
	p := a.from
	if p.inHand--; !a.settled && !p.detached {
		p.conn.sendDisposition(p.session.channel, frame.Receiver, a.id, !a.settlesSecond, state)
	}
}
