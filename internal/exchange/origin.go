package exchange

import (
	"slices"

	"dxp/internal/broker"
	"dxp/internal/envelope"
	"dxp/message"
)

// A message from another node keeps its id, which is in its envelope. The index knows it only by
// this node's sequence, so what is asked for by such an id is found in the ways below.

// originPage is how many heads are read before looking whether the search is over.
const originPage = 64

// eachOrigin visits those of a queue's messages that came from another node.
func (x *Exchange) eachOrigin(queue string, seqs []uint64, visit func(seq uint64, id message.ID)) error {
	var head envelope.Head
	return x.eachHead(queue, seqs, func(i int, raw []byte) {
		if head.Read(raw) == nil && !head.Origin.IsZero() {
			visit(seqs[i], head.Origin)
		}
	})
}

// findForeign returns the sequence of a message from another node that is held, is a dead letter
// or has a blob, or else 0.
func (x *Exchange) findForeign(queue string, id message.ID) (found uint64, err error) {
	if !x.access.Load().net.linked() && x.gave(id) {
		return 0, nil
	}
	for kind := range broker.FetchableKinds {
		x.lock()
		seqs := x.broker.Fetchable(queue, kind)
		x.unlock()
		slices.Sort(seqs)
		for page := range slices.Chunk(seqs, originPage) {
			err := x.eachOrigin(queue, page, func(seq uint64, origin message.ID) {
				if origin == id {
					found = seq
				}
			})
			if err != nil || found != 0 {
				return found, err
			}
		}
	}
	return 0, nil
}

// deadOrigins returns the ids of the dead letters that came from other nodes, by sequence.
func (x *Exchange) deadOrigins() (map[uint64]message.ID, error) {
	byQueue, origins := map[string][]uint64{}, map[uint64]message.ID{}
	x.lock()
	for queue, seq := range x.broker.Dead() {
		byQueue[queue] = append(byQueue[queue], seq)
	}
	x.unlock()
	for queue, seqs := range byQueue {
		if err := x.eachOrigin(queue, seqs, func(seq uint64, id message.ID) { origins[seq] = id }); err != nil {
			return nil, err
		}
	}
	return origins, nil
}

// given is a request from another node that an app may answer.
type given struct {
	id  message.ID
	app string
}

// givenAs says which of this node's messages that is.
type givenAs struct {
	seq   uint64
	fresh bool // it was noted since the last sweep
}

// noteGiven is called with the deliveries of a consumer of requests.
func (c *Consumer) noteGiven(deliveries []Delivery) {
	x := c.session.x
	if !slices.ContainsFunc(deliveries, func(d Delivery) bool { return d.Message.Node != "" }) {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	for i := range deliveries {
		if m := &deliveries[i].Message; m.Node != "" && x.calls[m.ID] == nil {
			x.given[given{m.ID, c.session.name}] = givenAs{deliveries[i].Tag, true}
		}
	}
}

// loadGiven finds the requests from other nodes that may have been delivered before this start.
func (x *Exchange) loadGiven() error {
	if !x.access.Load().net.linked() {
		return nil
	}
	apps := map[uint64]string{}
	var events []uint64
	requests := map[uint64]uint64{}
	x.lock()
	for _, open := range x.broker.AllOpenRequests() {
		events, requests[open.Seq] = append(events, open.Seq), open.About
		apps[open.Seq], _, _ = splitRequestQueue(open.Queue)
	}
	x.unlock()
	slices.Sort(events) // in the journal's order
	return x.eachOrigin(broker.EventQueue, events, func(event uint64, id message.ID) {
		x.given[given{id, apps[event]}] = givenAs{seq: requests[event]}
	})
}

// forgetGiven drops the requests that have been answered. It is called with the broker locked.
func (x *Exchange) forgetGiven() {
	for request, as := range x.given {
		if as.fresh {
			x.given[request] = givenAs{seq: as.seq}
		} else if len(x.broker.OpenRequests(as.seq)) == 0 {
			delete(x.given, request)
		}
	}
}

// stampOrigin follows stamp and Decode, for a message that may be another node's.
func stampOrigin(m *message.Message) {
	if m.Node != "" {
		m.Arrived, m.Accepted = m.Accepted, timeOf(broker.AcceptedAt(m.ID.Seq))
	}
}
