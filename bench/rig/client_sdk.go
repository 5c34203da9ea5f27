package rig

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"dxp/client"
	"dxp/message"
)

// GoSDK is dxp's own client, with a connection for each sender and receiver.
var GoSDK = MessagingClient{
	Sender: func(ctx context.Context, b *Broker) (Sender, error) {
		c, err := b.Node.connectFor(b.Clients)
		return &sdkSender{ctx, c, b.destination(), b.Usage}, err
	},
	Receiver: func(ctx context.Context, b *Broker, i int) (Receiver, error) {
		c, err := b.Node.connectFor(b.Clients)
		if err != nil {
			return nil, err
		}
		in, err := c.Receive(ctx, b.destination(), client.ReceiveOptions{
			Prefetch: Window, Selector: b.selector(i), Subscription: b.subscription(i), Durable: b.subscription(i) != "",
		})
		return sdkReceiver{ctx, in}, err
	},
}

type sdkSender struct {
	ctx         context.Context
	client      *client.Client
	destination string
	usage       Usage
}

func (s *sdkSender) message(body []byte) *message.Message {
	m, marks := &message.Message{Body: body}, s.usage.marks(body)
	if marks.priority != 0 {
		m.Priority = new(marks.priority)
	}
	if marks.region != "" {
		m.Properties = map[string]any{"region": marks.region}
	}
	if marks.file != "" {
		m.File = &message.File{Name: marks.file}
	}
	return m
}

func (s *sdkSender) Send(bodies [][]byte, inFlight int) error {
	if s.usage.Transaction > 0 {
		return s.transact(bodies)
	}
	return Pipeline(&Workload{Bodies: bodies}, inFlight, func(body []byte) (*client.Receipt, error) {
		return s.client.SendAsync(s.ctx, s.destination, s.message(body))
	}, func(receipt *client.Receipt) error {
		_, err := receipt.Wait(s.ctx)
		return err
	})
}

func (s *sdkSender) transact(bodies [][]byte) error {
	for group := range slices.Chunk(bodies, s.usage.Transaction) {
		t := s.client.Begin()
		for _, body := range group {
			_ = t.Send(s.destination, s.message(body)) // the commit reports a failure
		}
		if _, err := t.Commit(s.ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *sdkSender) Finish() error { return nil }

type sdkReceiver struct {
	ctx context.Context
	in  *client.Receiver
}

func (r sdkReceiver) Take(messages int, w *Workload) error {
	var large bytes.Buffer
	for range messages {
		d, err := r.in.Next(r.ctx)
		if err != nil {
			return err
		}
		body := d.Body
		if d.Blob != nil {
			stream, err := d.Open(r.ctx)
			if err != nil {
				return err
			}
			if body, err = readInto(&large, stream); err != nil {
				return err
			}
		}
		if err := w.Receive(body); err != nil {
			return err
		}
		d.Ack()
	}
	return nil
}

func (r sdkReceiver) Finish() error { return r.in.Close(r.ctx) }

// readInto reads a stream in place of what the buffer held, and closes it.
func readInto(buffer *bytes.Buffer, stream io.ReadCloser) ([]byte, error) {
	buffer.Reset()
	_, err := io.Copy(buffer, stream)
	return buffer.Bytes(), errors.Join(err, stream.Close())
}
