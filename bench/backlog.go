package main

import (
	"errors"
	"fmt"
	"time"

	"dxp/client"
)

// backlogBatch distinct bodies are sent over and over; they are far more than a compressor's window.
const backlogBatch = 100_000

func backlogScenario(s scale) scenario {
	messages := s.of(5_000_000)
	return scenario{
		name: "backlog",
		job: fmt.Sprintf("%s messages of 1 KiB pile up, and the hub is restarted after kill -9 and then after a clean stop. "+
			"A restart is timed until it delivers a message, with the page cache as it was left", count(messages)),
		contenders: []contender{{"dxp", func(r *round) ([]figure, error) { return backlog(r, messages) }}},
	}
}

func backlog(r *round, messages int) ([]figure, error) {
	h, err := r.startHub(queueConfig)
	if err != nil {
		return nil, err
	}
	sender, err := h.connect()
	if err != nil {
		return nil, err
	}
	w := newWorkload(r.random(), min(messages, backlogBatch))
	fill, _, err := r.timed(func() (err error) {
		for left := messages; left > 0 && err == nil; left -= len(w.bodies) {
			err = (&sdkQueue{sender: sender}).send(r.ctx, &workload{bodies: w.bodies[:min(left, len(w.bodies))]}, window)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	filled, err := memoryOf(h.ID())
	if err != nil {
		return nil, err
	}

	h.Kill()
	crash, afterCrash, err := h.restart(messages, w)
	if err != nil {
		return nil, err
	}
	stopping := time.Now()
	if err := h.Stop(); err != nil {
		return nil, err
	}
	stop := time.Since(stopping)
	clean, afterClean, err := h.restart(messages, w)
	return []figure{
		{name: "filled at, messages/s", value: float64(messages) / fill.Seconds()},
		{name: "RSS when full, MB", value: filled.now},
		{name: "peak RSS, restarts included, MB", value: max(filled.peak, afterCrash.peak, afterClean.peak)},
		{name: "restart after kill -9, s", value: crash.Seconds()},
		{name: "clean stop, s", value: stop.Seconds()},
		{name: "clean restart, s", value: clean.Seconds()},
	}, err
}

// restart times the hub from its start until it delivers the oldest message, and checks that none is lost.
func (h *hub) restart(messages int, w *workload) (time.Duration, memory, error) {
	ctx := h.round.ctx
	clear(w.seen)
	wall, _, err := h.round.timed(func() error {
		if err := h.serve(); err != nil {
			return err
		}
		receiver, err := h.admin.Receive(ctx, dxpQueue, client.ReceiveOptions{Prefetch: 1})
		if err != nil {
			return err
		}
		first, err := receiver.Next(ctx)
		if err != nil {
			return err
		}
		return errors.Join(w.receive(first.Body), receiver.Close(ctx))
	})
	if err != nil {
		return 0, memory{}, err
	}
	held, err := h.waiting(ctx)
	if err := errors.Join(err, expectCount("messages after a restart", held, messages)); err != nil {
		return 0, memory{}, err
	}
	used, err := memoryOf(h.ID())
	return wall, used, err
}
