package ftp

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// firstUserPort is the lowest port of a data connection. Those below belong to services (RFC 2577).
const firstUserPort = 1024

// PortRange is the ports for passive data connections. The zero value lets the system choose.
// It serves as the value of a flag.
type PortRange struct{ First, Last uint16 }

// Set reads FIRST-LAST, or one port.
func (r *PortRange) Set(text string) error {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 16)
	last, lastErr := strconv.ParseUint(to, 10, 16)
	if firstErr != nil || lastErr != nil || first < firstUserPort || last < first {
		return fmt.Errorf("give ports from %d to 65535, as in 50000-50099", firstUserPort)
	}
	r.First, r.Last = uint16(first), uint16(last)
	return nil
}

func (r *PortRange) String() string {
	if r.First == 0 {
		return ""
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

// Type names the value in a command's help.
func (r *PortRange) Type() string { return "range" }

// listen starts at a random port, which is thus hard to guess.
func (r *PortRange) listen(address netip.Addr) (listener *net.TCPListener, err error) {
	count := int(r.Last-r.First) + 1
	start := rand.IntN(count)
	for i := range count {
		port := r.First + uint16((start+i)%count)
		if listener, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, port))); err == nil {
			break
		}
	}
	return listener, err
}

func (c *connection) forgetDataPort() {
	if c.passive != nil {
		_ = c.passive.Close()
	}
	c.passive, c.active = nil, netip.AddrPort{}
}

// listen opens a passive port, and tells the client of it.
func (c *connection) listen(announce func(port int) reply) reply {
	c.forgetDataPort()
	var err error
	if c.passive, err = c.Passive.listen(c.local); err != nil {
		c.log.Warn("no passive port is free; widen --ftp-passive-ports", "error", err)
		return say(425, "no passive port is free; try again")
	}
	return announce(c.passive.Addr().(*net.TCPAddr).Port)
}

func (c *connection) pasv(string) reply {
	if c.onlyEPSV || !c.local.Is4() {
		return say(503, "use EPSV")
	}
	host := c.passiveAddress().As4()
	return c.listen(func(port int) reply {
		return say(227, "Entering Passive Mode (%d,%d,%d,%d,%d,%d)", host[0], host[1], host[2], host[3], port>>8, port&0xff)
	})
}

// passiveAddress looks the advertised name up for each connection, as its address may change.
func (c *connection) passiveAddress() netip.Addr {
	if c.advertised.IsValid() {
		return c.advertised
	}
	c.advertised = c.local
	if c.Advertise != "" {
		ctx, cancel := context.WithTimeout(c.ctx, c.patience.connect)
		defer cancel()
		if found, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", c.Advertise); err == nil {
			c.advertised = found[0].Unmap()
		} else {
			c.log.Warn("--advertise has no IPv4 address, so PASV gives the node's own", "error", err)
		}
	}
	return c.advertised
}

// family is RFC 2428's number for the control connection's kind of address.
func (c *connection) family() string {
	if c.local.Is4() {
		return "1"
	}
	return "2"
}

func (c *connection) epsv(family string) reply {
	switch keyword(family) {
	case "ALL":
		c.onlyEPSV = true
		return say(200, "only EPSV from now on")
	case "", c.family():
		return c.listen(func(port int) reply { return say(229, "Entering Extended Passive Mode (|||%d|)", port) })
	}
	return say(522, "network protocol not supported, use (%s)", c.family())
}

func (c *connection) port(text string) reply { return c.dialLater(parsePORT(text)) }

func (c *connection) eprt(text string) reply {
	if parts := strings.Split(text, text[:1]); len(parts) == 5 && parts[1] != c.family() {
		return say(522, "network protocol not supported, use (%s)", c.family())
	}
	return c.dialLater(parseEPRT(text))
}

// dialLater takes only the client's own address, so that the node cannot be aimed at another host.
func (c *connection) dialLater(target netip.AddrPort, err error) reply {
	c.forgetDataPort()
	switch {
	case c.onlyEPSV:
		return say(503, "use EPSV")
	case err != nil:
		return say(501, "%v", err)
	case !c.isClient(target.Addr()):
		return say(504, "data goes only to %s, where the commands come from; behind NAT, use passive mode", c.remote)
	case target.Port() < firstUserPort:
		return say(504, "data goes only to ports from %d up", firstUserPort)
	}
	c.active = netip.AddrPortFrom(c.remote, target.Port())
	return say(200, "the node will connect to %s", c.active)
}

func (c *connection) isClient(address netip.Addr) bool {
	return address.Unmap().WithZone("") == c.remote.WithZone("")
}

func parsePORT(text string) (netip.AddrPort, error) {
	malformed := errors.New("PORT takes six numbers up to 255, as in 192,0,2,1,195,80")
	var b [6]byte
	parts := strings.Split(text, ",")
	if len(parts) != len(b) {
		return netip.AddrPort{}, malformed
	}
	for i, part := range parts {
		n, err := strconv.ParseUint(strings.TrimSpace(part), 10, 8)
		if err != nil {
			return netip.AddrPort{}, malformed
		}
		b[i] = byte(n)
	}
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(b[:4])), uint16(b[4])<<8|uint16(b[5])), nil
}

func parseEPRT(text string) (netip.AddrPort, error) {
	if parts := strings.Split(text, text[:min(1, len(text))]); len(parts) == 5 {
		if target, err := netip.ParseAddrPort(net.JoinHostPort(parts[2], parts[3])); err == nil {
			return target, nil
		}
	}
	return netip.AddrPort{}, errors.New("EPRT takes a family, an address and a port, as in |1|192.0.2.1|50000|")
}
