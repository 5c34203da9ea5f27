// Package email reaches a mail server, and writes mail.
package email

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/smtp"
	"net/textproto"
	"net/url"
	"os"
	"slices"

	"dxp/internal/config"
	"dxp/internal/remote"
)

// Connect returns a client that is ready to send. Its connection ends when ctx does.
func Connect(ctx context.Context, server *url.URL, trust config.Trust) (*smtp.Client, error) {
	secure, err := remote.TLS(server, trust)
	if err != nil {
		return nil, err
	}
	implicit := server.Scheme == "smtps"
	conn, err := remote.Dial(ctx, remote.HostPort(server, map[bool]string{false: "587", true: "465"}[implicit]))
	if err != nil {
		return nil, err
	}
	if implicit {
		conn = tls.Client(conn, secure)
	}
	if implicit || trust.Plain || config.OnThisMachine(server) && trust.CA == "" {
		secure = nil
	}
	client, err := smtp.NewClient(conn, server.Hostname())
	if err != nil {
		return nil, err
	}
	if err := greet(client, secure, server.User); err != nil {
		_ = client.Close()
		return nil, err
	}
	return client, nil
}

// greet starts TLS unless secure is nil, and logs in if the user has a password.
func greet(client *smtp.Client, secure *tls.Config, user *url.Userinfo) error {
	host, _ := os.Hostname()
	if err := client.Hello(cmp.Or(host, "localhost")); err != nil {
		return err
	}
	if secure != nil {
		if offered, _ := client.Extension("STARTTLS"); !offered {
			return errors.New("the mail server offers no TLS: use another port, or add plain: true if the network is trusted")
		}
		if err := client.StartTLS(secure); err != nil {
			return err
		}
	}
	if password, given := user.Password(); given {
		if err := client.Auth(&login{user: user.Username(), password: password}); err != nil {
			return fmt.Errorf("log in: %w", err)
		}
	}
	return nil
}

// login gives a password by PLAIN, or by LOGIN where a server has only that.
type login struct {
	user, password string
	answers        []string
}

func (l *login) Start(server *smtp.ServerInfo) (string, []byte, error) {
	if slices.Contains(server.Auth, "PLAIN") {
		return "PLAIN", []byte("\x00" + l.user + "\x00" + l.password), nil
	}
	l.answers = []string{l.user, l.password}
	return "LOGIN", nil, nil
}

func (l *login) Next(_ []byte, more bool) (answer []byte, err error) {
	if !more {
		return nil, nil
	} else if len(l.answers) == 0 {
		return nil, errors.New("the mail server asks for more than a name and a password")
	}
	answer, l.answers = []byte(l.answers[0]), l.answers[1:]
	return answer, nil
}

// Lasting reports whether err is a refusal that SMTP calls permanent.
func Lasting(err error) bool {
	answer, ok := errors.AsType[*textproto.Error](err)
	return ok && answer.Code/100 == 5
}
