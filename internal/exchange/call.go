package exchange

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/internal/envelope"
	"dxp/internal/journal"
	"dxp/internal/trace"
	"dxp/message"
)

// Limits on synchronous calls.
const (
	// MaxCallBody is the largest body of a reply, which waits in memory.
	MaxCallBody        = 3 << 20
	DefaultCallTimeout = 30 * time.Second
	MaxCallTimeout     = time.Hour
	maxCallsPerApp     = 100_000
)

// CallOptions adjust a synchronous call.
type CallOptions struct {
	Timeout time.Duration // DefaultCallTimeout if 0
	// All waits for a reply from every app that receives the type, rather than for the first.
	All bool
}

// Answer is how a call has ended.
type Answer struct {
	Request message.ID
	// Replies are in the order of their arrival. With All there may be some despite Err.
	Replies []message.Message
	// Err is a fault.Timeout, a fault.Refused, or a fault.Unavailable if the node is stopping.
	Err error
}

// call is a caller that waits. Nothing of it is stored. Its fields are guarded by x.mu.
type call struct {
	CallOptions
	request  message.Message // its header
	owing    []string        // the apps that have yet to answer
	refusals []string
	cutOff   bool   // some of those are for want of a link
	legs     []leg  // the apps that are on other nodes
	back     string // the link that it came by, if its caller is on another node
	answer   Answer
	answered func(Answer) // nil once called
	timer    *time.Timer
	over     bool
}

// Call sends a request that skips the journal, and waits for the answer. The error is the answer's
// too, if the request was accepted.
func (s *Session) Call(ctx context.Context, destination string, m *message.Message, options CallOptions) (Answer, error) {
	answers := make(chan Answer, 1)
	if err := s.StartCall(ctx, destination, m, options, func(a Answer) { answers <- a }); err != nil {
		return Answer{}, err
	}
	select {
	case answer := <-answers:
		return answer, answer.Err
	case <-ctx.Done():
		return Answer{}, ctx.Err()
	}
}

// StartCall is Call without the wait. Unless it fails, answered is called once. That is done with
// the exchange locked, so it must neither block nor call the exchange.
func (s *Session) StartCall(ctx context.Context, destination string, m *message.Message, options CallOptions, answered func(Answer)) error {
	x := s.x
	options.Timeout = cmp.Or(options.Timeout, DefaultCallTimeout)
	if d, err := message.ParseDestination(destination); err != nil || d.Kind != message.Type {
		return cmp.Or(err, fault.New(fault.Invalid, "a request goes to a type, such as type/00101, unlike %s", d))
	}
	if options.Timeout < time.Millisecond || options.Timeout > MaxCallTimeout {
		return fault.New(fault.Invalid, "a call waits from 1ms to %s: ask asynchronously to wait longer", MaxCallTimeout)
	}
	batch := &Batch{Destination: destination, Messages: []message.Message{*m}}
	request := &batch.Messages[0]
	request.NonPersistent, request.TTL, request.Delay, request.Key, request.ReplyTo = true, options.Timeout, 0, "", ""
	c := &call{CallOptions: options, answered: answered}
	o := s.prepareBatch(batch, nil, c)
	if err := o.results[0].Err; err != nil {
		return err
	}
	c.describe(request, o.to[0].Name)
	p := x.newPending(o.results)
	err := x.store(ctx, o, p)
	if len(o.refused) > 0 {
		return o.results[0].Err
	} else if o.next == 0 {
		return err
	}
	return nil
}

// describe keeps what the replies need of a request.
func (c *call) describe(request *message.Message, typeName string) {
	c.request = message.Message{
		ID: request.ID, Sender: request.Sender, Destination: request.Destination, NonPersistent: true,
		MessageID: request.MessageID, CorrelationID: request.CorrelationID, Properties: map[string]any{message.TypeProperty: typeName},
	}
}

