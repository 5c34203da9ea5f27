package remote

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"dxp/internal/config"
)

// hostKeyKinds are in OpenSSH's order, so that the fingerprint is the one that ssh shows.
var hostKeyKinds = []string{
	ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA,
}

type sftpFolder struct {
	conn   net.Conn
	client *sftp.Client
	base   string
	// strict says that the server refuses to rename onto a file, as the protocol has it. Many do not.
	strict bool
}

func openSFTP(ctx context.Context, address *url.URL, trust config.Trust) (Folder, error) {
	logins, err := sshLogins(address, trust)
	if err != nil {
		return nil, err
	}
	conn, err := Dial(ctx, HostPort(address, "22"))
	if err != nil {
		return nil, err
	}
	f := &sftpFolder{conn: conn, base: cmp.Or(address.Path, ".")}
	if inHome, is := strings.CutPrefix(f.base+"/", "/~/"); is {
		f.base = path.Join(".", inHome)
	}
	if err := f.start(&ssh.ClientConfig{
		User: address.User.Username(), Auth: logins, HostKeyAlgorithms: hostKeyKinds,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error { return checkHostKey(address.Host, key, trust) },
	}); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *sftpFolder) start(settings *ssh.ClientConfig) error {
	secured, channels, requests, err := ssh.NewClientConn(f.conn, f.conn.RemoteAddr().String(), settings)
	if err != nil {
		return err
	}
	f.strict = strings.Contains(string(secured.ServerVersion()), "OpenSSH")
	// The holes that concurrent writes leave after an error are in a file that is never renamed.
	if f.client, err = sftp.NewClient(ssh.NewClient(secured, channels, requests), sftp.UseConcurrentWrites(true)); err != nil {
		return err
	}
	if _, err := f.client.Stat(f.base); err != nil {
		return missingFolder(f.base, err)
	}
	return nil
}

// checkHostKey runs before any password is sent.
func checkHostKey(host string, key ssh.PublicKey, trust config.Trust) error {
	shown, known := ssh.FingerprintSHA256(key), strings.Fields(trust.HostKeys[host])
	if slices.Contains(known, shown) {
		return nil
	}
	problem := "is not known"
	if len(known) > 0 {
		problem = "is not the one that is configured, so this may be another server"
	}
	return fmt.Errorf("the server's %s key %s: if its owner confirms the fingerprint, write host_keys: {%q: %q}", key.Type(), problem, host, shown)
}

func sshLogins(address *url.URL, trust config.Trust) (logins []ssh.AuthMethod, err error) {
	if trust.Key != "" {
		signer, err := readKey(trust)
		if err != nil {
			return nil, fmt.Errorf("read the key %s: %w", trust.Key, err)
		}
		logins = append(logins, ssh.PublicKeys(signer))
	}
	if password, given := address.User.Password(); given {
		logins = append(logins, ssh.Password(password), ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{password}, len(questions)), nil
		}))
	}
	return logins, nil
}

func readKey(trust config.Trust) (ssh.Signer, error) {
	pem, err := os.ReadFile(trust.Key)
	if err != nil {
		return nil, err
	} else if trust.Passphrase == "" {
		return ssh.ParsePrivateKey(pem)
	}
	passphrase, err := config.Expand(trust.Passphrase)
	if err != nil {
		return nil, err
	}
	return ssh.ParsePrivateKeyWithPassphrase(pem, []byte(passphrase))
}

func (f *sftpFolder) at(name string) string { return path.Join(f.base, name) }

func (f *sftpFolder) List(dir string) ([]Entry, error) { return entriesOf(f.client.ReadDir(f.at(dir))) }

func (f *sftpFolder) Stat(name string) (Entry, error) { return entryOf(f.client.Lstat(f.at(name))) }

func (f *sftpFolder) Read(name string, offset, length int64, use func(io.Reader) error) error {
	file, err := f.client.Open(f.at(name))
	if err != nil {
		return err
	}
	return readPart(file, offset, length, use)
}

func (f *sftpFolder) Write(name string, fill func(io.Writer) error) error {
	file, err := create(f, name, func() (*sftp.File, error) {
		return f.client.OpenFile(f.at(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_EXCL)
	})
	if err != nil {
		return err
	}
	err = fillBuffered(file, fill)
	if _, syncs := f.client.HasExtension("fsync@openssh.com"); syncs && err == nil {
		err = file.Sync()
	}
	return cmp.Or(err, file.Close())
}

func (f *sftpFolder) Rename(from, to string, replace bool) error {
	if _, atomic := f.client.HasExtension("posix-rename@openssh.com"); replace && atomic {
		return f.client.PosixRename(f.at(from), f.at(to))
	}
	if !replace && !f.strict {
		if err := checkFree(f, to); err != nil {
			return err
		}
	}
	return renameOver(f, from, to, replace, func() error { return f.client.Rename(f.at(from), f.at(to)) })
}

func (f *sftpFolder) Remove(name string) error { return f.client.Remove(f.at(name)) }

func (f *sftpFolder) MakeDir(dir string) error {
	return makeDir(f, dir, func() error { return f.client.Mkdir(f.at(dir)) })
}

func (*sftpFolder) Sync(string) error { return nil }

func (*sftpFolder) Parallel() int { return parallel }

func (f *sftpFolder) Close() { _ = f.conn.Close() }
