package mapping

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"dxp/internal/endpoint/amqp/frame"
	"dxp/message"
)

// readBody sets m's body and kind, and adds to m.Native what else the body sections hold.
func readBody(s *frame.Sections, declared message.Kind, m *message.Message) error {
	d := frame.Content(s.Body)
	switch kind := d.Peek(); {
	case s.BodyKind == frame.DescData && s.BodyCount > 1:
		for all := frame.NewDecoder(s.Body); all.More(); {
			all.Descriptor()
			m.Body = append(m.Body, all.Binary()...)
		}
		m.Kind = kindOfBytes(declared, m)
		m.Native = frame.AppendSizedPrefix(frame.AppendDescriptor(m.Native, frame.DescData), frame.KindBinary, len(m.Body))
		cutNative(m.Native, formAround)
		return nil
	case kind == frame.KindNull && s.BodyCount <= 1:
		m.Kind = declared
	case kind == frame.KindBinary:
		m.Body = d.Binary()
		m.Kind = kindOfBytes(declared, m)
	case kind == frame.KindString:
		m.Kind, m.Body = message.Text, d.Text()
	default:
		if projected, err := projectBody(s, m); err != nil {
			return err
		} else if projected {
			m.Native = append(m.Native, s.Body...)
			cutNative(m.Native, formWhole)
			return nil
		}
		m.Kind, m.Body, m.ContentType = message.Bytes, s.Body, message.NativeContent
	}
	m.Native = append(m.Native, s.Body[:len(s.Body)-len(m.Body)]...)
	cutNative(m.Native, formAround)
	return d.Err()
}

func kindOfBytes(declared message.Kind, m *message.Message) message.Kind {
	switch {
	case declared == message.Object || m.ContentType == contentObject:
		return message.Object
	case (declared == message.Text || declared == message.Empty && isTextual(m.ContentType)) && utf8.Valid(m.Body):
		return message.Text
	}
	return message.Bytes
}

func isTextual(contentType string) bool {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.HasPrefix(media, "text/") || strings.HasSuffix(media, "json") || strings.HasSuffix(media, "xml")
}

// projectBody reads sequences, or a value that is neither text nor bytes. It reports false, and
// leaves m as it was, if they are past the limits of a structured body.
func projectBody(s *frame.Sections, m *message.Message) (projected bool, err error) {
	if len(s.Body) > message.MaxStructured {
		return false, nil
	}
	var body message.Message
	d := frame.NewDecoder(s.Body)
	for d.More() {
		d.Descriptor()
		switch value := project(d.Value()).(type) {
		case nil:
			body.Kind = message.Stream
		case []any:
			body.Kind, body.Stream = message.Stream, append(body.Stream, value...)
		case map[string]any:
			body.Kind, body.Map = message.Map, value
		case []byte:
			body.Body = value
		default:
			body.Kind, body.Body = message.Text, fmt.Append(nil, value)
		}
	}
	if err := d.Err(); err != nil {
		return false, err
	}
	if projected = body.Check() == nil; projected {
		m.Kind, m.Body, m.Map, m.Stream = body.Kind, body.Body, body.Map, body.Stream
	}
	return projected, nil
}
