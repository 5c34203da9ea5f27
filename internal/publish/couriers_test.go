package publish

import (
	"bytes"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"math/rand/v2"
	"mime"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-smtp"

	"dxp/message"
)

// postbox is a mail server that hands over each mail, and refuses some by their content.
type postbox struct {
	mails       chan []byte
	connections atomic.Int32
	busy        atomic.Bool
}

func (p *postbox) NewSession(*smtp.Conn) (smtp.Session, error) { p.connections.Add(1); return p, nil }
func (*postbox) Reset()                                        {}
func (*postbox) Logout() error                                 { return nil }
func (*postbox) Mail(string, *smtp.MailOptions) error          { return nil }

func (p *postbox) Rcpt(to string, _ *smtp.RcptOptions) error {
	if p.busy.Load() {
		return &smtp.SMTPError{Code: 451, Message: "come back later"}
	} else if strings.HasPrefix(to, "nobody") {
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	}
	return nil
}

func (p *postbox) Data(content io.Reader) error {
	text, err := io.ReadAll(content)
	if bytes.Contains(text, []byte(".exe")) {
		return &smtp.SMTPError{Code: 554, Message: "no programs"}
	} else if err == nil {
		p.mails <- text
	}
	return err
}

func mailRig(t *testing.T, settings, mailSettings string) (*rig, *postbox) {
	t.Parallel()
	box := &postbox{mails: make(chan []byte, 10)}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := smtp.NewServer(box)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	const format = `from: q, backoff: 1ms, mail: {server: "smtp://%s", from: "气象 <dxp@example.org>", %s}, %s`
	return newRig(t, fmt.Sprintf(format, listener.Addr(), mailSettings, settings)), box
}

// readMail returns a mail's header, and the name and the content of its last part.
func readMail(r *rig, text []byte) (header mail.Header, name, content string) {
	m, err := mail.ReadMessage(bytes.NewReader(text))
	r.must(err)
	body := m.Body
	if _, parameters, _ := mime.ParseMediaType(m.Header.Get("Content-Type")); parameters["boundary"] != "" {
		parts := multipart.NewReader(body, parameters["boundary"])
		_, _ = parts.NextPart()
		part, err := parts.NextPart()
		r.must(err)
		r.equal(len(part.Header), 3)
		body, name = part, part.FileName()
	}
	decoded, err := io.ReadAll(base64.NewDecoder(base64.StdEncoding, body))
	r.must(err)
	return m.Header, name, string(decoded)
}

func TestMail(t *testing.T) {
	r, box := mailRig(t, `to: ["mailto:a@example.org,b@example.org"]`, `max_size: 10kB`)
	hostile := file("气温\r\nBcc: c@example.org\r\n\r\n\"x.csv", strings.Repeat(".\r\n", 100))
	hostile.ContentType = "text/csv\r\nBcc: c@example.org"
	r.send("q", hostile)
	r.send("q", &message.Message{Kind: message.Text, Body: []byte("a bulletin")})
	r.send("q", file("large", strings.Repeat("x", 8000)))
	r.send("q", file("a.exe", ""))
	reasons := r.start().awaitDead(2)
	r.contains(reasons[0], "larger than 10kB")
	r.contains(reasons[1], "no programs")

	header, name, content := readMail(r, <-box.mails)
	subject, err := new(mime.WordDecoder).DecodeHeader(header.Get("Subject"))
	r.must(err)
	r.equal([]string{header.Get("Bcc"), header.Get("To"), subject, name, content},
		[]string{"", "a@example.org, b@example.org", `p: 气温 Bcc: c@example.org "x.csv`, "气温%0D%0ABcc%3A c@example.org%0D%0A%0D%0A%22x.csv", string(hostile.Body)})
	_, name, content = readMail(r, <-box.mails)
	r.equal(name+content, "a bulletin")
	r.equal(box.connections.Load(), 1)
}

