package main

import (
	"errors"
	"fmt"
	"time"

	"dxp/bench/markdown"
	"dxp/bench/rig"
	"dxp/client"
)

// backlogBatch distinct bodies are sent over and over; they are far more than a compressor's window.
const backlogBatch = 100_000

func backlogScenario(s scale) scenario {
	messages := s.of(5_000_000)
	return scenario{
		name: "backlog",
		job: fmt.Sprintf("%s messages of 1 KiB pile up, and the hub is restarted after kill -9 and then after a clean stop. "+
			"A restart is timed until it delivers a message, with the page cache as it was left", markdown.Count(messages)),
		contenders: []contender{{"dxp", func(r *rig.Round) ([]figure, error) { return backlog(r, messages) }}},
	}
}

func backlog(r *rig.Round, messages int) ([]figure, error) {
	h, err := r.StartHub(rig.QueueConfig)
	if err != nil {
		return nil, err
	}
	sender, err := h.Connect()
	if err != nil {
		return nil, err
	}
	w := rig.NewWorkload(r.Random(), min(messages, backlogBatch))
	fill, _, err := r.Timed(func() (err error) {
		for left := messages; left > 0 && err == nil; left -= len(w.Bodies) {
			err = (&rig.SDKQueue{Sender: sender}).Send(r.Ctx, &rig.Workload{Bodies: w.Bodies[:min(left, len(w.Bodies))]}, rig.Window)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	filled, err := rig.MemoryOf(h.ID())
	if err != nil {
		return nil, err
	}

	h.Kill()
	crash, afterCrash, err := restart(h, messages, w)
	if err != nil {
		return nil, err
	}
	stopping := time.Now()
	if err := h.Stop(); err != nil {
		return nil, err
	}
	stop := time.Since(stopping)
	clean, afterClean, err := restart(h, messages, w)
	return []figure{
		{name: "filled at, messages/s", value: float64(messages) / fill.Seconds()},
		{name: "RSS when full, MB", value: filled.Now},
		{name: "peak RSS, restarts included, MB", value: max(filled.Peak, afterCrash.Peak, afterClean.Peak)},
		{name: "restart after kill -9, s", value: crash.Seconds()},
		{name: "clean stop, s", value: stop.Seconds()},
		{name: "clean restart, s", value: clean.Seconds()},
	}, err
}

// restart times the hub from its start until it delivers the oldest message, and checks that none is lost.
func restart(h *rig.Node, messages int, w *rig.Workload) (time.Duration, rig.Memory, error) {
	ctx := h.Round.Ctx
	clear(w.Seen)
	wall, _, err := h.Round.Timed(func() error {
		if err := h.Serve(); err != nil {
			return err
		}
		receiver, err := h.AdminClient.Receive(ctx, rig.WorkQueue, client.ReceiveOptions{Prefetch: 1})
		if err != nil {
			return err
		}
		first, err := receiver.Next(ctx)
		if err != nil {
			return err
		}
		return errors.Join(w.Receive(first.Body), receiver.Close(ctx))
	})
	if err != nil {
		return 0, rig.Memory{}, err
	}
	held, err := h.Waiting(ctx)
	if err := errors.Join(err, rig.ExpectCount("messages after a restart", held, messages)); err != nil {
		return 0, rig.Memory{}, err
	}
	used, err := rig.MemoryOf(h.ID())
	return wall, used, err
}
