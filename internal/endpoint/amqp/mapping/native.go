// Package mapping turns the bytes of an AMQP 1.0 message into a message.Message, and back. It
// knows nothing of connections.
//
// A message that came as AMQP leaves as it came: its annotations, bare message and footer are kept
// in Message.Native, and only the header is written anew. The exceptions are that several data
// sections are joined, since JMS clients read only the last, and that a wish for feedback is taken
// out. The other fields of the Message are a projection, for selectors and other protocols.
package mapping

import (
	"encoding/binary"

	"dxp/message"
)

// The message annotations of JMS clients.
const (
	annotationType         = "x-opt-jms-msg-type"
	annotationTo           = "x-opt-jms-dest"
	annotationReplyTo      = "x-opt-jms-reply-to"
	annotationDeliveryTime = "x-opt-delivery-time"
)

// jmsTypes holds the values of annotationType.
var jmsTypes = [...]int8{message.Empty: 0, message.Object: 1, message.Map: 2, message.Bytes: 3, message.Stream: 4, message.Text: 5}

const (
	contentObject = "application/x-java-serialized-object"
	contentBytes  = "application/octet-stream"
)

// Message.Native is one of these forms, the length of what precedes the body as four bytes, and
// the sections after the header. It is stored, so the forms keep their meanings.
const (
	formAround byte = 'A' // the message's body goes in between
	formWhole  byte = 'W' // the message's body is only a projection

	nativePrefix = 5
)

func beginNative(b []byte) []byte { return append(b, 0, 0, 0, 0, 0) }

// cutNative says that the body's place is at the present end.
func cutNative(native []byte, form byte) {
	native[0] = form
	binary.BigEndian.PutUint32(native[1:], uint32(len(native)-nativePrefix))
}

// splitNative returns a zero form for what this package has not written.
func splitNative(native []byte) (form byte, before, after []byte) {
	if len(native) < nativePrefix || native[0] != formAround && native[0] != formWhole {
		return 0, nil, nil
	}
	cut, sections := binary.BigEndian.Uint32(native[1:]), native[nativePrefix:]
	if uint64(cut) > uint64(len(sections)) {
		return 0, nil, nil
	}
	return native[0], sections[:cut], sections[cut:]
}
