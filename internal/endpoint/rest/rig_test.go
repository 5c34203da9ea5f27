package rest_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"dxp/client"
	"dxp/internal/nodetest"
)

const configuration = `
queues: {orders: {backoff: 1ms}, other: {}, 订单: {}}
topics: {news: {}}
types: {price: {schema: '{"type": "object", "required": ["item"]}'}}
apps:
  erp: {send: ["queue/*", topic/news, type/price]}
  stock: {receive: ["queue/*", topic/news, type/price]}
  shop: {receive: [type/price]}
`

// caller is an account of a real node.
type caller struct {
	t       *testing.T
	ctx     context.Context
	web     *http.Client
	profile client.Profile
}

type rig struct {
	*nodetest.Node
	admin, erp, stock, shop caller
}

func start(t *testing.T) rig {
	t.Parallel()
	n := nodetest.Start(t, configuration)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	web := &http.Client{Transport: &http.Transport{}}
	as := func(app string) caller { return caller{t, ctx, web, n.Profile(t, app)} }
	return rig{n, caller{t, ctx, web, n.Admin}, as("erp"), as("stock"), as("shop")}
}

// request makes one from a line like "POST /v1/ack", and headers like "Name: value".
func (c caller) request(line string, body io.Reader, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	r, err := http.NewRequestWithContext(c.ctx, method, c.profile.URLs[0]+path, body)
	must(c.t, err)
	r.SetBasicAuth(c.profile.Name, c.profile.Secret)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	return r
}

func (c caller) do(line, body string, headers ...string) reply {
	c.t.Helper()
	return c.send(c.request(line, strings.NewReader(body), headers...))
}

func (c caller) send(r *http.Request) reply {
	c.t.Helper()
	response, err := c.web.Do(r)
	must(c.t, err)
	answer := c.read(response)
	if r.Method != http.MethodHead {
		c.conforms(r, answer)
	}
	return answer
}

func (c caller) read(response *http.Response) reply {
	c.t.Helper()
	body, err := io.ReadAll(response.Body)
	must(c.t, err)
	must(c.t, response.Body.Close())
	return reply{c.t, response.StatusCode, response.Header, string(body)}
}

// raw starts a request by hand, so that its body can be unlike its header.
func (c caller) raw(line, rest string) *net.TCPConn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(c.profile.URLs[0], "http://"))
	must(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	must(c.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: node\r\nAuthorization: %s\r\n%s", line, c.request(line, nil).Header.Get("Authorization"), rest)
	must(c.t, err)
	return conn.(*net.TCPConn)
}

func (c caller) readFrom(conn net.Conn) reply {
	c.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(c.t, err)
	return c.read(response)
}

func (c caller) settle(outcome string, receipts ...string) reply {
	c.t.Helper()
	body, err := json.Marshal(map[string]any{"receipts": receipts, "reason": "no such item"})
	must(c.t, err)
	return c.do("POST /v1/"+outcome, string(body))
}

// until repeats a call until a field of its answer is as wanted.
func (c caller) until(line, path, want string) {
	c.t.Helper()
	for tick := time.Tick(5 * time.Millisecond); c.do(line, "").get(path) != want; {
		<-tick
	}
}

type reply struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

func (r reply) ok() reply {
	r.t.Helper()
	if r.status >= 300 {
		r.t.Fatalf("got %d %s", r.status, r.body)
	}
	return r
}

func (r reply) refused(status int, code, detail string) reply {
	r.t.Helper()
	if r.status != status || r.header.Get("Content-Type") != "application/problem+json" || r.get("code") != code || !strings.Contains(r.get("detail"), detail) {
		r.t.Errorf("got %d %.300s, want %d %s with %q", r.status, r.body, status, code, detail)
	}
	return r
}

// get follows a path like "messages.0.body". A last # is a list's length.
func (r reply) get(path string) string {
	r.t.Helper()
	var value any
	decoder := json.NewDecoder(bytes.NewReader([]byte(r.body)))
	decoder.UseNumber()
	must(r.t, decoder.Decode(&value))
	for step := range strings.SplitSeq(path, ".") {
		list, _ := value.([]any)
		object, _ := value.(map[string]any)
		if i, err := strconv.Atoi(step); err == nil && i < len(list) {
			value = list[i]
		} else if value = object[step]; step == "#" {
			value = len(list)
		}
	}
	return fmt.Sprint(value)
}

// has checks fields, each written as path=value.
func (r reply) has(fields ...string) reply {
	r.t.Helper()
	for _, field := range fields {
		if path, want, _ := strings.Cut(field, "="); r.get(path) != want {
			r.t.Fatalf("want %s in %d %.1000s", field, r.status, r.body)
		}
	}
	return r
}

func (r reply) is(body string) {
	r.t.Helper()
	if r.ok().body != body {
		r.t.Errorf("got %d bytes %.100q, want %d bytes %.100q", len(r.body), r.body, len(body), body)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
