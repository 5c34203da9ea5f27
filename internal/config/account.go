package config

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// Networks are the source addresses that an account may connect from. With none, any will do.
type Networks []string

func parseNetwork(text string) (netip.Prefix, error) {
	if strings.Contains(text, "/") {
		return netip.ParsePrefix(text)
	}
	address, err := netip.ParseAddr(text)
	return netip.PrefixFrom(address, address.BitLen()), err
}

// Admit reports whether a client may have an address.
func (n Networks) Admit(address netip.Addr) bool {
	return len(n) == 0 || slices.ContainsFunc(n, func(text string) bool {
		network, _ := parseNetwork(text) // a wrong one contains nothing
		return network.Contains(address)
	})
}

// NetworksOf returns where an app or a gateway may connect from.
func (d *Document) NetworksOf(account string) Networks {
	if gateway, is := d.Gateways[account]; is {
		return gateway.From
	}
	return d.Apps[account].From
}

// Welcomes reports whether a node takes the logins of an app or a gateway.
func (d *Document) Welcomes(node, account string) bool {
	if _, is := d.Gateways[account]; is {
		return node == Hub || d.ParentOf(account) == node
	}
	app, known := d.Apps[account]
	return known && app.AdmittedAt(node)
}

var hostName = regexp.MustCompile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)

// Host returns the one spelling of a host's name or address, or "" if it is neither.
func Host(text string) string {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().WithZone("").String()
	}
	if text = strings.ToLower(text); len(text) <= 253 && hostName.MatchString(text) {
		return text
	}
	return ""
}

func (c checker) networks(at path, networks Networks) {
	for i, text := range networks {
		if network, err := parseNetwork(text); err != nil || network.Addr().Is4In6() {
			c.at(at.item(i), "%s is not an address or a network: write one such as 192.0.2.7 or 10.1.0.0/16", quote(text))
		}
	}
}

func (c checker) hosts(at path, hosts []string) {
	for i, text := range hosts {
		if Host(text) == "" {
			c.at(at.item(i), "%s is not a host's name or address: write one such as east.example.org, with no port or wildcard", quote(text))
		}
	}
}
