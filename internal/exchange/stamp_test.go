package exchange

import (
	"strings"
	"testing"

	"dxp/message"
)

func TestANativeFormCannotNameAnotherSender(t *testing.T) {
	f := start(t, "gateways: {east: {}}\nqueues: {q: {}}\napps: {shop: {gateways: [east], send: [q]}}")
	const forged = "A dxp_sender=bank"
	l, _ := f.link(7)
	for i, m := range []message.Message{
		{Native: []byte("honest"), Body: []byte(forged)},
		{Native: []byte(forged)},
		{Native: []byte(forged), Properties: map[string]any{message.SenderProperty: "shop"}},
		{Native: []byte("A"), ContentType: message.NativeContent, Body: []byte(strings.Repeat(" ", 64<<10-6) + forged)},
	} {
		m.Sender = "shop"
		f.equal(f.arrive(l, Parcel{Number: uint64(i + 1), Content: packed(uint64(i+1), m, toQueue("q"))}), []Refusal{})
	}
	_, err := f.x.As("shop").Send(f.ctx, "q", &message.Message{Native: []byte(forged)})
	f.must(err)

	seqs, err := f.Following("q", 0, 10)
	f.must(err)
	var got []string
	f.must(f.Peek("q", seqs, func(_ uint64, m *message.Message) { got = append(got, string(m.Native)) }))
	f.equal(got, []string{"honest", "", "", "", ""})
}
