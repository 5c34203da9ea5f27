package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"time"

	"dxp/fault"
	"dxp/internal/exchange"
)

const (
	// maxJSON bounds a body that is parsed.
	maxJSON = 4 << 20
	// writeStep is how much a client must take within the stall time.
	writeStep = 32 << 10
)

// call is one request. It reads the request's body and writes the response's, and cuts off a
// client that stalls in either.
type call struct {
	*Server
	w       http.ResponseWriter
	r       *http.Request
	control *http.ResponseController
	session *exchange.Session
	values  url.Values
	unread  bool // some of the body is
	begun   bool // the response is, so it is too late for a problem
}

func newCall(s *Server, w http.ResponseWriter, r *http.Request) *call {
	return &call{Server: s, w: w, r: r, control: http.NewResponseController(w), unread: r.ContentLength != 0}
}

var errBrokenOff = fault.New(fault.Invalid, "the body broke off, so nothing was done: send it again")

func (c *call) Read(p []byte) (int, error) {
	if !c.unread {
		return 0, io.EOF
	}
	_ = c.control.SetReadDeadline(time.Now().Add(c.Stall)) // fails only if the read will
	n, err := c.r.Body.Read(p)
	switch {
	case err == nil:
	case errors.Is(err, io.EOF):
		c.unread = false
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = withStatus(http.StatusRequestTimeout, fault.New(fault.Invalid, "no more of the body came for %s, so nothing was done: send it again", c.Stall))
	default:
		err = errBrokenOff
	}
	return n, err
}

// readUpTo returns the body, or its first limit+1 bytes.
func (c *call) readUpTo(limit int64) ([]byte, error) {
	if size := c.r.ContentLength; size >= 0 && size <= min(limit, writeStep) {
		body := make([]byte, size)
		_, err := io.ReadFull(c, body)
		return body, err
	}
	return io.ReadAll(io.LimitReader(c, limit+1))
}

func (c *call) readAll(limit int64) (body []byte, err error) {
	if c.r.ContentLength <= limit {
		if body, err = c.readUpTo(limit); int64(len(body)) <= limit {
			return body, err
		}
	}
	return nil, fault.New(fault.TooLarge, "the body of this call is limited to %d KiB", limit>>10)
}

func (c *call) readJSON(limit int64, into any) error {
	text, err := c.readAll(limit)
	if err != nil {
		return err
	}
	return decodeJSON("the body", text, into)
}

func (c *call) Write(p []byte) (written int, err error) {
	c.begun = true
	for step := range slices.Chunk(p, writeStep) {
		_ = c.control.SetWriteDeadline(time.Now().Add(c.Stall)) // fails only if the write will
		n, err := c.w.Write(step)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (c *call) setType(mediaType string) {
	h := c.w.Header()
	h["Content-Type"], h["Cache-Control"], h["X-Content-Type-Options"] = []string{mediaType}, noStore, noSniff
}

var noStore, noSniff = []string{"no-store"}, []string{"nosniff"}

func (c *call) respond(status int, mediaType string, body []byte) error {
	c.setType(mediaType)
	c.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	c.w.WriteHeader(status)
	_, err := c.Write(body)
	return err
}

// encodeJSON returns one line.
func encodeJSON(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return text.Bytes(), err
}

// answer responds with value, unless there is an error.
func (c *call) answer(value any, err error) error {
	if err != nil {
		return err
	}
	text, err := encodeJSON(value)
	if err != nil {
		return err
	}
	return c.respond(http.StatusOK, "application/json", text)
}

// done responds with no content, unless there is an error.
func (c *call) done(err error) error {
	if err != nil {
		return err
	}
	return c.doneAs(http.StatusNoContent)
}

func (c *call) doneAs(status int) error {
	c.w.WriteHeader(status)
	_ = c.control.SetWriteDeadline(time.Now().Add(c.Stall)) // fails only if the write will
	return nil
}
