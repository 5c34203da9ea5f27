package mapping

import (
	"encoding/binary"

	"dxp/internal/endpoint/amqp/frame"
	"dxp/message"
)

// framesBody reports whether a receiver will take the body for nothing but that. In a form that
// another node has written, it could otherwise go on a section of properties, which nobody has checked.
func framesBody(before, after []byte, m *message.Message) bool {
	rest := before
	for d := frame.NewDecoder(before); d.More() && d.Skip() != nil; {
		rest = d.Rest()
	}
	if len(rest) == 0 { // the exchange has searched a body that is whole sections
		return m.Size() == 0 || m.ContentType == message.NativeContent && (len(after) == 0 || after[0] == 0)
	}
	d := frame.NewDecoder(rest)
	if section := d.Descriptor(); section != frame.DescData && section != frame.DescValue || d.Peek() != frame.KindBinary && d.Peek() != frame.KindString {
		return false
	}
	// The format code says whether the size takes one byte or four.
	const wide = 0x10
	code, size := d.Rest()[0], d.Rest()[1:]
	if code&wide == 0 {
		return len(size) == 1 && int64(size[0]) == m.Size()
	}
	return len(size) == 4 && int64(binary.BigEndian.Uint32(size)) == m.Size()
}
