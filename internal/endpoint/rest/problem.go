package rest

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"dxp/fault"
	"dxp/message"
)

const problemType = "application/problem+json"

// problem is an error as RFC 9457 writes it.
type problem struct {
	Title  string     `json:"title"`
	Status int        `json:"status"`
	Code   fault.Code `json:"code" doc:"Stable, and the same in every protocol"`
	Detail string     `json:"detail" doc:"The cause and the next step"`

	Request message.ID `json:"request,omitzero" required:"false" doc:"The id of a synchronous request that has failed"`
	Replies []incoming `json:"replies,omitempty" doc:"The replies that it did get"`
}

var statuses = map[fault.Code]int{
	fault.Invalid:         http.StatusBadRequest,
	fault.Unauthenticated: http.StatusUnauthorized,
	fault.Forbidden:       http.StatusForbidden,
	fault.NotFound:        http.StatusNotFound,
	fault.Conflict:        http.StatusConflict,
	fault.TooLarge:        http.StatusRequestEntityTooLarge,
	fault.Damaged:         http.StatusUnprocessableEntity,
	fault.Refused:         http.StatusBadGateway,
	fault.Timeout:         http.StatusGatewayTimeout,
	fault.Full:            http.StatusServiceUnavailable,
	fault.Unavailable:     http.StatusServiceUnavailable,
}

// statusError is a fault for which HTTP has a closer status than its code's.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

func withStatus(status int, err error) error { return statusError{err, status} }

func problemOf(err error) *problem {
	if errors.Is(err, context.Canceled) {
		err = errStopping // or the client has gone, and reads nothing
	}
	special, _ := errors.AsType[statusError](err)
	partial, _ := errors.AsType[unanswered](err)
	code := fault.CodeOf(err)
	status := cmp.Or(special.status, statuses[code], http.StatusInternalServerError)
	return &problem{Title: cmp.Or(http.StatusText(status), string(code)), Status: status, Code: code, Detail: err.Error(), Request: partial.Request, Replies: partial.Replies}
}

// WriteProblem answers with an error as the API does, for a handler that is not one of its own.
func WriteProblem(w http.ResponseWriter, err error) {
	p := problemOf(err)
	text, _ := encodeJSON(p) // a problem always encodes
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(p.Status)
	_, _ = w.Write(text) // there is nobody left to tell
}

func (c *call) fail(err error) {
	if c.begun {
		panic(http.ErrAbortHandler) // cuts the connection, so that a part does not pass for the whole
	}
	p, h := problemOf(err), c.w.Header()
	switch p.Status {
	case http.StatusUnauthorized:
		h.Set("WWW-Authenticate", `Basic realm="dxp", charset="UTF-8"`)
	case http.StatusServiceUnavailable:
		h.Set("Retry-After", "1")
	case http.StatusInternalServerError:
		c.Exchange.Log.Error("a REST call failed", "route", c.r.Pattern, "error", err)
	}
	if c.unread { // the refusal must not wait for the rest, nor the server for long afterwards
		h.Set("Connection", "close")
		_ = c.control.SetReadDeadline(time.Now().Add(time.Second))
	}
	text, _ := encodeJSON(p)                   // a problem always encodes
	_ = c.respond(p.Status, problemType, text) // there is nobody left to tell
}
