package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"dxp/client"
)

// batchBytes of bodies fit into one REST batch, as base64.
const batchBytes = 2 << 20

// restClient keeps messages in flight by sending them in batches.
var restClient = httpClient(func(c *httpConn) httpProtocol { return restConn{c} })

// soapClient sends one message a call, which is the only way that SOAP has.
var soapClient = httpClient(func(c *httpConn) httpProtocol { return soapConn{c} })

// httpProtocol is REST or SOAP. Both find their way in an answer by searching, since a parser would
// take more of the cores than the node does.
type httpProtocol interface {
	send(bodies [][]byte, inFlight int) error
	// receive gives w up to so many bodies, and acknowledges them.
	receive(limit, waitSeconds int, w *workload) (int, error)
	call(body []byte) ([]byte, error)
	finish() error
}

func httpClient(speak func(*httpConn) httpProtocol) messagingClient {
	return messagingClient{
		sender: func(ctx context.Context, b *broker) (sender, error) {
			c, err := dialHTTP(ctx, b, 0)
			return speak(c), err
		},
		receiver: func(ctx context.Context, b *broker, i int) (receiver, error) {
			c, err := dialHTTP(ctx, b, i)
			if err == nil && b.subscription(i) != "" {
				_, err = speak(c).receive(1, 0, &workload{}) // which subscribes
			}
			return httpReceiver{speak(c)}, err
		},
	}
}

type httpReceiver struct{ httpProtocol }

func (r httpReceiver) take(messages int, w *workload) error {
	for messages > 0 {
		taken, err := r.receive(min(messages, window), 10, w)
		if err != nil {
			return err
		}
		messages -= taken
	}
	return nil
}

// httpConn is one connection, for one goroutine.
type httpConn struct {
	*broker
	ctx       context.Context
	source    int
	profile   client.Profile
	transport *http.Transport
	out, body []byte
	in        bytes.Buffer
}

func dialHTTP(ctx context.Context, b *broker, source int) (c *httpConn, err error) {
	c = &httpConn{broker: b, ctx: ctx, source: source, transport: &http.Transport{DisableCompression: true}}
	context.AfterFunc(ctx, c.transport.CloseIdleConnections)
	if c.profile, err = client.LoadProfile(b.node.profile); err == nil {
		_, err = c.do(http.MethodGet, "/readyz", "", nil)
	}
	return c, err
}

