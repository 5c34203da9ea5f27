package portal

import (
	"cmp"
	"encoding/hex"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/message"
)

// A preview shows the start of a body: as text if it is UTF-8, and else in hexadecimal.
const previewText, previewBinary = 32 << 10, 1 << 10

func messageRoutes() []route {
	return []route{
		{"GET /queues/message", view, showMessage},
		{"GET /queues/body", readBodies, downloadBody},
		{"GET /queues/send", operate, showSend},
		{"POST /queues/send", operate, sendMessage},
	}
}

type messagePage struct {
	waiting
	Queue   string
	Dead    *exchange.DeadLetter
	Preview string
	Shown   int64
}

// findMessage takes a queue's message by its sequence, and a dead letter by its id.
func (v *visit) findMessage() (page messagePage, err error) {
	page.Queue = v.Value("queue")
	if seq, invalid := strconv.ParseUint(v.Value("seq"), 10, 64); invalid == nil {
		err = v.session.Peek(page.Queue, []uint64{seq}, func(seq uint64, m *message.Message) { page.waiting = withoutBody(seq, *m) })
	} else if id, invalid := message.ParseID(v.Value("id")); invalid == nil {
		err = v.session.EachDeadLetter(exchange.DeadFilter{Queue: page.Queue, IDs: []message.ID{id}}, func(l exchange.DeadLetter) error {
			page.waiting, page.Dead = waiting{Message: l.Message, Bytes: l.Size}, &l
			return nil
		})
	}
	if err == nil && page.ID.IsZero() {
		err = fault.New(fault.NotFound, "%s", v.t("The message has left this queue. The trace says where it went."))
	}
	return page, err
}

func (v *visit) openBody(page messagePage) (io.ReadSeekCloser, error) {
	if page.Dead != nil {
		return v.session.OpenBody(page.Queue, page.ID)
	}
	return v.session.Pick(page.Queue, page.Seq)
}

func showMessage(v *visit) error {
	page, err := v.findMessage()
	if err != nil {
		return err
	}
	if !v.May(readBodies) {
		return v.show("message", &page)
	}
	body, err := v.openBody(page)
	if err != nil {
		return v.again(err, func(v *visit) error { return v.show("message", &page) })
	}
	defer func() { _ = body.Close() }()
	start, err := io.ReadAll(io.LimitReader(body, previewText))
	if err != nil {
		return err
	}
	page.Preview, page.Shown = preview(start)
	return v.show("message", &page)
}

func preview(start []byte) (text string, shown int64) {
	whole := start
	for len(start) == previewText && len(start)-len(whole) < utf8.UTFMax-1 && !utf8.Valid(whole) {
		whole = whole[:len(whole)-1] // the limit may have cut a character
	}
	if text = string(whole); utf8.ValidString(text) && !strings.ContainsRune(text, 0) {
		return text, int64(len(whole))
	}
	start = start[:min(len(start), previewBinary)]
	return hex.Dump(start), int64(len(start))
}

func downloadBody(v *visit) error {
	page, err := v.findMessage()
	if err != nil {
		return err
	}
	body, err := v.openBody(page)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	name := page.ID.String()
	if page.File != nil {
		name = path.Base(page.File.Name)
	}
	v.download(name, "application/octet-stream")
	http.ServeContent(v.w, v.r, "", time.Time{}, body)
	return nil
}

func showSend(v *visit) error { return v.show("send", int64(maxForm)) }

func sendMessage(v *visit) error {
	m := message.Message{Kind: message.Text, Body: []byte(v.Text("text")), Properties: map[string]any{}}
	for line := range strings.Lines(v.Text("properties")) {
		if name, value, found := strings.Cut(line, "="); found {
			m.Properties[strings.TrimSpace(name)] = strings.TrimSpace(value)
		} else if line = strings.TrimSpace(line); line != "" {
			return v.again(fault.New(fault.Invalid, "%s", v.t("Write the property %s as name=value.", line)), showSend)
		}
	}
	id, err := v.sendForm(v.Value("to"), m)
	if err != nil {
		return v.again(err, showSend)
	}
	return v.done(address("/trace", "q", id), v.t("The message is stored."))
}

// sendForm sends the form's file if it has one, and else m as it is.
func (v *visit) sendForm(to string, m message.Message) (message.ID, error) {
	file, about, err := v.r.FormFile("file")
	if err != nil {
		return v.session.Send(v.ctx, to, &m)
	}
	defer func() { _ = file.Close() }()
	if len(m.Body) > 0 {
		return message.ID{}, fault.New(fault.Invalid, "%s", v.t("Send a text or a file, not both."))
	}
	m.Kind, m.Body, m.File = message.Bytes, nil, &message.File{Name: about.Filename, Modified: v.Exchange.Now(), Size: about.Size}
	result, err := v.session.Upload(v.ctx, &exchange.Batch{Destination: to, Messages: []message.Message{m}}, file, about.Size)
	return result.ID, cmp.Or(err, result.Err)
}
