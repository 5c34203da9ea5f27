package exchange

import (
	"context"
	"errors"
	"io"

	"dxp/fault"
	"dxp/internal/broker"
	"dxp/message"
)

// One call of KeepDelivered takes this many messages, or this many bytes of envelopes.
const (
	deliveredAtOnce = 8192
	deliveredBytes  = 8 << 20
)

// Delivered is an acknowledged message of a queue that keeps them.
type Delivered struct {
	message.Message
	x *Exchange
}

// Open returns the message's body.
func (d *Delivered) Open() (io.ReadSeekCloser, error) { return d.x.openBody(&d.Message) }

// AwaitingKeep returns the queues for which KeepDelivered has something.
func (x *Exchange) AwaitingKeep() []string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.broker.AwaitingKeep()
}

// KeepDelivered gives keep the oldest of a queue's acknowledged messages, lets go of them if it
// succeeds, and says whether more were waiting. After a crash it may give the same ones again.
// One goroutine calls it.
func (x *Exchange) KeepDelivered(ctx context.Context, queue string, keep func([]Delivered) error) (more bool, err error) {
	seqs, messages, more, err := x.readDelivered(queue)
	if err == nil {
		err = keep(messages)
	}
	if err != nil {
		return false, err
	}
	return more, x.commit(ctx, func() { x.broker.Purge(broker.DeliveredPrefix+queue, seqs) })
}

func (x *Exchange) readDelivered(queue string) (seqs []uint64, messages []Delivered, more bool, err error) {
	x.reading.RLock()
	defer x.reading.RUnlock()
	var places []broker.Placed
	var size int
	x.lock()
	for at := range x.broker.Delivered(queue) {
		if more = len(places) == deliveredAtOnce || size >= deliveredBytes; more {
			break
		}
		places, size = append(places, at), size+int(at.Size)
	}
	x.unlock()

	reader := x.newReader()
	defer reader.close()
	for _, at := range places {
		d := Delivered{x: x}
		err := reader.read(at.Seq, at.Location, &d.Message)
		if err == nil && d.Blob != nil {
			var body io.Closer
			if body, err = d.Open(); err == nil {
				err = body.Close()
			}
		}
		switch {
		case err == nil:
			messages = append(messages, d)
		case fault.CodeOf(err) == fault.Damaged:
			x.Log.Error("a delivered message is damaged, and cannot be kept", "id", d.ID, "queue", queue, "error", err)
		case !errors.Is(err, errFreed):
			return nil, nil, false, err
		}
		seqs = append(seqs, at.Seq)
	}
	return seqs, messages, more, nil
}
