package client

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"dxp/fault"
	"dxp/internal/wire"
	"dxp/message"
)

// Call sends a request to type/NAME, or to the type with a bare name, and returns the first reply.
// It waits until ctx's deadline, at most an hour, or else 30 seconds. A call is not stored and
// never resent: after fault.Timeout or fault.Unavailable it may or may not have been handled.
func (c *Client) Call(ctx context.Context, requestType string, m *message.Message) (*message.Message, error) {
	replies, err := c.call(ctx, requestType, m, false)
	if err != nil {
		return nil, err
	} else if len(replies) == 0 {
		return nil, errMisfit
	}
	return &replies[0], nil
}

// CallAll is Call for the reply of every app that receives the type. If some refuse or are late,
// it returns the others' replies with the error.
func (c *Client) CallAll(ctx context.Context, requestType string, m *message.Message) ([]message.Message, error) {
	return c.call(ctx, requestType, m, true)
}

func (c *Client) call(ctx context.Context, requestType string, m *message.Message, all bool) ([]message.Message, error) {
	to, err := ParseType(requestType)
	if err == nil {
		m, err = c.sealWhole(ctx, to.String(), m)
	}
	if err != nil {
		return nil, err
	}
	request := muxRequest{destination: to.String(), message: m, all: all}
	if deadline, set := ctx.Deadline(); set {
		request.timeout = wire.CallTimeout(deadline)
	}
	response, err := c.calls.ask(ctx, request)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("%w: %w", fault.New(fault.Timeout, "no reply to %s came in time", to), err)
	case fault.CodeOf(err) == fault.Unavailable:
		return nil, fmt.Errorf("the call to %s broke off, and may or may not have been handled: %w", to, err)
	case err != nil:
		return nil, err
	}
	replies := make([]message.Message, len(response.GetReplies()))
	for i, reply := range response.GetReplies() {
		if err := wire.ReadMessage(&replies[i], reply); err != nil {
			return nil, err
		}
	}
	return replies, wire.FromError(response.GetError())
}

// ParseType reads type/NAME, or a type's bare name.
func ParseType(text string) (message.Destination, error) {
	name := strings.TrimPrefix(text, string(message.Type)+"/")
	if strings.Contains(name, "/") {
		return message.Destination{}, fault.New(fault.Invalid, "%.300q is not a type of request: write type/NAME, or the bare name", text)
	}
	return message.Destination{Kind: message.Type, Name: name}, message.CheckName(name)
}

// Replies receives the replies and notices about one message that this app has sent, such as an
// asynchronous request, which is a Send to type/NAME. With the zero ID it receives all of them.
// Message.Status and Message.About say what each is.
func (c *Client) Replies(ctx context.Context, about message.ID, options ReceiveOptions) (*Receiver, error) {
	if about.IsZero() {
		return c.Receive(ctx, message.Replies, options)
	}
	return c.Receive(ctx, message.ReplyDestination(about), options)
}

// AwaitReply takes the next reply to an asynchronous request, and the notices before it. One that
// an app has failed ends the wait with fault.Refused, and one that it is overdue with fault.Timeout;
// a further call waits on. What it takes is acknowledged, so use Replies if a crash must not lose it.
func (c *Client) AwaitReply(ctx context.Context, request message.ID) (*message.Message, error) {
	receiver, err := c.Receive(ctx, message.ReplyDestination(request), ReceiveOptions{Prefetch: 1})
	if err != nil {
		return nil, err
	}
	defer func() {
		last, stop := context.WithTimeout(context.WithoutCancel(ctx), windUpTime)
		defer stop()
		_ = receiver.Close(last) // at worst, the reply comes again
	}()
	for {
		d, err := receiver.Next(ctx)
		if err != nil {
			return nil, err
		}
		d.Ack()
		switch d.Status() {
		case message.Replied:
			return &d.Message, nil
		case message.Failed:
			return nil, fault.New(fault.Refused, "request %s is on the invalid channel: %s", request, d.Body)
		case message.Overdue:
			return nil, fault.New(fault.Timeout, "request %s is overdue: %s", request, d.Body)
		}
	}
}
