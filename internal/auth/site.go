package auth

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Site is the authorities of a site whose client certificates log in, and what they have revoked.
type Site struct {
	// Authorities are in the order of their file.
	Authorities []*x509.Certificate
	roots       *x509.CertPool
	revoked     map[serial]bool
}

type serial struct{ issuer, number string }

// ParseSite reads PEM certificates, and any revocation lists among them.
func ParseSite(text []byte) (*Site, error) {
	s := &Site{roots: x509.NewCertPool(), revoked: map[serial]bool{}}
	var err error
	if s.Authorities, err = ParseCertificates(text); err != nil {
		return nil, err
	}
	for _, authority := range s.Authorities {
		s.roots.AddCert(authority)
	}
	for _, der := range blocks(text, "X509 CRL") {
		list, err := x509.ParseRevocationList(der)
		if err != nil {
			return nil, fmt.Errorf("a revocation list cannot be read: %w", err)
		}
		for _, entry := range list.RevokedCertificateEntries {
			s.revoked[serial{string(list.RawIssuer), entry.SerialNumber.String()}] = true
		}
	}
	return s, nil
}

// Verify checks a client's certificate, which comes first in chain. It returns when that ends, or
// one above it.
func (s *Site) Verify(chain []*x509.Certificate, now time.Time) (ends time.Time, err error) {
	options := x509.VerifyOptions{Roots: s.roots, Intermediates: x509.NewCertPool(), CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, between := range chain[1:] {
		options.Intermediates.AddCert(between)
	}
	verified, err := chain[0].Verify(options)
	if err != nil {
		return ends, err
	}
	for _, c := range slices.Concat(verified...) {
		if s.revoked[serial{string(c.RawIssuer), c.SerialNumber.String()}] {
			return ends, errors.New("its CA has revoked it")
		}
	}
	return slices.MinFunc(verified[0], func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter, nil
}

// ParseCertificates reads the certificates in PEM text, which must have one, and passes over all else.
func ParseCertificates(text []byte) ([]*x509.Certificate, error) {
	certificates, err := x509.ParseCertificates(slices.Concat(blocks(text, "CERTIFICATE")...))
	if err == nil && len(certificates) == 0 {
		err = errors.New("it holds no PEM certificate")
	}
	return certificates, err
}

// EncodeCertificates is the reverse of ParseCertificates.
func EncodeCertificates(certificates ...*x509.Certificate) (text string) {
	for _, c := range certificates {
		text += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw}))
	}
	return text
}

func blocks(text []byte, kind string) (found [][]byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == kind {
			found = append(found, block.Bytes)
		}
	}
	return found
}
