package rig

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"

	"dxp/client"
)

// httpProtocol is REST or SOAP. Both find their way in an answer by searching, since a parser would
// take more of the cores than the node does.
type httpProtocol interface {
	Send(bodies [][]byte, inFlight int) error
	// receive gives w up to so many bodies, and acknowledges them.
	receive(limit, waitSeconds int, w *Workload) (int, error)
	call(body []byte) ([]byte, error)
	Finish() error
}

func httpClient(speak func(*httpConn) httpProtocol) MessagingClient {
	return MessagingClient{
		Sender: func(ctx context.Context, b *Broker) (Sender, error) {
			c, err := dialHTTP(ctx, b, 0)
			return speak(c), err
		},
		Receiver: func(ctx context.Context, b *Broker, i int) (Receiver, error) {
			c, err := dialHTTP(ctx, b, i)
			if err == nil && b.subscription(i) != "" {
				_, err = speak(c).receive(1, 0, &Workload{}) // which subscribes
			}
			return httpReceiver{speak(c)}, err
		},
	}
}

type httpReceiver struct{ httpProtocol }

func (r httpReceiver) Take(messages int, w *Workload) error {
	for messages > 0 {
		taken, err := r.receive(min(messages, Window), 10, w)
		if err != nil {
			return err
		}
		messages -= taken
	}
	return nil
}

// httpConn is one connection, for one goroutine.
type httpConn struct {
	*Broker
	ctx       context.Context
	source    int
	profile   client.Profile
	transport *http.Transport
	out, body []byte
	in        bytes.Buffer
}

func dialHTTP(ctx context.Context, b *Broker, source int) (c *httpConn, err error) {
	c = &httpConn{Broker: b, ctx: ctx, source: source, transport: &http.Transport{DisableCompression: true}}
	context.AfterFunc(ctx, c.transport.CloseIdleConnections)
	if c.profile, err = client.LoadProfile(b.Node.ProfileFile); err != nil {
		return c, err
	}
	if c.transport.TLSClientConfig, err = c.profile.TLS(); err == nil {
		_, err = c.do(http.MethodGet, "/readyz", "", nil)
	}
	return c, err
}

// do returns an answer that is good until the next call.
func (c *httpConn) do(method, path, contentType string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(c.ctx, method, c.Node.Admin.URLs[0]+path, bytes.NewReader(body))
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
func (c *httpConn) receiveAll(texts [][]byte, w *Workload) error {
	for _, text := range texts {
		body, err := c.decode(text)
		if err = errors.Join(err, w.Receive(body)); err != nil {
			return err
		}
	}
	return nil
}

// onlyBody decodes the one text that there should be.
func (c *httpConn) onlyBody(texts [][]byte) ([]byte, error) {
	if err := ExpectCount("replies", len(texts), 1); err != nil {
		return nil, err
	}
	return c.decode(texts[0])
}

func (c *httpConn) Finish() error { return nil }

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
