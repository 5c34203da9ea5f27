package rig

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// InAtomicBatches has a JetStream queue's sender commit half a window at a time, as a batch shares its sync.
func InAtomicBatches(open OpenQueue) OpenQueue {
	return func(r *Round) (Queue, error) {
		q, err := open(r)
		if err != nil {
			return nil, err
		}
		plain := q.(*JetStreamQueue)
		config := plain.stream.CachedInfo().Config
		config.AllowAtomicPublish = true
		_, err = plain.sender.UpdateStream(r.Ctx, config)
		return batchingQueue{plain}, err
	}
}

type batchingQueue struct{ *JetStreamQueue }

func (q batchingQueue) Send(ctx context.Context, w *Workload, inFlight int) error {
	conn := q.sender.Conn()
	answers, err := conn.SubscribeSync(nats.NewInbox())
	if err != nil {
		return err
	}
	confirm := func() error {
		answer, err := answers.NextMsgWithContext(ctx)
		if err == nil && !bytes.Contains(answer.Data, []byte(`"count"`)) {
			err = fmt.Errorf("JetStream refused a batch: %s", answer.Data)
		}
		return err
	}
	for i, batch := range slices.Collect(slices.Chunk(w.Bodies, max(1, inFlight/2))) {
		if err := publishBatch(conn, batch, answers.Subject); err != nil {
			return err
		}
		if i > 0 {
			if err := confirm(); err != nil {
				return err
			}
		}
	}
	return confirm()
}

func publishBatch(conn *nats.Conn, bodies [][]byte, answerTo string) error {
	id := nats.NewInbox()
	for i, body := range bodies {
		m := &nats.Msg{Subject: jetStreamSubject, Data: body, Header: nats.Header{server.JSBatchId: {id}, server.JSBatchSeq: {strconv.Itoa(i + 1)}}}
		if i == len(bodies)-1 {
			m.Header.Set(server.JSBatchCommit, "1")
			m.Reply = answerTo
		}
		if err := conn.PublishMsg(m); err != nil {
			return err
		}
	}
	return nil
}
