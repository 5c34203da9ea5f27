package client

import (
	"cmp"
	"context"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"dxp/fault"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

const (
	defaultPrefetch = 256
	maxPrefetch     = 1 << 16
	// prefetchBytes lowers the prefetch for large bodies.
	prefetchBytes = 16 << 20
	// maxBuffered is where credit that was given for small bodies is taken back.
	maxBuffered = prefetchBytes * 3 / 2
	// maxSettled keeps a request far below the node's limit.
	maxSettledTags, maxSettlements = 1 << 15, 256
	maxReason                      = 4 << 10
)

// ReceiveOptions adjust Receive.
type ReceiveOptions struct {
	// Prefetch is how many messages may be on their way to the receiver, 256 by default. With 1,
	// slow receivers share a queue evenly.
	Prefetch int
	// Limit, if not 0, is how many messages the receiver wants in all.
	Limit int
	// Selector is a JMS selector, such as "region = 'east' AND JMSPriority > 4".
	Selector string
	// Browse shows a queue's messages and takes none, so they need no settling. Next returns io.EOF
	// after the last. A browser does not reconnect.
	Browse bool
	// Signed makes a dead letter of a message without a signature. One with a wrong signature always is.
	Signed bool
	// Sealed hands messages on as they travel, neither checked nor decrypted.
	Sealed bool

	// The rest is for topics. Receivers of one app with the same Subscription compete for its
	// messages. Without one, a receiver gets all that is sent while it is connected.
	Subscription string
	// Durable has the subscription collect messages while it has no receiver, until Unsubscribe.
	Durable bool
	// NoLocal leaves out what this client sends. It does not go with a Subscription.
	NoLocal bool
}

// Receiver takes messages from a queue, in competition with others, or from topics. It reconnects by
// itself, and is safe for concurrent use. There is no time limit on what it holds.
type Receiver struct {
	client      *Client
	destination string
	pattern     message.Destination
	options     ReceiveOptions
	wake        signal
	stop        context.CancelFunc
	ended       chan struct{}
	from        *holder // of the latest stream; only run uses it

	mu       sync.Mutex
	changed  broadcast
	err      error // why it has ended
	buffer   []Delivery
	expected int // granted on the current stream, and not yet returned by Next
	returned int
	bodySize int    // recently
	buffered int    // the bytes of the buffer's bodies
	recall   uint64 // the request that takes the credit back, until it is confirmed
	halted   bool
	finished bool // a browser has been sent everything

	requests  []*pb.ReceiveRequest // not yet confirmed, in order
	written   int                  // how many of them are on the current stream
	serial    uint64
	confirmed uint64
}

// Receive starts a receiver for a queue, a topic, or a pattern such as topic/prices.>. It waits for
// the node, and fails if that refuses. A subscription is in place when it returns.
func (c *Client) Receive(ctx context.Context, destination string, options ReceiveOptions) (*Receiver, error) {
	from, err := message.ParsePattern(destination)
	if err != nil {
		return nil, err
	}
	if !utf8.ValidString(options.Selector) || !utf8.ValidString(options.Subscription) {
		return nil, fault.New(fault.Invalid, "a selector and a subscription's name must be UTF-8")
	}
	if options.Signed && options.Sealed {
		return nil, fault.New(fault.Invalid, "a receiver that takes messages as they travel does not check them, so it cannot demand signatures")
	}
	if options.Signed && from.Kind == message.Reply {
		return nil, fault.New(fault.Invalid, "replies and notices are not signed, so all would be refused; receipts are always checked")
	}
	options.Prefetch = min(cmp.Or(max(options.Prefetch, 0), defaultPrefetch), maxPrefetch)
	r := &Receiver{client: c, destination: from.String(), pattern: from, options: options, wake: newSignal(), ended: make(chan struct{}), bodySize: message.MaxInline}
	life, stop := context.WithCancel(c.life)
	r.stop = stop
	r.mu.Lock()
	defer r.mu.Unlock()
	c.running.Go(func() { r.run(life) })
	if err := r.confirm(ctx, r.request()); err != nil {
		stop()
		return nil, err
	}
	return r, nil
}

// Next waits for a message, which the caller then settles.
func (r *Receiver) Next(ctx context.Context) (*Delivery, error) {
	deliveries, err := r.NextBatch(ctx, 1)
	if err != nil {
		return nil, err
	}
	return &deliveries[0], nil
}

// NextBatch waits for a message, and returns it with up to limit-1 more that have arrived.
// It fails with fault.Damaged for one that it has made a dead letter, and can then be called again.
func (r *Receiver) NextBatch(ctx context.Context, limit int) ([]Delivery, error) {
	for {
		deliveries, err := r.take(ctx, max(limit, 1))
		if err != nil {
			return nil, err
		} else if !deliveries[0].needsBody() {
			return r.unsealAll(ctx, deliveries)
		}
		if err = deliveries[0].fetchBody(ctx); err == nil {
			return r.unsealAll(ctx, deliveries)
		} else if fault.CodeOf(err) == fault.Damaged {
			deliveries[0].Reject(err.Error())
			return nil, err
		}
		deliveries[0].Release()
		r.mu.Lock()
		r.returned--
		r.mu.Unlock()
		// A message may leave its queue while it is browsed, or with a lost connection.
		if fault.CodeOf(err) != fault.NotFound {
			return nil, err
		}
	}
}

// Await waits until a message has arrived, and leaves it for Next.
func (r *Receiver) Await(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.await(ctx)
}

func (r *Receiver) await(ctx context.Context) error {
	for r.grant(); len(r.buffer) == 0; r.grant() {
		switch {
		case r.finished:
			return io.EOF
		case r.err != nil:
			return r.err
		case r.options.Limit > 0 && r.returned >= r.options.Limit:
			return fault.New(fault.Conflict, "the receiver has had its limit of %d messages", r.options.Limit)
		case !r.changed.wait(ctx, &r.mu):
			return r.client.interrupted(ctx)
		}
	}
	return nil
}

func (r *Receiver) take(ctx context.Context, limit int) ([]Delivery, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.await(ctx); err != nil {
		return nil, err
	}
	n := 1
	// A body that is still to be fetched comes alone, which bounds the memory.
	for n < min(limit, len(r.buffer)) && !r.buffer[0].needsBody() && !r.buffer[n].needsBody() {
		n++
	}
	deliveries := r.buffer[:n:n]
	r.buffer = r.buffer[n:]
	for i := range deliveries {
		r.buffered -= deliveries[i].weight()
	}
	r.expected -= n
	r.returned += n
	return deliveries, nil
}

// grant renews the credit. It runs only when the caller asks for more, so that with a prefetch of
// 1 nothing waits behind the message in hand.
func (r *Receiver) grant() {
	window := max(1, min(r.options.Prefetch, prefetchBytes/max(r.bodySize, 1)))
	wanted := window
	if r.options.Limit > 0 {
		wanted = min(window, r.options.Limit-r.returned)
	}
	if r.expected < wanted && r.expected <= window*3/4 && !r.halted && !r.finished && r.recall == 0 && r.buffered < maxBuffered {
		r.request().Credit += uint32(wanted - r.expected)
		r.expected = wanted
	}
}

// limitBuffer takes the credit back when bodies have turned out far larger than those before them.
// Not reading would bound them too, but would hold up the confirmations. A browser's credit is
// spent as it arrives.
func (r *Receiver) limitBuffer() {
	switch {
	case r.recall != 0 && r.confirmed >= r.recall:
		r.recall, r.expected = 0, len(r.buffer)
	case r.recall == 0 && r.buffered >= maxBuffered && r.expected > len(r.buffer) && r.err == nil && !r.options.Browse:
		r.recall = r.halt().GetConfirm()
	}
}

// halt returns a request that takes back all credit. Once that is confirmed, nothing is on its way.
func (r *Receiver) halt() *pb.ReceiveRequest {
	request := r.request()
	request.Halt, request.Hurry, request.Credit = true, true, 0
	return request
}

// weight is what a delivery's content takes in memory.
func (d *Delivery) weight() int {
	if d.Structured() {
		return len(d.Body) + d.InlineSize()
	}
	return len(d.Body)
}

// request returns the next request to be written, for the caller to add to.
func (r *Receiver) request() *pb.ReceiveRequest {
	if len(r.requests) == r.written {
		r.startRequest()
	}
	return r.requests[len(r.requests)-1]
}

func (r *Receiver) startRequest() {
	r.serial++
	r.requests = append(r.requests, &pb.ReceiveRequest{Confirm: r.serial})
	r.wake.raise()
}

func (r *Receiver) settle(outcome pb.Outcome, reason string, tags ...uint64) {
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "?")
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, tag := range tags {
		r.addSettlement(outcome, reason, tag)
	}
}

