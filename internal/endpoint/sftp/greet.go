package sftp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/cpu"
)

const (
	version = "SSH-2.0-dxp"
	banner  = version + "\r\n"
	// readAhead takes several of SSH's packets from the socket at a time.
	readAhead = 128 << 10
)

// fastCiphers take a fraction of the time of the others, on a processor with AES.
var fastCiphers = []string{ssh.CipherAES128GCM, ssh.CipherAES256GCM}

var hasAES = cpu.X86.HasAES || cpu.ARM64.HasAES

// greeted is a connection whose banner has been sent already.
type greeted struct {
	net.Conn
	in   *bufio.Reader
	sent int // of what is still to be written
}

func (c *greeted) Read(p []byte) (int, error) { return c.in.Read(p) }

func (c *greeted) Write(p []byte) (int, error) {
	skipped := min(c.sent, len(p))
	if skipped > 0 {
		c.sent -= skipped
	}
	n, err := c.Conn.Write(p[skipped:])
	return skipped + n, err
}

// greet narrows the ciphers to the fast ones if the client has those. In SSH the client's order
// decides, and OpenSSH's puts slower ones first. Other clients may wait for the server's list
// before they send theirs, so only that one's is awaited.
func greet(conn net.Conn, config *ssh.ServerConfig) (net.Conn, error) {
	c := &greeted{Conn: conn, in: bufio.NewReaderSize(conn, readAhead), sent: len(banner)}
	if _, err := io.WriteString(conn, banner); err != nil {
		return nil, err
	}
	const openSSH, maxBanner = "SSH-2.0-OpenSSH", 255
	var seen []byte
	for !bytes.HasSuffix(seen, []byte("\n")) && len(seen) < maxBanner {
		var err error
		if seen, err = c.in.Peek(len(seen) + 1); err != nil {
			return nil, err
		}
	}
	if !bytes.HasPrefix(seen, []byte(openSSH)) || !hasAES {
		return c, nil
	}
	if offersFast(c.in, len(seen)) {
		config.Ciphers = fastCiphers
	}
	return c, nil
}

// offersFast looks at the first packet after a banner. The SSH library says what is wrong with a bad one.
func offersFast(in *bufio.Reader, start int) bool {
	seen, err := in.Peek(start + 4)
	if err != nil {
		return false
	}
	seen, err = in.Peek(start + 4 + int(min(binary.BigEndian.Uint32(seen[start:]), readAhead/2)))
	if err != nil {
		return false
	}
	offer := packet{rest: seen[start+4:]}
	offer.take(1 + 1 + 16) // the padding's length, the packet's type, and a cookie
	offer.text()           // key exchanges
	offer.text()           // host keys
	hasFast := func(list string) bool {
		return slices.ContainsFunc(strings.Split(list, ","), func(name string) bool { return slices.Contains(fastCiphers, name) })
	}
	toServer, toClient := offer.text(), offer.text()
	return hasFast(toServer) && hasFast(toClient)
}