// admitCall is called with the broker locked.
func (x *Exchange) admitCall(app string) error {
	if x.consumers == nil {
		return journal.ErrClosed
	}
	if x.callCount[app] >= maxCallsPerApp {
		return fault.New(fault.TooLarge, "%s has %d calls waiting, which is the limit", app, maxCallsPerApp)
	}
	return nil
}

// beginCall is called once the request has its id, and before anyone can have got it.
func (x *Exchange) beginCall(c *call, id message.ID) {
	id = cmp.Or(c.request.ID, id)
	c.request.ID, c.answer.Request = id, id
	x.calls[id] = c
	x.callCount[c.request.Sender]++
	c.timer = time.AfterFunc(c.Timeout, func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.endCall(c, fault.New(fault.Timeout, "no reply from %s within %s%s", strings.Join(c.owing, ", "), c.Timeout, c.alsoRefused()))
	})
	if x.consumers == nil {
		x.endCall(c, journal.ErrClosed)
	}
}

func (c *call) alsoRefused() string {
	if len(c.refusals) == 0 {
		return ""
	}
	return "; " + strings.Join(c.refusals, "; ")
}

func (c *call) finish(err error) {
	if c.answered != nil {
		c.answer.Err = err
		c.answered(c.answer)
		c.answered, c.answer = nil, Answer{}
	}
}

func (x *Exchange) endCall(c *call, err error) {
	if c.over {
		return
	}
	c.over, c.owing = true, nil
	c.timer.Stop()
	c.finish(err)
	delete(x.calls, c.request.ID)
	if x.callCount[c.request.Sender]--; x.callCount[c.request.Sender] == 0 {
		delete(x.callCount, c.request.Sender)
	}
}

// settle notes that an app has answered one way or another, and reports whether it owed that.
func (c *call) settle(app string) bool {
	at := slices.Index(c.owing, app)
	if at >= 0 {
		c.owing = slices.Delete(c.owing, at, at+1)
	}
	return at >= 0
}

// endIfAnswered keeps a call that has its first reply until the others have come, so that their
// senders get no error. It keeps only so many, or an app that is away would use up the caller's limit.
func (x *Exchange) endIfAnswered(c *call) {
	switch {
	case len(c.owing) > 0 && (c.answered != nil || x.callCount[c.request.Sender] <= maxCallsPerApp/2):
	case c.cutOff:
		x.endCall(c, fault.New(fault.Refused, "%s", strings.Join(c.refusals, "; ")))
	case len(c.refusals) > 0:
		x.endCall(c, fault.New(fault.Refused, "request %s is on the invalid channel: %s", c.request.ID, strings.Join(c.refusals, "; ")))
	default:
		x.endCall(c, nil)
	}
}

func (x *Exchange) answerCall(c *call, reply *message.Message) (counted bool) {
	if !c.settle(reply.Sender) {
		return false
	}
	x.countType(typeOf(&c.request)).replies++
	if c.back == "" {
		x.trace.Mark(trace.Answered, trace.Micros(x.broker.Now()), "", c.request.ID.Seq, reply.Sender, "")
	}
	if c.back != "" {
		x.relay(c, replied, *reply)
	} else if c.answered != nil {
		// A copy, since the caller of Submit may reuse the reply's memory.
		var kept message.Message
		x.stamp(&kept, x.broker.NextSeq())
		_ = envelope.Decode(envelope.Append(make([]byte, 0, len(reply.Body)+256), reply), &kept) // just written
		stampOrigin(&kept)
		kept.Destination, kept.TTL = message.ReplyDestination(c.request.ID), 0
		if c.answer.Replies = append(c.answer.Replies, kept); !c.All {
			c.finish(nil)
		}
	}
	x.endIfAnswered(c)
	return true
}

// refuseCall is for a request that has gone to the invalid channel. One that has expired there is
// left to the call's own timer.
func (x *Exchange) refuseCall(c *call, app, reason string) {
	if app == "" {
		c.refusals = append(c.refusals, reason)
		x.endIfAnswered(c)
	} else if reason != broker.ReasonExpired {
		x.failCall(c, refused, app, reason)
	}
}
