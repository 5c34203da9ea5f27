package mapping

import (
	"cmp"
	"encoding/hex"
	"maps"
	"math"
	"strings"
	"time"

	"dxp/internal/endpoint/amqp/frame"
	"dxp/message"
)

// MaxBody is the most that one data section holds.
const MaxBody = math.MaxUint32

// Append appends a message whose body is not in a blob. The count is of its earlier deliveries.
func Append(b []byte, m *message.Message, deliveryCount uint32) ([]byte, error) {
	if m.Blob != nil {
		return b, frame.Errorf(frame.InternalError, "the body of message %s is in a blob, and must be streamed", m.ID)
	}
	head, size, tail, err := AppendHead(b, m, deliveryCount)
	if err != nil {
		return b, err
	}
	return append(append(head, m.Body[:size]...), tail...), nil
}

// AppendHead is Append for a body of any size, which it leaves to the caller: the message is what
// it appends, then size bytes of m's body (which is all of it, or none), then tail.
//
// A message from another protocol has its Sender as the user-id and its Destination as the address.
func AppendHead(b []byte, m *message.Message, deliveryCount uint32) (head []byte, size int64, tail []byte, err error) {
	if m.Size() > MaxBody {
		return b, 0, nil, frame.Errorf(frame.MessageSizeExceeded, "message %s has %d bytes, and AMQP carries up to 4 GiB; fetch it with 'dxp get'", m.ID, m.Size())
	}
	header := frame.Header{Durable: !m.NonPersistent, Priority: uint8(m.Level()), DeliveryCount: deliveryCount}
	if m.TTL > 0 {
		left := m.TTL
		if !m.Accepted.IsZero() {
			left = min(left, time.Until(m.Expires()))
		}
		if left.Milliseconds() <= math.MaxUint32 {
			header.TTL = frame.Some(uint32(max(left.Milliseconds(), 1)))
		}
	}
	head, _ = frame.Append(b, &header) // every header has an encoding
	switch form, before, after := splitNative(m.Native); form {
	case formAround:
		if m.Node == "" || framesBody(before, after, m) {
			return append(head, before...), m.Size(), after, nil
		}
	case formWhole:
		return append(head, before...), 0, after, nil
	}
	if head, err = appendForeign(head, m); err != nil {
		return b, 0, nil, err
	}
	return head, m.Size(), nil, nil
}

// appendForeign writes a message from another protocol as a JMS client would have, up to its body.
func appendForeign(b []byte, m *message.Message) ([]byte, error) {
	kind := m.Kind
	if m.File != nil {
		kind = message.Bytes
	}
	p := propertiesOf(m, kind)
	b, start := frame.BeginMap(frame.AppendDescriptor(b, frame.DescMessageAnnotations))
	b, pairs := frame.AppendByte(frame.AppendSymbol(b, annotationType), jmsTypes[kind]), 1
	address := func(annotation frame.Symbol, destination string) string {
		name, kind := Address(destination)
		if kind == message.Reply {
			kind = message.TempQueue // or Spring would keep a producer open for every request
		}
		if name != "" {
			b, pairs = frame.AppendByte(frame.AppendSymbol(b, annotation), numberOf(kind)), pairs+1
		}
		return name
	}
	p.To, p.ReplyTo = address(annotationTo, m.Destination), address(annotationReplyTo, m.ReplyTo)

	b, err := frame.Append(frame.EndMap(b, start, pairs), &p)
	if properties := applicationProperties(m); err == nil && len(properties) > 0 {
		b, err = frame.AppendValue(frame.AppendDescriptor(b, frame.DescApplicationProperties), generic(properties))
	}
	if err != nil {
		return nil, err
	}
	switch kind {
	case message.Map:
		return frame.AppendValue(frame.AppendDescriptor(b, frame.DescValue), generic(m.Map))
	case message.Stream:
		return frame.AppendValue(frame.AppendDescriptor(b, frame.DescSequence), generic(m.Stream))
	case message.Empty: // the standard wants a body
		return frame.AppendNull(frame.AppendDescriptor(b, frame.DescValue)), nil
	case message.Text:
		return frame.AppendSizedPrefix(frame.AppendDescriptor(b, frame.DescValue), frame.KindString, int(m.Size())), nil
	}
	return frame.AppendSizedPrefix(frame.AppendDescriptor(b, frame.DescData), frame.KindBinary, int(m.Size())), nil
}

func propertiesOf(m *message.Message, kind message.Kind) frame.Properties {
	p := frame.Properties{
		MessageID: idOf(m.MessageID), CorrelationID: idOf(m.CorrelationID),
		Subject: m.Type, ContentType: frame.Symbol(m.ContentType), GroupID: m.Group,
	}
	if m.MessageID == "" && !m.ID.IsZero() {
		p.MessageID = message.JMSPrefix + m.ID.String()
	}
	if m.Sender != "" {
		p.UserID = []byte(m.Sender)
	}
	if sent := cmp.Or(m.Timestamp, m.Accepted); !sent.IsZero() {
		p.CreationTime = frame.Some(frame.Timestamp(sent.UnixMilli()))
	}
	if m.TTL > 0 && !m.Accepted.IsZero() {
		p.AbsoluteExpiryTime = frame.Some(frame.Timestamp(m.Expires().UnixMilli()))
	}
	if m.GroupSequence != 0 {
		p.GroupSequence = frame.Some(m.GroupSequence)
	}
	switch kind {
	case message.Object:
		p.ContentType = contentObject
	case message.Bytes:
		p.ContentType = cmp.Or(p.ContentType, contentBytes)
	}
	return p
}

func applicationProperties(m *message.Message) map[string]any {
	if m.File == nil {
		return m.Properties
	}
	properties := make(map[string]any, len(m.Properties)+3)
	maps.Copy(properties, m.Properties)
	properties[message.FileNameProperty] = strings.ToValidUTF8(m.File.Name, "\uFFFD")
	properties[message.FileSizeProperty] = m.Size()
	properties[message.FileSHA256Property] = hex.EncodeToString(m.File.SHA256[:])
	return properties
}
