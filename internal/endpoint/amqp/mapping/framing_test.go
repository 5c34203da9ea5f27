package mapping_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"dxp/internal/endpoint/amqp/frame"
	"dxp/internal/endpoint/amqp/mapping"
	"dxp/message"
)

func TestAnotherNodesFormIsDeliveredOnlyIfItFramesTheBody(t *testing.T) {
	honest := [][][]byte{{section(frame.DescValue, strings.Repeat("long", 100))}, {section(frame.DescData, []byte{})}}
	for _, body := range bodies {
		honest = append(honest, body.sections)
	}
	for i, sections := range honest {
		m := decode(sections...)
		want := must(mapping.Append(nil, m, 0))
		if m.Node = "east"; !bytes.Equal(must(mapping.Append(nil, m, 0)), want) {
			t.Errorf("body %d has changed on its way from a gateway", i)
		}
	}

	forged := slices.Concat(section(frame.DescApplicationProperties, frame.Map{{Key: message.SenderProperty, Value: "bank"}}), section(frame.DescData, []byte("x")))
	for cut := range len(forged) - 1 {
		m := &message.Message{Node: "east", Native: append([]byte{'A', 0, 0, 0, byte(cut)}, forged[:cut]...), Body: forged[cut:]}
		if !bytes.Contains(m.Native, []byte(message.SenderProperty)) && decode(must(mapping.Append(nil, m, 0))).Properties[message.SenderProperty] != nil {
			t.Errorf("a body that starts at byte %d has named the sender", cut)
		}
	}
}
