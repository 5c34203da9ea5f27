package adapter_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"dxp/internal/adapter"
	"dxp/internal/exchange"
	"dxp/internal/expect"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/message"
)

const accounts = `
queues: {in: {}, out: {}, small: {max_messages: 1, full_wait: 10ms}}
apps:
  shop: {send: [type/ask]}
  stock: {receive: [type/ask, in], send: [out, small]}
`

// rig is a node in which the app stock is stood in for.
type rig struct {
	*nodetest.Node
	t   *testing.T
	ctx context.Context
}

func start(t *testing.T, yaml string, adjust ...func(*node.Options)) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return &rig{nodetest.Start(t, accounts+yaml, adjust...), t, ctx}
}

// adapterWith returns the configuration of one adapter, with a setting on each line.
func adapterWith(from string, settings ...string) string {
	return "adapters:\n  a:\n    app: stock\n    from: " + from + "\n    " + strings.Join(settings, "\n    ") + "\n"
}

func serve(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, body string)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		handle(w, r, string(body))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

var must = expect.NoError

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %.2000v\nwant %.2000v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q lacks %q", text, part)
		}
	}
}

// call returns the reply to a synchronous request, or else its error.
func (r *rig) call(body string) string {
	r.t.Helper()
	m := &message.Message{Body: []byte(body), Properties: map[string]any{"lang": "de"}}
	answer, err := r.Exchange.As("shop").Call(r.ctx, "type/ask", m, exchange.CallOptions{})
	if err != nil {
		return "error: " + err.Error()
	}
	equal(r.t, answer.Replies[0].Sender, "stock")
	return string(answer.Replies[0].Body)
}

func (r *rig) send(bodies ...string) {
	r.t.Helper()
	for _, body := range bodies {
		_, err := r.Exchange.System().Send(r.ctx, "in", &message.Message{Body: []byte(body)})
		must(r.t, err)
	}
}

func (r *rig) take(queue string, count int) []string {
	r.t.Helper()
	return r.takeAs(r.Exchange.System(), queue, count)
}

func (r *rig) takeAs(s *exchange.Session, from string, count int) (bodies []string) {
	r.t.Helper()
	c, err := s.Consume(from)
	must(r.t, err)
	defer c.Close()
	for c.Grant(count); len(bodies) < count; {
		deliveries, err := c.Next(r.ctx)
		if err != nil {
			r.t.Fatalf("%v after %d messages: %+v", err, len(bodies), r.Adapters.Status())
		}
		for _, d := range deliveries {
			bodies = append(bodies, string(d.Message.Body))
			c.Ack(d.Tag)
		}
	}
	must(r.t, c.Flush(r.ctx))
	return bodies
}

func (r *rig) eventually(holds func() bool) {
	r.t.Helper()
	for !holds() {
		select {
		case <-time.After(2 * time.Millisecond):
		case <-r.ctx.Done():
			r.t.Fatalf("waited in vain: %+v", r.Adapters.Status())
		}
	}
}

func (r *rig) status(wanted func(adapter.Status) bool) (s adapter.Status) {
	r.t.Helper()
	r.eventually(func() bool {
		all := r.Adapters.Status()
		if len(all) > 0 {
			s = all[0]
		}
		return len(all) > 0 && wanted(s)
	})
	return s
}

func (r *rig) waitingFor(text string) {
	r.t.Helper()
	r.status(func(s adapter.Status) bool { return s.State == adapter.Waiting && strings.Contains(s.Error, text) })
}

func (r *rig) deadLetters() []exchange.DeadLetter {
	r.t.Helper()
	letters, err := r.Exchange.System().DeadLetters(r.ctx, exchange.DeadFilter{})
	must(r.t, err)
	return letters
}

// reason waits for the one dead letter.
func (r *rig) reason() string {
	r.t.Helper()
	r.eventually(func() bool { return len(r.deadLetters()) == 1 })
	return r.deadLetters()[0].Reason
}

func (r *rig) retryDead() {
	r.t.Helper()
	count, err := r.Exchange.System().RetryDead(exchange.DeadFilter{})
	must(r.t, err)
	equal(r.t, count, 1)
}

// apply replaces the configuration.
func (r *rig) apply(yaml string) error {
	source := *r.Options.Apply
	source.Text = []byte(accounts + yaml)
	_, err := r.Exchange.System().Apply(r.ctx, source, exchange.ApplyOptions{Prune: true})
	return err
}
