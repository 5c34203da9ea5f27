package client_test

import (
	"context"
	"fmt"
	"testing"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/nodetest"
	"dxp/message"
)

func TestATransactionInTheClientsMemoryIsLimited(t *testing.T) {
	tx, body := newRig(t).direct.Begin(), make([]byte, 64<<20)
	defer tx.Rollback()
	for i := range 4 {
		if err := tx.Send("work", &message.Message{Body: body}); (fault.CodeOf(err) == fault.TooLarge) != (i == 3) {
			t.Errorf("body %d gave %v", i, err)
		}
	}
}

func TestTheRepliesToOneCallAreLimitedTogether(t *testing.T) {
	const responders = 11
	yaml := "apps:\n"
	for i := range responders {
		yaml += fmt.Sprintf("  a%d: {receive: [type/t]}\n", i)
	}
	n := nodetest.Start(t, yaml)
	for i := range responders {
		respond(t, nodetest.Dial(t, n.Profile(t, fmt.Sprint("a", i))), "t", client.RespondOptions{}, func(context.Context, *message.Message) (*message.Message, error) {
			return &message.Message{Body: make([]byte, 3<<20)}, nil
		})
	}
	if _, err := n.Client(t).CallAll(t.Context(), "t", &message.Message{}); fault.CodeOf(err) != fault.TooLarge {
		t.Errorf("got %v", err)
	}
}
