package client

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/resolver"

	"dxp/fault"
	"dxp/internal/disk"
)

// Profile is all that a client needs to reach a node. 'dxp key NAME' prints one.
type Profile struct {
	// URLs are tried in order. They are all http:// or all https://.
	URLs   []string `json:"urls"`
	Name   string   `json:"name"`
	Secret string   `json:"secret"`
	// CA is the PEM certificate to trust. Without it, the system's are.
	CA string `json:"ca,omitempty"`
	// Certificate and Key are PEM, and log in if there is no secret.
	Certificate string `json:"certificate,omitempty"`
	Key         string `json:"key,omitempty"`
	// File is where a renewed certificate is saved.
	File string `json:"-"`

	unchecked bool // any node will do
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
	if err == nil && (p.Name == "" || p.Secret+p.Certificate == "") {
		err = errors.New("it has no name or no secret")
	}
	if err != nil {
		return p, fault.New(fault.Invalid, "%s is not a profile (%v): make one with 'dxp key NAME'", path, err)
	}
	p.File, err = filepath.Abs(path)
	return p, err
}

// Save writes the profile's file all at once. A new one is for its owner alone.
func (p Profile) Save(path string) error {
	was, err := os.Stat(path)
	if err != nil {
		return disk.WriteFile(path, bytes.NewReader(p.JSON()), 0o600)
	}
	path = disk.RealPath(path)
	if err := disk.WriteFile(path, bytes.NewReader(p.JSON()), was.Mode().Perm()&0o660); err != nil {
		return err
	}
	return keepOwner(path, was)
}

// KeyPair returns the profile's certificate and key.
func (p Profile) KeyPair() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(p.Certificate), []byte(p.Key))
}

// Check refuses what Dial would.
func (p Profile) Check() error {
	_, _, err := p.transport(nil)
	return err
}

// JSON returns the content of the profile's file.
func (p Profile) JSON() []byte {
	text, _ := json.MarshalIndent(p, "", "  ") // strings always marshal
	return append(text, '\n')
}

func (p Profile) transport(own *identity) ([]resolver.Address, credentials.TransportCredentials, error) {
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
	if err == nil && p.Certificate != "" {
		config.GetClientCertificate = own.certificate
	}
	return addresses, credentials.NewTLS(config), err
}

// TLS returns what a connection to the node is to trust.
func (p Profile) TLS() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: p.unchecked}
	if p.Certificate != "" {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := p.KeyPair()
			return &pair, err
		}
	}
	if p.CA != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(p.CA)) {
			return nil, fault.New(fault.Invalid, "the profile's ca is not a PEM certificate")
		}
	}
	return config, nil
}
