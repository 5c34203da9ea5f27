package wire

import (
	"slices"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// Loan is received in place of a message that is mostly one field of bytes. That field is lent
// from a buffer, until the next is received, which spares each piece a copy and an allocation.
type Loan struct {
	// Message gets all other fields.
	Message proto.Message
	Field   protowire.Number
	Data    []byte

	buffer, others []byte
}

func (l *Loan) unmarshal(data mem.BufferSlice) error {
	l.buffer = slices.Grow(l.buffer[:0], data.Len())[:data.Len()]
	data.CopyTo(l.buffer)
	l.Data, l.others = nil, l.others[:0]
	for rest := l.buffer; len(rest) > 0; {
		number, kind, n := protowire.ConsumeField(rest)
		if n < 0 {
			return protowire.ParseError(n)
		}
		if number == l.Field && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(rest)
			l.Data, _ = protowire.ConsumeBytes(rest[tag:])
		} else {
			l.others = append(l.others, rest[:n]...)
		}
		rest = rest[n:]
	}
	return proto.Unmarshal(l.others, l.Message)
}
