package exchange

import (
	"cmp"
	"context"
	"slices"
	"time"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/internal/config"
	"dxp/internal/journal"
	"dxp/message"
)

const (
	// maxRun is the size from which a batch continues in another operation.
	maxRun = 512 << 10
	// maxInMemory bounds the non-persistent messages. Past it they take the journal's way.
	maxInMemory = 64 << 20
	perMessage  = 64
)

// outgoing is a batch that has been checked, on its way into the broker.
type outgoing struct {
	*Batch
	session *Session
	to      []message.Destination
	scope   string         // the destinations, written in full
	results []Result       // set already for the messages that are not to be stored
	watches []broker.Watch // of each message, or nil if none asks for feedback
	refused []int
	next    int // the first message that the broker has not had

	requestType *requestType // set for requests
	call        *call        // and for a synchronous one
	awaited     *awaited     // set for a reply
}

// Pending is messages on their way to the disk.
type Pending struct {
	x       *Exchange
	results []Result
	// These are guarded by x.mu.
	waiting int // runs, and 1 until all are submitted
	done    chan struct{}
}

func (x *Exchange) newPending(results []Result) *Pending {
	return &Pending{x: x, results: results, waiting: 1, done: make(chan struct{})}
}

// Done is closed when Wait no longer blocks, unless the exchange stops first.
func (p *Pending) Done() <-chan struct{} { return p.done }

// Wait returns a result for each message. After an error, any of them may or may not be stored.
func (p *Pending) Wait(ctx context.Context) ([]Result, error) {
	if err := p.x.await(ctx, p.done); err != nil {
		return nil, err
	}
	return p.results, nil
}

func (p *Pending) finishOne() {
	if p.waiting--; p.waiting == 0 {
		close(p.done)
	}
}

// sendTicket follows a run of messages into the broker.
type sendTicket struct {
	pending *Pending
	results []Result // still to fill
	weight  int64    // of x.unwritten, to give back
	spilled bool
	call    *call
}

func (t *sendTicket) stored(s broker.Stored) {
	x := t.pending.x
	t.results[0] = Result{ID: x.idOf(s.Seq), Repeat: s.Repeat}
	if t.call != nil {
		x.beginCall(t.call, t.results[0].ID)
	}
	if t.results = t.results[1:]; len(t.results) > 0 {
		return
	}
	if t.weight > 0 {
		x.unwritten.Release(t.weight)
	}
	if t.spilled {
		x.spilling--
	}
	t.pending.finishOne()
}

// weigh returns what messages take of x.unwritten.
func weigh(messages []message.Message) (size int64) {
	for i := range messages {
		size += int64(perMessage + messages[i].InlineSize())
	}
	return size
}

// reserve takes weight of x.unwritten. A journal that has stopped gives none back.
func (x *Exchange) reserve(ctx context.Context, weight int64) error {
	if err := ctx.Err(); err != nil || x.unwritten.TryAcquire(weight) {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-x.journal.Done():
			cancel(journal.ErrClosed)
		case <-ctx.Done():
		}
	}()
	if x.unwritten.Acquire(ctx, weight) != nil {
		return context.Cause(ctx)
	}
	return nil
}

// refuseRest gives up on the messages that the broker has not had.
func (o *outgoing) refuseRest(why error) {
	for ; o.next < len(o.Messages); o.next++ {
		if o.results[o.next] == (Result{}) {
			o.refuse(o.next, why)
		}
	}
}

func (o *outgoing) refuse(i int, why error) {
	o.results[i].Err, o.refused = why, append(o.refused, i)
	o.session.x.discard(o.Messages[i : i+1])
}

// store gives the broker all of o, and waits where a queue is full.
func (x *Exchange) store(ctx context.Context, o *outgoing, p *Pending) error {
	for left := weigh(o.Messages); o.next < len(o.Messages); {
		first, weight := o.next, min(left, maxUnwritten)
		if err := x.reserve(ctx, weight); err != nil {
			o.refuseRest(err)
			return err
		}
		x.lock()
		var last *sendTicket
		var full string
		refusal := x.checkTemporaries(o.to)
		if o.call != nil {
			refusal = x.admitCall(o.session.name)
		}
		if refusal == nil {
			last, full = x.storeRuns(o, p, false)
		}
		used := left
		if full != "" {
			used = weigh(o.Messages[first:o.next])
		}
		if left -= used; last != nil {
			last.weight = min(used, weight)
			weight -= last.weight
		}
		if x.unwritten.Release(weight); full != "" {
			refusal = x.awaitRoom(ctx, full)
		}
		x.unlock()
		if refusal != nil {
			o.refuseRest(refusal)
		}
	}
	return ctx.Err()
}

// storeRuns gives the broker runs of messages that go the same way, until it meets a full queue.
// It returns the ticket of the last that went to the journal. It is called with the broker locked.
func (x *Exchange) storeRuns(o *outgoing, p *Pending, inTransaction bool) (last *sendTicket, full string) {
	if o.awaited != nil {
		return x.storeReply(o, p, inTransaction), ""
	} else if o.session.came != nil && o.to == nil {
		x.storeAddressed(o, p)
	}
	for o.next < len(o.Messages) {
		if o.results[o.next] != (Result{}) {
			o.next++
			continue
		}
		m := &o.Messages[o.next]
		queues, selective := o.session.route(nil, o.to, m)
		room := broker.Unlimited
		if !inTransaction && o.session.came == nil { // a commit has waited for room, and a link cannot
			if room, full = x.broker.Room(queues...); full != "" {
				return last, full
			}
		}
		for _, queue := range queues {
			delete(x.jammed, queue)
		}
		send := o.nextRun(queues, selective, room)
		o.setTransit(&send)
		x.account(o, &send)
		results := o.results[o.next : o.next+len(send.Messages)]
		o.next += len(send.Messages)
		last = cmp.Or(x.storeRun(o, p, &send, results, inTransaction), last)
	}
	return last, ""
}