func (r *Receiver) addSettlement(outcome pb.Outcome, reason string, tag uint64) {
	if r.err != nil || r.options.Browse {
		return
	}
	request := r.request()
	if n := len(request.Settlements); n > 0 {
		last := request.Settlements[n-1]
		if last.GetOutcome() == outcome && last.GetReason() == reason && len(last.Tags) < maxSettledTags {
			last.Tags = append(last.Tags, tag)
			return
		}
		if n == maxSettlements || len(last.Tags) >= maxSettledTags/maxSettlements {
			r.startRequest()
			request = r.request()
		}
	}
	request.Settlements = append(request.Settlements, &pb.Settlement{Outcome: outcome, Reason: reason, Tags: []uint64{tag}})
}

// Flush waits until all that was settled so far is on the node's disk.
func (r *Receiver) Flush(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.confirm(ctx, r.request())
}

func (r *Receiver) confirm(ctx context.Context, request *pb.ReceiveRequest) error {
	request.Hurry = true
	for serial := request.GetConfirm(); r.confirmed < serial; {
		if r.err != nil {
			return r.err
		}
		if !r.changed.wait(ctx, &r.mu) {
			return r.client.interrupted(ctx)
		}
	}
	return nil
}

// Close returns prefetched messages to their places, and waits until all that was settled is on
// disk. A message that Next returned and nobody settled counts as a failed delivery.
func (r *Receiver) Close(ctx context.Context) error {
	defer r.stop()
	err := r.windUp(ctx)
	if err == nil {
		// Once the stream has ended, the node has let go too, so Unsubscribe may follow at once.
		_ = r.client.await(ctx, r.ended) // all that matters is on disk
	}
	return err
}

func (r *Receiver) windUp(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.halted = true
	err := r.confirm(ctx, r.halt())
	if err == nil && len(r.buffer) > 0 {
		for i := range r.buffer {
			r.addSettlement(pb.Outcome_OUTCOME_RELEASE, "", r.buffer[i].tag)
		}
		r.buffer = nil
		err = r.confirm(ctx, r.request())
	}
	r.err, r.buffer, r.finished = ErrClosed, nil, false
	r.wake.raise()
	r.changed.notify()
	return err
}

// Unsubscribe deletes a durable subscription that has no receiver, with all that it holds.
func (c *Client) Unsubscribe(ctx context.Context, name string) error {
	return c.retry(ctx, func(ctx context.Context, again bool, _ func()) error {
		_, err := c.rpc.Unsubscribe(ctx, &pb.UnsubscribeRequest{Name: name})
		if again && fault.CodeOf(wire.FromStatus(err)) == fault.NotFound {
			return nil // the attempt whose answer was lost may have done it
		}
		return err
	})
}
