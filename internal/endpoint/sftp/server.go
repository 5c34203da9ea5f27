// Package sftp serves the file tree by SFTP version 3, over SSH. It offers no shell, no commands
// and no forwarding.
//
// Requests are obeyed one at a time and in order, so none can overtake a write. Only a close
// request finishes an upload; the end of a connection breaks it.
package sftp

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"dxp/internal/endpoint"
	"dxp/internal/exchange"
	"dxp/internal/filetree"
)

const (
	// loginTime lets a person check the host key and type a password.
	loginTime   = time.Minute
	maxChannels = 10
)

type server struct {
	exchange *exchange.Exchange
	files    *filetree.Tree
	log      *slog.Logger
	config   ssh.ServerConfig
}

// login gives the session of a client that has proved who it is, or says why it has none any more.
type login func() (*exchange.Session, error)

type loginKey struct{}

// New returns a server that is known by the host keys.
func New(x *exchange.Exchange, files *filetree.Tree, log *slog.Logger, hostKeys []ssh.Signer) endpoint.Server {
	s := &server{exchange: x, files: files, log: log}
	s.config = ssh.ServerConfig{
		ServerVersion: version,
		// With the one exchange that every client of the last twenty years has.
		Config: ssh.Config{KeyExchanges: append(ssh.SupportedAlgorithms().KeyExchanges, ssh.InsecureKeyExchangeDH14SHA1)},
	}
	for _, key := range hostKeys {
		s.config.AddHostKey(key)
	}
	return s
}

// configFor returns the settings by which one client logs in.
func (s *server) configFor(ctx context.Context, caller *exchange.Caller) ssh.ServerConfig {
	config := s.config
	byPassword := func(conn ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
		session, err := caller.LoginOnce(ctx, conn.User(), string(password)) // no other attempt follows one that succeeds
		return permit(func() (*exchange.Session, error) { return session, err })
	}
	config.PasswordCallback = byPassword
	config.PublicKeyCallback = func(conn ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		return permit(func() (*exchange.Session, error) { return caller.TrySSHKey(conn.User(), key) })
	}
	config.KeyboardInteractiveCallback = func(conn ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
		answers, err := ask("", "", []string{"Password: "}, []bool{false})
		if err != nil {
			return nil, err
		}
		return byPassword(conn, []byte(answers[0]))
	}
	return config
}

// permit ties a login to the attempt that succeeds, as a client may ask about keys that it cannot sign with.
func permit(l login) (*ssh.Permissions, error) {
	if _, err := l(); err != nil {
		return nil, err
	}
	return &ssh.Permissions{ExtraData: map[any]any{loginKey{}: l}}, nil
}

func (s *server) ServeConn(ctx context.Context, raw net.Conn) {
	ctx, end := context.WithCancel(ctx)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer end()
	context.AfterFunc(ctx, func() { _ = raw.Close() })

	_ = raw.SetDeadline(time.Now().Add(loginTime)) // the first read says what is wrong
	caller := s.exchange.NewCaller(raw)
	caller.Door = "sftp"
	defer caller.Leave()
	config := s.configFor(ctx, caller)
	greeted, err := greet(raw, &config)
	if err != nil {
		s.log.Debug("an SSH handshake failed", "from", raw.RemoteAddr(), "error", err)
		return
	}
	conn, channels, requests, err := ssh.NewServerConn(greeted, &config)
	if err != nil {
		s.log.Debug("an SSH login failed", "from", raw.RemoteAddr(), "error", err)
		return
	}
	_ = raw.SetDeadline(time.Time{})
	go ssh.DiscardRequests(requests)
	again := conn.Permissions.ExtraData[loginKey{}].(login)
	account, err := again()
	if err != nil {
		return
	}

	c := &connection{
		view: s.files.View(account), log: s.log.With("app", account.Name()),
		terse: strings.Contains(string(conn.ClientVersion()), "OpenSSH"),
	}
	slots := make(chan struct{}, maxChannels)
	for offer := range channels {
		switch {
		case offer.ChannelType() != "session":
			_ = offer.Reject(ssh.Prohibited, "this server offers only SFTP") // the loop ends with the connection
		case len(slots) == maxChannels:
			_ = offer.Reject(ssh.ResourceShortage, fmt.Sprintf("a connection is limited to %d sessions", maxChannels))
		default:
			slots <- struct{}{}
			serving.Go(func() {
				c.serveChannel(ctx, offer)
				<-slots
			})
		}
	}
}

// connection is what the sessions of a client share.
type connection struct {
	view *filetree.View
	log  *slog.Logger
	// terse says that the client shows only the code of a status, and not its text.
	terse bool
}

func (c *connection) serveChannel(ctx context.Context, offer ssh.NewChannel) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer func() { _ = channel.Close() }()
	// A write that fails is left for the connection's end to show.
	for request := range requests {
		var argument struct{ Text string }
		_ = ssh.Unmarshal(request.Payload, &argument)
		isSFTP := request.Type == "subsystem" && argument.Text == "sftp"
		if !isSFTP && request.Type != "exec" && request.Type != "shell" {
			_ = request.Reply(false, nil)
			continue
		}
		_ = request.Reply(true, nil)
		go ssh.DiscardRequests(requests)
		exit := struct{ Status uint32 }{1}
		if !isSFTP {
			_, _ = fmt.Fprint(channel.Stderr(), refusalOf(argument.Text), "\r\n")
		} else if err := newSession(ctx, c, channel).serve(); err != nil {
			c.log.Debug("an SFTP session failed", "error", err)
		} else {
			exit.Status = 0
		}
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(exit))
		return
	}
}

func refusalOf(command string) string {
	if strings.HasPrefix(command, "scp ") {
		return "dxp: the old scp protocol is not served: use sftp, or scp from OpenSSH 9 without -O"
	}
	return "dxp: this server runs no shell and no commands: connect with sftp"
}
