package stomp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/coder/websocket"
)

func (s *server) serveWebSocket(l *link, buffered *bufio.Reader, request *http.Request) {
	wire := &corked{link: l}
	answer := &handshake{wire: wire, buffered: buffered, response: http.Response{ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{}}}
	conn, err := websocket.Accept(answer, request, &websocket.AcceptOptions{
		Subprotocols: []string{"v12.stomp", "v11.stomp", "v10.stomp", "stomp"},
		// A page of any origin may connect, as it gets nowhere without a secret.
		InsecureSkipVerify: true,
	})
	if err != nil {
		answer.refuse()
		return
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(-1) // a message is read piece by piece, and frames have limits of their own

	// A browser shows its certificate on behalf of any page, so only the node's own may use it.
	byCertificate := true
	if origin := request.Header.Get("Origin"); origin != "" {
		if page, err := url.Parse(origin); err != nil || !strings.EqualFold(page.Host, request.Host) {
			byCertificate = false
		}
	}
	s.serve(l, &socket{conn: conn, wire: wire}, byCertificate)
}

// handshake is the http.ResponseWriter for a request that no http.Server looks after.
type handshake struct {
	wire     *corked
	buffered *bufio.Reader
	response http.Response
	body     bytes.Buffer
}

func (h *handshake) Header() http.Header         { return h.response.Header }
func (h *handshake) WriteHeader(status int)      { h.response.StatusCode = status }
func (h *handshake) Write(p []byte) (int, error) { return h.body.Write(p) }

func (h *handshake) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	writer := bufio.NewWriter(h.wire)
	err := errors.Join(h.response.Write(writer), writer.Flush())
	return h.wire, bufio.NewReadWriter(h.buffered, writer), err
}

func (h *handshake) refuse() {
	h.response.Close, h.response.ContentLength, h.response.Body = true, int64(h.body.Len()), io.NopCloser(&h.body)
	_ = h.response.Write(h.wire) // the connection ends either way
}

// corked lets many WebSocket messages share one write.
type corked struct {
	*link
	mu   sync.Mutex // a pong may be written at any time
	held *frames
}

func (c *corked) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		return c.link.Write(p)
	}
	c.held.text = append(c.held.text, p...)
	return len(p), nil
}

func (c *corked) together(write func() error) error {
	held := newFrames()
	defer held.free()
	c.mu.Lock()
	c.held = held
	c.mu.Unlock()
	err := write()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held = nil; err == nil {
		_, err = c.link.Write(held.text)
	}
	return err
}

// socket is the transport with WebSocket. It reads messages as one stream, and writes a message
// for each frame. The link's deadlines stand in for contexts.
type socket struct {
	conn    *websocket.Conn
	wire    *corked
	message io.Reader
}

func (s *socket) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if s.message == nil {
			if _, s.message, err = s.conn.Reader(context.Background()); err != nil {
				return 0, err
			}
		}
		if n, err = s.message.Read(p); err == io.EOF { //nolint:errorlint // a wrapped one is the end of the connection
			s.message, err = nil, nil
		}
	}
	return n, err
}

func (s *socket) writeFrames(f *frames) error {
	return s.wire.together(func() error {
		start := 0
		for _, end := range f.ends {
			text, kind := f.text[start:end], websocket.MessageText
			if start = end; !utf8.Valid(text) {
				kind = websocket.MessageBinary
			}
			if err := s.conn.Write(context.Background(), kind, text); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *socket) writeLarge(content io.Reader) error {
	message, err := s.conn.Writer(context.Background(), websocket.MessageBinary)
	if err != nil {
		return err
	}
	if _, err := io.Copy(message, content); err != nil {
		return err
	}
	return message.Close()
}

func (s *socket) hangUp() {
	s.wire.linger()
	_ = s.conn.Close(websocket.StatusNormalClosure, "") // the client may be gone
}
