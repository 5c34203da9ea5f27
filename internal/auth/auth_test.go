package auth

import (
	"crypto/x509"
	"strings"
	"testing"
	"time"
)

func TestServerCertificatesHoldForTheirNamesAndASlowClock(t *testing.T) {
	stored, err := NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	authority, err := LoadAuthority(stored)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	if public := authority.Certificate(); !roots.AppendCertsFromPEM([]byte(public)) || strings.Contains(public, "PRIVATE") {
		t.Fatal("the public part is not just a certificate")
	}
	get := authority.ServerCertificates([]string{"hub.example.org", "::1"})
	certificate, err := get(nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, valid := range map[string]bool{"hub.example.org": true, "::1": true, "other.example.org": false, "127.0.0.1": false} {
		_, err := certificate.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name, CurrentTime: time.Now().AddDate(0, -6, 0)})
		if (err == nil) != valid {
			t.Errorf("for %s: %v", name, err)
		}
	}

	certificate.Leaf.NotAfter = time.Now().Add(ServerLife / 3)
	if renewed, err := get(nil); err != nil || renewed == certificate {
		t.Errorf("an old certificate was not replaced: %v", err)
	}
}
