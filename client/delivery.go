package client

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"

	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

// Delivery is a message in a receiver's hands. Settle it with one of Ack, Nack, Reject and
// Release. These do not wait for the node; Receiver.Flush does.
type Delivery struct {
	// A file larger than message.MaxInline has a Blob in place of its Body, and Open streams it.
	message.Message
	// Count is 1 the first time. More means that the message may have been seen before.
	Count int

	from   *holder
	tag    uint64
	opened *opened // nil unless it was sealed
}

// holder is a receiver, and the queue that fed it at the time. A subscriber that reconnects may
// get another.
type holder struct {
	receiver *Receiver
	queue    string
}

// Ack removes the message from its queue.
func (d *Delivery) Ack() { d.from.receiver.settle(pb.Outcome_OUTCOME_ACK, "", d.tag) }

// Nack has the message delivered again after a back-off. At the queue's limit it becomes a dead letter.
func (d *Delivery) Nack(reason string) {
	d.from.receiver.settle(pb.Outcome_OUTCOME_NACK, reason, d.tag)
}

// Reject makes the message a dead letter.
func (d *Delivery) Reject(reason string) {
	d.from.receiver.settle(pb.Outcome_OUTCOME_REJECT, reason, d.tag)
}

// Release returns the message to its place, as if it had not been delivered.
func (d *Delivery) Release() { d.from.receiver.settle(pb.Outcome_OUTCOME_RELEASE, "", d.tag) }

// Open streams the body, whatever its size, until the message is settled. It resumes after a
// broken connection. If the body does not match its SHA-256, the last read fails with fault.Damaged.
// A Map or a Stream comes as JSON.
func (d *Delivery) Open(ctx context.Context) (io.ReadCloser, error) {
	if d.Blob == nil {
		return io.NopCloser(bytes.NewReader(d.Flat())), nil
	}
	if d.opened != nil {
		return d.openSealed(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	body, feed := io.Pipe()
	go func() { feed.CloseWithError(d.fetch(ctx, feed, 0, sha256.New(), func(int64) {})) }()
	return download{body, cancel}, nil
}

type download struct {
	*io.PipeReader
	cancel context.CancelFunc
}

func (d download) Close() error {
	d.cancel()
	return d.PipeReader.Close()
}

func (d *Delivery) needsBody() bool { return d.Blob != nil && d.File == nil }

func (d *Delivery) fetchBody(ctx context.Context) error {
	body, err := d.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	whole := bytes.NewBuffer(make([]byte, 0, min(d.Blob.Size, message.MaxBody)+bytes.MinRead))
	if _, err := whole.ReadFrom(body); err != nil {
		return err
	}
	d.Body, d.Blob = whole.Bytes(), nil
	return nil
}
