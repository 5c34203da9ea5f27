package node

import (
	"golang.org/x/crypto/ssh"

	"dxp/internal/endpoint"
	"dxp/internal/endpoint/sftp"
)

// openSFTP logs the host keys, so that partners can be told what to expect.
func openSFTP(s setup) (endpoint.Server, error) {
	keys, err := sftp.HostKeys(s.exchange, s.options.HostKeys)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		s.log.Info("host key", "type", key.PublicKey().Type(), "fingerprint", ssh.FingerprintSHA256(key.PublicKey()))
	}
	return sftp.New(s.exchange, s.files, s.log, keys), nil
}
