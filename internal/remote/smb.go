package remote

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/hirochachacha/go-smb2"

	"dxp/internal/config"
)

type smbFolder struct {
	conn  net.Conn
	share *smb2.Share
	base  string
}

func openSMB(ctx context.Context, address *url.URL, trust config.Trust) (Folder, error) {
	conn, err := Dial(ctx, HostPort(address, "445"))
	if err != nil {
		return nil, err
	}
	f := &smbFolder{conn: &signedConn{Conn: conn, in: bufio.NewReader(conn)}}
	if err := f.start(ctx, address, trust); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *smbFolder) start(ctx context.Context, address *url.URL, trust config.Trust) error {
	login := &smb2.NTLMInitiator{User: address.User.Username()}
	login.Password, _ = address.User.Password()
	if domain, user, found := strings.Cut(login.User, ";"); found {
		login.Domain, login.User = domain, user
	}
	session, err := (&smb2.Dialer{Initiator: login, Negotiator: smb2.Negotiator{RequireMessageSigning: !trust.Plain}}).DialContext(ctx, f.conn)
	if err != nil {
		return fmt.Errorf("log in: %w", err)
	}
	share, dir, _ := strings.Cut(strings.TrimPrefix(address.Path, "/"), "/")
	if f.share, err = session.WithContext(ctx).Mount(`\\` + address.Hostname() + `\` + share); err != nil {
		return fmt.Errorf("open the share %q: %w", share, err)
	}
	f.share, f.base = f.share.WithContext(ctx), path.Join(".", dir)
	if _, err := f.share.Stat(f.base); err != nil {
		return missingFolder(f.base, err)
	}
	return nil
}

func (f *smbFolder) at(name string) string { return path.Join(f.base, name) }

func (f *smbFolder) List(dir string) ([]Entry, error) { return entriesOf(f.share.ReadDir(f.at(dir))) }

func (f *smbFolder) Stat(name string) (Entry, error) { return entryOf(f.share.Lstat(f.at(name))) }

func (f *smbFolder) Read(name string, offset, length int64, use func(io.Reader) error) error {
	file, err := f.share.Open(f.at(name))
	if err != nil {
		return err
	}
	return readPart(file, offset, length, use)
}

func (f *smbFolder) Write(name string, fill func(io.Writer) error) error {
	file, err := create(f, name, func() (*smb2.File, error) {
		return f.share.OpenFile(f.at(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	})
	if err != nil {
		return err
	}
	return cmp.Or(fillBuffered(file, fill), file.Sync(), file.Close())
}

func (f *smbFolder) Rename(from, to string, replace bool) error {
	return renameOver(f, from, to, replace, func() error { return f.share.Rename(f.at(from), f.at(to)) })
}

func (f *smbFolder) Remove(name string) error { return f.share.Remove(f.at(name)) }

func (f *smbFolder) MakeDir(dir string) error {
	return makeDir(f, dir, func() error { return f.share.Mkdir(f.at(dir), 0o777) })
}

func (*smbFolder) Sync(string) error { return nil }

func (*smbFolder) Parallel() int { return parallel }

func (f *smbFolder) Close() { _ = f.conn.Close() }
