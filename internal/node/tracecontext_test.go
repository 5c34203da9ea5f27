package node_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc/metadata"

	"dxp/internal/nettest"
	"dxp/internal/nodetest"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

func TestTraceContextIsCarriedThrough(t *testing.T) {
	traced := message.TraceContext{Parent: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", State: "vendor=1"}
	called := make(chan http.Header, 1)
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		called <- r.Header
		_, _ = io.WriteString(w, "{}")
	}))
	defer target.Close()
	hub := nodetest.Start(t, fmt.Sprintf(`
gateways: {east: {}}
queues: {out: {}, inbox: {home: east}}
apps: {shop: {send: [out, inbox, type/quote], receive: inbox, gateways: east}, erp: {receive: type/quote}}
publications: {hook: {from: out, to: %[1]s}}
adapters: {quotes: {app: erp, from: type/quote, http: {url: %[1]s}}}`, target.URL))
	shop := hub.StartGateway(t, "east", hub, nettest.Link{}).Profile(t, "shop")

	call := func(line, body string, given message.TraceContext, headers ...string) http.Header {
		t.Helper()
		method, path, _ := strings.Cut(line, " ")
		request, _ := http.NewRequestWithContext(t.Context(), method, shop.URLs[0]+path, strings.NewReader(body))
		request.SetBasicAuth(shop.Name, shop.Secret)
		given.Write(request.Header.Set)
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			request.Header.Set(name, value)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		if answer, _ := io.ReadAll(response.Body); response.StatusCode/100 != 2 {
			t.Fatalf("%s: %s", line, answer)
		}
		return response.Header
	}
	want := func(where string, header http.Header, context message.TraceContext) {
		t.Helper()
		if got := (message.TraceContext{Parent: header.Get("traceparent"), State: header.Get("tracestate")}); got != context {
			t.Errorf("%s has %+v, want %+v", where, got, context)
		}
	}
	soap := func(body string, given message.TraceContext) http.Header {
		return call("POST /soap", `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>`+body+`</s:Body></s:Envelope>`, given, "Content-Type: text/xml")
	}
	var none message.TraceContext

	want("the response", call("POST /v1/send/queue/out", "x", traced), traced)
	want("the webhook", <-called, traced)
	want("the response to a malformed one", call("POST /v1/send/queue/out", "x", message.TraceContext{Parent: "00-x", State: "a=b"}), none)
	want("the webhook of a malformed one", <-called, none)

	want("the SOAP response", soap(`<Send xmlns="urn:dxp:soap:1"><destination>out</destination><message><text>x</text></message></Send>`, traced), traced)
	want("the webhook of SOAP", <-called, traced)

	upload := call("POST /v1/uploads/queue/out?file=a", "", traced, "Tus-Resumable: 1.0.0", "Upload-Length: 1").Get("Location")
	call("PATCH "+upload, "x", none, "Tus-Resumable: 1.0.0", "Upload-Offset: 0", "Content-Type: application/offset+octet-stream")
	want("the webhook of an upload", <-called, traced)

	ctx := metadata.AppendToOutgoingContext(t.Context(), "traceparent", traced.Parent, "tracestate", traced.State)
	if _, err := pb.NewExchangeClient(nodetest.Dial(t, shop).Conn()).Send(ctx, &pb.SendRequest{Destination: "out", Messages: []*pb.Message{{}}}); err != nil {
		t.Fatal(err)
	}
	want("the webhook of gRPC", <-called, traced)

	call("POST /v1/send/type/quote?reply_to=queue/inbox", "{}", traced)
	want("the adapter's call", <-called, traced)
	want("the reply", call("POST /v1/receive/queue/inbox?wait=30s", "", none), traced)

	call("POST /v1/send/queue/inbox", "x", traced)
	want("a delivery by SOAP", soap(`<Receive xmlns="urn:dxp:soap:1"><source>inbox</source><waitSeconds>30</waitSeconds></Receive>`, none), traced)
}
