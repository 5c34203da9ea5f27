package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"

	"dxp/internal/config"
	"dxp/internal/remote"
)

// maxAnswer is how much of a response is read, so that its connection can be used again.
const maxAnswer = 64 << 10

// webhook is the courier to a URL. It posts each parcel, and follows no redirect.
type webhook struct {
	*target
	address *url.URL
	header  http.Header
	client  *http.Client
}

func newWebhook(t *target, address *url.URL) (courier, error) {
	header, err := config.WebHeader(t.settings.Headers)
	if err != nil {
		return nil, err
	}
	return &webhook{target: t, address: address, header: header}, nil
}

func (w *webhook) close() {
	if w.client != nil {
		w.client.CloseIdleConnections()
		w.client = nil
	}
}

func (w *webhook) deliver(ctx context.Context, parcels []*parcel) error {
	if w.client == nil {
		var err error
		if w.client, err = remote.WebClient(ctx, w.address, w.settings.Trust); err != nil {
			return err
		}
	}
	for _, p := range parcels {
		failure, outage := w.post(ctx, p)
		if outage != nil {
			return outage
		}
		w.settle(p, failure)
	}
	return nil
}

// bodyError is a failure to read a parcel, which is not the server's fault.
type bodyError struct{ error }

func (w *webhook) newRequest(ctx context.Context, p *parcel) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header = w.header.Clone()
	request.Header.Set("Content-Type", cmp.Or(w.header.Get("Content-Type"), p.contentType()))
	request.Header.Set("Content-Disposition", p.disposition())
	request.Header.Set("Idempotency-Key", p.key())
	request.Header.Set("Dxp-Name", url.PathEscape(p.name))
	if request.ContentLength = p.weight(); p.head != nil {
		request.Header.Set("Dxp-Sender", url.PathEscape(p.values.Sender))
		p.head.TraceContext().Write(request.Header.Set)
	} else { // many servers want to be told the length, so a bundle is made twice
		measured := &meter{ctx: ctx, to: io.Discard, limit: math.MaxInt64}
		if err := p.write(measured); err != nil {
			return nil, err
		}
		request.ContentLength = measured.count
	}
	if request.ContentLength == 0 {
		return request, nil
	}
	request.GetBody = func() (io.ReadCloser, error) {
		body, into := io.Pipe()
		go func() {
			err := p.write(into)
			if err != nil {
				err = bodyError{err}
			}
			_ = into.CloseWithError(err)
		}()
		return body, nil
	}
	request.Body, err = request.GetBody()
	return request, err
}

// post returns the server's refusal of this parcel, or else why it takes none for now.
func (w *webhook) post(ctx context.Context, p *parcel) (failure, outage error) {
	request, err := w.newRequest(ctx, p)
	if err != nil {
		return err, ctx.Err()
	}
	response, err := w.client.Do(request)
	if unread, ok := errors.AsType[bodyError](err); ok {
		return unread.error, ctx.Err()
	} else if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err) // without the URL, which may be the secret
	}
	defer func() { _ = response.Body.Close() }()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // the status has said what counts
	if response.StatusCode/100 == 2 {
		return nil, nil
	}
	refusal := fmt.Errorf("the server answered %s: %s", response.Status, answer)
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusRequestTimeout,
		http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return nil, refusal
	}
	switch response.StatusCode / 100 {
	case 4:
		return hopeless{refusal}, nil
	case 5:
		return refusal, nil
	}
	return nil, refusal
}
