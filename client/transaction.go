package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"dxp/fault"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

const (
	// maxTransaction bounds a transaction's memory, large bodies included. The node has its own limit.
	maxTransaction = 256 << 20
	perMessage     = 512
	// commitMessagesField is the number of CommitRequest.messages.
	commitMessagesField = 7
)

var errEnded = fault.New(fault.Conflict, "the transaction has ended: begin another")

// Transaction is sends and acknowledgements that happen together or not at all. The node hears of
// it only at Commit. It is for one goroutine at a time.
type Transaction struct {
	client         *Client
	parts          []*part
	to             map[message.Destination]bool
	acks           map[holder][]uint64
	messages, size int
	err            error // why it cannot be committed
}

// part is messages for one destination. The first one's body may travel ahead of it.
type part struct {
	destination        string
	bodyStart, encoded []byte
}

// Begin starts a transaction, which ends with Commit or Rollback.
func (c *Client) Begin() *Transaction {
	return &Transaction{client: c, to: map[message.Destination]bool{}, acks: map[holder][]uint64{}}
}

// Send adds a message, and m may be reused at once. If it fails, Commit does too.
func (t *Transaction) Send(destination string, m *message.Message) error {
	if t.err == nil {
		m, t.err = t.client.sealWhole(t.client.life, destination, m)
	}
	if t.err == nil {
		t.err = t.add(destination, m)
	}
	return t.err
}

func (t *Transaction) add(destination string, m *message.Message) error {
	to, err := message.ParseDestinations(destination)
	if err = cmp.Or(err, m.Check()); err != nil {
		return err
	}
	if t.size += perMessage + m.InlineSize(); t.size > maxTransaction {
		return fault.New(fault.TooLarge, "a transaction is limited to %d MiB with its large bodies: commit more often", maxTransaction>>20)
	}
	for _, d := range to {
		t.to[d] = true
	}
	encodable := wire.FillMessage(&pb.Message{}, m)
	if n := len(t.parts); len(m.Body) > message.MaxInline {
		t.parts, encodable.Body = append(t.parts, &part{destination: destination, bodyStart: bytes.Clone(m.Body)}), nil
	} else if n == 0 || t.parts[n-1].destination != destination || len(t.parts[n-1].encoded) >= fullBatch/4 {
		t.parts = append(t.parts, &part{destination: destination})
	}
	p := t.parts[len(t.parts)-1]
	p.encoded = appendMessage(p.encoded, commitMessagesField, encodable, encodable.SizeVT())
	t.messages++
	return nil
}

// appendMessage encodes a field of a request. The message has passed its check, and has the given size.
func appendMessage(request []byte, field protowire.Number, m wire.Encodable, size int) []byte {
	request = protowire.AppendVarint(protowire.AppendTag(request, field, protowire.BytesType), uint64(size))
	request = slices.Grow(request, size)[:len(request)+size]
	_, _ = m.MarshalToSizedBufferVT(request[len(request)-size:]) // it never fails
	return request
}

// Ack adds the acknowledgement of a delivery to the same client. Its receiver must stay open
// until the transaction ends.
func (t *Transaction) Ack(d *Delivery) {
	if d.from.receiver.client != t.client {
		t.err = cmp.Or(t.err, fault.New(fault.Invalid, "a transaction can acknowledge only what its own client has received"))
	}
	t.acks[*d.from] = append(t.acks[*d.from], d.tag)
}

// Rollback forgets the sends, and returns the acknowledged messages as failed deliveries. After
// Commit it does nothing, so it may be deferred.
func (t *Transaction) Rollback() {
	for from, tags := range t.acks {
		from.receiver.settle(pb.Outcome_OUTCOME_RETRY, "its transaction was rolled back", tags...)
	}
	t.end()
}

func (t *Transaction) end() {
	t.parts, t.acks, t.err = nil, map[holder][]uint64{}, errEnded
}

