package monitor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"dxp/internal/monitor/tracestore"
	"dxp/internal/trace"
	"dxp/message"
)

const (
	// recordsSender sends the trace as records. No app can have this name, because of its colon.
	recordsSender = "dxp:trace"
	recordsSize   = 128 << 10
)

// records returns the events since the last commit as messages of JSON lines, if the configuration
// asks for that. It leaves out what happens to these messages themselves, which would never end.
func (k *keeper) records() (messages []message.Message, err error) {
	if k.doc.Trace.To == "" || len(k.held) == 0 {
		return nil, nil
	}
	view := k.store.View()
	defer view.Close()
	var entries []tracestore.Entry
	err = view.Chunks(k.life, k.committed, func(c *tracestore.Chunk) (bool, error) {
		return true, trace.Decode(c.Events, func(e *trace.Event) bool {
			entries = append(entries, tracestore.Entry{Event: *e, Node: c.Node, Incarnation: c.Incarnation})
			return true
		})
	})
	if err != nil {
		return nil, err
	}
	accepted, err := acceptances(k.life, view, entries, false)
	if err != nil {
		return nil, err
	}
	body := new(bytes.Buffer)
	flush := func() {
		messages, body = append(messages, message.Message{Body: body.Bytes(), ContentType: "application/jsonl"}), new(bytes.Buffer)
	}
	for i := range entries {
		for _, event := range k.split(entries[i], accepted[i]) {
			if event.Sender == recordsSender {
				continue
			}
			if err := json.NewEncoder(body).Encode(event); err != nil {
				k.log.Debug("an event is not sent as a record", "error", err) // its time is out of range
			} else if body.Len() >= recordsSize {
				flush()
			}
		}
	}
	if body.Len() > 0 {
		flush()
	}
	return messages, nil
}

// split returns an event for each run of ids that an entry covers, given where they were accepted.
func (m *Monitor) split(e tracestore.Entry, accepted []tracestore.Entry) (events []Event) {
	slices.SortFunc(accepted, func(a, b tracestore.Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	end := e.Seq + uint64(e.Count)
	take := func(until uint64, from *tracestore.Entry) {
		if until = min(until, end); until > e.Seq {
			e.Count = int(until - e.Seq)
			events, e.Seq = append(events, m.eventOf(&e, from)), until
		}
	}
	for i := range accepted {
		take(accepted[i].Seq, nil)
		take(accepted[i].Seq+uint64(accepted[i].Count), &accepted[i])
	}
	take(end, nil)
	return events
}
