package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"dxp/client"
	"dxp/message"
)

func traceCostScenario(s scale) scenario {
	messages := s.of(1_000_000)
	untraced := func(r *round) (queue, error) { return openSDKWith(r, "--no-trace") }
	return scenario{
		name:       "trace-cost",
		job:        fmt.Sprintf("The job of `messages`, with %s of them", count(messages)),
		contenders: []contender{{"dxp", throughput(openSDK, messages)}, {"dxp, `--no-trace`", throughput(untraced, messages)}},
	}
}

func traceQueriesScenario(s scale) scenario {
	messages := max(s.of(10_000_000), 200)
	return scenario{
		name: "trace-queries",
		job: fmt.Sprintf("%s small messages, a tenth of them files, go to two queues in turn, so that no two share an event, and are consumed. "+
			"Each query of the trace is put five times, and the slowest counts", count(messages)),
		contenders: []contender{{"dxp", func(r *round) ([]figure, error) { return timeTrace(r, messages) }}},
	}
}

func timeTrace(r *round, messages int) (figures []figure, err error) {
	h, err := r.startHub("queues: {q0: {}, q1: {}}\napps: {bench: {send: [q*], receive: [q*]}}")
	if err != nil {
		return nil, err
	}
	middle, err := h.passOneByOne(messages - messages%2)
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
			if err := h.askTrace(q[1]); err != nil {
				return nil, err
			}
			slowest = max(slowest, time.Since(start))
		}
		figures = append(figures, figure{name: "by " + q[0] + ", ms", value: slowest.Seconds() * 1000})
	}
	return figures, nil
}

// passOneByOne returns the id of the message in the middle.
func (h *hub) passOneByOne(messages int) (middle message.ID, err error) {
	c, err := h.connect()
	if err != nil {
		return middle, err
	}
	all, ctx := errgroup.WithContext(h.round.ctx)
	for _, queue := range []string{"q0", "q1"} {
		all.Go(func() error {
			receiver, err := c.Receive(ctx, queue, client.ReceiveOptions{Prefetch: window})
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
		return pipeline(&workload{bodies: make([][]byte, messages)}, window, func([]byte) (*client.Receipt, error) {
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
func (h *hub) askTrace(query string) error {
	request, err := http.NewRequestWithContext(h.round.ctx, http.MethodGet, h.Admin.URLs[0]+"/v1/"+query, nil)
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