// Commit returns the ids of the messages, in order, once the transaction is on disk. It rides out
// a lost connection, and takes effect once. If the node refuses it, it is rolled back; the code is
// fault.Conflict if a delivery had gone back to its queue. If ctx ends first, or the client's
// patience, the transaction may still take effect.
func (t *Transaction) Commit(ctx context.Context) ([]message.ID, error) {
	if err := t.err; err != nil || len(t.parts)+len(t.acks) == 0 {
		t.Rollback()
		return nil, err
	}
	c, whole := t.client, *t
	t.end()
	var earlier []<-chan struct{}
	for d := range whole.to {
		earlier = append(earlier, c.messages.unanswered(d)...)
	}
	var results []*pb.SendResult
	var err error
	done := make(chan struct{})
	// It outlives ctx, or its deliveries could stay held with nobody to settle them.
	c.running.Go(func() {
		defer close(done)
		if err = c.await(c.life, earlier...); err == nil {
			results, err = whole.commit()
		}
	})
	if err := c.await(ctx, done); err != nil {
		return nil, err
	}
	ids := make([]message.ID, len(results))
	for i := 0; err == nil && i < len(ids); i++ {
		ids[i], err = readResult(results[i])
	}
	if err != nil {
		return nil, err
	}
	return ids, nil
}

func (t *Transaction) commit() ([]*pb.SendResult, error) {
	c := t.client
	from := c.committers.take()
	defer c.committers.put(&pb.Sender{Id: from.GetId(), Settled: from.GetSettled() + 1 + uint64(t.messages)})
	var response *pb.SendResponse
	err := c.retry(c.life, func(ctx context.Context, again bool, _ func()) error {
		stream, err := c.rpc.Commit(ctx)
		if err != nil {
			return err
		}
		// A failed Send means that the node has answered or gone, and CloseAndRecv says which.
		for _, request := range t.requests(&pb.CommitRequest{Sender: from, First: from.GetSettled() + 1, Resend: again}) {
			if stream.Send(request) != nil {
				break
			}
		}
		response, err = stream.CloseAndRecv()
		return err
	})
	if err == nil && len(response.GetResults()) != t.messages {
		err = errMisfit
	}
	return response.GetResults(), err
}

// requests has the acknowledgements first, so that the node returns them if it refuses a send.
func (t *Transaction) requests(first *pb.CommitRequest) []*pb.CommitRequest {
	all := []*pb.CommitRequest{first}
	for from, tags := range t.acks {
		for tags := range slices.Chunk(tags, maxSettledTags) {
			all = append(all, &pb.CommitRequest{Acks: []*pb.Acks{{Queue: from.queue, Tags: tags}}})
		}
	}
	for _, p := range t.parts {
		for chunk := range slices.Chunk(p.bodyStart, wire.ChunkSize) {
			all = append(all, &pb.CommitRequest{BodyStart: chunk})
		}
		request := &pb.CommitRequest{Destination: p.destination}
		request.ProtoReflect().SetUnknown(p.encoded) // on the wire, that is request.Messages
		all = append(all, request)
	}
	all[len(all)-1].Commit = true
	return all
}

// committers are the senders that number transactions. Each commit has one to itself, so that one
// that waits for room holds up no other's numbers.
type committers struct {
	mu   sync.Mutex
	idle []*pb.Sender
}

func (c *committers) take() *pb.Sender {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) == 0 {
		return &pb.Sender{Id: rand.Text()}
	}
	last := c.idle[len(c.idle)-1]
	c.idle = c.idle[:len(c.idle)-1]
	return last
}

func (c *committers) put(from *pb.Sender) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, from)
}

// takeAll leaves none for a later commit, as the caller will retire them.
func (c *committers) takeAll() (all []*pb.Sender) {
	c.mu.Lock()
	defer c.mu.Unlock()
	all, c.idle = c.idle, nil
	return all
}
