package link

import (
	"context"
	"slices"
	"sync"
	"time"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/throttle"
	pb "dxp/proto/dxp/v1"
)

const (
	minPiece = 4 << 10
	maxPiece = 256 << 10
	// pieceOverhead is what a piece counts for besides its data.
	pieceOverhead = 64
	// reviewInterval is how often the pump looks at the clock while a link has hours or a max_delay.
	reviewInterval = 250 * time.Millisecond
)

// outbound is the sending half of a connection.
type outbound struct {
	*connection
	window   *window
	confirms chan uint64 // the child's demand that is now heeded
	settled  chan struct{}

	// These belong to the pump.
	messages, calls *lane
	bodies          map[string]int64 // what the other node has of each, by key
	settings        config.Gateway
	open            func(time.Time) bool
	pace            *throttle.Limiter
	demand          uint64 // the version last sent

	mu         sync.Mutex
	unanswered map[uint64]sentParcel
	answered   []uint64 // parcels whose receipts the other node still keeps
}

type sentParcel struct {
	from *exchange.Consumer
	tags []uint64
}

func newOutbound(c *connection, bodies map[string]int64) *outbound {
	o := &outbound{
		connection: c, window: newWindow(), confirms: make(chan uint64, 1), settled: make(chan struct{}, 1),
		bodies: bodies, unanswered: map[uint64]sentParcel{},
	}
	o.messages, o.calls = newLane(o, c.link.Messages, pb.Piece_KIND_PARCEL), newLane(o, c.link.Calls, pb.Piece_KIND_CALLS)
	return o
}

// pump sends whatever is due, a little of each kind in turn.
func (o *outbound) pump() error {
	defer o.messages.close()
	defer o.calls.close()
	review := time.NewTicker(reviewInterval)
	defer review.Stop()
	for {
		busy, err := o.step()
		if err != nil {
			return err
		}
		wake := o.link.Ready()
		if busy {
			wake = closed
		}
		due := review.C
		if len(o.settings.Hours) == 0 && o.settings.MaxDelay == 0 {
			due = nil
		}
		select {
		case <-o.ctx.Done():
			err = context.Cause(o.ctx)
		case <-wake:
		case <-o.window.moved:
		case <-due:
			err = o.messages.dropOverdue()
		case version := <-o.confirms:
			if err = o.sendNews(); err == nil {
				err = o.sendPieces(&pb.Piece{Kind: pb.Piece_KIND_CONFIRM, Number: version})
			}
		}
		if err != nil {
			return err
		}
	}
}

var closed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (o *outbound) step() (busy bool, err error) {
	o.followSettings()
	if err := o.sendNews(); err != nil {
		return false, err
	}
	for _, l := range []*lane{o.calls, o.messages} {
		if l == o.messages && !o.open(o.m.x.Now()) {
			l.halt()
		} else if o.window.room() > 0 {
			sent, err := l.step(o.budget())
			if busy = busy || sent; err != nil {
				return false, err
			}
		}
	}
	return busy, nil
}

func (o *outbound) followSettings() {
	settings := o.link.Settings()
	if o.open == nil || settings.Zone != o.settings.Zone || !slices.Equal(settings.Hours, o.settings.Hours) {
		o.open = settings.OpenHours()
	}
	if settings.Bandwidth != o.settings.Bandwidth {
		o.pace = throttle.New(int64(settings.Bandwidth))
	}
	o.settings = settings
}

// pieceAt returns what a limited link sends at a time.
func pieceAt(bandwidth config.Size) int { return int(min(max(bandwidth/20, minPiece), maxPiece)) }

// budget returns how many bytes to send before looking again for what is most urgent.
func (o *outbound) budget() int {
	budget := int(min(max(o.window.room()/4, minPiece), maxPiece))
	if o.settings.Bandwidth > 0 {
		return min(budget, pieceAt(o.settings.Bandwidth))
	}
	return budget
}

// sendNews passes the configuration down and the demand up. It comes before any message that
// they have routed, so the other node never routes that one back.
func (o *outbound) sendNews() error {
	if !o.toParent() {
		part, err := o.link.Part()
		if part == nil {
			return err
		}
		return o.sendPieces(&pb.Piece{Kind: pb.Piece_KIND_PART, Data: part})
	}
	version, demand := o.link.Demand(o.demand)
	if o.demand = version; demand == nil {
		return nil
	}
	return o.sendPieces(&pb.Piece{Kind: pb.Piece_KIND_DEMAND, Number: version, Data: demand})
}

// sendPieces sends one item, in as many pieces as it takes.
func (o *outbound) sendPieces(whole *pb.Piece) error {
	limit := maxPiece
	if o.settings.Bandwidth > 0 {
		limit = pieceAt(o.settings.Bandwidth)
	}
	for {
		piece := whole
		if len(whole.Data) > limit {
			piece, whole.Data = &pb.Piece{Data: whole.Data[:limit], More: true}, whole.Data[limit:]
		}
		last, weight := piece == whole, weigh(piece)
		if o.pace.Wait(o.ctx, int(weight)) != nil {
			return context.Cause(o.ctx)
		}
		o.window.add(weight, time.Now())
		if err := o.send(&pb.Frame{Kind: &pb.Frame_Piece{Piece: piece}}); err != nil || last {
			return err
		}
	}
}

func weigh(piece *pb.Piece) int64 { return int64(pieceOverhead + len(piece.GetData())) }

func (o *outbound) sendParcel(l *lane, tags []uint64, content []byte) error {
	if err := o.sendNews(); err != nil {
		return err
	}
	number := o.link.NextNumber()
	o.mu.Lock()
	o.unanswered[number] = sentParcel{l.consumer, tags}
	o.mu.Unlock()
	return o.sendPieces(&pb.Piece{Kind: l.kind, Number: number, Data: content})
}

// settle removes the messages that the other node has stored, and makes dead letters of the rest.
func (o *outbound) settle(stored *pb.Stored) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	sent, known := o.unanswered[stored.GetParcel()]
	if !known {
		return broken("it has answered a parcel that was not sent")
	}
	delete(o.unanswered, stored.GetParcel())
	sent.from.Ack(slices.DeleteFunc(sent.tags, func(tag uint64) bool {
		reason, refused := stored.GetRefused()[tag]
		if refused {
			sent.from.Reject(reason, tag)
		}
		return refused
	})...)
	if sent.from == o.link.Messages {
		o.answered = append(o.answered, stored.GetParcel())
		offer(o.settled, struct{}{})
	}
	return nil
}

// forgetPause gathers the receipts to forget, since each Forget costs both nodes a write.
const forgetPause = 100 * time.Millisecond

// forget lets the other node drop its receipts, once their messages are gone for good from this one.
func (o *outbound) forget() error {
	for {
		if _, err := take(o.ctx, o.settled); err != nil {
			return err
		}
		if _, err := take(o.ctx, time.After(forgetPause)); err != nil {
			return err
		}
		o.mu.Lock()
		parcels := o.answered
		o.answered = nil
		o.mu.Unlock()
		if err := o.link.Messages.Flush(o.ctx); err != nil {
			return err
		}
		for some := range slices.Chunk(parcels, tagsPerResume) {
			if err := o.send(&pb.Frame{Kind: &pb.Frame_Forget{Forget: &pb.Forget{Parcels: some}}}); err != nil {
				return err
			}
		}
	}
}
