// Package envelope is the stored form of a message.
package envelope

import (
	"time"

	"dxp/internal/codec"
	"dxp/message"
)

// An envelope is the length of its head, the head, and the rest. The head has all that routing
// and selectors read: a set of these flags, the kind, the sender, and the parts that the flags
// announce, in their order. The id is stored only if another node gave it: the index knows the others.
const (
	hasPriority = 1 << iota
	hasTTL
	hasDelay
	hasGroup
	hasMessageID
	hasCorrelationID
	hasType
	hasTimestamp
	hasGroupSequence
	hasFile
	hasProperties
	nonPersistent
	// These come after the head, and the body after them.
	hasDestination
	hasReplyTo
	hasContentType
	hasNative
	hasBlob
	// The id is in the head, and the node's name after it.
	hasOrigin
	hasTransit
)

const lengthSize = 3

func flag(set bool, bit uint64) uint64 {
	if set {
		return bit
	}
	return 0
}

func flagsOf(m *message.Message) uint64 {
	return flag(m.Level() != message.DefaultPriority, hasPriority) | flag(m.TTL != 0, hasTTL) | flag(m.Delay != 0, hasDelay) |
		flag(m.Group != "", hasGroup) | flag(m.MessageID != "", hasMessageID) | flag(m.CorrelationID != "", hasCorrelationID) |
		flag(m.Type != "", hasType) | flag(!m.Timestamp.IsZero(), hasTimestamp) | flag(m.GroupSequence != 0, hasGroupSequence) |
		flag(m.File != nil, hasFile) | flag(len(m.Properties) > 0, hasProperties) | flag(m.NonPersistent, nonPersistent) |
		flag(m.Destination != "", hasDestination) | flag(m.ReplyTo != "", hasReplyTo) | flag(m.ContentType != "", hasContentType) |
		flag(len(m.Native) > 0, hasNative) | flag(m.Blob != nil, hasBlob) | flag(m.Node != "", hasOrigin) | flag(len(m.Transit) > 0, hasTransit)
}

// Append appends the envelope of m, which has passed its Check.
func Append(b []byte, m *message.Message) []byte {
	start := len(b) + lengthSize
	b = AppendHead(append(b, 0, 0, 0), m)
	length := len(b) - start
	b[start-3], b[start-2], b[start-1] = byte(length), byte(length>>8), byte(length>>16)

	b = appendSet(appendSet(appendSet(appendSet(b, m.Destination), m.ReplyTo), m.ContentType), m.Native)
	b = appendSet(appendSet(b, m.Node), m.Transit)
	if m.Blob != nil {
		b = codec.AppendInt(codec.AppendUint(b, m.Blob.Number), m.Blob.Size)
		b = append(b, m.Blob.SHA256[:]...)
	}
	switch m.Kind {
	case message.Map:
		return appendMap(b, m.Map)
	case message.Stream:
		return appendList(b, m.Stream)
	default:
		return append(b, m.Body...)
	}
}

// AppendHead appends only the head of m's envelope.
func AppendHead(b []byte, m *message.Message) []byte {
	flags := flagsOf(m)
	b = codec.AppendBytes(append(codec.AppendUint(b, flags), byte(m.Kind)), m.Sender)
	number := func(bit uint64, n int64) {
		if flags&bit != 0 {
			b = codec.AppendInt(b, n)
		}
	}
	number(hasOrigin, int64(m.ID.Node))
	number(hasOrigin, int64(m.ID.Seq))
	number(hasPriority, int64(m.Level()))
	number(hasTTL, int64(m.TTL))
	number(hasDelay, int64(m.Delay))
	b = appendSet(appendSet(appendSet(appendSet(b, m.Group), m.MessageID), m.CorrelationID), m.Type)
	number(hasTimestamp, m.Timestamp.UnixMilli())
	number(hasGroupSequence, int64(m.GroupSequence))
	if f := m.File; f != nil {
		b = codec.AppendBytes(b, f.Name)
		b = codec.AppendCount(codec.AppendInt(b, f.Modified.Unix()), f.Modified.Nanosecond())
		b = append(b, f.SHA256[:]...)
		b = codec.AppendInt(codec.AppendBytes(codec.AppendUint(b, flag(f.Watched, 1)), f.Identity), f.Offset)
	}
	if len(m.Properties) > 0 {
		b = appendMap(b, m.Properties)
	}
	return b
}

func appendSet[T string | []byte](b []byte, v T) []byte {
	if len(v) == 0 {
		return b
	}
	return codec.AppendBytes(b, v)
}

// Split returns an envelope's head, which is empty if it is malformed, and the rest.
func Split(raw []byte) (head, rest []byte) {
	if len(raw) < lengthSize {
		return nil, nil
	}
	end := lengthSize + (int(raw[0]) | int(raw[1])<<8 | int(raw[2])<<16)
	if end > len(raw) {
		return nil, nil
	}
	return raw[lengthSize:end], raw[end:]
}

// Decode fills m from an envelope. Its body and byte values share raw's memory.
func Decode(raw []byte, m *message.Message) error {
	rawHead, rest := Split(raw)
	var h Head
	if err := h.Read(rawHead); err != nil {
		return err
	}
	m.Kind, m.Sender, m.NonPersistent = h.kind, string(h.sender), h.flags&nonPersistent != 0
	m.TTL, m.Delay, m.Group, m.GroupSequence = h.TTL, h.Delay, string(h.Group), uint32(h.groupSequence)
	m.MessageID, m.CorrelationID, m.Type = string(h.messageID), string(h.correlationID), string(h.jmsType)
	if h.flags&hasPriority != 0 {
		m.Priority = new(h.Priority)
	}
	if h.flags&hasTimestamp != 0 {
		m.Timestamp = time.UnixMilli(h.timestamp).UTC()
	}
	if h.flags&hasProperties != 0 {
		r := codec.NewReader(h.properties)
		if m.Properties = readMap(&r, 1); r.Err() != nil {
			return r.Err()
		}
	}

	r := codec.NewReader(rest)
	m.Destination, m.ReplyTo, m.ContentType = string(h.part(&r, hasDestination)), string(h.part(&r, hasReplyTo)), string(h.part(&r, hasContentType))
	m.Native, m.Node, m.Transit = h.part(&r, hasNative), string(h.part(&r, hasOrigin)), h.part(&r, hasTransit)
	if h.flags&hasOrigin != 0 {
		m.ID = h.Origin
	}
	switch {
	case h.flags&hasBlob != 0:
		m.Blob = &message.Blob{Number: r.Uint(), Size: r.Int()}
		copy(m.Blob.SHA256[:], r.Fixed(len(m.Blob.SHA256)))
	case m.Kind == message.Map:
		m.Map = readMap(&r, message.MaxNesting)
	case m.Kind == message.Stream:
		m.Stream = readList(&r, message.MaxNesting)
	default:
		m.Body = r.Fixed(r.Len())
	}
	if f := &h.file; h.flags&hasFile != 0 {
		m.File = &message.File{
			Name: string(f.name), Modified: time.Unix(f.seconds, f.nanos).UTC(), Size: m.Size(), SHA256: message.Digest(f.digest),
			Watched: f.watched, Identity: string(f.identity), Offset: f.offset,
		}
	}
	return r.Err()
}
