package rest

import (
	"errors"
	"io"
	"net/http"
	"time"

	"dxp/fault"
)

// offerDownload keeps a browser from showing a sender's bytes as a page of the node.
func (c *call) offerDownload() {
	c.setType(string(octets))
	c.w.Header().Set("Content-Disposition", "attachment")
}

// download responds with a body, or with the range of it that is asked for. A body never
// changes, so whatever names it serves as its entity tag.
func (c *call) download(name string, body io.ReadSeekCloser) error {
	defer func() { _ = body.Close() }()
	c.offerDownload()
	c.w.Header().Set("ETag", `"`+name+`"`)
	w := &rangeWriter{call: c}
	http.ServeContent(w, c.r, "", time.Time{}, body)
	if w.refusal != 0 {
		c.w.Header().Del("Content-Disposition")
		return withStatus(w.refusal, fault.New(fault.Invalid, "the body does not meet the request's range or condition"))
	}
	return nil
}

// rangeWriter holds back the plain-text refusals of http.ServeContent.
type rangeWriter struct {
	call    *call
	refusal int
}

func (w *rangeWriter) Header() http.Header { return w.call.w.Header() }

func (w *rangeWriter) WriteHeader(status int) {
	if status >= http.StatusBadRequest {
		w.refusal = status
	} else {
		w.call.w.WriteHeader(status)
	}
}

func (w *rangeWriter) Write(p []byte) (int, error) {
	if w.refusal != 0 {
		return len(p), nil
	}
	return w.call.Write(p)
}

// forwardSeeker offers one range of a body that can only be read from its start.
type forwardSeeker struct {
	io.ReadCloser
	size, read, wanted int64
}

func (s *forwardSeeker) Seek(offset int64, whence int) (int64, error) {
	s.wanted = offset + [...]int64{io.SeekStart: 0, io.SeekCurrent: s.wanted, io.SeekEnd: s.size}[whence]
	if s.wanted < s.read {
		return 0, errors.ErrUnsupported
	}
	return s.wanted, nil
}

func (s *forwardSeeker) Read(p []byte) (int, error) {
	skipped, err := io.CopyN(io.Discard, s.ReadCloser, s.wanted-s.read)
	if s.read += skipped; err != nil {
		return 0, err
	}
	n, err := s.ReadCloser.Read(p)
	s.read += int64(n)
	s.wanted = s.read
	return n, err
}
