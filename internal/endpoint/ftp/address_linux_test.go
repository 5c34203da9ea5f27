package ftp_test

import (
	"fmt"
	"io"
	"testing"

	"golang.org/x/sys/unix"
)

// These tests need a second loopback address, or urgent data, as Linux has them.

func TestActiveDataGoesOnlyToTheClient(t *testing.T) {
	p := start(t).greeted().in("/home")
	other, port := listen(t, "127.0.0.2")
	p.do(504, fmt.Sprintf("PORT 127,0,0,2,%d,%d", port>>8, port&0xff))
	p.do(425, "LIST")
	p.do(504, fmt.Sprintf("EPRT |1|127.0.0.2|%d|", port))
	p.do(425, "LIST")
	p.do(504, "PORT 127,0,0,1,0,0")
	p.do(501, "PORT 127,0,0,1,256,1")

	own := dial(t, "127.0.0.1", other.Addr().String())
	first, err := other.Accept()
	must(t, err)
	equal(t, first.RemoteAddr().String(), own.LocalAddr().String())
	must(t, first.Close())
}

func TestAPassivePortTakesOnlyTheClient(t *testing.T) {
	p := start(t).greeted().in("/home")
	p.put("STOR a", "private")
	address := p.passiveAddress()
	other := dial(t, "127.0.0.2", address)
	p.do(150, "RETR a")
	seen, _ := io.ReadAll(other)
	equal(t, string(seen), "")
	equal(t, readAll(t, dial(t, "127.0.0.1", address)), "private")
	p.expect(226)
}

func TestABORIsHeardAsUrgentData(t *testing.T) {
	r := start(t)
	for urgent, rest := range map[string]string{"ABOR\r\n": "", "\xff\xf4\xff": "\xf2ABOR\r\n"} {
		p := r.greeted().in("/home")
		p.open("STOR a")
		raw, err := p.socket.SyscallConn()
		must(t, err)
		must(t, raw.Control(func(fd uintptr) { must(t, unix.Send(int(fd), []byte(urgent), unix.MSG_OOB)) }))
		write(t, p.socket, rest)
		p.expect(426)
		p.expect(226)
	}
}
