package remote

import (
	"bufio"
	"encoding/binary"
	"errors"
	"net"
	"slices"
)

// The places in a frame: four bytes of length, and an SMB2 header.
const (
	smbPrefix, smbHeader                                   = 4, 64
	smbStatus, smbFlags, smbNext, smbMessageID, smbSession = 8, 16, 20, 24, 40

	smbPending = 0x103
	smbSigned  = 1 << 3
)

// signedConn mends what the SMB library gets wrong where signing is required.
//
// A server that needs time for a request says so in an interim response, which the protocol leaves
// unsigned and the library then refuses. It carries credits, so it cannot just be dropped. The library
// asks no signature of the second response in a compound if that names no session, so an interim one
// is passed on like that, behind one that answers no request. By the same gap anyone on the way could
// forge an answer, so no compound is taken from the server, which is never asked for one.
type signedConn struct {
	net.Conn
	in     *bufio.Reader
	ahead  []byte // replaces the start of the present frame
	unread int    // of the present frame
}

func (c *signedConn) Read(p []byte) (n int, err error) {
	if len(c.ahead) == 0 && c.unread == 0 {
		if err := c.startFrame(); err != nil {
			return 0, err
		}
	}
	if len(c.ahead) > 0 {
		n = copy(p, c.ahead)
		c.ahead = c.ahead[n:]
		return n, nil
	}
	n, err = c.in.Read(p[:min(len(p), c.unread)])
	c.unread -= n
	return n, err
}

func (c *signedConn) startFrame() error {
	start, err := c.in.Peek(smbPrefix + smbHeader)
	if err != nil {
		return err
	}
	length, header, little := binary.BigEndian.Uint32(start), start[smbPrefix:], binary.LittleEndian
	encrypted := header[0] == 0xFD
	if length < smbHeader || length >= 1<<24 || !encrypted && little.Uint32(header[smbNext:]) != 0 {
		return errors.New("the server's answer is not one that SMB 2 or 3 would give")
	}
	c.unread = smbPrefix + int(length)
	if encrypted || little.Uint32(header[smbStatus:]) != smbPending || little.Uint32(header[smbFlags:])&smbSigned != 0 {
		return nil
	}
	filler, interim := slices.Clone(header), slices.Clone(header)
	little.PutUint32(filler[smbNext:], smbHeader)
	little.PutUint64(filler[smbMessageID:], 1<<64-1)
	little.PutUint64(interim[smbSession:], 0)
	c.ahead, c.unread = slices.Concat(binary.BigEndian.AppendUint32(nil, length+smbHeader), filler, interim), int(length)-smbHeader
	_, err = c.in.Discard(len(start))
	return err
}
