package rig

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/url"
	"os/exec"
	"path"
	"strings"

	"github.com/jlaffaye/ftp"
	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

// fileServer is what a client of FTP, SFTP or rsync needs to know beside the address.
type fileServer struct {
	upload, download string // folders, as a client names them
	Stored           Folder // where a peer keeps both
	key              ssh.Signer
	shell            string // by which rsync gets there
	Unsynced         bool   // the server has no way to sync, so one sync follows all uploads
}

// remoteFiles is a connection to a file server. It moves one file at a time, as the usual clients do.
type remoteFiles struct {
	fileServer
	put    func(path string, body []byte) error
	list   func(dir string) ([]string, error)
	open   func(path string) (io.ReadCloser, error)
	remove func(path string) error
	quit   func() error
}

func fileClient(dial func(context.Context, *Broker) (*remoteFiles, error)) MessagingClient {
	return MessagingClient{
		Sender:   func(ctx context.Context, b *Broker) (Sender, error) { return dial(ctx, b) },
		Receiver: func(ctx context.Context, b *Broker, _ int) (Receiver, error) { return dial(ctx, b) },
	}
}

// These carry each body as a file.
var (
	FTPClient  = fileClient(dialFTP)
	SFTPClient = fileClient(dialSFTP)
)

func (c *remoteFiles) Send(bodies [][]byte, _ int) error {
	for _, body := range bodies {
		if err := c.put(path.Join(c.upload, fileName(body)), body); err != nil {
			return err
		}
	}
	return nil
}

// Take lists the folder, and then downloads and deletes each file.
func (c *remoteFiles) Take(files int, w *Workload) error {
	var buffer bytes.Buffer
	for files > 0 {
		names, err := c.list(c.download)
		if err != nil {
			return err
		}
		for _, name := range names[:min(files, len(names))] {
			name = path.Join(c.download, path.Base(name))
			stream, err := c.open(name)
			if err != nil {
				return err
			}
			body, err := readInto(&buffer, stream)
			if err != nil {
				return err
			}
			if err := errors.Join(w.Receive(body), c.remove(name)); err != nil {
				return err
			}
			files--
		}
	}
	return nil
}

func (c *remoteFiles) Finish() error { return c.quit() }

// dialFTP uses TLS, and resumes its session for each transfer. Neither it nor dialSFTP verifies the
// server, which this program has started on loopback.
func dialFTP(ctx context.Context, b *Broker) (*remoteFiles, error) {
	// This client closes an upload without reading TLS 1.3's tickets, and the reset can cost vsftpd the file's end.
	secure := &tls.Config{ServerName: b.ftp.Hostname(), InsecureSkipVerify: true, MaxVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	c, err := ftp.Dial(b.ftp.Host, ftp.DialWithContext(ctx), ftp.DialWithExplicitTLS(secure))
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = c.Quit() })
	password, _ := b.ftp.User.Password()
	return &remoteFiles{
		fileServer: b.Files, list: c.NameList, remove: c.Delete,
		put:  func(path string, body []byte) error { return c.Stor(path, bytes.NewReader(body)) },
		open: func(path string) (io.ReadCloser, error) { return c.Retr(path) },
		quit: func() error { stop(); return c.Quit() },
	}, c.Login(b.ftp.User.Username(), password)
}

// dialSFTP asks for a sync of each file, as `put -f` does.
func dialSFTP(ctx context.Context, b *Broker) (*remoteFiles, error) {
	conn, err := dialUntil(ctx, b.sftp)
	if err != nil {
		return nil, err
	}
	password, _ := b.sftp.User.Password()
	login := ssh.Password(password)
	if b.Files.key != nil {
		login = ssh.PublicKeys(b.Files.key)
	}
	secure, channels, requests, err := ssh.NewClientConn(conn, b.sftp.Host, &ssh.ClientConfig{
		Config: ssh.Config{Ciphers: []string{SSHCipher}},
		User:   b.sftp.User.Username(), Auth: []ssh.AuthMethod{login}, HostKeyCallback: ssh.InsecureIgnoreHostKey(),
	})
	if err != nil {
		return nil, err
	}
	c, err := sftp.NewClient(ssh.NewClient(secure, channels, requests), sftp.UseConcurrentWrites(true))
	if err != nil {
		return nil, err
	}
	return &remoteFiles{
		fileServer: b.Files, remove: c.Remove, quit: secure.Close,
		open: func(path string) (io.ReadCloser, error) { return c.Open(path) },
		put: func(path string, body []byte) error {
			file, err := c.Create(path)
			if err != nil {
				return err
			}
			_, err = file.Write(body)
			return errors.Join(err, file.Sync(), file.Close())
		},
		list: func(dir string) (names []string, err error) {
			entries, err := c.ReadDir(dir)
			for _, entry := range entries {
				names = append(names, entry.Name())
			}
			return names, err
		},
	}, nil
}

// RsyncClient goes through an SSH connection that is open already, and one sync follows it.
var RsyncClient = MessagingClient{
	Process: true,
	Sender: func(_ context.Context, b *Broker) (Sender, error) {
		return newFolderSender(b, func(dir string, _ []string) *exec.Cmd { return b.rsync("--recursive", dir+"/", "peer:"+b.Files.upload) })
	},
	Receiver: func(_ context.Context, b *Broker, _ int) (Receiver, error) {
		return newFolderReceiver(b, func(dir string, files int) (*exec.Cmd, error) {
			names, err := b.Files.Stored.Names()
			cmd := b.rsync("--remove-source-files", "--files-from=-", "peer:"+b.Files.download, dir)
			cmd.Stdin = strings.NewReader(strings.Join(names[:min(files, len(names))], "\n"))
			return cmd, err
		})
	},
}

func (b *Broker) rsync(args ...string) *exec.Cmd {
	return b.Clients.Rsync(SyncOnce, b.Files.shell, args...)
}

// VsftpdBroker is vsftpd, with one folder.
func VsftpdBroker(r *Round) (*Broker, error) {
	vsftpd, err := r.StartPeer("vsftpd")
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(vsftpd.Address)
	if err != nil {
		return nil, err
	}
	return &Broker{ftp: address, PIDs: vsftpd.PIDs, Files: fileServer{upload: ".", download: ".", Stored: Folder(address.Path), Unsynced: true}}, nil
}
