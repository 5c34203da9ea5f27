package node

import (
	"cmp"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"

	"dxp/client"
	"dxp/internal/auth"
)

// Security says how a listener is protected. By default one on loopback is plain, and any other
// has TLS with a certificate from the node's own CA.
type Security struct {
	TLS   bool // also on loopback
	Plain bool // also off loopback
	// CertFile and KeyFile hold a certificate to use instead. CAFile is what profiles should
	// trust for it, if not the system's authorities.
	CertFile, KeyFile, CAFile string
}

// Check refuses settings that contradict each other.
func (s Security) Check() error {
	switch {
	case s.Plain && (s.TLS || s.CertFile != ""):
		return errors.New("--plain cannot go with --tls or --cert")
	case (s.CertFile == "") != (s.KeyFile == "") || s.CAFile != "" && s.CertFile == "":
		return errors.New("--cert and --key go together, and --ca needs both")
	}
	return nil
}

func (s Security) needsTLS(ip net.IP) bool {
	return s.TLS || s.CertFile != "" || !ip.IsLoopback() && !s.Plain
}

// secure sets up the door's TLS, and returns a profile that says how to reach it.
func (d *door) secure(s Security, advertise string, authority *auth.Authority) (reach client.Profile, err error) {
	address := d.listener.Addr().(*net.TCPAddr)
	hostname, _ := os.Hostname() // without one, the address serves
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		host = cmp.Or(hostname, "localhost")
	}
	host = cmp.Or(advertise, host)
	base := url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(address.Port))}

	if s.needsTLS(address.IP) {
		base.Scheme = "https"
		// The order matters: only a client that cannot speak HTTP/1.1 is taken for an RPC client.
		d.tls = &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1", "h2"}}
		if s.CertFile == "" {
			d.tls.GetCertificate, reach.CA = authority.ServerCertificates(namesOf(address.IP, host)), authority.Certificate()
		} else if reach.CA, err = s.loadCertificate(d.tls); err != nil {
			return reach, err
		}
	}
	reach.URLs = []string{base.String()}
	return reach, nil
}

// adminURLs puts the listener's own address first, as the advertised name may work only from outside.
func (d *door) adminURLs(s Security, reach client.Profile) []string {
	address := *d.listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	local, _ := url.Parse(reach.URLs[0]) // secure wrote it
	if local.Host == address.String() || s.CertFile != "" {
		return reach.URLs
	}
	local.Host = address.String()
	return append([]string{local.String()}, reach.URLs...)
}

func (s Security) loadCertificate(config *tls.Config) (ca string, err error) {
	pair, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
	if err != nil {
		return "", fmt.Errorf("read --cert and --key: %w", err)
	}
	config.Certificates = []tls.Certificate{pair}
	if s.CAFile == "" {
		return "", nil
	}
	text, err := os.ReadFile(s.CAFile)
	// Certificates only: the file may hold a key as well, and this goes into every profile.
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			ca += string(pem.EncodeToMemory(block))
		}
	}
	if err == nil && ca == "" {
		err = fmt.Errorf("%s holds no PEM certificate", s.CAFile)
	}
	return ca, err
}

// namesOf lists what clients may call a listener by.
func namesOf(ip net.IP, advertised string) []string {
	names := []string{advertised, "localhost", "127.0.0.1", "::1"}
	if !ip.IsUnspecified() {
		return append(names, ip.String())
	}
	addresses, _ := net.InterfaceAddrs() // the advertised name works without them
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok {
			names = append(names, network.IP.String())
		}
	}
	return names
}