// account counts a run, and sees to it that what must not vanish has somewhere to go.
func (x *Exchange) account(o *outgoing, send *broker.Send) {
	if t := o.requestType; t != nil {
		errand := t.errandOf(&send.Messages[0])
		errand.Watch |= send.Watch
		send.Errand = errand
		x.countType(o.to[0].Name).requests += int64(len(send.Messages))
		if len(send.Queues) == 0 {
			send.Queues, send.Bury = []string{prefixType + o.to[0].Name}, reasonNoReceiver
		} else if o.call != nil {
			for _, r := range o.session.receiversOf(x.access.Load().net, o.to[0].Name) {
				o.call.owing = append(o.call.owing, r.app)
			}
		}
		return
	}
	wanted := send.Messages[0].File != nil || send.Watch&broker.WatchFailed != 0
	if c := o.session.came; c != nil && (c.taken || c.link == config.Parent) {
		wanted = false // it had a subscriber
	}
	if len(send.Queues) == 0 && wanted && o.lasting() >= 0 {
		send.Queues, send.Bury = []string{prefixTopic + o.to[o.lasting()].Name}, reasonNoSubscriber
	}
	x.countPublished(o.to, len(send.Messages), len(send.Queues) == 0)
}

// storeRun returns the run's ticket if that has gone to the journal.
func (x *Exchange) storeRun(o *outgoing, p *Pending, send *broker.Send, results []Result, inTransaction bool) *sendTicket {
	m, ticket := &send.Messages[0], &sendTicket{pending: p, results: results, call: o.call}
	p.waiting++
	fleeting := m.NonPersistent || len(o.to) > 0 && o.lasting() < 0 // it need not survive a restart
	// While any is on its way through the journal, the later ones must follow it.
	if fleeting && !inTransaction && m.Blob == nil && send.Bury == "" && x.spilling == 0 && x.broker.MemoryBytes() < maxInMemory && x.Leased() {
		x.broker.SendInMemory(send, ticket.stored)
		return nil
	}
	if ticket.spilled = fleeting; fleeting {
		x.spilling++
	}
	x.journal.Append(ticket, journal.Now, func(ops []byte) []byte { return x.broker.AppendSend(ops, send) })
	return ticket
}

// lasting returns the index of the first destination that is not temporary, or -1.
func (o *outgoing) lasting() int {
	return slices.IndexFunc(o.to, func(d message.Destination) bool { return !d.Temporary() })
}

// nextRun returns as many of the next messages as fit the room and can share an operation with the
// first, which goes to queues.
func (o *outgoing) nextRun(queues []string, selective bool, room broker.Room) broker.Send {
	s, first := o.session, &o.Messages[o.next]
	var others []string
	end, size := o.next+1, first.InlineSize()
	for ; end < len(o.Messages) && size < maxRun && o.results[end] == (Result{}); end++ {
		if room != broker.Unlimited {
			if room = room.After(&o.Messages[end-1]); !room.Any() {
				break
			}
		}
		m := &o.Messages[end]
		if m.NonPersistent != first.NonPersistent || (m.File == nil) != (first.File == nil) || m.Blob != nil || first.Blob != nil {
			break
		}
		if o.watches != nil && o.watches[end] != o.watches[o.next] || o.requestType != nil && m.Delay != first.Delay {
			break
		}
		if selective {
			if others, _ = s.route(others[:0], o.to, m); !slices.Equal(others, queues) {
				break
			}
		}
		size += perMessage + len(m.Sender) + len(m.Destination) + m.InlineSize()
	}
	return o.send(queues, end-o.next)
}

// send returns the next count messages as the broker takes them.
func (o *outgoing) send(queues []string, count int) broker.Send {
	send := broker.Send{
		Queues: queues, Sender: o.session.sender(o.Sender), First: o.First + uint64(o.next), Messages: o.Messages[o.next : o.next+count], KeyScope: o.scope,
	}
	if o.watches != nil {
		send.Watch = o.watches[o.next]
	}
	return send
}

// awaitRoom waits for a full queue to have room. Once one sender has waited in vain, the others are
// refused at once until there is room. It is called with the broker locked, and lets go meanwhile.
func (x *Exchange) awaitRoom(ctx context.Context, queue string) error {
	patience := time.NewTimer(x.fullWaits[queue])
	defer patience.Stop()
	for {
		if _, exists := x.fullWaits[queue]; !exists {
			return nil
		}
		if room, _ := x.broker.Room(queue); room.Any() {
			return nil
		}
		if x.jammed[queue] {
			return fault.New(fault.Full, "queue %s is at its limit: the message was not stored; send it again once consumers have caught up", queue)
		}
		if x.room == nil {
			x.room = make(chan struct{})
		}
		room, waitedInVain := x.room, false
		x.unlock()
		var err error
		select {
		case <-room:
		case <-patience.C:
			waitedInVain = true
		case <-ctx.Done():
			err = ctx.Err()
		case <-x.journal.Done():
			err = journal.ErrClosed
		}
		if x.lock(); err != nil {
			return err
		}
		if _, exists := x.fullWaits[queue]; exists && waitedInVain {
			x.jammed[queue] = true
		}
	}
}

func (x *Exchange) notifyRoom() {
	if x.room != nil {
		close(x.room)
		x.room = nil
	}
}
