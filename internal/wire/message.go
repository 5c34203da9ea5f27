// Package wire translates between dxp's own types and those of the RPC contract, for both ends.
package wire

import (
	"fmt"
	"time"
	"unicode/utf8"

	"dxp/fault"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

// Sizes on the wire.
const (
	// MaxRequest is the largest RPC message that a node takes.
	MaxRequest = 4<<20 + 64<<10
	// ChunkSize is how much of a streamed body travels in one RPC message.
	ChunkSize = 256 << 10
)

// FillMessage writes m into to, which then shares its memory.
func FillMessage(to *pb.Message, m *message.Message) *pb.Message {
	if !m.ID.IsZero() {
		to.Id, to.Sender, to.AcceptedUnixMicros = m.ID.String(), m.Sender, m.Accepted.UnixMicro()
		if to.Destination, to.Node = m.Destination, m.Node; !m.Arrived.IsZero() {
			to.ArrivedUnixMicros = m.Arrived.UnixMicro()
		}
	}
	to.Header, to.Kind, to.Body = toHeader(m), pb.BodyKind(m.Kind), m.Body
	if m.Map != nil {
		to.Map = &pb.ValueMap{Values: toMap(m.Map)}
	}
	if m.Stream != nil {
		to.Stream = &pb.ValueList{Values: toList(m.Stream)}
	}
	if len(m.Properties) > 0 {
		to.Properties = toMap(m.Properties)
	}
	if m.Blob != nil {
		to.Blob = &pb.Blob{Size: m.Blob.Size, Sha256: m.Blob.SHA256[:]}
	}
	if f := m.File; f != nil {
		to.File = &pb.File{Modified: ToTime(f.Modified), Size: f.Size, Sha256: f.SHA256[:], Watched: f.Watched, Identity: f.Identity, Offset: f.Offset}
		if utf8.ValidString(f.Name) {
			to.File.Name = f.Name
		} else {
			to.File.RawName = []byte(f.Name)
		}
	}
	return to
}

// ReadMessage fills m from its wire form, and shares that one's memory.
func ReadMessage(m *message.Message, from *pb.Message) (err error) {
	if from.GetId() != "" {
		if m.ID, err = message.ParseID(from.GetId()); err != nil {
			return err
		}
		m.Sender, m.Accepted = from.GetSender(), time.UnixMicro(from.GetAcceptedUnixMicros()).UTC()
		if m.Destination, m.Node = from.GetDestination(), from.GetNode(); from.GetArrivedUnixMicros() != 0 {
			m.Arrived = time.UnixMicro(from.GetArrivedUnixMicros()).UTC()
		}
	}
	if header := from.GetHeader(); header != nil {
		readHeader(m, header)
	}
	if from.GetKind() < 0 || from.GetKind() > pb.BodyKind(message.Empty) {
		return fault.New(fault.Invalid, "%d is not a kind of body", from.GetKind())
	}
	m.Kind, m.Body = message.Kind(from.GetKind()), from.GetBody()
	if properties := from.GetProperties(); len(properties) > 0 {
		if m.Properties, err = fromMap(properties, 1); err != nil {
			return fault.New(fault.Invalid, "property %v", err)
		}
	}
	if from.GetMap() != nil {
		m.Map, err = fromMap(from.GetMap().GetValues(), message.MaxNesting)
	}
	if from.GetStream() != nil && err == nil {
		m.Stream, err = fromList(from.GetStream().GetValues(), message.MaxNesting)
	}
	if err != nil {
		return fmt.Errorf("in the body: %w", err)
	}
	if blob := from.GetBlob(); blob != nil {
		m.Blob = &message.Blob{Size: blob.GetSize()}
		if err := readDigest(&m.Blob.SHA256, blob.GetSha256()); err != nil {
			return err
		}
	}
	f := from.GetFile()
	if f == nil {
		return nil
	}
	m.File = &message.File{
		Name: f.GetName() + string(f.GetRawName()), Modified: FromTime(f.GetModified()), Size: f.GetSize(),
		Watched: f.GetWatched(), Identity: f.GetIdentity(), Offset: f.GetOffset(),
	}
	return readDigest(&m.File.SHA256, f.GetSha256())
}

// toHeader returns nil for a plain message, which thus pays nothing for it.
func toHeader(m *message.Message) *pb.Header {
	if m.Priority == nil && !m.NonPersistent && m.TTL == 0 && m.Delay == 0 && m.Group == "" && m.GroupSequence == 0 && m.Key == "" &&
		m.MessageID == "" && m.CorrelationID == "" && m.Type == "" && m.ReplyTo == "" && m.Timestamp.IsZero() && m.ContentType == "" {
		return nil
	}
	header := &pb.Header{
		NonPersistent: m.NonPersistent, TtlNanos: int64(m.TTL), DelayNanos: int64(m.Delay),
		Group: m.Group, GroupSequence: m.GroupSequence, Key: m.Key,
		MessageId: m.MessageID, CorrelationId: m.CorrelationID, Type: m.Type, ReplyTo: m.ReplyTo,
		Timestamp: ToTime(m.Timestamp), ContentType: m.ContentType,
	}
	if m.Priority != nil {
		header.Priority = new(int32(*m.Priority))
	}
	return header
}

func readHeader(m *message.Message, from *pb.Header) {
	if from.Priority != nil {
		m.Priority = new(int(from.GetPriority()))
	}
	m.NonPersistent, m.TTL, m.Delay = from.GetNonPersistent(), time.Duration(from.GetTtlNanos()), time.Duration(from.GetDelayNanos())
	m.Group, m.GroupSequence, m.Key = from.GetGroup(), from.GetGroupSequence(), from.GetKey()
	m.MessageID, m.CorrelationID, m.Type, m.ReplyTo = from.GetMessageId(), from.GetCorrelationId(), from.GetType(), from.GetReplyTo()
	m.Timestamp, m.ContentType = FromTime(from.GetTimestamp()), from.GetContentType()
}

func readDigest(to *message.Digest, from []byte) error {
	if len(from) != 0 && len(from) != len(to) {
		return fault.New(fault.Invalid, "a SHA-256 has %d bytes, not %d", len(to), len(from))
	}
	copy(to[:], from)
	return nil
}

// ToTime returns nil for the zero time.
func ToTime(t time.Time) *pb.Time {
	if t.IsZero() {
		return nil
	}
	return &pb.Time{UnixSeconds: t.Unix(), Nanos: int32(t.Nanosecond())}
}

// FromTime returns the zero time for nil.
func FromTime(t *pb.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return time.Unix(t.GetUnixSeconds(), int64(t.GetNanos())).UTC()
}
