package rest_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"dxp/internal/endpoint/rest"
	"dxp/internal/overview"
	"dxp/message"
)

const (
	sendOrder   = "POST /v1/send/queue/orders"
	takeOrders  = "POST /v1/receive/queue/orders"
	showOrders  = "GET /v1/browse/queue/orders"
	firstOfThem = "messages.0."
)

var large = strings.Repeat("0123456789\xff", message.MaxInline/10)

func TestSendCarriesBodyHeaderAndProperties(t *testing.T) {
	r := start(t)
	query := "?priority=0&ttl=1h&group=g&property=region%3Deast&properties=" + url.QueryEscape(`{"n": 9007199254740993, "f": 1.5}`)
	id := r.erp.do("POST /v1/send/queue/订单"+query, "<a>é</a>", "Content-Type: text/xml", "Dxp-Correlation-Id: c", "Dxp-Property: by=a=b").ok().get("id")
	r.erp.do("POST /v1/send/queue/订单", "\xff\x00").ok()
	r.erp.do("POST /v1/send/queue/订单?kind=map", "\uFEFF{\"item\": [7]}\r\n").ok()
	r.erp.do("POST /v1/send/queue/订单", "").ok()
	r.Restart(t)
	r.erp.web.CloseIdleConnections()
	r.stock.do("GET /v1/browse/queue/订单", "").has("messages.0.body_base64=/wA=", "messages.0.kind=bytes", "messages.1.body.item.0=7", "messages.2.body=")
	r.stock.do("POST /v1/receive/queue/订单?selector="+url.QueryEscape("n > 5 AND region = 'east'"), "").has(
		"messages.0.id="+id, "messages.0.sender=erp", "messages.0.body=<a>é</a>", "messages.0.kind=text", "messages.0.priority=0", "messages.0.group=g",
		"messages.0.content_type=text/xml", "messages.0.correlation_id=c", "messages.0.properties.by=a=b", "messages.0.properties.n=9007199254740993")
}

func TestIdempotencyKeyStoresOnce(t *testing.T) {
	r := start(t)
	for i, body := range []string{"small", large} {
		id := r.erp.do(sendOrder, body, fmt.Sprintf("Idempotency-Key: k%d", i)).ok().get("id")
		r.erp.do(sendOrder, body, fmt.Sprintf(`Idempotency-Key: "k%d"`, i)).has("id="+id, "repeat=true")
	}
	for _, line := range []string{"POST /v1/batch", "POST /v1/transaction"} {
		const two = `{"destination": "orders", "messages": [{"body": "a"}, {"body": "b"}]}`
		id := r.erp.do(line, two, "Idempotency-Key: "+line).ok().get("results.1.id")
		r.erp.do(line, two, "Idempotency-Key: "+line).has("results.1.id="+id, "results.1.repeat=true")
	}
	r.stock.do(showOrders, "").has("messages.#=6")
}

func TestLargeBodiesAreStreamedBothWays(t *testing.T) {
	r := start(t)
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(large)))
	line := sendOrder + "?file=day/1.bin&sha256=" + sum
	for _, body := range []io.Reader{strings.NewReader(large), io.MultiReader(strings.NewReader(large))} { // the second is chunked
		r.erp.send(r.erp.request(line, body)).ok()
		r.stock.do("GET "+r.stock.do(showOrders, "").get(firstOfThem+"body_url"), "").is(large)
		got := r.stock.do(takeOrders, "").has("messages.0.file.name=day/1.bin", "messages.0.file.sha256="+sum, fmt.Sprint("messages.0.size=", len(large)))
		download := "GET " + got.get(firstOfThem+"body_url")
		r.stock.do(download, "").is(large)
		r.stock.do(download, "", "Range: bytes=100-").is(large[100:])
		r.stock.do(download, "", "Range: bytes=99999999-").refused(416, "invalid", "range")
		r.erp.do(download, "").refused(404, "not-found", "receipt")
		r.stock.settle("ack", got.get(firstOfThem+"receipt")).ok()
	}
	r.erp.do(line, large+"x").refused(422, "damaged", "SHA-256")
	r.erp.send(r.erp.request(sendOrder, io.MultiReader(strings.NewReader("short")))).ok()
	r.stock.do(showOrders, "").has("messages.#=1", "messages.0.body=short")
}

func TestBodyThatBreaksOffStoresNothing(t *testing.T) {
	r := start(t)
	for _, part := range []string{"small", large} {
		for _, rest := range []string{
			fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(part)+1, part),
			fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", len(part), part),
		} {
			conn := r.erp.raw(sendOrder, rest)
			must(t, conn.CloseWrite())
			r.erp.readFrom(conn).refused(400, "invalid", "broke off")
		}
	}
	r.stock.do(showOrders, "").has("messages.#=0")
}

func TestLimitsAreRefusedBeforeTheBodyComes(t *testing.T) {
	r := start(t)
	for _, line := range []string{sendOrder, "POST /v1/batch", "POST /v1/ack", "POST /v1/request/price", "POST /v1/config"} {
		r.admin.readFrom(r.admin.raw(line, "Content-Length: 1000000000\r\n\r\n")).refused(413, "too-large", "limit")
	}
	r.erp.do("POST /v1/batch", `{"messages": [`+strings.Repeat("{},", 10_000)+"{}]}").refused(413, "too-large", "10000 messages")
}

