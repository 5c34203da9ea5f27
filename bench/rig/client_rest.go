package rig

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
)

// BatchBytes of bodies fit into one REST batch, as base64.
const BatchBytes = 2 << 20

// RESTClient keeps messages in flight by sending them in batches.
var RESTClient = httpClient(func(c *httpConn) httpProtocol { return restConn{c} })

type restConn struct{ *httpConn }

func (c restConn) post(path string, body []byte) ([]byte, error) {
	return c.do(http.MethodPost, "/v1/"+path, "application/json", body)
}

func (c restConn) Send(bodies [][]byte, inFlight int) error {
	path, size := "batch", max(1, min(inFlight, BatchBytes/len(bodies[0])))
	if c.Usage.Transaction > 0 {
		path, size = "transaction", c.Usage.Transaction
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
	m, query := c.Usage.marks(body), url.Values{}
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
		m := c.Usage.marks(body)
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

func (c restConn) receive(limit, waitSeconds int, w *Workload) (int, error) {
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
		if err = errors.Join(err, w.Receive(body)); err != nil {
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
