package rest_test

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"dxp/internal/nodetest"
)

// FuzzCalls covers parameters, JSON messages, receipts, ranges and the headers of tus.
func FuzzCalls(f *testing.F) {
	routes := []string{
		"POST /v1/send/queue/orders", "POST /v1/batch", "POST /v1/transaction", "POST /v1/ack", "GET /v1/browse/queue/orders",
		"POST /v1/uploads/queue/orders", "GET /v1/dead", "GET /v1/files", "GET /v1/trace/search",
	}
	batch := `{"destination": "orders", "messages": [{"body": {"a": [1, 2.5]}, "kind": "map", "properties": {"n": 1}, "ttl": "1s"}, {"body_base64": "eA=="}]}`
	f.Add(uint8(0), `priority=9&property=a=b&properties={"n":1}&kind=stream&ttl=1h&feedback=all&timestamp=2026-03-01T08:00:00Z`, "", "[1]")
	f.Add(uint8(1), "", "", batch)
	f.Add(uint8(2), "", "", batch)
	f.Add(uint8(3), "", "", `{"receipts": ["A.1"]}`)
	f.Add(uint8(4), "max=2&selector=n>0", "", "")
	f.Add(uint8(5), "file=a", "sha1 EfatjsUqKYSrqv18O1FlA3hcIHI=", "x")
	f.Add(uint8(7), "since=2026-03-01T08:00:00Z&id=0000000000000001-1&limit=5", "", "")
	admin := nodetest.Start(f, configuration).Admin
	f.Fuzz(func(t *testing.T, route uint8, query, checksum, body string) {
		method, path, _ := strings.Cut(routes[int(route)%len(routes)], " ")
		request, err := http.NewRequestWithContext(t.Context(), method, admin.URLs[0]+path+"?"+query, strings.NewReader(body))
		if err != nil {
			return
		}
		request.SetBasicAuth(admin.Name, admin.Secret)
		if strings.Contains(path, "uploads") {
			for name, value := range map[string]string{
				"Tus-Resumable": "1.0.0", "Upload-Length": strconv.Itoa(len(body)), "Content-Type": "application/offset+octet-stream",
				"Upload-Checksum": strings.Trim(strconv.QuoteToASCII(checksum), `"`),
			} {
				request.Header.Set(name, value)
			}
		}
		response, err := http.DefaultClient.Do(request)
		must(t, err) // a handler that panics drops its connection
		answer, err := io.ReadAll(response.Body)
		if must(t, errors.Join(err, response.Body.Close())); response.StatusCode == http.StatusInternalServerError {
			t.Errorf("%s", answer)
		}
	})
}
