package alert_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"dxp/internal/alert"
	"dxp/internal/expect"
	"dxp/internal/node"
	"dxp/internal/nodetest"
)

var must = expect.NoError

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q lacks %q", text, part)
		}
	}
}

var refused = expect.Refusal

// clock runs as the system's does, and can be put forward.
type clock struct{ ahead atomic.Int64 }

func (c *clock) set(options *node.Options) {
	options.Now = func() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }
}

// posted is a request that a hook has taken.
type posted struct {
	*http.Request
	body []byte
}

// hook is the receiver of a webhook.
type hook struct {
	URL     string
	posts   chan posted
	refusal atomic.Pointer[http.HandlerFunc]
}

func newHook(t *testing.T) *hook {
	h := &hook{posts: make(chan posted, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if refuse := h.refusal.Load(); refuse != nil {
			(*refuse)(w, r)
		} else {
			h.posts <- posted{r, body}
			_, _ = io.WriteString(w, `{"errcode":0,"errmsg":"ok"}`)
		}
	}))
	t.Cleanup(server.Close)
	h.URL = server.URL
	return h
}

func (h *hook) refuse(with http.HandlerFunc) { h.refusal.Store(&with) }

// rig is a hub with a test clock, and a channel that posts JSON to a hook at once.
type rig struct {
	*testing.T
	clock
	*hook
	hub    *nodetest.Node
	active func() *node.Node
}

// settings is given the entries of alerts. The disk of the test's machine may be low.
func (r *rig) settings(alerts string) string {
	return "\nalerts: {disk-low: {enabled: false}, " + alerts + "}\nchannels: {ops: {to: " + r.URL + ", gather: 0s}}"
}

func start(t *testing.T, yaml, alerts string) *rig {
	t.Parallel()
	r := &rig{T: t, hook: newHook(t)}
	r.hub = nodetest.Start(t, yaml+r.settings(alerts), r.set)
	r.active = func() *node.Node { return r.hub.Node }
	return r
}

// pass looks, and puts the clock forward.
func (r *rig) pass(length time.Duration) {
	r.active().Alerts.Check(r.Context())
	r.ahead.Add(int64(length))
}

func (r *rig) list(q alert.Query) alert.Listing {
	r.Helper()
	n := r.active()
	n.Alerts.Check(r.Context())
	listing, err := n.Alerts.List(n.Exchange.System(), q)
	must(r.T, err)
	return listing
}

// await waits until the open alerts are just these, each as "NAME STATE", and the channel is up to date.
func (r *rig) await(want ...string) []alert.Alert {
	r.Helper()
	var open []alert.Alert
	var got []string
	defer func() {
		if r.Failed() {
			r.Logf("open: %q", got)
		}
	}()
	nodetest.Await(r, strings.Join(want, ", "), func() bool {
		listing := r.list(alert.Query{All: true})
		open, got = slices.DeleteFunc(listing.Alerts, func(a alert.Alert) bool { return a.State == alert.Resolved }), nil
		for _, a := range open {
			got = append(got, a.Name+" "+string(a.State))
		}
		return slices.Equal(got, want) && (listing.Channels[0].Waiting == 0 || r.refusal.Load() != nil)
	})
	return open
}

// wantNews takes all that the hook has been told since the last call, as "NAME STATE".
func (r *rig) wantNews(want ...string) {
	r.Helper()
	var got []string
	for len(r.posts) > 0 {
		var notice struct {
			Groups []struct{ Alerts []alert.Alert }
		}
		must(r.T, json.Unmarshal((<-r.posts).body, &notice))
		for _, g := range notice.Groups {
			for _, a := range g.Alerts {
				got = append(got, a.Name+" "+string(a.State))
			}
		}
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		r.Fatalf("the hook was told %q, want %q", got, want)
	}
}
