package rpc

import (
	"context"
	"io"
	"slices"
	"sync"

	"google.golang.org/grpc"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

var outcomes = map[pb.Outcome]exchange.Outcome{
	pb.Outcome_OUTCOME_ACK:     exchange.Ack,
	pb.Outcome_OUTCOME_NACK:    exchange.Nack,
	pb.Outcome_OUTCOME_REJECT:  exchange.Reject,
	pb.Outcome_OUTCOME_RELEASE: exchange.Release,
	pb.Outcome_OUTCOME_RETRY:   exchange.Retry,
}

// confirmation is owed to the caller once written is closed.
type confirmation struct {
	serial  uint64
	written <-chan struct{}
}

func (s *service) Receive(stream pb.Exchange_ReceiveServer) error {
	ctx := stream.Context()
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	from, err := message.ParsePattern(first.GetDestination())
	if err != nil {
		return err
	}
	destination, source := from.String(), first.GetSource()
	consumer, err := sessionOf(ctx).Open(ctx, exchange.Source{
		Destination: destination, Selector: source.GetSelector(), Browse: source.GetBrowse(), NoLocal: source.GetNoLocal(),
		// Shared, so that a client that reconnects does not collide with its own dead connection.
		Subscription: source.GetSubscription(), Durable: source.GetDurable(), Shared: source.GetSubscription() != "",
	})
	if err != nil {
		return err
	}
	defer consumer.Abandon()
	if err := stream.Send(&pb.ReceiveResponse{Attached: &pb.Attached{Destination: destination, Queue: consumer.Queue()}}); err != nil {
		return err
	}
	f := feed{stream: stream, consumer: consumer, destination: destination}
	if source.GetBrowse() {
		return f.browse(first)
	}
	return f.deliver(first)
}

// feed is a stream and its consumer.
type feed struct {
	stream      pb.Exchange_ReceiveServer
	consumer    *exchange.Consumer
	destination string
}

func (f feed) deliver(first *pb.ReceiveRequest) error {
	ctx, stream, consumer := f.stream.Context(), f.stream, f.consumer
	owed := make(chan confirmation, maxPipelined)
	var readErr error
	go func() {
		defer close(owed)
		handle := func(request *pb.ReceiveRequest) error {
			if err := obey(consumer, request); err != nil || request.GetConfirm() == 0 {
				return err
			}
			written, err := consumer.Written(request.GetHurry())
			if err != nil {
				return err
			}
			return put(ctx, owed, confirmation{request.GetConfirm(), written})
		}
		if readErr = handle(first); readErr == nil {
			readErr = eachRequest(stream.Recv, handle)
		}
	}()

	var next confirmation
	for {
		nextOwed := owed
		if next.written != nil {
			nextOwed = nil
		}
		select {
		case <-consumer.Ready():
			if _, err := f.sendReady(); err != nil {
				return err
			}
		case c, more := <-nextOwed:
			if !more && readErr == nil {
				return consumer.Flush(ctx)
			} else if !more {
				return readErr
			}
			next = c
		case <-next.written:
			if err := stream.Send(&pb.ReceiveResponse{Confirmed: next.serial}); err != nil {
				return err
			}
			next = confirmation{}
		case <-ctx.Done():
			// What the caller settled before it went must count, or it would be held against it.
			for range owed { //nolint:revive // drains
			}
			return ctx.Err()
		}
	}
}

func obey(consumer *exchange.Consumer, request *pb.ReceiveRequest) error {
	if request.GetHalt() {
		consumer.Halt()
	}
	for _, settlement := range request.GetSettlements() {
		outcome, known := outcomes[settlement.GetOutcome()]
		if !known {
			return fault.New(fault.Invalid, "a settlement needs an outcome: ack, nack, reject, release or retry")
		}
		consumer.Settle(outcome, settlement.GetReason(), settlement.GetTags())
	}
	if credit := request.GetCredit(); credit > 0 {
		consumer.Grant(int(min(credit, exchange.MaxCredit)))
	}
	return nil
}

// slab is the wire form of one response's deliveries.
type slab []struct {
	delivery pb.Delivery
	message  pb.Message
}

var slabs = sync.Pool{New: func() any { return new(slab) }}

// sendReady sends what the consumer has, and says how many deliveries that was.
func (f feed) sendReady() (int, error) {
	deliveries, err := f.consumer.Poll()
	if err != nil || len(deliveries) == 0 {
		return 0, err
	}
	room := slabs.Get().(*slab)
	defer slabs.Put(room)
	*room = slices.Grow((*room)[:0], len(deliveries))[:len(deliveries)]
	defer clear(*room) // Send has encoded them by then
	to := make([]*pb.Delivery, len(deliveries))
	for i := range deliveries {
		d, slot := &deliveries[i], &(*room)[i]
		if d.Message.Destination == f.destination {
			d.Message.Destination = ""
		}
		to[i] = &slot.delivery
		to[i].Tag, to[i].Count, to[i].Message = d.Tag, uint32(d.Count), wire.FillMessage(&slot.message, &d.Message)
	}
	return len(to), f.stream.Send(&pb.ReceiveResponse{Deliveries: to})
}

func sendBody(stream grpc.ServerStreamingServer[pb.Chunk], body io.Reader) error {
	return wire.SendChunks(body, func(chunk []byte) error { return stream.Send(&pb.Chunk{Data: chunk}) })
}

func (*service) Temporary(stream pb.Exchange_TemporaryServer) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	kind := message.TempQueue
	if request.GetTopic() {
		kind = message.TempTopic
	}
	temporary, err := sessionOf(stream.Context()).CreateTemporary(kind)
	if err != nil {
		return err
	}
	defer temporary.Close()
	if err := stream.Send(&pb.TemporaryResponse{Destination: temporary.Destination.String()}); err != nil {
		return err
	}
	return eachRequest(stream.Recv, func(*pb.TemporaryRequest) error {
		return fault.New(fault.Invalid, "a stream has one temporary destination: open another for the next")
	})
}

func (*service) Unsubscribe(ctx context.Context, request *pb.UnsubscribeRequest) (*pb.Done, error) {
	return &pb.Done{}, sessionOf(ctx).Unsubscribe(ctx, request.GetName(), false)
}