// do returns an answer that is good until the next call.
func (c *httpConn) do(method, path, contentType string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(c.ctx, method, c.profile.URLs[0]+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(c.profile.Name, c.profile.Secret)
	request.Header.Set("Content-Type", contentType)
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	answer, err := readInto(&c.in, response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s: %.500s", path, response.Status, answer)
	}
	return answer, err
}

func (c *httpConn) decode(text []byte) (_ []byte, err error) {
	c.body, err = base64.StdEncoding.AppendDecode(c.body[:0], text)
	return c.body, err
}

// receiveAll gives w the body in each text.
func (c *httpConn) receiveAll(texts [][]byte, w *workload) error {
	for _, text := range texts {
		body, err := c.decode(text)
		if err = errors.Join(err, w.receive(body)); err != nil {
			return err
		}
	}
	return nil
}

// onlyBody decodes the one text that there should be.
func (c *httpConn) onlyBody(texts [][]byte) ([]byte, error) {
	if err := expectCount("replies", len(texts), 1); err != nil {
		return nil, err
	}
	return c.decode(texts[0])
}

func (c *httpConn) finish() error { return nil }

// between returns what follows each start, up to the next end.
func between(text []byte, start string, end byte) (found [][]byte) {
	for {
		_, rest, ok := bytes.Cut(text, []byte(start))
		if !ok {
			return found
		}
		var value []byte
		value, text, _ = bytes.Cut(rest, []byte{end})
		found = append(found, value)
	}
}

type restConn struct{ *httpConn }

func (c restConn) post(path string, body []byte) ([]byte, error) {
	return c.do(http.MethodPost, "/v1/"+path, "application/json", body)
}

func (c restConn) send(bodies [][]byte, inFlight int) error {
	path, size := "batch", max(1, min(inFlight, batchBytes/len(bodies[0])))
	if c.usage.transaction > 0 {
		path, size = "transaction", c.usage.transaction
	}
	for group := range slices.Chunk(bodies, size) {
		var err error
		if size == 1 {
			err = c.sendOne(group[0])
		} else {
			err = c.sendMany(path, group)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c restConn) sendOne(body []byte) error {
	m, query := c.usage.marks(body), url.Values{}
	if m.priority != 0 {
		query.Set("priority", strconv.Itoa(m.priority))
	}
	if m.region != "" {
		query.Set("property", "region="+m.region)
	}
	if m.file != "" {
		query.Set("file", m.file)
	}
	_, err := c.do(http.MethodPost, "/v1/send/"+c.destination()+"?"+query.Encode(), "application/octet-stream", body)
	return err
}

func (c restConn) sendMany(path string, bodies [][]byte) error {
	out := fmt.Appendf(c.out[:0], `{"destination":%q,"messages":[`, c.destination())
	for _, body := range bodies {
		m := c.usage.marks(body)
		if out = append(out, '{'); m.priority != 0 {
			out = fmt.Appendf(out, `"priority":%d,`, m.priority)
		}
		if m.region != "" {
			out = fmt.Appendf(out, `"properties":{"region":%q},`, m.region)
		}
		if m.file != "" {
			out = fmt.Appendf(out, `"file":%q,`, m.file)
		}
		out = append(base64.StdEncoding.AppendEncode(append(out, `"body_base64":"`...), body), `"},`...)
	}
	c.out = append(out[:len(out)-1], "]}"...)
	answer, err := c.post(path, c.out)
	if err == nil && !bytes.Contains(answer, []byte(`"refused":0`)) {
		err = fmt.Errorf("messages were refused: %.500s", answer)
	}
	return err
}

func (c restConn) receive(limit, waitSeconds int, w *workload) (int, error) {
	query := url.Values{"max": {strconv.Itoa(limit)}, "wait": {fmt.Sprint(waitSeconds, "s")}}
	for name, value := range map[string]string{"selector": c.selector(c.source), "subscription": c.subscription(c.source)} {
		if value != "" {
			query.Set(name, value)
		}
	}
	answer, err := c.post("receive/"+c.destination()+"?"+query.Encode(), nil)
	receipts := between(answer, `"receipt":"`, '"')
	if err != nil || len(receipts) == 0 {
		return 0, err
	}
	c.out = fmt.Appendf(c.out[:0], `{"receipts":["%s"]}`, bytes.Join(receipts, []byte(`","`)))
	if err := c.receiveAll(between(answer, `"body_base64":"`, '"'), w); err != nil {
		return 0, err
	}
	large := bytes.Join(between(answer, `"body_url":"`, '"'), []byte(" "))
	for path := range bytes.FieldsSeq(large) {
		body, err := c.do(http.MethodGet, string(path), "", nil)
		if err = errors.Join(err, w.receive(body)); err != nil {
			return 0, err
		}
	}
	_, err = c.post("ack", c.out)
	return len(receipts), err
}

func (c restConn) call(body []byte) ([]byte, error) {
	answer, err := c.do(http.MethodPost, "/v1/request/"+echoType, "application/octet-stream", body)
	if err != nil {
		return nil, err
	}
	return c.onlyBody(between(answer, `"body_base64":"`, '"'))
}

type soapConn struct{ *httpConn }

// operate calls an operation, whose content fill appends.
func (c soapConn) operate(operation string, fill func([]byte) []byte) ([]byte, error) {
	out := fmt.Appendf(c.out[:0], `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><%s xmlns="urn:dxp:soap:1">`, operation)
	c.out = fmt.Appendf(fill(out), `</%s></s:Body></s:Envelope>`, operation)
	return c.do(http.MethodPost, "/soap", "text/xml; charset=utf-8", c.out)
}

func (c soapConn) appendMessage(out, body []byte) []byte {
	m := c.usage.marks(body)
	if out = append(out, "<message>"...); m.priority != 0 {
		out = fmt.Appendf(out, "<priority>%d</priority>", m.priority)
	}
	if m.region != "" {
		out = fmt.Appendf(out, "<property><name>region</name><string>%s</string></property>", m.region)
	}
	if m.file != "" {
		out = fmt.Appendf(out, "<file><name>%s</name></file>", m.file)
	}
	return append(base64.StdEncoding.AppendEncode(append(out, "<bytes>"...), body), "</bytes></message>"...)
}

func (c soapConn) send(bodies [][]byte, _ int) (err error) {
	for i := 0; i < len(bodies) && err == nil; i++ {
		_, err = c.operate("Send", func(out []byte) []byte {
			return c.appendMessage(fmt.Appendf(out, "<destination>%s</destination>", c.destination()), bodies[i])
		})
	}
	return err
}

func (c soapConn) receive(limit, waitSeconds int, w *workload) (int, error) {
	answer, err := c.operate("Receive", func(out []byte) []byte {
		for _, element := range [][2]string{
			{"source", c.destination()}, {"subscription", c.subscription(c.source)}, {"selector", c.selector(c.source)},
			{"max", strconv.Itoa(limit)}, {"waitSeconds", strconv.Itoa(waitSeconds)},
		} {
			if element[1] != "" {
				out = fmt.Appendf(out, "<%s>%s</%[1]s>", element[0], element[1])
			}
		}
		return out
	})
	receipts := between(answer, "<d:receipt>", '<')
	if err != nil || len(receipts) == 0 {
		return 0, err
	}
	if err := c.receiveAll(between(answer, "<d:bytes>", '<'), w); err != nil {
		return 0, err
	}
	_, err = c.operate("Acknowledge", func(out []byte) []byte {
		return fmt.Appendf(out, "<receipt>%s</receipt>", bytes.Join(receipts, []byte("</receipt><receipt>")))
	})
	return len(receipts), err
}

func (c soapConn) call(body []byte) ([]byte, error) {
	answer, err := c.operate("Request", func(out []byte) []byte {
		return c.appendMessage(append(out, "<type>"+echoType+"</type>"...), body)
	})
	if err != nil {
		return nil, err
	}
	return c.onlyBody(between(answer, "<d:bytes>", '<'))
}
