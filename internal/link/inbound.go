package link

import (
	"context"
	"sync"

	"dxp/internal/exchange"
	pb "dxp/proto/dxp/v1"
)

// maxAhead is how many bytes may wait to be dealt with: a window, and one item of the largest size.
const maxAhead = maxWindow + exchange.MaxPart + exchange.MaxParcel

// inbound is the receiving half of a connection.
type inbound struct {
	*connection
	more     chan struct{}
	arrivals chan arrival
	demands  chan *pb.Piece

	mu     sync.Mutex
	pieces []*pb.Piece
	ahead  int64
}

type arrival struct {
	parcel uint64
	*exchange.Arrival
}

func newInbound(c *connection) *inbound {
	return &inbound{connection: c, more: make(chan struct{}, 1), arrivals: make(chan arrival, 256), demands: make(chan *pb.Piece, 1)}
}

func (in *inbound) accept(piece *pb.Piece) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.ahead += weigh(piece) + int64(len(piece.GetKey())); in.ahead > maxAhead {
		return broken("it has sent more than its window")
	}
	in.pieces = append(in.pieces, piece)
	offer(in.more, struct{}{})
	return nil
}

// store deals with the pieces in order.
func (in *inbound) store() error {
	var start []byte // of an item that has more pieces
	var got, told int64
	for {
		if _, err := take(in.ctx, in.more); err != nil {
			return err
		}
		in.mu.Lock()
		pieces := in.pieces
		in.pieces = nil
		in.mu.Unlock()
		for i, piece := range pieces {
			pieces[i] = nil
			weight := weigh(piece)
			if piece.GetMore() || start != nil {
				if start = append(start, piece.GetData()...); len(start) > exchange.MaxPart {
					return broken("an item is too large")
				}
				piece.Data = start
			}
			if !piece.GetMore() {
				start = nil
				if err := in.storeItem(piece); err != nil {
					return err
				}
			}
			in.mu.Lock()
			in.ahead -= weight + int64(len(piece.GetKey()))
			in.mu.Unlock()
			if got += weight; got-told >= gotStep {
				told = got
				if err := in.send(&pb.Frame{Kind: &pb.Frame_Got{Got: got}}); err != nil {
					return err
				}
			}
		}
	}
}

func (in *inbound) storeItem(item *pb.Piece) error {
	if in.ctx.Err() != nil {
		return context.Cause(in.ctx)
	}
	switch kind := item.GetKind(); {
	case (kind == pb.Piece_KIND_PARCEL || kind == pb.Piece_KIND_CALLS) && len(item.GetData()) <= exchange.MaxParcel:
		stored, err := in.link.Store(in.ctx, exchange.Parcel{Number: item.GetNumber(), Calls: kind == pb.Piece_KIND_CALLS, Content: item.GetData()})
		if err == nil {
			if err = put(in.ctx, in.arrivals, arrival{item.GetNumber(), stored}); err != nil {
				_, _ = stored.Wait(in.ctx) // lets go of its bodies
			}
		}
		return err
	case kind == pb.Piece_KIND_BODY:
		return in.link.WriteBody(in.ctx, item.GetKey(), item.GetSize(), item.GetOffset(), item.GetData())
	case kind == pb.Piece_KIND_DROP_BODY:
		in.link.DropBody(item.GetKey())
	case kind == pb.Piece_KIND_PART && in.toParent():
		if err := in.link.InstallPart(item.GetData()); err != nil {
			return err
		}
		in.m.markConfigured()
	case kind == pb.Piece_KIND_CONFIRM && in.toParent():
		in.link.Confirm(item.GetNumber())
	case kind == pb.Piece_KIND_DEMAND && !in.toParent():
		offer(in.demands, item)
	default:
		return broken("a piece is out of place")
	}
	return nil
}

// answer says when each parcel is on disk.
func (in *inbound) answer() error {
	for {
		a, err := take(in.ctx, in.arrivals)
		if err != nil {
			return err
		}
		refusals, err := a.Wait(in.ctx)
		if err != nil {
			return err
		}
		stored := &pb.Stored{Parcel: a.parcel}
		if len(refusals) > 0 {
			stored.Refused = map[uint64]string{}
			in.m.log.Warn("messages from a link were refused, and are dead letters at its other end", "link", in.name, "count", len(refusals), "first", refusals[0].Reason)
		}
		for _, refusal := range refusals {
			stored.Refused[refusal.Tag] = refusal.Reason
		}
		if err := in.send(&pb.Frame{Kind: &pb.Frame_Stored{Stored: stored}}); err != nil {
			return err
		}
	}
}

// abandon lets go of the parcels that a connection which has ended will not answer.
func (in *inbound) abandon() {
	for len(in.arrivals) > 0 {
		_, _ = (<-in.arrivals).Wait(in.ctx)
	}
}

// heed takes in a child's demand, which may have to wait for the nodes above.
func (in *inbound) heed() error {
	for {
		demand, err := take(in.ctx, in.demands)
		if err == nil {
			err = in.link.SetDemand(in.ctx, demand.GetData())
		}
		if err != nil {
			return err
		}
		offer(in.outbound.confirms, demand.GetNumber())
	}
}
