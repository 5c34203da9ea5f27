package exchange

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"slices"

	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/broker"
	"dxp/message"
)

// The keys of the node's own values in the journal.
const (
	settingIncarnation  = "incarnation"
	settingEarlier      = "earlier incarnations"
	settingAuthority    = "authority"
	settingConfig       = "config"
	settingPlace        = "place"
	settingDemand       = "demand/"       // and the child
	settingReceipt      = "receipt/"      // and the link, the other node's incarnation and the parcel
	settingKeys         = "keys/"         // and the account's name
	settingSubscription = "subscription/" // and its queue
	settingPaused       = "paused/"       // and the queue
)

// era is an incarnation that a restore has ended. The messages up to its last sequence keep it in
// their ids. It is stored as these two numbers.
type era struct {
	node message.Incarnation
	last uint64
}

const (
	incarnationSize = 8
	eraSize         = incarnationSize + 8
)

func newIncarnation() []byte {
	incarnation := make([]byte, incarnationSize)
	_, _ = rand.Read(incarnation) // it never fails
	return incarnation
}

// reincarnate ends the era of a state that was restored. The node that it was taken from may have
// gone on, and given later sequences to other messages.
func reincarnate(b *broker.Broker) {
	ended := slices.Concat(b.Setting(settingEarlier), b.Setting(settingIncarnation))
	b.Set(settingEarlier, binary.BigEndian.AppendUint64(ended, b.NextSeq()))
	b.Set(settingIncarnation, newIncarnation())
}

// loadIdentity reads what makes this node itself, and makes it at the first start.
func (x *Exchange) loadIdentity() (err error) {
	if x.setting(settingIncarnation) == nil {
		authority, err := auth.NewAuthority()
		if err != nil {
			return err
		}
		err = x.commit(context.Background(), func() {
			x.broker.Set(settingAuthority, authority)
			x.broker.Set(settingIncarnation, newIncarnation())
		})
		if err != nil {
			return err
		}
	}
	x.lock()
	x.readEras()
	x.broker.SetIDs(x.idOf)
	x.unlock()
	x.authority, err = auth.LoadAuthority(x.setting(settingAuthority))
	return err
}

func (x *Exchange) readEras() {
	x.incarnation, x.earlier = message.Incarnation(binary.BigEndian.Uint64(x.broker.Setting(settingIncarnation))), nil
	for raw := x.broker.Setting(settingEarlier); len(raw) >= eraSize; raw = raw[eraSize:] {
		x.earlier = append(x.earlier, era{message.Incarnation(binary.BigEndian.Uint64(raw)), binary.BigEndian.Uint64(raw[incarnationSize:])})
	}
}

func (x *Exchange) setting(key string) []byte {
	x.lock()
	defer x.unlock()
	return x.broker.Setting(key)
}

// Incarnation tells this installation from every other, and from the one that it was restored from.
func (x *Exchange) Incarnation() message.Incarnation { return x.incarnation }

// Authority returns the node's own certificate authority.
func (x *Exchange) Authority() *auth.Authority { return x.authority }

func (x *Exchange) idOf(seq uint64) message.ID {
	if seq == 0 {
		return message.ID{}
	}
	for _, e := range x.earlier {
		if seq <= e.last {
			return message.ID{Node: e.node, Seq: seq}
		}
	}
	return message.ID{Node: x.incarnation, Seq: seq}
}

// gave reports whether the id's sequence is this node's own.
func (x *Exchange) gave(id message.ID) bool { return id.Node == x.idOf(id.Seq).Node }

func (x *Exchange) stamp(m *message.Message, seq uint64) {
	m.ID, m.Accepted = x.idOf(seq), timeOf(broker.AcceptedAt(seq))
}

func notFound(id message.ID, where string) error {
	return fault.New(fault.NotFound, "message %s is not %s", id, where)
}
