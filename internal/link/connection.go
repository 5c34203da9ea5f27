package link

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

const (
	// version changes with the frames, or with the stored form of a message.
	version = 1

	greetingTime = 30 * time.Second
	beatInterval = 2 * time.Second
	// silence is how long the other end may go unheard before calls stop counting on it.
	silence = 3 * beatInterval
	// tagsPerResume keeps a Resume well within a frame.
	tagsPerResume = 100_000
	// maxRoutes is far more gateways than one has behind it.
	maxRoutes = 10_000
)

// stream is either end of Link.Connect.
type stream interface {
	Context() context.Context
	Send(*pb.Frame) error
	Recv() (*pb.Frame, error)
}

// connection is a link while it is up. Both ends run the same code.
type connection struct {
	m       *Manager
	name    string
	address string
	peer    message.Incarnation
	link    *exchange.Link

	ctx     context.Context
	fail    context.CancelCauseFunc
	in, out chan *pb.Frame
	began   time.Time
	heard   atomic.Int64 // as a duration since began
	up      atomic.Bool

	resumed  chan struct{} // closed once this end has said what it has
	pings    chan *pb.Beat
	working  sync.WaitGroup
	outbound *outbound
	inbound  *inbound
	asks     asks
}

// newConnection starts the two goroutines that use the stream. Nothing waits for them, since only
// the end of the call frees them from a line that has stalled.
func newConnection(m *Manager, s stream, name string) *connection {
	c := &connection{m: m, name: name, in: make(chan *pb.Frame, 16), out: make(chan *pb.Frame, 4), began: time.Now()}
	c.ctx, c.fail = context.WithCancelCause(m.life)
	go func() {
		for {
			frame, err := s.Recv()
			if errors.Is(err, io.EOF) {
				err = fault.New(fault.Unavailable, "the other node has closed the link")
			} else if err == nil {
				err = trim(frame)
			}
			if err != nil {
				c.fail(err)
				return
			}
			c.heard.Store(int64(time.Since(c.began)))
			if put(c.ctx, c.in, frame) != nil {
				return
			}
		}
	}()
	go func() {
		for {
			frame, err := take(c.ctx, c.out)
			if err != nil {
				return
			}
			// After io.EOF, Recv has the cause.
			if err := s.Send(frame); err != nil && !errors.Is(err, io.EOF) {
				c.fail(err)
			}
		}
	}()
	return c
}

// trim keeps a frame that has to wait from taking more memory than it counts for.
func trim(frame *pb.Frame) error {
	if len(frame.GetReport().GetRoutes()) > maxRoutes || len(frame.GetResume().GetReceipts()) > tagsPerResume {
		return broken("a frame lists too much")
	}
	if piece := frame.GetPiece(); piece != nil {
		piece.ProtoReflect().SetUnknown(nil)
	}
	return nil
}

