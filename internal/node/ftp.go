package node

import (
	"dxp/internal/endpoint"
	"dxp/internal/endpoint/ftp"
)

// openFTP makes the server whose clients ask for TLS.
func openFTP(s setup) (endpoint.Server, error) {
	options := s.ftpOptions()
	options.Plain = s.plain
	return ftp.New(s.exchange, s.files, s.log, options), nil
}

// openFTPS makes the server that starts with TLS.
func openFTPS(s setup) (endpoint.Server, error) {
	options := s.ftpOptions()
	options.Implicit = true
	return ftp.New(s.exchange, s.files, s.log, options), nil
}

func (s setup) ftpOptions() ftp.Options {
	return ftp.Options{TLS: s.tls, Advertise: s.options.Advertise, Passive: s.options.PassivePorts}
}
