// Package remotetest finds the real file servers that scripts/peers has started.
package remotetest

import (
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"dxp/internal/config"
	"dxp/internal/expect"
)

// Server is a new, empty folder on a server that runs on this machine.
type Server struct {
	URL   string // with its password
	Dir   string // where the folder is on the disk
	Trust config.Trust
}

// Kinds make such a folder on each kind of server.
var Kinds = map[string]func(testing.TB) Server{"sftp": OpenSSH, "ftpes": Vsftpd, "smb": Samba}

// Setting returns a variable that a peer has set, and fails without it.
func Setting(t testing.TB, name, peer string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf(`%s is not set: run eval "$(scripts/peers start %s)"`, name, peer)
	}
	return value
}

// OpenSSH returns a folder that is reached by SFTP, with a key.
func OpenSSH(t testing.TB) Server {
	state := filepath.Dir(Setting(t, "DXP_TEST_SSH_CONFIG", "sshd"))
	known, err := os.ReadFile(filepath.Join(state, "known_hosts"))
	check(t, err)
	_, hosts, key, _, _, err := ssh.ParseKnownHosts(known)
	check(t, err)
	me, err := user.Current()
	check(t, err)
	host, dir := strings.NewReplacer("[", "", "]", "").Replace(hosts[0]), newFolder(t, state)
	trust := config.Trust{Key: filepath.Join(state, "user_key"), HostKeys: map[string]string{host: ssh.FingerprintSHA256(key)}}
	return Server{"sftp://" + me.Username + "@" + host + dir, dir, trust}
}

// Vsftpd returns a folder that is reached by FTP with explicit TLS, or with ftp for its scheme, without.
func Vsftpd(t testing.TB) Server {
	u, err := url.Parse(Setting(t, "DXP_TEST_FTP", "vsftpd"))
	check(t, err)
	dir, trust := newFolder(t, u.Path), config.Trust{CA: filepath.Join(u.Path, "..", "cert.pem")}
	u.Scheme, u.Path = "ftpes", "/"+dir
	return Server{u.String(), dir, trust}
}

// Samba returns a folder in the share called files. The share called sealed has it too, and demands encryption.
func Samba(t testing.TB) Server {
	dir := newFolder(t, Setting(t, "DXP_TEST_SMB_DIR", "samba"))
	return Server{URL: os.Getenv("DXP_TEST_SMB") + "/" + filepath.Base(dir), Dir: dir}
}

func newFolder(t testing.TB, parent string) string {
	dir, err := os.MkdirTemp(parent, "test")
	check(t, err)
	check(t, os.Chmod(dir, 0o777)) // the server may run as another user
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

var check = expect.NoError