// impatient returns a caller of a second server on the same node, with a short stall time.
func (r rig) impatient(c caller) caller {
	mux := http.NewServeMux()
	(&rest.Server{Parts: overview.Parts{Exchange: r.Exchange}, Stall: 2 * time.Second}).Mount(mux)
	server := httptest.NewServer(mux)
	c.t.Cleanup(server.Close)
	c.profile.URLs = []string{server.URL}
	return c
}

func TestStalledSenderIsCutOff(t *testing.T) {
	r := start(t)
	erp := r.impatient(r.erp)
	erp.readFrom(erp.raw(sendOrder, "Content-Length: 10\r\n\r\nhalf")).refused(408, "invalid", "no more of the body")
	r.stock.do(showOrders, "").has("messages.#=0")
}

func TestBatchRefusesOneAndTransactionAll(t *testing.T) {
	r := start(t)
	const mixed = `{"destination": "queue/orders", "messages": [
		{"body": {"item": 7}, "properties": {"n": 1}}, {"destination": "queue/none", "body": "lost"}, {"body_base64": "/w==", "delay": "0s"}]}`
	r.erp.do("POST /v1/transaction", mixed).refused(404, "not-found", "queue/none")
	r.stock.do(showOrders, "").has("messages.#=0")
	r.erp.do("POST /v1/batch", mixed).has("refused=1", "results.1.error.code=not-found")
	r.erp.do("POST /v1/transaction", strings.Replace(mixed, "none", "other", 1)).has("refused=0", "results.#=3")
	r.stock.do(showOrders, "").has("messages.#=4", `messages.0.body={"item": 7}`, "messages.0.content_type=application/json", "messages.1.body_base64=/w==")
}

func TestBadInputGetsAProblem(t *testing.T) {
	r := start(t)
	item := func(fields string) string { return `{"destination": "orders", "messages": [{` + fields + `}]}` }
	for _, c := range []struct{ line, body, detail string }{
		{"POST /v1/batch", "", "empty"},
		{"POST /v1/batch", `{"messages": [`, "not one JSON value"},
		{"POST /v1/batch", "[]", "array"},
		{"POST /v1/batch", "{}", "no messages"},
		{"POST /v1/batch", item("") + "{}", "after top-level value"},
		{"POST /v1/batch", item(`"bdy": "x"`), "bdy"},
		{"POST /v1/batch", item("\"body\": \"\xff\""), "UTF-8"},
		{"POST /v1/batch", item(`"body": "x", "body_base64": "eA=="`), "not both"},
		{"POST /v1/batch", item(`"body_base64": "!"`), "base64"},
		{"POST /v1/batch", item(`"priority": "high"`), "priority"},
		{"POST /v1/batch", item(`"ttl": "soon"`), "duration"},
		{"POST /v1/batch", item(`"properties": {"n": 99999999999999999999}`), "64 bits"},
		{"POST /v1/batch", `{"messages": [{}]}`, "no destination"},
		{"POST /v1/send/pipe/orders", "", "not a destination"},
		{sendOrder + "?priority=10", "", "priority"},
		{sendOrder + "?ttl=1&ttl=2", "", "once"},
		{sendOrder + "?kind=text", "\xff", "UTF-8"},
		{sendOrder + "?kind=movie", "", "kind"},
		{sendOrder + "?kind=map", "[]", "a map"},
		{sendOrder + "?file=../x", "", "relative path"},
		{sendOrder + "?property=x", "", "NAME=VALUE"},
		{sendOrder + "?a=%zz", "", "URL-encoded"},
		{"POST /v1/send/type/price", "{}", "item"},
		{takeOrders + "?wait=5", "", "like 500ms"},
		{takeOrders + "?wait=1h", "", "5m"},
		{takeOrders + "?max=1001", "", "1000"},
		{takeOrders + "?selector=%3D", "", "selector"},
		{"POST /v1/receive/topic/news", "", "subscription"},
		{"POST /v1/ack", "{}", "receipts"},
		{"POST /v1/queues/orders/purge", "selector=x", "no body"},
		{"POST /v1/dead/drop", "", "all=true"},
		{"POST /v1/config", "queus: {}", "queues"},
	} {
		r.admin.do(c.line, c.body).refused(400, "invalid", c.detail)
	}
	r.erp.do("POST /v1/send/queue/order", "").refused(404, "not-found", "did you mean orders")
	r.stock.do(sendOrder, "").refused(403, "forbidden", "send list")
	r.erp.do(sendOrder, "x", "Content-Encoding: gzip").refused(415, "invalid", "Content-Encoding")
	r.erp.do("GET /v1/nothing", "").refused(404, "not-found", "openapi.json")
	if got := r.erp.do("GET /v1/batch", "").refused(405, "invalid", "POST"); got.header.Get("Allow") != "POST" {
		t.Errorf("Allow is %q", got.header.Get("Allow"))
	}
	r.stock.do(showOrders, "").has("messages.#=0")
}
