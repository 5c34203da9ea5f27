package ftp_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/textproto"
	"strings"
	"testing"
	"time"

	"dxp/client"
	"dxp/internal/node"
	"dxp/internal/nodetest"
)

// patience ends a wait that would otherwise hang.
const patience = 60 * time.Second

const configuration = `
queues: {in: {}, secret: {}}
apps:
  station: {send: [queue/in], receive: [queue/in], files: {settle: 1ms}}
  patient: {send: [queue/in], files: {settle: 1h}}
  chinese: {send: [queue/in], files: {settle: 1ms, encoding: gbk}}
`

type rig struct {
	*nodetest.Node
	t *testing.T
}

func start(t *testing.T, adjust ...func(*node.Options)) *rig {
	t.Parallel()
	return &rig{nodetest.Start(t, configuration, append([]func(*node.Options){nodetest.With("ftp", "ftps")}, adjust...)...), t}
}

func requireTLS(o *node.Options) { o.TLS = true }

func (r *rig) waiting() int {
	status, err := r.Exchange.System().Status()
	must(r.t, err)
	for _, q := range status.Queues {
		if q.Name == "in" {
			return q.Ready + q.Held
		}
	}
	return 0
}

// delivered takes the next file from the queue, and checks it.
func (r *rig) delivered(name, content string) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	receiver, err := r.Client(r.t).Receive(ctx, "queue/in", client.ReceiveOptions{Prefetch: 1})
	must(r.t, err)
	d, err := receiver.Next(ctx)
	must(r.t, err)
	body, err := d.Open(ctx)
	must(r.t, err)
	equal(r.t, d.File.Name, name)
	equal(r.t, readAll(r.t, body), content)
	d.Ack()
	must(r.t, receiver.Close(ctx))
}

// peer is a client that sends commands as they are given.
type peer struct {
	*rig
	socket    *net.TCPConn
	text      *textproto.Conn
	tls       *tls.Config
	protected bool
}

func (r *rig) connect(address string) *peer {
	r.t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(r.Exchange.Authority().Certificate()))
	socket := dial(r.t, "127.0.0.1", address)
	return &peer{rig: r, socket: socket, text: textproto.NewConn(socket),
		tls: &tls.Config{RootCAs: roots, ServerName: "localhost", ClientSessionCache: tls.NewLRUClientSessionCache(1)}}
}

func dial(t *testing.T, from, to string) *net.TCPConn {
	t.Helper()
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}).Dial("tcp", to)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	return conn.(*net.TCPConn)
}

func listen(t *testing.T, host string) (*net.TCPListener, int) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(host)})
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	must(t, listener.SetDeadline(time.Now().Add(patience)))
	return listener, listener.Addr().(*net.TCPAddr).Port
}

func (r *rig) greeted() *peer {
	p := r.connect(r.Addresses["ftp"])
	p.expect(220)
	return p
}

func (p *peer) startTLS() { p.text = textproto.NewConn(tls.Client(p.socket, p.tls)) }

func (p *peer) secure() *peer {
	p.do(234, "AUTH TLS")
	p.startTLS()
	p.do(200, "PBSZ 0")
	p.do(200, "PROT P")
	p.protected = true
	return p
}

func (p *peer) login(app string) *peer {
	p.t.Helper()
	p.do(331, "USER "+app)
	p.do(230, "PASS "+p.Profile(p.t, app).Secret)
	return p
}

// in logs the station in, and goes to a folder.
func (p *peer) in(folder string) *peer {
	p.t.Helper()
	p.login("station").do(250, "CWD "+folder)
	return p
}

func (p *peer) expect(code int) string {
	p.t.Helper()
	_, text, err := p.text.ReadResponse(code)
	if err != nil {
		p.t.Fatalf("want %d: %v", code, err)
	}
	return text
}

func (p *peer) do(code int, line string) string {
	p.t.Helper()
	must(p.t, p.text.PrintfLine("%s", line))
	return p.expect(code)
}

func (p *peer) expectEnd() {
	p.t.Helper()
	if line, err := p.text.ReadLine(); err == nil {
		p.t.Errorf("the connection goes on with %q", line)
	}
}

func (p *peer) passiveAddress() string {
	p.t.Helper()
	return "127.0.0.1:" + strings.Split(p.do(229, "EPSV"), "|")[3]
}

func (p *peer) wrap(conn net.Conn) net.Conn {
	if p.protected {
		return tls.Client(conn, p.tls)
	}
	return conn
}

// open starts a transfer in passive mode.
func (p *peer) open(line string) (net.Conn, *net.TCPConn) {
	p.t.Helper()
	socket := dial(p.t, "127.0.0.1", p.passiveAddress())
	p.do(150, line)
	return p.wrap(socket), socket
}

func (p *peer) put(line, content string) {
	p.t.Helper()
	data, _ := p.open(line)
	p.finish(data, content)
}

func (p *peer) finish(data net.Conn, content string) {
	p.t.Helper()
	write(p.t, data, content)
	must(p.t, data.(interface{ CloseWrite() error }).CloseWrite())
	p.expect(226)
}

func (p *peer) get(line string) string {
	p.t.Helper()
	data, _ := p.open(line)
	content := readAll(p.t, data)
	p.expect(226)
	return content
}

// awaitMoved asks after a running transfer until so many bytes have arrived.
func (p *peer) awaitMoved(bytes int) {
	p.t.Helper()
	await(p.t, func() bool { return strings.HasPrefix(p.do(213, "STAT"), fmt.Sprint(bytes, " ")) })
}

func (p *peer) awaitSize(name string, size int) {
	p.t.Helper()
	await(p.t, func() bool { return p.do(0, "SIZE "+name) == fmt.Sprint(size) })
}

func await(t *testing.T, done func() bool) {
	t.Helper()
	poll, timeout := time.Tick(2*time.Millisecond), time.After(patience)
	for !done() {
		select {
		case <-poll:
		case <-timeout:
			t.Fatal("waited in vain")
		}
	}
}

func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	_ = conn.Close()
}

func noise(size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return string(content)
}

func write(t *testing.T, to io.Writer, content string) {
	t.Helper()
	_, err := io.WriteString(to, content)
	must(t, err)
}

func readAll(t *testing.T, from io.ReadCloser) string {
	t.Helper()
	content, err := io.ReadAll(from)
	must(t, err)
	_ = from.Close()
	return string(content)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %.200q, want %.200q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %q", part, text)
		}
	}
}
