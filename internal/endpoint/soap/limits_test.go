package soap_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"dxp/internal/endpoint/soap"
	"dxp/internal/nettest"
)

func TestAttributesAreLimited(t *testing.T) {
	c := start(t)
	var attributes string
	for i := range 257 {
		attributes += fmt.Sprintf(` a%d=""`, i)
	}
	c.refused(c.try("%s", sendOf("<xml><a"+attributes+"/></xml>")), "too-large", "256 attributes")
}

// oneConnection is a listener with a connection that is there already.
type oneConnection struct {
	net.Listener
	conn chan net.Conn
}

func (l oneConnection) Accept() (net.Conn, error) {
	if conn, open := <-l.conn; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (oneConnection) Close() error { return nil }

func TestAClientThatStallsIsCutOff(t *testing.T) {
	c := start(t)
	call := c.envelope("", "<Send xmlns='urn:dxp:soap:1'><destination>nowhere</destination><message/></Send>")
	for limit, unsent := range map[time.Duration]int{10 * time.Minute: 40, time.Minute: 0} {
		near, far := net.Pipe()
		listener, closed := oneConnection{conn: make(chan net.Conn, 1)}, make(chan struct{})
		listener.conn <- nettest.Hurry(far, limit)
		close(listener.conn)
		server := &http.Server{Handler: soap.NewHandler(c.node.Exchange), ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				close(closed)
			}
		}}
		_ = server.Serve(listener) // it ends with its listener, and the connection goes on
		login := base64.StdEncoding.EncodeToString([]byte("admin:" + c.node.Admin.Secret))
		_, err := fmt.Fprintf(near, "POST /soap HTTP/1.1\r\nHost: h\r\nAuthorization: Basic %s\r\nContent-Type: text/xml\r\nContent-Length: %d\r\n\r\n%s", login, len(call), call[:len(call)-unsent])
		if must(t, err); unsent > 0 {
			go func() { _, _ = io.Copy(io.Discard, near) }()
		}
		select {
		case <-closed:
		case <-time.After(45 * time.Second):
			t.Errorf("the limit of %v does not end the connection", limit)
		}
	}
}
