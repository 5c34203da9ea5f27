package wire

import (
	"fmt"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// Codec is gRPC's protobuf codec with buffers in every size. The standard one has none between
// 32 KiB and 1 MiB, and so clears a megabyte for each batch.
type Codec struct {
	// FromNode has it decode with generated code, which is quicker. That checks neither UTF-8 nor
	// the depth of nesting, so it is only for what a node has written.
	FromNode bool
}

// Encodable is a message with generated code that encodes it without reflection.
type Encodable interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
}

// Name implements encoding.CodecV2.
func (Codec) Name() string { return "proto" }

// Marshal implements encoding.CodecV2.
func (Codec) Marshal(v any) (mem.BufferSlice, error) {
	if m, ok := v.(Encodable); ok {
		buffer := Buffers.Get(m.SizeVT())
		_, err := m.MarshalToSizedBufferVT(*buffer)
		return mem.BufferSlice{mem.NewBuffer(buffer, Buffers)}, err
	}
	m, ok := v.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("a %T is not a protobuf message", v)
	}
	size := proto.Size(m)
	buffer := Buffers.Get(size)
	_, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend((*buffer)[:0], m)
	return mem.BufferSlice{mem.NewBuffer(buffer, Buffers)}, err
}

// Unmarshal implements encoding.CodecV2.
func (c Codec) Unmarshal(data mem.BufferSlice, v any) error {
	if loan, ok := v.(*Loan); ok {
		return loan.unmarshal(data)
	}
	m, ok := v.(proto.Message)
	if !ok {
		return fmt.Errorf("a %T is not a protobuf message", v)
	}
	buffer := data.MaterializeToBuffer(Buffers)
	defer buffer.Free()
	if quick, ok := v.(interface{ UnmarshalVT([]byte) error }); ok && c.FromNode {
		proto.Reset(m)
		return quick.UnmarshalVT(buffer.ReadOnlyData())
	}
	return proto.Unmarshal(buffer.ReadOnlyData(), m)
}
