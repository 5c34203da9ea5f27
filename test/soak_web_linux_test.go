package test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"strconv"
)

// restCourier is also what the other couriers over HTTP are built on.
type restCourier struct {
	approach
	http *http.Client
}

func connectREST(_ context.Context, a approach) (courier, error) { return restCourier{a, a.web()}, nil }

// do takes headers as names and values in turn.
func (c restCourier) do(ctx context.Context, method, path string, body []byte, headers ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.profile.URLs[0]+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(c.profile.Name, c.profile.Secret)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.http.Do(request)
	if err == nil && response.StatusCode >= 300 {
		problem, _ := readAndClose(response.Body, nil)
		return nil, fmt.Errorf("%s %s: %s: %.500s", method, path, response.Status, problem)
	}
	return response, err
}

func (c restCourier) call(ctx context.Context, method, path string, body []byte, headers ...string) ([]byte, error) {
	response, err := c.do(ctx, method, path, body, headers...)
	if err != nil {
		return nil, err
	}
	return readAndClose(response.Body, nil)
}

func (c restCourier) send(ctx context.Context, destination, name string, body []byte) error {
	_, err := c.call(ctx, "POST", "/v1/send/"+destination+"?file="+name, body, "Idempotency-Key", rand.Text())
	return err
}

type restDelivery struct {
	Receipt, Body string
	Bytes         []byte `json:"body_base64"`
	URL           string `json:"body_url"`
}

func (c restCourier) take(ctx context.Context, source string) ([]byte, func() error, error) {
	var got struct{ Messages []restDelivery }
	for len(got.Messages) == 0 {
		text, err := c.call(ctx, "POST", fmt.Sprintf("/v1/receive/%s?wait=30s&hold=%s", source, c.hold), nil)
		if err == nil {
			err = json.Unmarshal(text, &got)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return c.open(ctx, got.Messages[0])
}

func (c restCourier) open(ctx context.Context, d restDelivery) (body []byte, ack func() error, err error) {
	if body = append(d.Bytes, d.Body...); d.URL != "" {
		body, err = c.call(ctx, "GET", d.URL, nil)
	}
	return body, func() error {
		_, err := c.call(ctx, "POST", "/v1/ack", fmt.Appendf(nil, `{"receipts": [%q]}`, d.Receipt))
		return err
	}, err
}

func (c restCourier) leave() { c.http.CloseIdleConnections() }

// tusCourier sends by tus, and takes by server-sent events from one source.
type tusCourier struct {
	restCourier
	stream io.Closer
	events *bufio.Reader
}

func connectTus(_ context.Context, a approach) (courier, error) {
	return &tusCourier{restCourier: restCourier{a, a.web()}}, nil
}

func (c *tusCourier) send(ctx context.Context, destination, name string, body []byte) error {
	created, err := c.do(ctx, "POST", "/v1/uploads/"+destination+"?file="+name, nil, "Tus-Resumable", "1.0.0", "Upload-Length", strconv.Itoa(len(body)))
	if err != nil {
		return err
	}
	err = created.Body.Close()
	for at, piece := 0, len(body)/2+1; at < len(body) && err == nil; at += piece {
		_, err = c.call(ctx, "PATCH", created.Header.Get("Location"), body[at:min(at+piece, len(body))],
			"Tus-Resumable", "1.0.0", "Upload-Offset", strconv.Itoa(at), "Content-Type", "application/offset+octet-stream")
	}
	return err
}

func (c *tusCourier) take(ctx context.Context, source string) ([]byte, func() error, error) {
	if c.events == nil {
		response, err := c.do(context.WithoutCancel(ctx), "GET", fmt.Sprintf("/v1/events/%s?max=%d", source, soakPrefetch), nil)
		if err != nil {
			return nil, nil, err
		}
		c.stream, c.events = response.Body, bufio.NewReader(response.Body)
	}
	for {
		line, err := c.events.ReadBytes('\n')
		if err != nil {
			return nil, nil, err
		}
		if data, found := bytes.CutPrefix(line, []byte("data:")); found {
			var d restDelivery
			if err := json.Unmarshal(data, &d); err != nil || d.Receipt == "" {
				return nil, nil, fmt.Errorf("an event is no delivery: %.500s", data)
			}
			return c.open(ctx, d)
		}
	}
}

func (c *tusCourier) leave() {
	if c.stream != nil {
		_ = c.stream.Close()
	}
	c.restCourier.leave()
}

type soapCourier struct{ restCourier }

func connectSOAP(_ context.Context, a approach) (courier, error) {
	return soapCourier{restCourier{a, a.web()}}, nil
}

func (c soapCourier) operate(ctx context.Context, format string, args ...any) ([]byte, error) {
	return c.call(ctx, "POST", "/soap", fmt.Appendf(nil,
		`<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns="urn:dxp:soap:1"><s:Body>`+format+"</s:Body></s:Envelope>", args...,
	), "Content-Type", "application/soap+xml")
}

func (c soapCourier) send(ctx context.Context, destination, _ string, body []byte) error {
	_, err := c.operate(ctx, "<Send><destination>%s</destination><message><bytes>%s</bytes></message></Send>", destination, base64.StdEncoding.EncodeToString(body))
	return err
}

func (c soapCourier) take(ctx context.Context, source string) ([]byte, func() error, error) {
	var got struct {
		Receipt string `xml:"Body>ReceiveResponse>delivery>receipt"`
		Bytes   string `xml:"Body>ReceiveResponse>delivery>message>bytes"`
	}
	for got.Receipt == "" {
		text, err := c.operate(ctx, "<Receive><source>%s</source><waitSeconds>30</waitSeconds><holdSeconds>%.0f</holdSeconds><asBytes>true</asBytes></Receive>", source, c.hold.Seconds())
		if err == nil {
			err = xml.Unmarshal(text, &got)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	body, err := base64.StdEncoding.DecodeString(got.Bytes)
	return body, func() error {
		_, err := c.operate(ctx, "<Acknowledge><receipt>%s</receipt></Acknowledge>", got.Receipt)
		return err
	}, err
}
