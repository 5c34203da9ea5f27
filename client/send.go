package client

import (
	"bytes"
	"cmp"
	"context"

	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

// Send stores a message for a destination, or for several with commas between them, and returns
// its id once the node has it on disk. If ctx ends first, the message may still be stored.
func (c *Client) Send(ctx context.Context, destination string, m *message.Message) (message.ID, error) {
	receipt, err := c.SendAsync(ctx, destination, m)
	if err != nil {
		return message.ID{}, err
	}
	return receipt.Wait(ctx)
}

// SendAsync is Send without the wait. The messages for each destination are stored in the order of
// the calls, and m may be reused at once. It blocks while too much is unacknowledged for the
// destination, and for a body above message.MaxInline until that is stored.
func (c *Client) SendAsync(ctx context.Context, destination string, m *message.Message) (*Receipt, error) {
	m, err := c.sealWhole(ctx, destination, m)
	if err != nil {
		return nil, err
	}
	if len(m.Body) <= message.MaxInline {
		return c.messages.enqueue(ctx, 0, destination, m)
	}
	return c.messages.streamInTurn(ctx, destination, m, c.storer(ctx, destination))
}

// streamInTurn stores a message that is too large for a batch, once those before it are answered.
func (s *Sender) streamInTurn(ctx context.Context, destination string, m *message.Message, store storeFunc) (*Receipt, error) {
	c := s.client
	to, err := message.ParseDestinations(destination)
	if err := cmp.Or(err, m.Check()); err != nil {
		return nil, err
	}
	if err := c.await(ctx, s.unanswered(to...)...); err != nil {
		return nil, err
	}
	id, err := store(m, bytes.NewReader(m.Body), int64(len(m.Body)), nil)
	done := &batch{done: make(chan struct{}), results: []*pb.SendResult{{Id: id.String()}}, err: err}
	close(done.done)
	return &Receipt{client: c, batch: done}, nil
}

// Flush waits until the node has answered every message given to SendAsync so far. Their receipts
// say what it answered.
func (c *Client) Flush(ctx context.Context) error {
	return c.await(ctx, c.messages.unanswered()...)
}

// await prefers an answer that has come to a context that has ended.
func (c *Client) await(ctx context.Context, answers ...<-chan struct{}) error {
	for _, done := range answers {
		if isClosed(done) {
			continue
		}
		select {
		case <-done:
		case <-ctx.Done():
			return c.interrupted(ctx)
		}
	}
	return nil
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// Receipt is the node's answer to one message, once it comes.
type Receipt struct {
	client *Client
	batch  *batch
	index  int
}

// Done is closed when Wait no longer blocks.
func (r *Receipt) Done() <-chan struct{} { return r.batch.done }

// Wait returns the message's id once it is on disk, or why it was refused.
func (r *Receipt) Wait(ctx context.Context) (message.ID, error) {
	if err := r.client.await(ctx, r.batch.done); err != nil {
		return message.ID{}, err
	}
	if r.batch.err != nil {
		return message.ID{}, r.batch.err
	}
	return readResult(r.batch.results[r.index])
}

func readResult(result *pb.SendResult) (message.ID, error) {
	if result.GetId() == "" {
		return message.ID{}, wire.FromError(result.GetError())
	}
	return message.ParseID(result.GetId())
}
