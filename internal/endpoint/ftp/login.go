package ftp

import (
	"crypto/tls"
	"fmt"
	"slices"
	"time"

	"dxp/fault"
	"dxp/internal/exchange"
)

// maxFailures is how many wrong passwords a connection may try.
const maxFailures = 3

func (c *connection) secured() bool { return c.control != c.socket }

func (c *connection) auth(mechanism string) reply {
	switch {
	case !slices.Contains([]string{"TLS", "TLS-C", "SSL", "TLS-P"}, keyword(mechanism)):
		return say(504, "use AUTH TLS")
	case c.secured():
		return say(534, "the connection has TLS already")
	case c.view != nil:
		return say(534, "send AUTH before logging in")
	case c.commands.buffered(): // anyone on the way could have added those bytes
		return c.leave(say(503, "wait for the reply to AUTH before sending more"))
	}
	c.send(say(234, "start TLS"))
	if err := c.startTLS(); err != nil {
		c.ended = err
	}
	// The drafts before RFC 4217 had these two protect the data too.
	c.user, c.protected = "", keyword(mechanism) == "SSL" || keyword(mechanism) == "TLS-P"
	return reply{}
}

func (c *connection) startTLS() error {
	secured := tls.Server(c.socket, c.TLS)
	_ = secured.SetDeadline(c.loginBy)
	if err := secured.HandshakeContext(c.ctx); err != nil {
		return fmt.Errorf("the TLS handshake: %w", err)
	}
	c.caller.Present(secured)
	c.control, c.commands = secured, newCommandReader(secured)
	return nil
}

func (c *connection) pbsz(string) reply {
	if !c.secured() {
		return say(503, "send AUTH TLS first")
	}
	return say(200, "PBSZ=0")
}

func (c *connection) prot(level string) reply {
	switch level = keyword(level); {
	case !c.secured():
		return say(503, "send AUTH TLS first")
	case level != "P" && level != "C":
		return say(536, "use PROT P")
	case level == "C" && !c.Plain:
		return say(534, "files must have TLS here: use PROT P")
	}
	c.protected = level == "P"
	return say(200, "PROT %s is set", level)
}

// name takes USER. Where TLS is required, it refuses before the client gives its password away.
func (c *connection) name(user string) reply {
	switch {
	case c.view != nil:
		return say(503, "logged in already")
	case !c.secured() && !c.Plain:
		return say(530, "TLS is required: turn on explicit FTPS (AUTH TLS) in the client, or start the node with --ftp-plain")
	}
	c.user = user
	if c.caller.Claim() == user {
		if session, err := c.caller.TryCertificate(); err == nil {
			c.admit(session)
			return say(232, "logged in by certificate")
		}
	}
	return say(331, "send the password, or the profile's secret")
}

func (c *connection) password(secret string) reply {
	switch {
	case c.view != nil:
		return say(230, "logged in already")
	case c.user == "":
		return say(503, "send USER first")
	}
	session, err := c.caller.LoginOnce(c.ctx, c.user, secret)
	if err == nil {
		c.admit(session)
		return say(230, "logged in")
	}
	c.log.Info("a login failed", "app", fmt.Sprintf("%.100s", c.user), "from", c.remote)
	if fault.CodeOf(err) != fault.Unauthenticated {
		return c.leave(say(421, "%v", err))
	}
	c.user = ""
	if c.failures++; c.failures == maxFailures {
		return c.leave(say(530, "%v", err))
	}
	return say(530, "%v", err)
}

func (c *connection) admit(session *exchange.Session) {
	c.view = c.files.View(session)
	c.folder = c.view.Start()
	c.followEncoding()
}

// logOut takes REIN, which under TLS would have to end that too.
func (c *connection) logOut(string) reply {
	if c.secured() {
		return say(502, "connect again to change the user")
	}
	if c.view != nil {
		c.loginBy = time.Now().Add(c.patience.login)
	}
	c.forgetDataPort()
	c.user, c.view, c.restartAt, c.onlyEPSV, c.wantsUTF8, c.facts = "", nil, 0, false, false, allFacts
	return say(220, "ready for a new user")
}
