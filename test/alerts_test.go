package test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAlertsFromTheCommandLine(t *testing.T) {
	t.Parallel()
	posts := make(chan string, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts <- string(body)
	}))
	defer hook.Close()
	h := startHub(t, fmt.Sprintf(`
queues: {orders: {}}
alerts: {disk-low: {enabled: false}, few: {kind: backlog, for: orders, age: 1ms, after: 0s}}
channels: {chat: {type: slack, to: %s, gather: 0s}}`, hook.URL))
	equal(t, h.dxp("alerts", "--json").ok(), "[]\n")
	h.dxp("alerts", "test", "chat").ok()
	contains(t, <-posts, "Nothing is wrong")
	h.dxp("send", "orders", "one").ok()
	contains(t, <-posts, "#1 Warning: Queue orders holds 1 message")

	contains(t, h.dxp("alerts").ok(), "SEVERITY", "firing", "backlog/orders")
	equal(t, h.dxp("alerts", "ack", "1", "--note", "soon").ok(), "1\n")
	contains(t, h.dxp("alerts", "--json", "--all", "--language", "zh", "backlog").ok(), `"state":"acknowledged"`, `"acknowledged_by":"admin"`, "积压")
	silence := strings.TrimSpace(h.dxp("alerts", "silence", "1", "--for", "2d").ok())
	contains(t, h.dxp("alerts", "silences").ok(), "backlog/orders")
	h.dxp("alerts", "unsilence", silence).ok()
	equal(t, h.dxp("alerts", "silences", "--json").ok(), "[]\n")
	contains(t, h.dxp("alerts", "channels", "--json").ok(), `"name":"chat"`, `"sent":1`)
	h.dxp("alerts", "silence", "orders").fails("can match no alert")
}

func TestLogsAsJSON(t *testing.T) {
	t.Parallel()
	h := startHub(t, "queues: {obs: {}}")
	h.write("out/a.csv", "1")
	events := func(log string) (all string) {
		for _, line := range lines(log) {
			event := decode[struct{ Time, Level, Msg string }](t, line)
			all += event.Level + " " + event.Msg + "\n"
		}
		return all
	}
	ship := []string{"agent", h.path("out"), "--to", "obs", "--once", "--settle", "1ms", "--state", h.path("state"), "--log-format", "json"}
	_, log := h.dxp(ship...).exits(0)
	contains(t, events(log), "INFO ")
	_, log = h.dxp(append(ship, "--log-level", "error")...).exits(0)
	equal(t, log, "")
	_, log = h.dxp("serve", "--listen", "127.0.0.1:0").env("DXP_LOG_FORMAT=json").exits(1) // its folder is in use
	contains(t, events(log), "ERROR stopped")
	_, log = h.dxp("serve", "--log-level", "loud").exits(2)
	contains(t, log, "info, debug, warn, error")
}
