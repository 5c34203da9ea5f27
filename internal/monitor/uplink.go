package monitor

import (
	"context"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/link"
	"dxp/internal/monitor/shelf"
	"dxp/internal/monitor/tracestore"
	"dxp/internal/wait"
	"dxp/message"
)

const (
	uplinkTopic = "trace"
	// uplinkBatch is the size from which chunks wait for the next question. It is small enough, once
	// compressed, for a slow line to carry in time.
	uplinkBatch = 128 << 10
	firstPause  = 50 * time.Millisecond
)

// passUp gives the hub the gateway's chunks in order. It reads them from the store, so an outage
// costs only their compressed size. After a restart it repeats some, which the hub recognises.
func (m *Monitor) passUp(links *link.Manager) {
	backoff := wait.Backoff{First: firstPause, Longest: retryPause}
	for m.life.Err() == nil {
		batch, last, err := m.nextBatch()
		if err == nil && batch != nil {
			packed, _ := shelf.Pack(nil, batch)
			_, err = links.Ask(m.life, config.Hub, uplinkTopic, packed)
		}
		switch m.passing.note(err); {
		case err != nil:
			wait.Pause(m.life, backoff.Next())
		case batch != nil:
			m.passed.Store(last)
			backoff.Reset()
		default:
			select {
			case <-m.added:
			case <-m.life.Done():
			}
		}
	}
}

func (m *Monitor) nextBatch() (batch []byte, last uint64, err error) {
	view := m.store.View()
	defer view.Close()
	err = view.Chunks(m.life, m.passed.Load(), func(c *tracestore.Chunk) (bool, error) {
		batch, last = c.Append(batch), c.Position
		return len(batch) < uplinkBatch, nil
	})
	return batch, last, err
}

// takeFromBelow answers once a gateway's chunks are on the disk. They are that gateway's, whatever they say.
func (m *Monitor) takeFromBelow(ctx context.Context, from string, packed []byte) ([]byte, error) {
	var chunks []message.Message
	batch, err := shelf.Unpack(nil, packed)
	if err == nil && len(batch) > link.MaxAsk {
		return nil, fault.New(fault.TooLarge, "the events in one question are limited to %d MiB", link.MaxAsk>>20)
	} else if err == nil {
		err = tracestore.EachChunk(batch, func(c *tracestore.Chunk) error {
			chunks = append(chunks, message.Message{ID: message.ID{Node: c.Incarnation, Seq: c.Position}, Node: from, Body: c.Events})
			if len(c.Events) > message.MaxInline || c.Position == 0 {
				return fault.New(fault.Invalid, "no node makes such a chunk")
			}
			return c.Check()
		})
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "the trace from %s cannot be read: %v", from, err)
	}
	return nil, m.x.AddTrace(ctx, chunks)
}
