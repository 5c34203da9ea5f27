package client

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"

	"dxp/fault"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

const (
	// maxLanes is how many destinations can be busy at once without sharing a stream.
	maxLanes = 32
	// A sender waits while this much is unacknowledged in a lane.
	windowBytes    = 8 << 20
	windowMessages = 1 << 15
	// fullBatch is the size from which messages go into the next request.
	fullBatch = 120 << 10
	// messagesField is the number of SendRequest.messages.
	messagesField = 2
)

// Sender is for a program that keeps its own record of what it has sent, so that nothing is
// stored twice even when the program itself restarts. It numbers its messages from 1, records a
// number before it uses it, and after a restart sends again whatever has no recorded answer.
type Sender struct {
	client *Client
	// own is the program's numbering. The client's sender has none, and each lane numbers for itself.
	own *numbering

	mu      sync.Mutex // guards the lanes, routes and batches too
	lanes   []*lane
	routes  map[string]*route              // that have unanswered batches
	latest  map[message.Destination]*batch // that is unanswered
	batches uint64                         // ever made
	room    broadcast
}

// numbering is a sender as the node knows it.
type numbering struct {
	id            string
	durable       bool
	last, settled uint64
}

func (n *numbering) describe() *pb.Sender {
	return &pb.Sender{Id: n.id, Settled: n.settled, Durable: n.durable}
}

// route ties a destination, as the caller wrote it, to a lane for as long as it is busy.
type route struct {
	destination string
	to          []message.Destination
	lane        *lane
	last        *batch
}

// Sender returns the sender with the given id, which must be new whenever the program's own
// record is. The node remembers it until Retire.
func (c *Client) Sender(id string) *Sender { return c.newSender(&numbering{id: id, durable: true}) }

func (c *Client) newSender(own *numbering) *Sender {
	return &Sender{client: c, own: own, routes: map[string]*route{}, latest: map[message.Destination]*batch{}}
}

// SendAsync is Client.SendAsync for the message with the given number, whose body is at most
// message.MaxInline. A number that is stored already is answered as the first time.
func (s *Sender) SendAsync(ctx context.Context, number uint64, destination string, m *message.Message) (*Receipt, error) {
	if number == 0 || len(m.Body) > message.MaxInline {
		return nil, fault.New(fault.Invalid, "SendAsync takes a number from 1 on and a body of up to %d bytes; Put takes larger ones", message.MaxInline)
	}
	m, err := s.client.sealWhole(ctx, destination, m)
	if err != nil {
		return nil, err
	} else if len(m.Body) > message.MaxInline { // encrypting has made it longer
		return s.streamInTurn(ctx, destination, m, s.storer(ctx, number, destination))
	}
	return s.enqueue(ctx, number, destination, m)
}

// Settled promises that no message numbered n or lower will be sent again, so that the node may
// forget the details. About a million numbers may lie above it.
func (s *Sender) Settled(n uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.own.settled = max(s.own.settled, n)
}

// Retire tells the node that the sender's id will never be used again.
func (s *Sender) Retire(ctx context.Context) error {
	_, err := s.client.rpc.Send(ctx, &pb.SendRequest{Sender: s.describe(), Retire: true})
	return wire.FromStatus(err)
}

func (s *Sender) describe() *pb.Sender {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.own.describe()
}

func (s *Sender) describeLanes() (all []*pb.Sender) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.lanes {
		all = append(all, l.numbers.describe())
	}
	return all
}

// encodables spare each message an allocation.
var encodables = sync.Pool{New: func() any { return new(pb.Message) }}

// enqueue picks the next number if it is given 0.
func (s *Sender) enqueue(ctx context.Context, number uint64, destination string, m *message.Message) (*Receipt, error) {
	if err := m.Check(); err != nil {
		return nil, err
	}
	encodable := wire.FillMessage(encodables.Get().(*pb.Message), m)
	defer encodables.Put(encodable)
	defer encodable.Reset()
	size := encodable.SizeVT()

	s.mu.Lock()
	defer s.mu.Unlock()
	r, err := s.routeWithRoom(ctx, destination)
	if err != nil {
		return nil, err
	}
	l := r.lane
	if number == 0 {
		l.numbers.last++
		number = l.numbers.last
	}
	b := r.last
	if b == nil || b.sealed || b.first+uint64(b.count) != number || len(b.encoded) >= fullBatch {
		b = s.startBatch(r, number)
	}
	before := len(b.encoded)
	b.encoded = appendMessage(b.encoded, messagesField, encodable, size)
	b.count++
	l.bytes += len(b.encoded) - before
	l.messages++
	return &Receipt{client: s.client, batch: b, index: b.count - 1}, nil
}

func (s *Sender) routeWithRoom(ctx context.Context, destination string) (*route, error) {
	for s.client.life.Err() == nil {
		r := s.routes[destination]
		if r == nil {
			to, err := message.ParseDestinations(destination)
			if err != nil {
				return nil, err
			}
			r = &route{destination: destination, to: to, lane: s.freestLane()}
		}
		if r.lane.bytes < windowBytes && r.lane.messages < windowMessages {
			return r, nil
		}
		if !s.room.wait(ctx, &s.mu) {
			break
		}
	}
	return nil, s.client.interrupted(ctx)
}

// freestLane returns an idle lane or, at the bound, the one that has waited least for an answer.
func (s *Sender) freestLane() *lane {
	var freest *lane
	for _, l := range s.lanes {
		if len(l.batches) == 0 {
			return l
		}
		if freest == nil || l.batches[0].serial > freest.batches[0].serial {
			freest = l
		}
	}
	if len(s.lanes) == maxLanes {
		return freest
	}
	l := &lane{sender: s, numbers: s.own, wake: newSignal()}
	if s.own == nil {
		l.numbers = &numbering{id: rand.Text()}
	}
	s.lanes = append(s.lanes, l)
	return l
}

// buffers spare a busy sender from growing each batch anew.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (s *Sender) startBatch(r *route, number uint64) *batch {
	s.batches++
	b := &batch{route: r, serial: s.batches, first: number, encoded: *buffers.Get().(*[]byte), done: make(chan struct{})}
	// Routes overlap where a destination is also in a list, or is written in two ways.
	for _, d := range r.to {
		if earlier := s.latest[d]; earlier != nil {
			if earlier.sealed = true; earlier.route.lane != r.lane {
				b.after = append(b.after, earlier.done)
			}
		}
		s.latest[d] = b
	}
	r.last, s.routes[r.destination] = b, r
	r.lane.add(b)
	return b
}

// forget is called when b has its answer.
func (s *Sender) forget(b *batch) {
	for _, d := range b.route.to {
		if s.latest[d] == b {
			delete(s.latest, d)
		}
	}
	if b.route.last == b {
		delete(s.routes, b.route.destination)
	}
	buffer := b.encoded[:0]
	buffers.Put(&buffer)
	b.encoded = nil
	s.room.notify()
}

// unanswered returns what to wait for until all that was sent to some destinations is answered.
// With none, it is for all.
func (s *Sender) unanswered(to ...message.Destination) (answers []<-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for d, b := range s.latest {
		if len(to) == 0 || slices.Contains(to, d) {
			answers = append(answers, b.done)
		}
	}
	return answers
}
