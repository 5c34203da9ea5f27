package rpc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"google.golang.org/grpc"

	"dxp/fault"
	"dxp/internal/disk"
	"dxp/internal/exchange"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

// inflow is the requests of an upload.
type inflow struct {
	stream   grpc.ServerStream
	request  *pb.UploadRequest // the latest
	loan     wire.Loan
	unpacker wire.Unpacker
}

// uploadData is the number of UploadRequest.data.
const uploadData = 3

func newInflow(stream grpc.ServerStream) *inflow {
	return &inflow{stream: stream, loan: wire.Loan{Field: uploadData}}
}

// begin reads the first request.
func (in *inflow) begin() (*exchange.Batch, error) {
	if err := in.next(); err != nil {
		return nil, err
	}
	batch, err := readBatch(in.request.GetSend())
	if err == nil && len(batch.Messages) != 1 {
		err = fault.New(fault.Invalid, "an upload starts with exactly one message")
	}
	return batch, err
}

func (in *inflow) next() error {
	in.request = new(pb.UploadRequest)
	in.loan.Message = in.request
	return in.stream.RecvMsg(&in.loan)
}

// data returns the bytes of the latest request.
func (in *inflow) data() ([]byte, error) {
	return in.unpacker.Unpack(wire.Piece{Data: in.loan.Data, Unpacked: in.request.GetUnpackedSize(), CRC: in.request.Crc32C})
}

func (*service) Upload(stream pb.Exchange_UploadServer) error {
	in := newInflow(stream)
	batch, err := in.begin()
	if err != nil {
		return err
	}
	content := &wire.ChunkReader{Next: func() ([]byte, error) {
		if err := in.next(); err != nil {
			return nil, err
		}
		return in.data()
	}}
	if content.Data, err = in.data(); err != nil {
		return err
	}
	result, err := sessionOf(stream.Context()).Upload(stream.Context(), batch, content, in.request.GetSize())
	if err != nil {
		return err
	}
	return stream.SendAndClose(fillResult(&pb.SendResult{}, result))
}

func (*service) Transfer(stream pb.Exchange_TransferServer) error {
	ctx, in := stream.Context(), newInflow(stream)
	batch, err := in.begin()
	if err != nil {
		return err
	}
	partial, result, err := sessionOf(ctx).BeginPartial(ctx, in.request.GetKey(), batch, in.request.GetSize(), nil)
	if partial != nil {
		defer partial.Close()
		result, err = transfer(stream, in, partial, batch)
	}
	if err != nil {
		return err
	}
	return stream.Send(&pb.TransferResponse{Result: fillResult(&pb.SendResult{}, result)})
}

func transfer(stream pb.Exchange_TransferServer, in *inflow, partial *exchange.Partial, batch *exchange.Batch) (exchange.Result, error) {
	offset := partial.Status().Offset
	sum, err := partial.Sum()
	if err == nil {
		err = stream.Send(&pb.TransferResponse{Offset: offset, Sha256: sum[:]})
	}
	if err != nil {
		return exchange.Result{}, err
	}
	// The requests are read on the side, so that a caller that waits for news gets it even if that
	// is a failure. The reader ends with the stream.
	filling, done := context.WithCancelCause(stream.Context())
	fill := sync.OnceValue(func() error { return in.fill(partial) })
	go func() { done(fill()) }()
	for filling.Err() == nil {
		select {
		case <-filling.Done():
		case <-partial.Moved():
			if err := partial.Err(); err != nil {
				return exchange.Result{}, err
			}
			if err := stream.Send(&pb.TransferResponse{Offset: partial.Status().Offset}); err != nil {
				return exchange.Result{}, err
			}
		}
	}
	if err := fill(); err != nil {
		return exchange.Result{}, err
	}
	if sum, err = partial.Sum(); err != nil {
		return exchange.Result{}, err
	}
	if !bytes.Equal(sum[:], in.request.GetSha256()) && partial.Status().ID.IsZero() {
		return exchange.Result{Err: fault.New(fault.Damaged, "the body does not match its SHA-256; it may have changed meanwhile, so send it again")}, partial.Abort()
	}
	return partial.Finish(stream.Context(), batch)
}

// fill writes requests until the one that ends the upload.
func (in *inflow) fill(partial *exchange.Partial) error {
	for {
		data, err := in.data()
		if err == nil && in.request.GetRestart() {
			err = partial.Restart()
		}
		if err == nil && len(data) > 0 {
			_, err = partial.Write(data)
		}
		if err != nil || len(in.request.GetSha256()) > 0 {
			return err
		}
		if err := in.next(); errors.Is(err, io.EOF) {
			return fault.New(fault.Invalid, "the upload ended without its SHA-256, so it is kept unfinished")
		} else if err != nil {
			return err
		}
	}
}

func (*service) Download(request *pb.DownloadRequest, stream pb.Exchange_DownloadServer) error {
	id, err := message.ParseID(request.GetId())
	if err != nil {
		return err
	}
	body, err := sessionOf(stream.Context()).OpenBody(request.GetDestination(), id)
	if err != nil {
		return err
	}
	if request.GetChecks() {
		body = exchange.Unchecked(body)
	}
	defer func() { _ = body.Close() }()
	if _, err := body.Seek(request.GetOffset(), io.SeekStart); err != nil {
		return fault.New(fault.Invalid, "%d is not an offset in the body", request.GetOffset())
	}
	content := io.NopCloser(body)
	if file, ok := body.(*os.File); ok {
		content = disk.ReadAhead(file)
	}
	defer func() { _ = content.Close() }()
	for cutter := wire.NewCutter(content, request.GetPacked()); ; {
		piece, _, err := cutter.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = stream.Send(&pb.Chunk{Data: piece.Data, UnpackedSize: piece.Unpacked, Crc32C: piece.CRC})
		}
		if err != nil {
			return err
		}
	}
}
