package mapping_test

import (
	"bytes"
	"testing"

	"dxp/internal/endpoint/amqp/mapping"
	"dxp/message"
)

// FuzzNative takes the stored form that another node could pass on, which must not cost a message its body.
func FuzzNative(f *testing.F) {
	for _, c := range bodies {
		m := decode(c.sections...)
		f.Add(m.Native, m.Body)
	}
	f.Fuzz(func(t *testing.T, native, body []byte) {
		out, err := mapping.Append(nil, &message.Message{Node: "east", Native: native, Body: body}, 0)
		if isWhole := bytes.HasPrefix(native, []byte("W")); err != nil || !isWhole && !bytes.Contains(out, body) {
			t.Errorf("%x around %x left as %x: %v", native, body, out, err)
		}
	})
}
