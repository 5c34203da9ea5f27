package node

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"dxp/internal/auth"
)

// tlsFiles is what the files of Security held at one time. A part is nil if its file is not given.
type tlsFiles struct {
	texts       [4]string
	pair        *tls.Certificate
	authorities []*x509.Certificate
	clients     *auth.Site
}

// readFiles returns last if none of them has changed.
func (s Security) readFiles(last *tlsFiles) (_ *tlsFiles, err error) {
	f := &tlsFiles{}
	for i, file := range [][2]string{{"--cert", s.CertFile}, {"--key", s.KeyFile}, {"--ca", s.CAFile}, {"--client-ca", s.ClientCAFile}} {
		if file[1] != "" {
			text, err := os.ReadFile(file[1])
			if err != nil {
				return nil, fmt.Errorf("read %s: %w", file[0], err)
			}
			f.texts[i] = string(text)
		}
	}
	if last != nil && f.texts == last.texts {
		return last, nil
	}
	if s.CertFile != "" {
		pair, err := tls.X509KeyPair([]byte(f.texts[0]), []byte(f.texts[1]))
		if err != nil {
			return nil, fmt.Errorf("read --cert and --key: %w", err)
		}
		f.pair = &pair
	}
	if s.CAFile != "" {
		// Certificates only: the file may hold a key as well, and this goes into every profile.
		if f.authorities, err = auth.ParseCertificates([]byte(f.texts[2])); err != nil {
			return nil, fmt.Errorf("read --ca %s: %w", s.CAFile, err)
		}
	}
	if s.ClientCAFile != "" {
		if f.clients, err = auth.ParseSite([]byte(f.texts[3])); err != nil {
			return nil, fmt.Errorf("read --client-ca %s: %w", s.ClientCAFile, err)
		}
	}
	return f, nil
}
