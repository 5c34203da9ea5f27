package alert_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/mail"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-smtp"

	"dxp/fault"
	"dxp/internal/nodetest"
	"dxp/internal/presence"
)

// postbox is a mail server that hands over each mail.
type postbox chan []byte

func (p postbox) NewSession(*smtp.Conn) (smtp.Session, error) { return p, nil }
func (postbox) Reset()                                        {}
func (postbox) Logout() error                                 { return nil }
func (postbox) Mail(string, *smtp.MailOptions) error          { return nil }

func (postbox) Rcpt(to string, _ *smtp.RcptOptions) error {
	if strings.HasPrefix(to, "gone") {
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	}
	return nil
}

func (p postbox) Data(content io.Reader) error {
	text, err := io.ReadAll(content)
	p <- text
	return err
}

func newPostbox(t *testing.T) (postbox, net.Addr) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	box := make(postbox, 10)
	server := smtp.NewServer(box)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return box, listener.Addr()
}

func signed(secret, text string) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func TestEachTypeOfChannel(t *testing.T) {
	const token, secret = "0123456789abcdef-token", "SEC+/=secret"
	box, mailServer := newPostbox(t)
	plain, ding, wecom, slack := newHook(t), newHook(t), newHook(t), newHook(t)
	t.Setenv("ROBOT", ding.URL+"/robot/send?access_token="+token)
	t.Setenv("SECRET", secret)
	n := nodetest.Start(t, fmt.Sprintf(`
apps: {s1: {}}
alerts: {disk-low: {enabled: false}, agent-failing: {after: 0s}}
channels:
  duty: {to: "mailto:gone@example.org,duty@example.org", mail: {server: "smtp://%s", from: dxp@example.org}, language: zh, gather: 0s}
  plain: {to: %s, secret: "${SECRET}", headers: {Authorization: "Bearer ${SECRET}"}, gather: 0s}
  ding: {type: dingtalk, to: "${ROBOT}", secret: "${SECRET}", language: zh, gather: 0s}
  wecom: {type: wecom, to: %s, gather: 0s}
  slack: {type: slack, to: %s, gather: 0s}`, mailServer, plain.URL, wecom.URL, slack.URL))
	report := presence.Report{ID: "a", Host: "<!channel>&=?utf-8?b?eA==?=", Trouble: "*{subject}*\r\nBcc: x@example.org <a href=\"x\">"}
	must(t, n.Agents.Visit(n.Exchange.As("s1"), "").Report(report, time.Time{}, nil))
	n.Alerts.Check(t.Context())

	letter, err := mail.ReadMessage(bytes.NewReader(<-box))
	must(t, err)
	subject, err := new(mime.WordDecoder).DecodeHeader(letter.Header.Get("Subject"))
	must(t, err)
	text, err := io.ReadAll(base64.NewDecoder(base64.StdEncoding, letter.Body))
	must(t, err)
	contains(t, subject, "[dxp] s1 在 <!channel>", "*{subject}* Bcc: x@example.org")
	contains(t, string(text), "警告：s1 在 "+report.Host+" 上的代理异常", "\r\n问题排除后")
	if letter.Header.Get("Bcc") != "" {
		t.Error("a name has made a header")
	}

	got := <-plain.posts
	contains(t, string(got.body), `"firing":1`, `"kind":"agent-failing"`, `"id":"`+got.Header.Get("Idempotency-Key")+`"`)
	contains(t, got.Header.Get("Dxp-Signature"), "sha256="+hex.EncodeToString(signed(secret, string(got.body))))
	contains(t, got.Header.Get("Authorization"), "Bearer "+secret)

	var robot struct {
		MsgType string
		Text    struct{ Content string }
	}
	got = <-ding.posts
	must(t, json.Unmarshal(got.body, &robot))
	query := got.URL.Query()
	contains(t, robot.MsgType+" "+robot.Text.Content, "text [dxp] 代理异常")
	if query.Get("access_token") != token || query.Get("sign") != base64.StdEncoding.EncodeToString(signed(secret, query.Get("timestamp")+"\n"+secret)) || len(query.Get("timestamp")) != 13 {
		t.Errorf("the query is %v", query)
	}
	must(t, json.Unmarshal((<-wecom.posts).body, &robot))
	contains(t, robot.MsgType+" "+robot.Text.Content, "text [dxp] Agent in trouble", `‹a href="x"›`)
	chat := struct {
		Text   string
		Mrkdwn bool
	}{Mrkdwn: true}
	must(t, json.Unmarshal((<-slack.posts).body, &chat))
	if contains(t, chat.Text, "&lt;!channel&gt;&amp;"); chat.Mrkdwn || strings.Contains(chat.Text+robot.Text.Content, "<") {
		t.Errorf("there is markup in %+v or %+v", chat, robot)
	}

	test := func(channel string) error { return n.Alerts.Test(t.Context(), n.Exchange.System(), channel) }
	must(t, test("slack"))
	contains(t, string((<-slack.posts).body), "Nothing is wrong")
	refused(t, test("duty"), fault.Refused, "gone@example.org: 550")
	refused(t, test("pager"), fault.NotFound, "no channel")
	ding.refuse(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"errcode":310000,"errmsg":"%s does not match %s"}`, secret, token)
	})
	refused(t, test("ding"), fault.Refused, "310000: ${SECRET} does not match …")
	plain.refuse(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, slack.URL, http.StatusTemporaryRedirect)
	})
	refused(t, test("plain"), fault.Refused, "307")
}
