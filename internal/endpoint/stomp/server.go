// Package stomp serves STOMP 1.0, 1.1 and 1.2, over TCP and over WebSocket.
//
// A connection's own goroutine reads frames and obeys them. What may have to wait for a queue or
// for the disk goes down a pipeline of two more, and each consumer has one that writes its messages.
package stomp

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"dxp/internal/endpoint"
	"dxp/internal/endpoint/stomp/frame"
	"dxp/internal/exchange"
	"dxp/message"
)

// Limits on a connection.
const (
	maxConsumers    = 1000
	maxTransactions = 100
	maxID           = 1000 // bytes of a subscription's or a transaction's id
	maxHandshake    = 64 << 10
)

var (
	limitsBeforeLogin = frame.Limits{Headers: 64, Head: 8 << 10, Body: 1 << 10}
	limits            = frame.Limits{Headers: 256, Head: 2 * message.MaxHeader, Body: message.MaxBody}
)

type server struct {
	exchange *exchange.Exchange
	log      *slog.Logger
}

// New returns a server, which is an http.Handler for WebSocket too.
func New(x *exchange.Exchange, log *slog.Logger) endpoint.Server { return &server{x, log} }

// ServeConn tells WebSocket by its GET, as no command of STOMP starts with a G.
func (s *server) ServeConn(ctx context.Context, conn net.Conn) {
	l := newLink(ctx, conn)
	defer l.close()
	greeted := s.exchange.Greet(conn)
	defer greeted()
	first := make([]byte, 1)
	if _, err := io.ReadFull(l, first); err != nil {
		return
	}
	rewound := io.MultiReader(strings.NewReader(string(first)), l)
	if first[0] != 'G' {
		greeted()
		s.serve(l, &stream{rewound, l}, true)
		return
	}
	buffered := bufio.NewReader(io.LimitReader(rewound, maxHandshake))
	request, err := http.ReadRequest(buffered)
	if err != nil {
		s.log.Debug("a WebSocket handshake failed", "from", conn.RemoteAddr(), "error", err)
		return
	}
	greeted()
	s.serveWebSocket(l, buffered, request)
}

func (s *server) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, "WebSocket needs HTTP/1.1", http.StatusHTTPVersionNotSupported)
		return
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(request.Context(), func() { time.AfterFunc(lingerTime, func() { _ = conn.Close() }) })()
	l := newLink(request.Context(), conn)
	defer l.close()
	s.serveWebSocket(l, buffered.Reader, request)
}
