package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"dxp/bench/markdown"
	"dxp/bench/rig"
	"dxp/client"
	"dxp/message"
)

func traceCostScenario(s scale) scenario {
	messages := s.of(1_000_000)
	untraced := func(r *rig.Round) (rig.Queue, error) { return rig.OpenSDKWith(r, "--no-trace") }
	return scenario{
		name:       "trace-cost",
		job:        fmt.Sprintf("The job of `messages`, with %s of them", markdown.Count(messages)),
		contenders: []contender{{"dxp", throughput(rig.OpenSDK, messages)}, {"dxp, `--no-trace`", throughput(untraced, messages)}},
	}
}

func traceQueriesScenario(s scale) scenario {
	messages := max(s.of(10_000_000), 200)
	return scenario{
		name: "trace-queries",
		job: fmt.Sprintf("%s small messages, a tenth of them files, go to two queues in turn, so that no two share an event, and are consumed. "+
			"Each query of the trace is put five times, and the slowest counts", markdown.Count(messages)),
		contenders: []contender{{"dxp", func(r *rig.Round) ([]figure, error) { return timeTrace(r, messages) }}},
	}
}

func timeTrace(r *rig.Round, messages int) (figures []figure, err error) {
	h, err := r.StartHub("queues: {q0: {}, q1: {}}\napps: {bench: {send: [q*], receive: [q*]}}")
	if err != nil {
		return nil, err
	}
	middle, err := passOneByOne(h, messages-messages%2)
	if err != nil {
		return nil, err
	}
	for _, q := range [][2]string{
		{"id", "trace?of=" + middle.String()}, {"file name", "trace?of=file-0.csv"}, {"app", "trace/search?app=bench"},
		{"queue and kind", "trace/search?queue=q1&kind=acknowledged"},
		{"time", "trace/search?until=" + time.UnixMicro(int64(middle.Seq)).UTC().Format(time.RFC3339Nano)},
	} {
		var slowest time.Duration
		for range 5 {
			start := time.Now()
			if err := askTrace(h, q[1]); err != nil {
				return nil, err
			}
			slowest = max(slowest, time.Since(start))
		}
		figures = append(figures, figure{name: "by " + q[0] + ", ms", value: slowest.Seconds() * 1000})
	}
	return figures, nil
}

// passOneByOne returns the id of the message in the middle.
func passOneByOne(h *rig.Node, messages int) (middle message.ID, err error) {
	c, err := h.Connect()
	if err != nil {
		return middle, err
	}
	all, ctx := errgroup.WithContext(h.Round.Ctx)
	for _, queue := range []string{"q0", "q1"} {
		all.Go(func() error {
			receiver, err := c.Receive(ctx, queue, client.ReceiveOptions{Prefetch: rig.Window})
			for i := 0; i < messages/2 && err == nil; i++ {
				var d *client.Delivery
				if d, err = receiver.Next(ctx); err == nil {
					d.Ack()
				}
			}
			if err != nil {
				return err
			}
			return receiver.Close(ctx)
		})
	}
	all.Go(func() error {
		sent, confirmed := 0, 0
		return rig.Pipeline(&rig.Workload{Bodies: make([][]byte, messages)}, rig.Window, func([]byte) (*client.Receipt, error) {
			m := &message.Message{Body: []byte("1")}
			if sent%10 == 0 {
				m.File = &message.File{Name: fmt.Sprintf("file-%d.csv", sent), Size: 1}
			}
			sent++
			return c.SendAsync(ctx, fmt.Sprint("q", sent%2), m)
		}, func(receipt *client.Receipt) error {
			id, err := receipt.Wait(ctx)
			if confirmed++; confirmed == messages/2 {
				middle = id
			}
			return err
		})
	})
	err = all.Wait()
	return middle, err
}

// askTrace fails unless a query finds something.
func askTrace(h *rig.Node, query string) error {
	request, err := http.NewRequestWithContext(h.Round.Ctx, http.MethodGet, h.Admin.URLs[0]+"/v1/"+query, nil)
	if err != nil {
		return err
	}
	request.SetBasicAuth(h.Admin.Name, h.Admin.Secret)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	var answer struct{ Timelines, Events []json.RawMessage }
	if err = errors.Join(json.NewDecoder(response.Body).Decode(&answer), response.Body.Close()); err == nil && len(answer.Timelines)+len(answer.Events) == 0 {
		err = fmt.Errorf("%s finds nothing: %s", query, response.Status)
	}
	return err
}
