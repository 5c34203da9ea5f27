package ftp_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"dxp/internal/endpoint/ftp"
	"dxp/internal/node"
)

func TestNothingWorksBeforeLogin(t *testing.T) {
	p := start(t).greeted()
	for _, line := range []string{"PWD", "PASV", "PORT 127,0,0,1,200,1", "RETR a", "STOR a", "LIST", "STAT /", "SITE HELP", "MLST"} {
		p.do(530, line)
	}
	p.do(503, "PASS x")
	for range 3 {
		p.do(331, "USER station")
		p.do(530, "PASS wrong")
	}
	p.expectEnd()
}

func TestAnAccountStaysInItsTree(t *testing.T) {
	p := start(t).greeted().in("/home/../../..")
	contains(t, p.do(257, "PWD"), `"/"`)
	p.passiveAddress()
	p.do(550, "RETR ../../admin.json")
	p.do(550, "STOR /send/secret/a.csv")
	p.do(220, "REIN")
	p.do(530, "PWD")
}

func TestRequiredTLSCoversPasswordAndData(t *testing.T) {
	p := start(t, requireTLS).greeted()
	contains(t, p.do(530, "USER station"), "AUTH TLS", "--ftp-plain")
	p.do(503, "PROT P")
	p.do(504, "AUTH GSSAPI")
	p.do(234, "AUTH TLS")
	p.startTLS()
	p.in("/home").passiveAddress()
	p.do(521, "STOR a")
	p.do(521, "LIST")
	p.do(534, "PROT C")
	p.do(534, "CCC")
	p.do(550, "SIZE a")
}

func TestPlainIsAChoiceThatLeavesTLSOnOffer(t *testing.T) {
	r := start(t, requireTLS, func(o *node.Options) { o.Ports["ftp"].Plain = true })
	r.greeted().in("/home").put("STOR a", "one")
	equal(t, r.greeted().secure().in("/home").get("RETR a"), "one")
}

func TestCommandsSlippedInBeforeTLSAreNotObeyed(t *testing.T) {
	p := start(t).greeted()
	p.do(503, "AUTH TLS\r\nUSER station")
	p.expectEnd()
}

func TestACertificateLogsIn(t *testing.T) {
	r := start(t)
	pem, err := r.Exchange.System().NewCertificate("station", false)
	must(t, err)
	certificate, err := tls.X509KeyPair(pem, pem)
	must(t, err)
	p := r.greeted()
	p.tls.Certificates = []tls.Certificate{certificate}
	p.secure().do(331, "USER chinese")
	p.do(232, "USER station")
	p.put("STOR /home/a", "one")
}

func TestImplicitTLSProtectsDataWithOrWithoutPROT(t *testing.T) {
	r := start(t)
	p := r.connect(r.Addresses["ftps"])
	p.startTLS()
	p.expect(220)
	p.protected = true
	p.in("/home").put("STOR a", "one")
	p.do(200, "PBSZ 0")
	p.do(200, "PROT P")
	p.do(534, "PROT C")
	equal(t, p.get("RETR a"), "one")
}

func TestDataConnectionsResumeTheSession(t *testing.T) {
	r := start(t)
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		p := r.greeted()
		p.tls.MaxVersion = version
		p.secure().in("/")
		for range 2 {
			data, _ := p.open("NLST")
			contains(t, readAll(t, data), "home")
			equal(t, data.(*tls.Conn).ConnectionState().DidResume, true)
			p.expect(226)
		}
	}
}

func TestActiveDataWorksWithAndWithoutTLS(t *testing.T) {
	r := start(t)
	listener, port := listen(t, "127.0.0.1")
	for _, p := range []*peer{r.greeted().in("/home"), r.greeted().secure().in("/home")} {
		accept := func(line string) net.Conn {
			p.do(150, line)
			conn, err := listener.Accept()
			must(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			return p.wrap(conn)
		}
		p.do(200, fmt.Sprintf("PORT 127,0,0,1,%d,%d", port>>8, port&0xff))
		p.finish(accept("STOR a"), "one")
		p.do(425, "RETR a")
		p.do(200, fmt.Sprintf("EPRT |1|127.0.0.1|%d|", port))
		equal(t, readAll(t, accept("RETR a")), "one")
		p.expect(226)
	}
}

func TestALongLineEndsTheConnectionBeforeLogin(t *testing.T) {
	p := start(t).greeted()
	write(t, p.socket, strings.Repeat("A", 4096))
	contains(t, p.expect(500), "4096")
	p.expectEnd()
}

// hurried connects to a server of its own, in which one time limit is short.
func (r *rig) hurried(limit string) *peer {
	server := ftp.New(r.Exchange, r.Files, slog.New(slog.DiscardHandler), ftp.Options{TLS: &tls.Config{}, Plain: true})
	ftp.Hurry(server, limit, 50*time.Millisecond)
	listener, _ := listen(r.t, "127.0.0.1")
	ended := make(chan struct{})
	r.t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		if conn, err := listener.Accept(); err == nil {
			server.ServeConn(r.t.Context(), conn)
		}
	}()
	p := r.connect(listener.Addr().String())
	p.expect(220)
	return p
}

func TestEveryWaitHasAnEnd(t *testing.T) {
	r := start(t)
	p := r.hurried("login")
	contains(t, p.expect(421), "no login")
	p.expectEnd()

	p = r.hurried("idle")
	write(t, p.socket, "USER admin\r\nPASS "+r.Admin.Secret+"\r\n")
	p.expect(331)
	p.expect(230)
	contains(t, p.expect(421), "no command")

	p = r.hurried("connect").in("/home")
	p.passiveAddress()
	p.do(150, "LIST")
	p.expect(425)

	p = r.hurried("stall").in("/send/in")
	p.open("STOR a.csv")
	contains(t, p.expect(426), "timeout")
	equal(t, r.waiting(), 0)
}

func TestAStoppingNodeSaysSo(t *testing.T) {
	r := start(t)
	idle, busy := r.greeted(), r.greeted().in("/home")
	data, _ := busy.open("STOR a")
	write(t, data, "one")
	busy.awaitMoved(3)
	r.Stop()
	idle.expect(421)
	busy.expect(426)
	busy.expect(421)
	if _, err := io.ReadAll(data); err == nil {
		t.Error("the data connection ended as if all was well")
	}
}

func TestPassivePortsKeepToTheirRangeAndAddress(t *testing.T) {
	taken, port := listen(t, "127.0.0.1")
	p := start(t, func(o *node.Options) {
		o.Advertise, o.PassivePorts = "127.0.0.9", ftp.PortRange{First: uint16(port), Last: uint16(port)}
	}).greeted().in("/home")
	p.do(425, "PASV")
	must(t, taken.Close())
	await(t, func() bool { // another test's connection may have the port for a moment
		return strings.Contains(p.do(0, "PASV"), fmt.Sprintf("(127,0,0,9,%d,%d)", port>>8, port&0xff))
	})
	p.do(522, "EPSV 2")
	p.do(200, "EPSV ALL")
	p.do(503, "PASV")
}
