package adapter

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"dxp/internal/adapter/mapper"
	"dxp/internal/config"
	"dxp/message"
)

const (
	// idHeader is the same in every call for one message, so that a target can tell a repeat.
	idHeader = "Dxp-Message-Id"
	idleTime = 30 * time.Second
	maxIdle  = 256
)

// service is what HTTP and SOAP have in common.
type service struct {
	address *mapper.URL
	headers http.Header
	client  *http.Client
}

func newService(web config.Web, idempotent bool) (s service, err error) {
	if s.address, err = web.Address(); err != nil {
		return s, fmt.Errorf("url: %w", err)
	}
	if s.headers, err = config.WebHeader(web.Headers); err != nil {
		return s, err
	}
	s.client = &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		// A kept connection may be closing just as it is used. That would leave the call in doubt,
		// or have the transport repeat it unasked.
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DisableKeepAlives: !idempotent,
			MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: idleTime, MaxResponseHeaderBytes: 64 << 10,
		},
	}
	return s, nil
}

func (s service) close() { s.client.CloseIdleConnections() }

// request returns a call that succeeds on any answer, whatever its status.
func (s service) request(method string, in input, content payload) (call, error) {
	address, err := s.address.Render(in.scope)
	return func(ctx context.Context) (result, error) {
		var connected atomic.Bool
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			GetConn: func(string) { connected.Store(false) },
			GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
		})
		request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(content.body))
		if err != nil {
			return result{}, errors.New("its values do not make a URL") // err would quote it
		}
		request.Header = s.headers.Clone()
		request.Header.Set(idHeader, in.scope.Headers.ID)
		(&message.Message{Properties: in.scope.Properties}).TraceContext().Write(request.Header.Set)
		if content.contentType != "" && request.Header.Get("Content-Type") == "" {
			request.Header.Set("Content-Type", content.contentType)
		}
		response, err := s.client.Do(request)
		if quoting, ok := errors.AsType[*url.Error](err); ok {
			err = quoting.Err
		}
		if err != nil && !connected.Load() {
			return result{}, fail(down, "cannot reach the target: %w", why(ctx, err))
		} else if err != nil {
			return result{}, &failure{unknown, why(ctx, err)}
		}
		return readResponse(ctx, response)
	}, err
}

func readResponse(ctx context.Context, response *http.Response) (r result, err error) {
	defer func() { _ = response.Body.Close() }()
	r.status, r.contentType = response.StatusCode, response.Header.Get("Content-Type")
	r.body, err = io.ReadAll(io.LimitReader(response.Body, mapper.MaxSize+1))
	switch {
	case r.status/100 != 2: // the status says enough
	case err != nil:
		return r, &failure{unknown, why(ctx, err)}
	case len(r.body) > mapper.MaxSize:
		return r, unusable(mapper.ErrTooLarge)
	}
	return r, nil
}

// judge returns the failure that a status stands for, if any.
func judge(r result) error {
	v, text := refused, string(r.body)
	switch {
	case r.status/100 == 2:
		return nil
	case r.status/100 == 3:
		text = "redirects are not followed, so write the final URL"
	case r.status == http.StatusServiceUnavailable || r.status == http.StatusTooManyRequests:
		v = down
	case r.status == http.StatusRequestTimeout:
		v = failed
	case r.status/100 == 5:
		v = unknown
	}
	return fail(v, "the target answered %d %s: %s", r.status, http.StatusText(r.status), cmp.Or(text, "it gave no reason"))
}

type httpTarget struct {
	service
	method string
	body   *mapper.Writer
}

func newHTTP(settings *config.HTTPCall, idempotent bool) (_ target, err error) {
	t := &httpTarget{method: cmp.Or(settings.Method, http.MethodPost)}
	if t.body, err = settings.Body.Compile(); err != nil {
		return nil, err
	}
	t.service, err = newService(settings.Web, idempotent)
	return t, err
}

func (t *httpTarget) prepare(in input) (_ call, err error) {
	var content payload
	if t.body != nil || t.method != http.MethodGet && t.method != http.MethodDelete {
		if content, err = in.write(t.body); err != nil {
			return nil, err
		}
	}
	send, err := t.request(t.method, in, content)
	return func(ctx context.Context) (result, error) {
		r, err := send(ctx)
		if err != nil {
			return r, err
		}
		return r, judge(r)
	}, err
}
