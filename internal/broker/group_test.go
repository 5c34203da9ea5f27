package broker

import (
	"math"
	"strconv"
	"testing"

	"dxp/message"
)

func TestIdleGroupsAreForgottenPastALimit(t *testing.T) {
	b := New()
	b.Activate()
	b.Tick(1e15)
	c, most := b.Subscribe("q", Interest{}, func() {}), 0
	for group := 0; group <= maxOwnedGroups; {
		messages := make([]message.Message, 1000)
		for i := range messages {
			messages[i].Group, group = strconv.Itoa(group), group+1
		}
		b.SendInMemory(&Send{Queues: []string{"q"}, Messages: messages}, nil)
		b.Grant(c, len(messages))
		b.Flush()
		for _, h := range b.Take(c, nil, math.MaxInt32) {
			b.Settle(c, Ack, "", []uint64{h.Seq})
		}
		b.Flush()
		most = max(most, len(c.view.owners))
	}
	if left := len(c.view.owners); most != maxOwnedGroups || left > 1000 {
		t.Errorf("%d groups had an owner at most, and %d in the end", most, left)
	}
}
