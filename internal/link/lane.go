package link

import (
	"errors"
	"io"
	"slices"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

const (
	maxCredit = 8192
	// bodiesAtOnce is how many large bodies of one priority share the line.
	bodiesAtOnce = 4
	// fullParcel leaves room for one more message, so that most parcels are one piece, which the
	// other node need not copy.
	fullParcel = maxPiece - maxPiece/16
)

// lane sends the messages of one of a link's queues. A large body goes a piece at a time, and holds
// up only what its own sender sent after it at the same priority.
type lane struct {
	o        *outbound
	consumer *exchange.Consumer
	kind     pb.Piece_Kind
	credit   int // granted, and not yet used
	average  int // bytes in a message, lately

	strands map[strandKey]*strand
	waiting [message.MaxPriority + 1][]*strand
	turn    int

	tags    []uint64 // of the parcel being filled
	content []byte
}

type strandKey struct {
	node, sender string
	priority     int
}

// strand is a message with a large body, and those that must follow it. It keeps only their tags.
type strand struct {
	strandKey
	tags []uint64
	// These are set while the first one's body is being sent.
	first  exchange.Delivery
	body   io.ReadSeekCloser
	offset int64
}

func newLane(o *outbound, consumer *exchange.Consumer, kind pb.Piece_Kind) *lane {
	return &lane{o: o, consumer: consumer, kind: kind, average: minPiece, strands: map[strandKey]*strand{}}
}

// halt leaves the messages in their queue, where the most urgent is always next.
func (l *lane) halt() {
	if l.credit > 0 {
		l.consumer.Halt()
		l.credit = 0
	}
}

// step sends about budget bytes of small messages, and as much of one large body.
func (l *lane) step(budget int) (sent bool, err error) {
	wanted := min(max(4*budget/l.average, 2), maxCredit)
	if l.credit > 4*wanted {
		l.halt()
	}
	if l.credit < wanted {
		l.consumer.Grant(wanted - l.credit)
		l.credit = wanted
	}
	deliveries, err := l.consumer.Poll()
	if err != nil {
		return false, err
	}
	l.credit -= len(deliveries)
	for i := range deliveries {
		if d := &deliveries[i]; !l.park(d) {
			l.reserve(len(deliveries) - i)
			if err := l.pack(d); err != nil {
				return false, err
			}
		}
	}
	if err := l.flush(); err != nil || len(l.strands) == 0 {
		return len(deliveries) > 0, err
	}
	return true, l.advance(l.nextStrand(), budget)
}

// reserve gives a new parcel the room that so many messages are likely to take.
func (l *lane) reserve(messages int) {
	if l.content == nil {
		l.tags, l.content = make([]uint64, 0, messages), make([]byte, 0, min(messages*(l.average+l.average/8), maxPiece))
	}
}

// pack adds a message to the parcel. The next one always fits after it.
func (l *lane) pack(d *exchange.Delivery) error {
	if l.tags, l.content = append(l.tags, d.Tag), l.o.link.Pack(l.content, d); len(l.content) > fullParcel || len(l.tags) == exchange.MaxParcelMessages {
		return l.flush()
	}
	return nil
}

func (l *lane) flush() error {
	tags, content := l.tags, l.content
	if l.tags, l.content = nil, nil; len(tags) == 0 {
		return nil
	}
	l.average = (l.average + len(content)/len(tags) + 1) / 2
	return l.o.sendParcel(l, tags, content)
}

// park reports whether a delivery has to wait in a strand.
func (l *lane) park(d *exchange.Delivery) bool {
	if d.Message.Blob == nil && len(l.strands) == 0 {
		return false
	}
	key := strandKey{d.Message.Node, d.Message.Sender, d.Message.Level()}
	s := l.strands[key]
	if s == nil && d.Message.Blob == nil {
		return false
	} else if s == nil {
		s = &strand{strandKey: key}
		l.strands[key], l.waiting[key.priority] = s, append(l.waiting[key.priority], s)
	}
	s.tags = append(s.tags, d.Tag)
	return true
}

func (l *lane) nextStrand() *strand {
	l.turn = (l.turn + 1) % (bodiesAtOnce * 3) // which every smaller count divides too
	for _, strands := range slices.Backward(l.waiting[:]) {
		if len(strands) > 0 {
			return strands[l.turn%min(len(strands), bodiesAtOnce)]
		}
	}
	return nil
}

// advance sends the next part of a strand.
func (l *lane) advance(s *strand, budget int) error {
	err := l.openFirst(s, budget)
	if err == nil && s.body != nil {
		err = l.sendBody(s, budget)
	}
	if fault.CodeOf(err) == fault.Damaged {
		err = l.giveUp(s, err.Error())
	}
	if err != nil {
		return err
	}
	l.requeue(s)
	return l.flush()
}

// openFirst packs the small messages at the start of a strand, and opens the body after them.
func (l *lane) openFirst(s *strand, budget int) (err error) {
	for s.body == nil && len(s.tags) > 0 && len(l.content) < budget {
		if s.first, err = l.consumer.Reread(s.tags[0]); err != nil {
			return err
		}
		if blob := s.first.Message.Blob; blob != nil {
			if s.body, err = l.consumer.Open(&s.first); err != nil {
				return err
			}
			key := exchange.BodyKey(s.first.Tag, blob)
			s.offset = min(max(l.o.bodies[key], 0), blob.Size)
			delete(l.o.bodies, key)
			_, err = s.body.Seek(s.offset, io.SeekStart)
			return err
		}
		if err := l.pack(&s.first); err != nil {
			return err
		}
		s.next()
	}
	return nil
}

func (l *lane) sendBody(s *strand, budget int) error {
	blob := s.first.Message.Blob
	if s.offset < blob.Size {
		data := make([]byte, min(int64(budget), blob.Size-s.offset))
		if _, err := io.ReadFull(s.body, data); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return fault.New(fault.Damaged, "its body on this node is shorter than when it was stored")
		} else if err != nil {
			return err
		}
		piece := &pb.Piece{Kind: pb.Piece_KIND_BODY, Key: exchange.BodyKey(s.first.Tag, blob), Size: blob.Size, Offset: s.offset, Data: data}
		s.offset += int64(len(data))
		if err := l.o.sendPieces(piece); err != nil || s.offset < blob.Size {
			return err
		}
	}
	defer s.next()
	return l.pack(&s.first)
}

