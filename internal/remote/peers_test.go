//go:build peers

package remote

import (
	"strings"
	"testing"

	"dxp/internal/config"
	"dxp/internal/remote/remotetest"
)

func TestRealServers(t *testing.T) {
	for name, c := range map[string]struct{ kind, old, new string }{
		"OpenSSH":          {kind: "sftp"},
		"vsftpd with TLS":  {kind: "ftpes"},
		"vsftpd":           {"ftpes", "ftpes:", "ftp:"},
		"Samba":            {kind: "smb"},
		"Samba, encrypted": {"smb", "/files/", "/sealed/"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := remotetest.Kinds[c.kind](t)
			address := strings.Replace(server.URL, c.old, c.new, 1)
			keepsContract(t, address, server.Trust, server.Dir)
			if _, err := open(t, address+"/absent", server.Trust); err == nil || !strings.Contains(err.Error(), "create it on the server") {
				t.Errorf("a missing folder gave %v", err)
			}
		})
	}
}

func TestAnUnknownCertificateIsRefused(t *testing.T) {
	if _, err := open(t, remotetest.Vsftpd(t).URL, config.Trust{}); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("got %v", err)
	}
}
