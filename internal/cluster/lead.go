package cluster

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats-server/v2/server"

	"dxp/internal/jet"
)

var streams = []string{jet.JournalStream, filesStream}

// led returns how many of the streams the member leads.
func (r *run) led() (count int) {
	for _, stream := range streams {
		if r != nil && r.stores && r.JetStreamIsStreamLeader(account, stream) {
			count++
		}
	}
	return count
}

// stepDown passes on the leadership of the streams that this member leads, and reports whether there was any.
func (r *run) stepDown() (led bool) {
	for _, stream := range streams {
		if r.JetStreamIsStreamLeader(account, stream) {
			led = r.JetStreamStepdownStream(account, stream) == nil || led
		}
	}
	return led
}

// ShouldMoveLead reports whether the active member would do better to leave the leadership to
// another, so that its own loss needs no election, or to take it, if it has been told to lead.
func (m *Member) ShouldMoveLead() bool {
	own, others := m.presence(), m.Others()
	if len(others) < Size-1 || !others[0].KeepsUp(own) || !others[1].KeepsUp(own) {
		return false
	} else if m.options.LeadWhileActive {
		return m.current().led() < len(streams) && own.KeepsUp(others[0]) && own.KeepsUp(others[1])
	}
	return own.Leads
}

// MoveLead starts that change.
func (m *Member) MoveLead() {
	r := m.current()
	if r == nil {
		return
	} else if !m.options.LeadWhileActive {
		r.stepDown()
		return
	}
	request, _ := json.Marshal(server.JSApiLeaderStepdownRequest{Placement: &server.Placement{Preferred: m.name}}) // strings always marshal
	for _, stream := range streams {
		if !r.JetStreamIsStreamLeader(account, stream) {
			_, _ = m.request(context.Background(), fmt.Sprintf(server.JSApiStreamLeaderStepDownT, stream), request, handOverPause) // it asks again later
		}
	}
}
