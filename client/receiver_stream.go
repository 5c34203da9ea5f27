package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"dxp/fault"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

// run reconnects until the receiver ends.
func (r *Receiver) run(life context.Context) {
	defer close(r.ended)
	err := r.client.retry(life, func(ctx context.Context, _ bool, answered func()) error {
		err := wire.FromStatus(r.stream(ctx, answered))
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.options.Browse && r.from != nil && fault.CodeOf(err) == fault.Unavailable && ctx.Err() == nil {
			// Another stream would show the same messages again.
			r.err = cmp.Or(r.err, fmt.Errorf("the browse broke off, so start it again: %w", err))
		}
		if r.err != nil {
			return nil
		}
		return err
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = cmp.Or(r.err, err)
	r.changed.notify()
}

func (r *Receiver) stream(ctx context.Context, answered func()) error {
	stream, err := r.client.rpc.Receive(ctx)
	if err != nil {
		return err
	}
	defer r.forgetStream()
	write := func(ctx context.Context) {
		o := r.options
		first := &pb.ReceiveRequest{Destination: r.destination, Source: &pb.Source{
			Selector: o.Selector, Browse: o.Browse, Subscription: o.Subscription, Durable: o.Durable, NoLocal: o.NoLocal,
		}}
		for request := first; request != nil && stream.Send(request) == nil; {
			request = r.nextRequest(ctx)
		}
		if ctx.Err() == nil {
			_ = stream.CloseSend() // it never fails
		}
	}
	return duplex(ctx, write, func() error {
		for {
			response, err := stream.Recv()
			if err != nil {
				return err
			}
			answered()
			if err := r.accept(response); err != nil {
				return err
			}
		}
	})
}

// forgetStream drops the credit and the deliveries of a stream that has ended. The settlements
// that it did not confirm go out again, ahead of any new credit.
func (r *Receiver) forgetStream() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, request := range r.requests {
		request.Credit = 0
	}
	r.finished = r.finished && len(r.buffer) == 0
	r.buffer, r.buffered, r.expected, r.written = nil, 0, 0, 0
	r.startRequest()
	r.changed.notify()
}

// nextRequest returns nil once the receiver is closed, or ctx ends.
func (r *Receiver) nextRequest(ctx context.Context) *pb.ReceiveRequest {
	for {
		r.mu.Lock()
		if r.err != nil {
			r.mu.Unlock()
			return nil
		}
		if r.written < len(r.requests) {
			r.written++
			defer r.mu.Unlock()
			return r.requests[r.written-1]
		}
		r.mu.Unlock()
		select {
		case <-r.wake:
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *Receiver) accept(response *pb.ReceiveResponse) error {
	if attached := response.GetAttached(); attached != nil {
		r.from = &holder{receiver: r, queue: attached.GetQueue()}
	}
	deliveries := make([]Delivery, len(response.GetDeliveries()))
	size := 0
	for i, from := range response.GetDeliveries() {
		d := &deliveries[i]
		d.from, d.tag, d.Count = r.from, from.GetTag(), int(from.GetCount())
		if err := wire.ReadMessage(&d.Message, from.GetMessage()); err != nil {
			return err
		}
		d.Destination = cmp.Or(d.Destination, r.destination)
		size += d.weight()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(deliveries) > 0 && r.err == nil {
		r.bodySize, r.buffered = size/len(deliveries), r.buffered+size
		if len(r.buffer) > 0 {
			deliveries = append(r.buffer, deliveries...)
		}
		r.buffer = deliveries
	}
	r.finished = r.finished || response.GetFinished()
	r.confirmed = max(r.confirmed, response.GetConfirmed())
	before := len(r.requests)
	r.requests = slices.DeleteFunc(r.requests, func(request *pb.ReceiveRequest) bool { return request.GetConfirm() <= r.confirmed })
	r.written -= before - len(r.requests)
	r.limitBuffer()
	r.changed.notify()
	return nil
}