// next is done with the strand's first message.
func (s *strand) next() {
	s.closeBody()
	s.tags, s.first = s.tags[1:], exchange.Delivery{}
}

func (s *strand) closeBody() {
	if s.body != nil {
		_ = s.body.Close() // it was only read
		s.body = nil
	}
}

// requeue lets the others go first, unless the strand is in the middle of a body.
func (l *lane) requeue(s *strand) {
	if s.body != nil {
		return
	}
	strands := l.waiting[s.priority]
	i := slices.Index(strands, s)
	copy(strands[1:i+1], strands[:i]) // in a time that does not grow with those behind it
	if strands = strands[1:]; len(s.tags) > 0 {
		strands = append(strands, s)
	} else {
		delete(l.strands, s.strandKey)
	}
	l.waiting[s.priority] = strands
}

// giveUp makes a dead letter of the strand's first message.
func (l *lane) giveUp(s *strand, reason string) error {
	l.consumer.Reject(reason, s.tags[0])
	defer s.next()
	if s.body == nil {
		return nil
	}
	return l.o.sendPieces(&pb.Piece{Kind: pb.Piece_KIND_DROP_BODY, Key: exchange.BodyKey(s.tags[0], s.first.Message.Blob)})
}

// dropOverdue applies the link's max_delay to the messages that wait here rather than in the queue.
func (l *lane) dropOverdue() error {
	for _, s := range l.strands {
		before := len(s.tags)
		for len(s.tags) > 0 {
			reason := l.o.link.Overdue(s.tags[0])
			if reason == "" {
				break
			}
			if err := l.giveUp(s, reason); err != nil {
				return err
			}
		}
		if len(s.tags) < before {
			l.requeue(s)
		}
	}
	return nil
}

func (l *lane) close() {
	for _, s := range l.strands {
		s.closeBody()
	}
}