func TestBundlesAreSplitToFitAMail(t *testing.T) {
	r, box := mailRig(t, `to: ["mailto:a@example.org"], bundle: all.zip, `+yearly(), `max_size: 100kB`)
	want, got := map[string]string{}, map[string]string{}
	for n := range 5 {
		noise := make([]byte, 30_000)
		_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(noise)
		want[fmt.Sprint(n)] = string(noise)
	}
	want["shrinks"] = strings.Repeat("x", 1<<20)
	for _, name := range []string{"0", "1", "2", "3", "4", "shrinks"} {
		r.send("q", file(name, want[name]))
	}
	_, err := r.start().manager.Run(t.Context(), r.x.System(), "p")
	r.must(err)
	r.awaitBacklog(nil)
	r.equal(len(box.mails), 4)
	for range len(box.mails) {
		_, _, bundle := readMail(r, <-box.mails)
		for name, content := range unzip(r, bundle) {
			got[name] += content
		}
	}
	r.equal(got, want)
}

func TestMailThatIsPutOffOrRefused(t *testing.T) {
	r, box := mailRig(t, `to: ["mailto:a@example.org", "mailto:nobody@example.org"], max_deliveries: 2`, "")
	box.busy.Store(true)
	r.start().send("q", file("a", "A"))
	r.awaitWaiting(0, "come back later")
	r.await("it has tried often", func() bool { return r.manager.Status()[0].Failed > 3 })
	box.busy.Store(false)
	r.contains(r.awaitDead(1)[0], "the recipient nobody@example.org: 550")
	r.awaitBacklog(nil)
	r.equal(len(box.mails), 1)
}

func TestMailWaitsForTLS(t *testing.T) {
	r, box := mailRig(t, `to: ["mailto:a@example.org"], ca: ca.pem`, "")
	server := httptest.NewTLSServer(nil) // for its certificate
	server.Close()
	r.trust(server)
	r.start().send("q", file("a", "A"))
	r.awaitWaiting(0, "offers no TLS")
	r.equal(len(box.mails), 0)
}

func (r *rig) trust(server *httptest.Server) {
	r.must(os.WriteFile(r.at("ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
}

func TestWebhook(t *testing.T) {
	t.Setenv("TOKEN", "sesame")
	var status atomic.Int32
	posts := make(chan string, 10)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		code := int(status.Load())
		if code == http.StatusOK {
			_, _ = fmt.Sscanf(string(body), "status %d", &code)
		}
		if h := request.Header; code == http.StatusOK {
			posts <- fmt.Sprintln(request.URL, h.Get("Authorization"), h.Get("Idempotency-Key"), h.Get("Dxp-Name"), request.ContentLength, len(body))
		}
		w.Header().Set("Location", "/elsewhere")
		http.Error(w, "for "+request.URL.Path, code)
	}))
	defer server.Close()
	const settings = `publications: {p: {from: q, to: ["%s/${TOKEN}"], ca: ca.pem, headers: {Authorization: "Bearer ${TOKEN}"}, backoff: 1ms, max_deliveries: 2%s}}`
	r := newRig(t, `from: q, to: ["file:unused"]`)
	r.trust(server)
	r.must(r.apply(fmt.Sprintf(settings, server.URL, "")))

	status.Store(http.StatusTemporaryRedirect)
	first := r.start().send("q", file("气/a\nb", strings.Repeat("x", 1<<20)))
	r.awaitWaiting(0, "307 Temporary Redirect: for /${TOKEN}")
	status.Store(http.StatusServiceUnavailable)
	r.awaitWaiting(0, "503")
	r.send("q", file("never", "status 400"))
	r.send("q", file("crashes", "status 500"))
	last := r.send("q", file("empty", ""))
	status.Store(http.StatusOK)
	r.equal(<-posts, "/sesame Bearer sesame "+first+" %E6%B0%94%2Fa%250Ab 1048576 1048576\n")
	r.equal(<-posts, "/sesame Bearer sesame "+last+" empty 0 0\n")
	r.equal(r.awaitDead(2), []string{
		"never: the server answered 400 Bad Request: for /${TOKEN}",
		"gave up after 2 failed deliveries; the last time, crashes: the server answered 500 Internal Server Error: for /${TOKEN}",
	})

	r.stop()
	r.must(r.apply(fmt.Sprintf(settings, server.URL, ", bundle: all.zip")))
	r.start().send("q", file("a", "A"))
	post := strings.Fields(<-posts)
	r.equal(post[4:], []string{"all.zip", post[6], post[6]})
}
