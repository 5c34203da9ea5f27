package rest_test

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

const tusBytes = "Content-Type: application/offset+octet-stream"

var bulky = strings.Repeat("0123456789", 50_000)

func (c caller) tus(line, body string, headers ...string) reply {
	c.t.Helper()
	return c.do(line, body, append([]string{"Tus-Resumable: 1.0.0"}, headers...)...)
}

func (c caller) createUpload(query string, size int, body string, headers ...string) (location string) {
	c.t.Helper()
	return c.tus("POST /v1/uploads/queue/orders"+query, body, append(headers, fmt.Sprint("Upload-Length: ", size))...).ok().header.Get("Location")
}

func (c caller) patch(upload string, offset int, body string, headers ...string) reply {
	c.t.Helper()
	return c.tus("PATCH "+upload, body, append([]string{tusBytes, fmt.Sprint("Upload-Offset: ", offset)}, headers...)...)
}

func (r reply) at(offset int) reply {
	r.t.Helper()
	if got := r.ok().header.Get("Upload-Offset"); got != fmt.Sprint(offset) {
		r.t.Fatalf("the offset is %q, want %d", got, offset)
	}
	return r
}

func TestAnUploadCutAt40PercentIsIncompleteUntilItIsResumed(t *testing.T) {
	r := start(t)
	metadata := "filename " + base64.StdEncoding.EncodeToString([]byte("气温.csv")) + ",filetype dGV4dC9jc3Y=,flag"
	upload := r.erp.createUpload(fmt.Sprintf("?priority=9&property=a=b&sha256=%x", sha256.Sum256([]byte(bulky))), len(bulky), "", "Upload-Metadata: "+metadata)
	part := len(bulky) * 4 / 10
	for _, line := range []string{"POST /v1/send/queue/orders?file=plain", "PATCH " + upload} {
		conn := r.erp.raw(line, fmt.Sprintf("Tus-Resumable: 1.0.0\r\n%s\r\nUpload-Offset: 0\r\nContent-Length: %d\r\n\r\n%s", tusBytes, len(bulky), bulky[:part]))
		must(t, conn.CloseWrite())
		r.erp.readFrom(conn).refused(400, "invalid", "broke off")
	}
	r.Restart(t)
	r.erp.web.CloseIdleConnections()
	r.erp.do("GET /v1/status", "").has("uploads.#=1", "uploads.0.file=气温.csv", fmt.Sprint("uploads.0.received=", part), "uploads.0.active=false")
	r.stock.do("GET /v1/browse/queue/orders", "").has("messages.#=0")

	found := r.erp.tus("HEAD "+upload, "").at(part).header
	if _, err := http.ParseTime(found.Get("Upload-Expires")); err != nil || found.Get("Upload-Metadata") != metadata || found.Get("Upload-Length") != fmt.Sprint(len(bulky)) {
		t.Errorf("got %v", found)
	}
	id := r.erp.patch(upload, part, bulky[part:]).at(len(bulky)).header.Get("Dxp-Id")
	// A client that missed that answer learns of the same message.
	for _, again := range []reply{r.erp.tus("HEAD "+upload, ""), r.erp.patch(upload, len(bulky), "")} {
		if got := again.at(len(bulky)).header.Get("Dxp-Id"); got != id {
			t.Errorf("got the id %q, want %q", got, id)
		}
	}
	r.erp.do("GET /v1/status", "").has("uploads.#=0")
	got := r.stock.do("POST /v1/receive/queue/orders?max=9", "")
	got.has("messages.#=1", "messages.0.id="+id, "messages.0.file.name=气温.csv", "messages.0.content_type=text/csv", "messages.0.priority=9", "messages.0.properties.a=b")
	r.stock.do("GET "+got.get("messages.0.body_url"), "").is(bulky)
}

func TestTusRefusesWhatDoesNotFitAndKeepsTheRest(t *testing.T) {
	r := start(t)
	if got := r.erp.do("OPTIONS /v1/uploads/queue/orders", "").ok().header; !strings.Contains(got.Get("Tus-Extension"), "checksum") {
		t.Errorf("got %v", got)
	}
	const create = "POST /v1/uploads/queue/orders"
	r.erp.do(create, "").refused(412, "invalid", "Tus-Resumable")
	r.erp.tus(create, "", "Upload-Length: -1").refused(400, "invalid", "Upload-Length")
	r.erp.tus(create, "", "Upload-Length: 1", "Upload-Metadata: filename !").refused(400, "invalid", "Base64")
	r.erp.tus(create+"?file=../x", "", "Upload-Length: 1").refused(400, "invalid", "relative path")
	r.erp.tus(create, "", "Upload-Length: 99999999").refused(413, "too-large", "as a file")
	r.erp.tus(create, "x", "Upload-Length: 2").refused(415, "invalid", "Content-Type")
	r.stock.tus(create, "", "Upload-Length: 1").refused(403, "forbidden", "")

	upload := r.erp.createUpload("?file=a", 10, "012", tusBytes)
	r.stock.patch(upload, 3, "3").refused(404, "not-found", "no such upload")
	r.erp.patch(upload, 0, "0").refused(409, "conflict", "has 3 bytes")
	r.erp.patch(upload, 3, "3456789ab").refused(413, "too-large", "Upload-Length")
	sum := sha1.Sum([]byte("3456789"))
	checksum := "Upload-Checksum: sha1 " + base64.StdEncoding.EncodeToString(sum[:])
	r.erp.patch(upload, 3, "3456789", "Upload-Checksum: crc 00").refused(400, "invalid", "sha256")
	r.erp.patch(upload, 3, "34567xx", checksum).refused(460, "damaged", "not kept")
	r.erp.tus("POST "+upload, "", "X-HTTP-Method-Override: HEAD").at(3)
	r.erp.patch(upload, 3, "3456789", checksum).at(10)
	r.erp.createUpload("?file=empty", 0, "")

	r.erp.patch(r.erp.createUpload("?file=wrong&sha256="+strings.Repeat("1", 64), 1, ""), 0, "x").refused(422, "damaged", "SHA-256")
	upload = r.erp.createUpload("?file=dropped", 10, "")
	r.erp.tus("DELETE "+upload, "").ok()
	r.erp.patch(upload, 0, "0").refused(404, "not-found", "")
	r.erp.do("GET /v1/status", "").has("uploads.#=0")
	r.stock.do("GET /v1/browse/queue/orders", "").has("messages.#=2", "messages.0.body=0123456789", "messages.1.size=0")
}

func TestADownloadResumesOnlyIfItsTagStillHolds(t *testing.T) {
	r := start(t)
	r.erp.do("POST /v1/send/queue/orders?file=a", bulky).ok()
	for _, call := range []string{"GET /v1/browse", "POST /v1/receive"} {
		body := "GET " + r.stock.do(call+"/queue/orders", "").get("messages.0.body_url")
		tag := r.stock.do(body, "").ok().header.Get("ETag")
		r.stock.do(body, "", "Range: bytes=400001-", "If-Range: "+tag).is(bulky[400001:])
		r.stock.do(body, "", "Range: bytes=400001-", `If-Range: "other"`).is(bulky)
	}
}
