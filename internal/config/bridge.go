package config

import (
	"errors"
	"net/url"
	"strings"

	"dxp/message"
)

// Bridge moves messages between this node and another broker, over AMQP 1.0. It has Pull and To,
// or From and Push.
type Bridge struct {
	URL string `yaml:"url"` // as it was written; see Remote
	CA  string `yaml:"ca"`  // a PEM file, absolute once parsed
	// Plain allows a password to cross the network without TLS.
	Plain bool `yaml:"plain"`

	Pull string `yaml:"pull"` // an address at the remote
	To   string `yaml:"to"`   // a destination
	From string `yaml:"from"` // a queue
	Push string `yaml:"push"` // an address at the remote
	Home string `yaml:"home"` // the gateway that pulls; "" is the hub
}

// Remote returns the URL with each ${VARIABLE} filled in from this process's environment.
// It holds the password, and an error does not.
func (b Bridge) Remote() (*url.URL, error) {
	address, err := expandURL(b.URL, checkBrokerURL)
	if err != nil {
		return nil, err
	}
	remote, _ := url.Parse(address) // checked above
	_, hasPassword := remote.User.Password()
	switch {
	case remote.Scheme == "amqps":
	case b.CA != "":
		return nil, errors.New("ca has no effect without TLS: write amqps://, or remove ca")
	case hasPassword && !b.Plain && !OnThisMachine(remote):
		return nil, errors.New("amqp:// would send the password unencrypted: write amqps://, or add plain: true if the network is trusted")
	}
	return remote, nil
}

// checkBrokerURL never quotes address, which may hold a password.
func checkBrokerURL(address string) error {
	if err := checkEncoding(address); err != nil {
		return err
	}
	u, _ := url.Parse(address) // checked above
	if u.Scheme != "amqp" && u.Scheme != "amqps" || u.Hostname() == "" || len(u.Path) > 1 || u.RawQuery != "" {
		return errors.New("write amqps://USER:${PASSWORD}@HOST:PORT, or amqp:// for no TLS, with no path and no parameters")
	}
	return nil
}

// placeBridges makes the paths in a file's bridges absolute.
func (src Source) placeBridges(bridges map[string]Bridge, found *problems) {
	for name, b := range sorted(bridges) {
		if b.CA != "" {
			b.CA = src.absolute(b.CA, path{"bridges", name, "ca"}, found)
			bridges[name] = b
		}
	}
}

// resolveBridges is resolveDatabases for bridges.
func (d *Document) resolveBridges(file, live *Document, found *problems) {
	for name, b := range sorted(d.Bridges) {
		if _, inFile := file.Bridges[name]; !inFile || checkWrittenURL(b.URL, checkBrokerURL) != nil {
			continue // check reports the latter
		}
		var err error
		if b.URL, err = restorePasswords(b.URL, live.Bridges[name].URL); err == nil {
			d.Bridges[name] = b
			_, err = b.Remote()
		}
		if err != nil {
			found.at(path{"bridges", name, "url"}, "%v", err)
		}
	}
}

func withPasswordsHidden(bridges map[string]Bridge) map[string]Bridge {
	safe := make(map[string]Bridge, len(bridges))
	for name, b := range bridges {
		b.URL = HidePasswords(b.URL)
		safe[name] = b
	}
	return safe
}

func (c checker) bridge(at path, b Bridge) {
	if c.required(at, "url", b.URL) {
		if err := checkWrittenURL(b.URL, checkBrokerURL); err != nil {
			c.at(at.to("url"), "%v", err)
		}
	}
	switch {
	case b.Pull != "" && b.To != "" && b.From == "" && b.Push == "":
		c.destination(at.to("to"), b.To, c.doc.Queues)
	case b.From != "" && b.Push != "" && b.Pull == "" && b.To == "":
		if strings.HasPrefix(b.From, string(message.Topic)+"/") {
			c.at(at.to("from"), "a topic keeps nothing while the remote is away: declare a subscription to it, and push from that as queue/NAME")
		} else {
			c.destination(at.to("from"), b.From, c.readable)
		}
	case !c.wasMisread(at):
		c.at(at, "a bridge has pull and to, or from and push: for both ways, write two bridges")
	}
}
