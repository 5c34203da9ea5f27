package client

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/resolver"

	"dxp/fault"
)

// Profile is all that a client needs to reach a node. 'dxp key NAME' prints one.
type Profile struct {
	// URLs are tried in order. They are all http:// or all https://.
	URLs   []string `json:"urls"`
	Name   string   `json:"name"`
	Secret string   `json:"secret"`
	// CA is the PEM certificate to trust. Without it, the system's are.
	CA string `json:"ca,omitempty"`
}

// LoadProfile reads a profile's JSON file.
func LoadProfile(path string) (Profile, error) {
	var p Profile
	text, err := os.ReadFile(path)
	if err != nil {
		return p, fmt.Errorf("read the profile: %w", err)
	}
	// A Windows shell saves a redirected output with a byte order mark.
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err == nil {
		err = json.Unmarshal(text, &p)
	}
	if err == nil && (p.Name == "" || p.Secret == "") {
		err = errors.New("it has no name or no secret")
	}
	if err != nil {
		return p, fault.New(fault.Invalid, "%s is not a profile (%v): make one with 'dxp key NAME'", path, err)
	}
	return p, nil
}

// JSON returns the content of the profile's file.
func (p Profile) JSON() []byte {
	text, _ := json.MarshalIndent(p, "", "  ") // strings always marshal
	return append(text, '\n')
}

func (p Profile) transport() ([]resolver.Address, credentials.TransportCredentials, error) {
	if len(p.URLs) == 0 {
		return nil, nil, fault.New(fault.Invalid, "the profile has no urls")
	}
	secure := strings.HasPrefix(strings.ToLower(p.URLs[0]), "https:")
	scheme, port := "http", "80"
	if secure {
		scheme, port = "https", "443"
	}
	var addresses []resolver.Address
	for _, text := range p.URLs {
		u, err := url.Parse(text)
		if err != nil || u.Scheme != scheme || u.Hostname() == "" {
			return nil, nil, fault.New(fault.Invalid, "%q is not a node's address: write all as https://HOST:PORT, or all as http://HOST:PORT", text)
		}
		address := u.Host
		if u.Port() == "" {
			address = net.JoinHostPort(u.Hostname(), port)
		}
		addresses = append(addresses, resolver.Address{Addr: address, ServerName: address})
	}
	if !secure {
		return addresses, insecure.NewCredentials(), nil
	}
	config, err := p.TLS()
	return addresses, credentials.NewTLS(config), err
}

// TLS returns what a connection to the node is to trust.
func (p Profile) TLS() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if p.CA != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(p.CA)) {
			return nil, fault.New(fault.Invalid, "the profile's ca is not a PEM certificate")
		}
	}
	return config, nil
}
