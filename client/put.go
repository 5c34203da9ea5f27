package client

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

// uploads numbers a client's Puts. They are a sender of their own, since a slow one would keep
// the node from forgetting all the messages that overtake it.
type uploads struct {
	id     string
	mu     sync.Mutex
	last   uint64
	active []uint64 // in order
}

func (u *uploads) begin() (number uint64, end func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.last++
	number = u.last
	u.active = append(u.active, number)
	return number, func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.active = slices.DeleteFunc(u.active, func(n uint64) bool { return n == number })
	}
}

func (u *uploads) describe() *pb.Sender {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.active) > 0 {
		return &pb.Sender{Id: u.id, Settled: u.active[0] - 1}
	}
	return &pb.Sender{Id: u.id, Settled: u.last}
}

// TransferOption adjusts a Put or a SaveTo.
type TransferOption func(*transferOptions)

type transferOptions struct{ progress func(done int64) }

// WithProgress reports how many bytes of the body have arrived, those of earlier runs included. The
// number falls if a transfer has to start again.
func WithProgress(report func(done int64)) TransferOption {
	return func(o *transferOptions) { o.progress = report }
}

func transferOptionsOf(with []TransferOption) transferOptions {
	o := transferOptions{progress: func(int64) {}}
	for _, option := range with {
		option(&o)
	}
	return o
}

// Put stores m with the given body in place of its own, and returns once that is on disk. The
// body is streamed, so it may have any size, and does not hold up other messages. It goes on where
// it was after a break, and so does a file that an earlier run of the program left unfinished.
//
// The body must not change meanwhile. An *os.File that does is refused as fault.Damaged, and so is
// any body that differs from m.File.SHA256, if that is set.
func (c *Client) Put(ctx context.Context, destination string, m *message.Message, body io.ReaderAt, size int64, with ...TransferOption) (message.ID, error) {
	return c.sealStream(ctx, destination, m, body, size, with, c.storer(ctx, destination))
}

func (c *Client) storer(ctx context.Context, destination string) storeFunc {
	return func(m *message.Message, body io.ReaderAt, size int64, with []TransferOption) (message.ID, error) {
		number, end := c.uploads.begin()
		defer end()
		return c.put(ctx, &pb.SendRequest{Destination: destination, Sender: c.uploads.describe(), First: number}, m, body, size, with)
	}
}

// Put is Client.Put for the message with the given number.
func (s *Sender) Put(ctx context.Context, number uint64, destination string, m *message.Message, body io.ReaderAt, size int64, with ...TransferOption) (message.ID, error) {
	return s.client.sealStream(ctx, destination, m, body, size, with, s.storer(ctx, number, destination))
}

func (s *Sender) storer(ctx context.Context, number uint64, destination string) storeFunc {
	return func(m *message.Message, body io.ReaderAt, size int64, with []TransferOption) (message.ID, error) {
		return s.client.put(ctx, &pb.SendRequest{Destination: destination, Sender: s.describe(), First: number, Resend: true}, m, body, size, with)
	}
}

func (c *Client) put(ctx context.Context, send *pb.SendRequest, m *message.Message, body io.ReaderAt, size int64, with []TransferOption) (message.ID, error) {
	header := *m
	header.Body, header.Blob = nil, nil
	_, err := message.ParseDestinations(send.GetDestination())
	if err := errors.Join(err, header.Check(), header.CheckSize(size)); err != nil {
		return message.ID{}, err
	}
	send.Messages = []*pb.Message{wire.FillMessage(&pb.Message{}, &header)}

	u := upload{transferOptions: transferOptionsOf(with), send: send, body: body, size: size}
	result, err := u.store(ctx, c, &header)
	if err != nil {
		return message.ID{}, err
	}
	if result.GetError() == nil {
		u.progress(size)
	}
	return readResult(result)
}
