package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"dxp/fault"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

// windUpTime is how long a responder that is stopped waits for the node to take its last answers.
const windUpTime = 10 * time.Second

// Handler answers a request. An error refuses the request, with the error's text as the reason,
// unless it comes from Retry. With neither a reply nor an error, the request is only acknowledged.
type Handler func(ctx context.Context, request *message.Message) (*message.Message, error)

// Retry marks a Handler's error as one that may pass. The request comes again after a back-off,
// up to its type's limit.
func Retry(err error) error { return retryError{err} }

type retryError struct{ error }

func (e retryError) Unwrap() error { return e.error }

// RespondOptions adjust Respond.
type RespondOptions struct {
	// Concurrency is how many requests are handled at once, 1 by default.
	Concurrency int
	// Prefetch is how many more may be on their way, as many as Concurrency by default. Raise it for
	// a quick handler.
	Prefetch int
	// Limit, if not 0, is how many requests to handle before Respond returns.
	Limit int
	// Listening, if set, is called once requests can arrive.
	Listening func()
}

// Respond handles the requests of a type, synchronous or not, until ctx ends, and then returns nil.
// It acknowledges each once the node has the reply, and rides out a lost connection, after which
// an asynchronous request may be handled again.
func (c *Client) Respond(ctx context.Context, requestType string, options RespondOptions, handle Handler) error {
	from, err := ParseType(requestType)
	if err != nil {
		return err
	}
	workers := max(options.Concurrency, 1)
	receiver, err := c.Receive(ctx, from.String(), ReceiveOptions{Prefetch: cmp.Or(options.Prefetch, workers), Limit: options.Limit})
	if err != nil {
		return err
	}
	if options.Listening != nil {
		options.Listening()
	}
	last, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	r := &responder{client: c, receiver: receiver, handle: handle, limit: options.Limit, last: last}
	var working sync.WaitGroup
	for range workers {
		working.Go(func() {
			for d := r.next(ctx); d != nil; d = r.next(ctx) {
				r.serve(ctx, d)
			}
		})
	}
	working.Wait()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(windUpTime, stop) })()
	r.replying.Wait()
	return cmp.Or(r.err, receiver.Close(last))
}

type responder struct {
	client   *Client
	receiver *Receiver
	handle   Handler
	limit    int
	last     context.Context // outlasts Respond's, so that work that is done is not wasted
	replying sync.WaitGroup

	turn  sync.Mutex // one worker waits for the node, so a request wakes only that one
	taken int
	err   error
}

// next returns nil when there is no more to do.
func (r *responder) next(ctx context.Context) *Delivery {
	r.turn.Lock()
	defer r.turn.Unlock()
	for r.err == nil && ctx.Err() == nil && (r.limit <= 0 || r.taken < r.limit) {
		d, err := r.receiver.Next(ctx)
		if err == nil {
			r.taken++
			return d
		} else if fault.CodeOf(err) == fault.Damaged {
			r.taken++ // and Next has refused it
		} else if ctx.Err() == nil {
			r.err = err
		}
	}
	return nil
}

func (r *responder) serve(ctx context.Context, d *Delivery) {
	reply, err := r.answer(ctx, d)
	_, again := errors.AsType[retryError](err)
	switch {
	case err != nil && ctx.Err() != nil:
		d.Release()
	case again:
		d.Nack(err.Error())
	case err != nil:
		d.Reject(err.Error())
	case reply == nil || d.ReplyTo == "":
		d.Ack()
	default:
		r.reply(ctx, d, reply)
	}
}

func (r *responder) answer(ctx context.Context, d *Delivery) (*message.Message, error) {
	request := *d // the handler may change its copy, and return it as the reply
	if d.Blob != nil {
		if d.Blob.Size > message.MaxBody {
			return nil, fmt.Errorf("the responder takes files of up to %d MiB", message.MaxBody>>20)
		} else if err := request.fetchBody(ctx); err != nil {
			return nil, Retry(err)
		}
	}
	return r.handle(ctx, &request.Message)
}

// reply leaves the wait for the node to the stream, so that the worker can take the next request.
func (r *responder) reply(ctx context.Context, d *Delivery, m *message.Message) {
	r.replying.Add(1)
	settle := func(err error) {
		defer r.replying.Done()
		switch fault.CodeOf(err) {
		case "", fault.NotFound: // the requester may have stopped waiting
			d.Ack()
		case fault.Full, fault.Unavailable, fault.Internal:
			d.Nack("its reply was not stored: " + err.Error())
		default:
			d.Reject("its reply was refused: " + err.Error())
		}
	}
	if !d.fitsStream(m) {
		settle(d.Reply(ctx, m))
		return
	}
	if _, err := r.client.replies.start(r.last, d.replyWith(m), func(response *pb.CallResponse, err error) {
		settle(cmp.Or(err, wire.FromError(response.GetError())))
	}); err != nil {
		settle(err)
	}
}

func (d *Delivery) replyWith(m *message.Message) muxRequest {
	reply := *m
	reply.NonPersistent = d.Properties[message.SynchronousProperty] != nil
	return muxRequest{destination: d.ReplyTo, message: &reply}
}

// fitsStream reports whether a reply can share the stream of replies.
func (d *Delivery) fitsStream(reply *message.Message) bool {
	if d.from.receiver.client.sealer.Encrypt {
		return false // Send knows what can be encrypted
	}
	return strings.HasPrefix(d.ReplyTo, string(message.Reply)+"/") && len(reply.Body) <= message.MaxInline
}

// Reply answers a request, and returns once the node has the reply; acknowledge the request then.
// It fails with fault.NotFound if nobody awaits the reply any more, and with fault.Unavailable if
// the connection breaks, whereupon an asynchronous request is delivered again.
func (d *Delivery) Reply(ctx context.Context, m *message.Message) error {
	c := d.from.receiver.client
	if d.ReplyTo == "" {
		return fault.New(fault.Invalid, "message %s has no ReplyTo, so it takes no reply", d.ID)
	}
	if !d.fitsStream(m) {
		reply := *m
		reply.CorrelationID = cmp.Or(m.CorrelationID, d.CorrelationID, d.MessageID, message.JMSPrefix+d.ID.String())
		_, err := c.Send(ctx, d.ReplyTo, &reply)
		return err
	}
	response, err := c.replies.ask(ctx, d.replyWith(m))
	return cmp.Or(err, wire.FromError(response.GetError()))
}
