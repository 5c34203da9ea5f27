package ftp

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"dxp/internal/exchange"
	"dxp/internal/filetree"
)

// connection is a control connection, and what its commands have set.
type connection struct {
	*server
	ctx           context.Context
	socket        net.Conn
	control       net.Conn // the socket, or TLS on it
	commands      *commandReader
	local, remote netip.Addr
	heard         *heard // what ended the listening during a transfer
	ended         error  // why no more commands are to be read

	caller   *exchange.Caller
	loginBy  time.Time
	user     string
	failures int
	view     *filetree.View // nil before login
	folder   string

	knowsFeatures, wantsUTF8 bool
	facts                    []string

	protected   bool // data connections have TLS
	onlyEPSV    bool
	passive     *net.TCPListener
	active      netip.AddrPort
	advertised  netip.Addr
	restartAt   int64
	renamedFrom string
}

// heard is the outcome of reading a command.
type heard struct {
	command
	err error
}

func (c *connection) serve() error {
	if c.Implicit {
		if err := c.startTLS(); err != nil {
			return err
		}
		c.protected = true
	}
	c.send(say(220, "dxp is ready"))
	for c.ended == nil {
		next := c.next()
		switch {
		case c.ctx.Err() != nil:
			c.leave(say(421, "the node is stopping; try again later"))
		case errors.Is(next.err, errLongLine):
			c.leave(say(500, "a command may have %d bytes at most", maxLine))
		case errors.Is(next.err, os.ErrDeadlineExceeded) && c.view == nil:
			c.leave(say(421, "no login within %v", c.patience.login))
		case errors.Is(next.err, os.ErrDeadlineExceeded):
			c.leave(say(421, "no command for %v", c.patience.idle))
		case next.err != nil:
			c.ended = next.err
		default:
			c.send(c.obey(next.command))
		}
	}
	if errors.Is(c.ended, io.EOF) {
		return nil
	}
	return c.ended
}

func (c *connection) next() (next heard) {
	if c.heard != nil {
		next, c.heard = *c.heard, nil
		return next
	}
	deadline := c.loginBy
	if c.view != nil {
		deadline = time.Now().Add(c.patience.idle)
	}
	_ = c.control.SetReadDeadline(deadline)
	if next.err = c.ctx.Err(); next.err == nil { // or that deadline has replaced the one that stops the read
		next.command, next.err = c.commands.next()
	}
	return next
}

func (c *connection) obey(cmd command) reply {
	v, known := verbs[cmd.verb]
	if cmd.verb != "RNTO" {
		c.renamedFrom = ""
	}
	switch {
	case !known:
		return say(502, "%.20q is not a command here; HELP lists them", cmd.verb)
	case v.needs&login != 0 && c.view == nil:
		return say(530, "log in with USER and PASS first")
	case v.needs&argument != 0 && cmd.argument == "":
		return say(501, "%s needs an argument", cmd.verb)
	}
	return v.obey(c, cmd.argument)
}

// send writes a reply, unless it is the zero one.
func (c *connection) send(r reply) {
	if r.code == 0 {
		return
	}
	_ = c.control.SetWriteDeadline(time.Now().Add(c.patience.stall))
	if _, err := io.WriteString(c.control, r.String()); err != nil {
		c.ended = err
	}
}

// leave sends a last reply.
func (c *connection) leave(r reply) reply {
	c.ended = io.EOF
	c.send(r)
	return reply{}
}
