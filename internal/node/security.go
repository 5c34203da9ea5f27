package node

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"os"
	"strconv"

	"dxp/internal/config"
)

// Security says how a listener is protected. By default one on loopback is plain, and any other
// has TLS with a certificate from the hub's own CA.
type Security struct {
	TLS   bool // also on loopback
	Plain bool // also off loopback
	// CertFile and KeyFile hold a certificate to use instead. CAFile is what profiles should
	// trust for it, if not the system's authorities.
	CertFile, KeyFile, CAFile string
	// ClientCAFile holds authorities whose client certificates log in, and their revocation lists.
	ClientCAFile string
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

// certifier is a tls.Config.GetCertificate.
type certifier = func(*tls.ClientHelloInfo) (*tls.Certificate, error)

// protect sets up the door's TLS, if it is to have any. It returns the door's URL and its names.
func (d *door) protect(s Security, advertise string, certify func(names []string) certifier) (string, []string) {
	address := d.listener.Addr().(*net.TCPAddr)
	hostname, _ := os.Hostname() // without one, the address serves
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		host = cmp.Or(hostname, "localhost")
	}
	host = cmp.Or(advertise, host)
	base := url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(address.Port))}
	names := namesOf(address.IP, host)

	if s.needsTLS(address.IP) {
		base.Scheme = "https"
		d.tls = &tls.Config{
			MinVersion: tls.VersionTLS12,
			// The order matters: only a client that cannot speak HTTP/1.1 is taken for an RPC client.
			NextProtos:     []string{"http/1.1", "h2"},
			GetCertificate: certify(names),
		}
	}
	return base.String(), names
}

// adminURLs puts the listener's own address first, as the advertised name may work only from outside.
func (d *door) adminURLs(s Security, advertised string) []string {
	address := *d.listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	local, _ := url.Parse(advertised) // protect wrote it
	if local.Host == address.String() || s.CertFile != "" {
		return []string{advertised}
	}
	local.Host = address.String()
	return []string{local.String(), advertised}
}

// namesOf lists what clients may call a listener by, the advertised name first.
func namesOf(ip net.IP, advertised string) []string {
	names := []string{cmp.Or(config.Host(advertised), advertised), "localhost", "127.0.0.1", "::1"}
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
