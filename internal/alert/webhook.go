package alert

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"dxp/internal/config"
	"dxp/internal/remote"
)

const (
	maxAnswer = 64 << 10
	// listedInChat is how many alerts of one kind a chat is shown.
	listedInChat = 10
	// The most bytes of text.
	maxChatText  = 3500
	maxWeComText = 2048
)

var (
	// Slack reads these three as markup even in plain text.
	slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	// WeCom reads <a> and <@user> in plain text, and has no escape for them.
	weComText = strings.NewReplacer("<", "‹", ">", "›")
)

// body returns what a type of channel takes. Chats get their plain text type, so no name is ever Markdown.
func (n *notice) body(shape string) any {
	robot := func(text string) any {
		return map[string]any{"msgtype": "text", "text": map[string]string{"content": text}}
	}
	switch shape {
	case config.DingTalkChannel:
		return robot(n.text(listedInChat, maxChatText, strings.NewReplacer()))
	case config.WeComChannel:
		return robot(n.text(listedInChat, maxWeComText, weComText))
	case config.SlackChannel:
		return map[string]any{"text": n.text(listedInChat, maxChatText, slackText), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}
	}
	return n
}

func sign(secret string, text []byte) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(text)
	return mac.Sum(nil)
}

func newRequest(ctx context.Context, settings config.Channel, to *url.URL, n *notice) (*http.Request, error) {
	body, unwritable := json.Marshal(n.body(settings.Shape()))
	secret, noSecret := config.Expand(settings.Secret)
	header, noHeader := config.WebHeader(settings.Headers)
	if err := cmp.Or(unwritable, noSecret, noHeader); err != nil {
		return nil, err
	}
	header.Set("Content-Type", "application/json")
	header.Set("Idempotency-Key", n.ID)
	if secret != "" && settings.Shape() == config.DingTalkChannel {
		query, stamp := to.Query(), strconv.FormatInt(time.Now().UnixMilli(), 10)
		query.Set("timestamp", stamp)
		query.Set("sign", base64.StdEncoding.EncodeToString(sign(secret, []byte(stamp+"\n"+secret))))
		to.RawQuery = query.Encode()
	} else if secret != "" {
		header.Set("Dxp-Signature", "sha256="+hex.EncodeToString(sign(secret, body)))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its URL cannot be used") // err would quote it
	}
	request.Header, request.Close = header, true
	return request, nil
}

func post(ctx context.Context, settings config.Channel, to *url.URL, n *notice) error {
	request, err := newRequest(ctx, settings, to, n)
	if err != nil {
		return err
	}
	client, err := remote.WebClient(ctx, to, settings.Trust())
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err) // without the URL, which may be the secret
	}
	defer func() { _ = response.Body.Close() }()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // one that is cut short is not understood below
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the server answered %s: %s", response.Status, withoutTokens(string(answer), to))
	}
	// A robot refuses with 200, and a code.
	var verdict struct {
		Code    int    `json:"errcode"`
		Message string `json:"errmsg"`
	}
	if shape := settings.Shape(); (shape == config.DingTalkChannel || shape == config.WeComChannel) && json.Unmarshal(answer, &verdict) == nil && verdict.Code != 0 {
		return fmt.Errorf("the robot answered %d: %s", verdict.Code, withoutTokens(verdict.Message, to))
	}
	return nil
}

// minToken is the length from which a part of a URL may be a secret.
const minToken = 12

// withoutTokens is for a server that quotes a part of its URL, which one variable may hold whole.
func withoutTokens(text string, to *url.URL) string {
	tokens := strings.FieldsFunc(to.Path+"?"+to.RawQuery, func(r rune) bool { return strings.ContainsRune("/?&=", r) })
	for _, token := range tokens {
		if len(token) >= minToken && token != "access_token" {
			text = strings.ReplaceAll(text, token, "…")
		}
	}
	return text
}
