package envelope

import (
	"cmp"
	"time"

	"dxp/internal/codec"
	"dxp/internal/selector"
	"dxp/message"
)

// Head is the head of an envelope, read in place. It is the selector.Fields of its message.
type Head struct {
	// The reader's owner sets these two for selectors; Read leaves them.
	ID         message.ID
	Deliveries int // counting the one that is being considered

	Origin     message.ID // zero unless another node gave the id
	Priority   int
	TTL, Delay time.Duration
	Group      []byte

	flags                                     uint64
	kind                                      message.Kind
	sender, messageID, correlationID, jmsType []byte
	timestamp, groupSequence                  int64
	file                                      fileHead
	properties                                []byte
}

type fileHead struct {
	name, digest, identity []byte
	seconds, nanos, offset int64
	watched                bool
}

// Read points h at what AppendHead wrote.
func (h *Head) Read(raw []byte) error {
	r := codec.NewReader(raw)
	h.flags, h.kind, h.sender = r.Uint(), message.Kind(r.Byte()), r.Bytes()
	h.Origin = message.ID{Node: message.Incarnation(h.number(&r, hasOrigin)), Seq: uint64(h.number(&r, hasOrigin))}
	if h.Priority = message.DefaultPriority; h.flags&hasPriority != 0 {
		h.Priority = int(min(max(r.Int(), 0), message.MaxPriority))
	}
	h.TTL, h.Delay = time.Duration(h.number(&r, hasTTL)), time.Duration(h.number(&r, hasDelay))
	h.Group, h.messageID, h.correlationID, h.jmsType = h.part(&r, hasGroup), h.part(&r, hasMessageID), h.part(&r, hasCorrelationID), h.part(&r, hasType)
	h.timestamp, h.groupSequence = h.number(&r, hasTimestamp), h.number(&r, hasGroupSequence)
	if h.file.name = nil; h.flags&hasFile != 0 {
		h.file = fileHead{
			name: r.Bytes(), seconds: r.Int(), nanos: int64(r.Uint()), digest: r.Fixed(len(message.Digest{})),
			watched: r.Uint() == 1, identity: r.Bytes(), offset: r.Int(),
		}
	}
	h.properties = r.Fixed(r.Len())
	return r.Err()
}

func (h *Head) number(r *codec.Reader, bit uint64) int64 {
	if h.flags&bit == 0 {
		return 0
	}
	return r.Int()
}

func (h *Head) part(r *codec.Reader, bit uint64) []byte {
	if h.flags&bit == 0 {
		return nil
	}
	return r.Bytes()
}

var persistent, notPersistent = []byte("PERSISTENT"), []byte("NON_PERSISTENT")

// Field implements selector.Fields.
func (h *Head) Field(name string) selector.Value {
	accepted := int64(h.ID.Seq / 1000) // a sequence is a time in microseconds
	switch name {
	case "JMSPriority":
		return selector.Int(int64(h.Priority))
	case "JMSDeliveryMode":
		if h.flags&nonPersistent != 0 {
			return selector.Text(notPersistent)
		}
		return selector.Text(persistent)
	case "JMSMessageID":
		if h.messageID == nil {
			return selector.Text([]byte(message.JMSPrefix + cmp.Or(h.Origin, h.ID).String()))
		}
		return text(h.messageID)
	case "JMSTimestamp":
		if h.flags&hasTimestamp == 0 {
			return selector.Int(accepted)
		}
		return selector.Int(h.timestamp)
	case "JMSExpiration":
		if h.TTL == 0 {
			return selector.Int(0)
		}
		return selector.Int(accepted + h.TTL.Milliseconds())
	case "JMSCorrelationID":
		return text(h.correlationID)
	case "JMSType":
		return text(h.jmsType)
	case "JMSXGroupID":
		return text(h.Group)
	case "JMSXGroupSeq":
		return selector.Int(h.groupSequence)
	case "JMSXUserID":
		return text(h.sender)
	case "JMSXDeliveryCount":
		return selector.Int(int64(h.Deliveries))
	case "JMSRedelivered":
		return selector.Bool(h.Deliveries > 1)
	case message.FileNameProperty:
		if h.file.name != nil {
			return text(h.file.name)
		}
	}
	return h.property(name)
}

func text(b []byte) selector.Value {
	if b == nil {
		return selector.Value{}
	}
	return selector.Text(b)
}

func (h *Head) property(name string) selector.Value {
	if len(h.properties) == 0 {
		return selector.Value{}
	}
	r := codec.NewReader(h.properties)
	for range r.Count() {
		found := string(r.Bytes()) == name
		if s := readScalar(&r); found {
			return s.forSelector()
		}
	}
	return selector.Value{}
}

// Sender returns the name of the account that sent the message.
func (h *Head) Sender() []byte { return h.sender }

// File returns a file's name and its time in microseconds, or nil for any other message.
func (h *Head) File() (name []byte, modified int64) {
	if h.file.name == nil || h.file.seconds <= 0 {
		return h.file.name, 0
	}
	return h.file.name, h.file.seconds*1e6 + h.file.nanos/1e3
}

// Describe returns, from the rest of the head's envelope, where the message was sent if that is
// stored, and the size of its body if that is inline.
func (h *Head) Describe(rest []byte) (destination []byte, size int) {
	if h.flags < hasDestination {
		return nil, len(rest)
	}
	r := codec.NewReader(rest)
	destination = h.part(&r, hasDestination)
	for _, bit := range []uint64{hasReplyTo, hasContentType, hasNative, hasOrigin, hasTransit} {
		h.part(&r, bit)
	}
	if h.flags&hasBlob != 0 {
		return destination, 0
	}
	return destination, r.Len()
}
