package auth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"sync"
	"time"
)

const (
	year          = 365 * 24 * time.Hour
	authorityLife = 30 * year
	// ServerLife is how long a node's certificate lasts.
	ServerLife = year
	// backdating lets a station whose clock is far behind accept a certificate.
	backdating = year
)

// PrivateKey is a key that certificates are issued for.
type PrivateKey struct {
	Signer crypto.Signer
	PEM    string
	// Public is in DER, as a certificate holds it.
	Public []byte
}

// NewPrivateKey makes a key of the type that most TLS libraries take.
func NewPrivateKey() (PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return PrivateKey{}, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return PrivateKey{}, err
	}
	return ParsePrivateKey(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
}

// ParsePrivateKey reads the PEM of a key that NewPrivateKey made.
func ParsePrivateKey(text string) (key PrivateKey, err error) {
	var der []byte
	if found := blocks([]byte(text), "PRIVATE KEY"); len(found) > 0 {
		der = found[0]
	}
	parsed, err := x509.ParsePKCS8PrivateKey(der)
	if err != nil {
		return key, err
	}
	signer, ok := parsed.(crypto.Signer)
	if !ok {
		return key, x509.ErrUnsupportedAlgorithm
	}
	public, err := x509.MarshalPKIXPublicKey(signer.Public())
	return PrivateKey{signer, text, public}, err
}

// Authority is a node's own certificate authority.
type Authority struct{ pair tls.Certificate }

// NewAuthority makes a certificate authority, and returns its certificate and key as PEM.
func NewAuthority() ([]byte, error) {
	key, err := NewPrivateKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "dxp node CA " + rand.Text()[:8]},
		IsCA:    true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	itself := Authority{tls.Certificate{Leaf: template, PrivateKey: key.Signer}}
	certificate, err := itself.issue(template, key.Public, time.Now().Add(authorityLife))
	if err != nil {
		return nil, err
	}
	return []byte(EncodeCertificates(certificate) + key.PEM), nil
}

// LoadAuthority reads what NewAuthority returned.
func LoadAuthority(stored []byte) (*Authority, error) {
	pair, err := tls.X509KeyPair(stored, stored)
	return &Authority{pair}, err
}

// Certificate returns, as PEM, what clients must trust.
func (a *Authority) Certificate() string { return EncodeCertificates(a.pair.Leaf) }

// Root returns the authority's own certificate.
func (a *Authority) Root() *x509.Certificate { return a.pair.Leaf }

// Pool returns what verifies the certificates that the authority has issued.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.pair.Leaf)
	return pool
}

// IssueClient certifies an account's public key, which is in DER.
func (a *Authority) IssueClient(name string, public []byte, ends time.Time) (*x509.Certificate, error) {
	return a.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, public, ends)
}

// IssueServer certifies a node's public key for names and addresses. It can sign nothing, and cannot log in.
func (a *Authority) IssueServer(hosts []string, public []byte, now time.Time) (*x509.Certificate, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "dxp node"},
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return a.issue(template, public, now.Add(ServerLife))
}

// Hosts returns the names and addresses that a certificate is for.
func Hosts(c *x509.Certificate) (hosts []string) {
	for _, ip := range c.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	return append(hosts, c.DNSNames...)
}

// ServerCertificates returns a tls.Config.GetCertificate for the given names and addresses.
// The certificate exists only in memory, and is replaced halfway through its life.
func (a *Authority) ServerCertificates(hosts []string) func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	var mu sync.Mutex
	var current *tls.Certificate
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if current != nil && time.Until(current.Leaf.NotAfter) > ServerLife/2 {
			return current, nil
		}
		key, err := NewPrivateKey()
		if err != nil {
			return nil, err
		}
		leaf, err := a.IssueServer(hosts, key.Public, time.Now())
		if err != nil {
			return nil, err
		}
		current = &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key.Signer, Leaf: leaf}
		return current, nil
	}
}

func (a *Authority) issue(template *x509.Certificate, public []byte, ends time.Time) (*x509.Certificate, error) {
	key, err := x509.ParsePKIXPublicKey(public)
	if err != nil {
		return nil, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-backdating), ends
	der, err := x509.CreateCertificate(rand.Reader, template, a.pair.Leaf, key, a.pair.PrivateKey)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}
