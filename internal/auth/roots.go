package auth

import (
	"crypto/x509"
	"fmt"
	"os"
)

// ReadRoots returns the authorities in the file that a setting called ca names. For "" it returns
// nil, which stands for the system's.
func ReadRoots(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	certificates, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("%s holds no certificate: ca names a PEM file", path)
	}
	return roots, nil
}