func put[T any](ctx context.Context, to chan<- T, v T) error {
	select {
	case to <- v:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func take[T any](ctx context.Context, from <-chan T) (v T, err error) {
	select {
	case v = <-from:
		return v, nil
	case <-ctx.Done():
		return v, context.Cause(ctx)
	}
}

// offer replaces the value that waits in a channel of one, for which there is one sender.
func offer[T any](to chan T, v T) {
	select {
	case <-to:
	default:
	}
	to <- v
}

func (c *connection) send(frame *pb.Frame) error { return put(c.ctx, c.out, frame) }

func (c *connection) lastHeard() time.Time {
	return c.m.x.Now().Add(time.Duration(c.heard.Load()) - time.Since(c.began))
}

func (c *connection) silent() bool {
	return time.Since(c.began)-time.Duration(c.heard.Load()) > silence
}

func (c *connection) toParent() bool { return c.name == config.Parent }

func (c *connection) greet() error {
	late := time.AfterFunc(greetingTime, func() {
		c.fail(fault.New(fault.Unavailable, "the other node has not said who it is within %s", greetingTime))
	})
	defer late.Stop()
	if err := c.send(&pb.Frame{Kind: &pb.Frame_Hello{Hello: &pb.Hello{Version: version, Incarnation: uint64(c.m.x.Incarnation())}}}); err != nil {
		return err
	}
	frame, err := take(c.ctx, c.in)
	if err != nil {
		return err
	}
	if other := frame.GetHello().GetVersion(); other != version {
		return fault.New(fault.Invalid, "the two nodes speak versions %d and %d of the link: upgrade the older one", min(version, other), max(version, other))
	}
	c.peer = message.Incarnation(frame.GetHello().GetIncarnation())
	return nil
}

// resume settles what earlier connections have left in doubt. It returns how much of each
// unfinished body the other node has.
func (c *connection) resume() (bodies map[string]int64, err error) {
	own, err := c.link.Receipts(c.ctx)
	if err != nil {
		return nil, err
	}
	// Both ends send before they read, so neither may wait for the other here.
	go func(frames []*pb.Resume) {
		for _, resume := range frames {
			_ = c.send(&pb.Frame{Kind: &pb.Frame_Resume{Resume: resume}}) // reading fails too
		}
		close(c.resumed)
	}(resumeFrames(own, c.link.Bodies()))

	var receipts []exchange.Receipt
	var numbers []uint64
	for more, weight := true, 0; more; {
		frame, err := take(c.ctx, c.in)
		if err != nil {
			return nil, err
		} else if frame.GetResume() == nil {
			return nil, broken("it did not say what it has")
		}
		for _, sent := range frame.GetResume().GetReceipts() {
			receipt := exchange.Receipt{Tags: sent.GetTags()}
			if weight += receipt.Weight(); weight > exchange.MaxReceipts || len(receipt.Tags) > exchange.MaxParcelMessages {
				return nil, broken("it has more receipts than a node keeps")
			}
			receipts, numbers = append(receipts, receipt), append(numbers, sent.GetParcel())
		}
		bodies, more = frame.GetResume().GetBodies(), frame.GetResume().GetMore()
	}
	if _, err := take(c.ctx, c.resumed); err != nil {
		return nil, err
	}
	if err := c.link.Resume(c.ctx, receipts); err != nil {
		return nil, err
	}
	for some := range slices.Chunk(numbers, tagsPerResume) {
		if err := c.send(&pb.Frame{Kind: &pb.Frame_Forget{Forget: &pb.Forget{Parcels: some}}}); err != nil {
			return nil, err
		}
	}
	return bodies, nil
}

func resumeFrames(receipts []exchange.Receipt, bodies map[string]int64) []*pb.Resume {
	frames, tags := []*pb.Resume{{}}, 0
	for _, receipt := range receipts {
		last := frames[len(frames)-1]
		last.Receipts = append(last.Receipts, &pb.Receipt{Parcel: receipt.Number, Tags: receipt.Tags})
		if tags += 2 + len(receipt.Tags); tags > tagsPerResume {
			last.More, frames, tags = true, append(frames, &pb.Resume{}), 0
		}
	}
	frames[len(frames)-1].Bodies = bodies
	return frames
}

// run returns why the connection has ended, once all its work has.
func (c *connection) run() error {
	c.resumed = make(chan struct{})
	bodies, err := c.resume()
	if err != nil {
		return err
	}
	c.outbound, c.inbound, c.pings = newOutbound(c, bodies), newInbound(c), make(chan *pb.Beat, 1)
	c.up.Store(true)
	c.m.saveSighting(c.name, sighting{At: c.lastHeard(), Address: c.address})
	c.m.log.Info("link up", "link", c.name, "address", c.address)
	for _, work := range []func() error{c.dispatch, c.beat, c.listen, c.outbound.pump, c.outbound.forget, c.inbound.store, c.inbound.answer, c.inbound.heed} {
		c.working.Go(func() { c.fail(work()) })
	}
	c.working.Wait()
	c.inbound.abandon()
	if c.m.life.Err() != nil {
		return errStopping
	}
	return context.Cause(c.ctx)
}

// dispatch never waits for the disk or the line, so acknowledgements pass whatever is stuck.
func (c *connection) dispatch() error {
	for {
		frame, err := take(c.ctx, c.in)
		if err != nil {
			return err
		}
		switch kind := frame.GetKind().(type) {
		case *pb.Frame_Piece:
			err = c.inbound.accept(kind.Piece)
		case *pb.Frame_Got:
			c.outbound.window.got(kind.Got, time.Now())
		case *pb.Frame_Stored:
			err = c.outbound.settle(kind.Stored)
		case *pb.Frame_Forget:
			c.link.Forget(kind.Forget.GetParcels())
		case *pb.Frame_Beat:
			c.hearBeat(kind.Beat)
		case *pb.Frame_Report:
			c.m.hearReport(c.name, kind.Report)
		case *pb.Frame_Ask:
			c.hearAsk(kind.Ask)
		case *pb.Frame_Told:
			c.asks.deliver(kind.Told)
		default:
			err = broken("a frame is out of place")
		}
		if err != nil {
			return err
		}
	}
}

// beat measures the line, answers the other end's measuring, and reports to the parent.
func (c *connection) beat() error {
	tick := time.NewTicker(beatInterval)
	defer tick.Stop()
	err := cmp.Or(c.ping(), c.report())
	for err == nil {
		select {
		case <-c.ctx.Done():
			err = context.Cause(c.ctx)
		case ping := <-c.pings:
			err = c.send(&pb.Frame{Kind: &pb.Frame_Beat{Beat: &pb.Beat{AskedNanos: ping.GetAskedNanos(), ClockUnixMicros: c.m.x.Now().UnixMicro()}}})
		case <-tick.C:
			err = cmp.Or(c.ping(), c.report())
		}
	}
	return err
}

func (c *connection) ping() error {
	return c.send(&pb.Frame{Kind: &pb.Frame_Beat{Beat: &pb.Beat{AskedNanos: int64(time.Since(c.began))}}})
}

// listen tells the exchange when the other end falls silent, and when it is heard again.
func (c *connection) listen() error {
	tick := time.NewTicker(beatInterval / 4)
	defer tick.Stop()
	for silent := false; ; {
		if _, err := take(c.ctx, tick.C); err != nil {
			return err
		}
		if silent != c.silent() {
			silent = !silent
			c.link.SetSilent(silent)
		}
	}
}

func (c *connection) report() error {
	if !c.toParent() {
		return nil
	}
	return c.send(&pb.Frame{Kind: &pb.Frame_Report{Report: &pb.Report{Up: backlogOf(c.m.x.Backlog(config.Parent)), Routes: c.m.routesBelow()}}})
}

func (c *connection) hearBeat(beat *pb.Beat) {
	if beat.GetClockUnixMicros() == 0 {
		offer(c.pings, beat)
		return
	}
	trip := max(0, time.Since(c.began)-time.Duration(beat.GetAskedNanos()))
	least := c.outbound.window.sample(trip)
	c.m.mu.Lock()
	defer c.m.mu.Unlock()
	e := c.m.ends[c.name]
	if e.delay = trip; trip <= 2*least+10*time.Millisecond { // one that queued on its way says little of the clocks
		e.skew = time.UnixMicro(beat.GetClockUnixMicros()).Sub(c.m.x.Now().Add(-trip / 2))
	}
}
