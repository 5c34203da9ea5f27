package rpc

import (
	"context"
	"errors"
	"io"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

const (
	// maxPipelined is how many requests of one stream may wait for the disk.
	maxPipelined = 1024
	// maxBatch bounds the memory that a request of empty messages unfolds into.
	maxBatch = 1 << 16
)

func readMessages(from []*pb.Message) ([]message.Message, error) {
	if len(from) > maxBatch {
		return nil, fault.New(fault.TooLarge, "a request is limited to %d messages", maxBatch)
	}
	messages := make([]message.Message, len(from))
	for i, m := range from {
		if err := wire.ReadMessage(&messages[i], m); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

func readSender(from *pb.Sender) exchange.Sender {
	return exchange.Sender{ID: from.GetId(), Settled: from.GetSettled(), Durable: from.GetDurable()}
}

func readBatch(request *pb.SendRequest) (*exchange.Batch, error) {
	messages, err := readMessages(request.GetMessages())
	return &exchange.Batch{
		Destination: request.GetDestination(),
		Sender:      readSender(request.GetSender()),
		First:       request.GetFirst(),
		Resend:      request.GetResend(),
		Messages:    messages,
	}, err
}

func submit(ctx context.Context, request *pb.SendRequest) (*exchange.Pending, error) {
	batch, err := readBatch(request)
	if err == nil && request.GetRetire() {
		err = sessionOf(ctx).Retire(batch.Sender)
	}
	if err != nil {
		return nil, err
	}
	return sessionOf(ctx).Submit(ctx, batch)
}

func answer(ctx context.Context, pending *exchange.Pending) (*pb.SendResponse, error) {
	results, err := pending.Wait(ctx)
	if err != nil {
		return nil, err
	}
	response := &pb.SendResponse{Results: make([]*pb.SendResult, len(results))}
	slab := make([]pb.SendResult, len(results))
	for i, result := range results {
		response.Results[i] = fillResult(&slab[i], result)
	}
	return response, nil
}

func fillResult(to *pb.SendResult, result exchange.Result) *pb.SendResult {
	to.Repeat, to.Error = result.Repeat, wire.ToError(result.Err)
	if !result.ID.IsZero() {
		to.Id = result.ID.String()
	}
	return to
}

func (*service) Send(ctx context.Context, request *pb.SendRequest) (*pb.SendResponse, error) {
	pending, err := submit(ctx, request)
	if err != nil {
		return nil, err
	}
	return answer(ctx, pending)
}

func (*service) SendStream(stream pb.Exchange_SendStreamServer) error {
	ctx := stream.Context()
	submitted := make(chan *exchange.Pending, maxPipelined)
	var readErr error
	go func() {
		defer close(submitted)
		readErr = eachRequest(stream.Recv, func(request *pb.SendRequest) error {
			pending, err := submit(ctx, request)
			if err != nil {
				return err
			}
			return put(ctx, submitted, pending)
		})
	}()
	for pending := range submitted {
		response, err := answer(ctx, pending)
		if err == nil {
			err = stream.Send(response)
		}
		if err != nil {
			return err
		}
	}
	return readErr
}

// eachRequest handles requests until the caller has sent its last.
func eachRequest[R any](receive func() (R, error), handle func(R) error) error {
	for {
		request, err := receive()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = handle(request)
		}
		if err != nil {
			return err
		}
	}
}

func put[T any](ctx context.Context, into chan<- T, item T) error {
	select {
	case into <- item:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
