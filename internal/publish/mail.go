package publish

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/mail"
	"net/smtp"
	"net/textproto"
	"net/url"
	"os"
	"slices"
	"strings"

	"dxp/internal/config"
	"dxp/internal/publish/naming"
	"dxp/internal/remote"
)

// mailer is the courier to some mailboxes. It sends one mail for each parcel.
type mailer struct {
	*target
	server  *url.URL
	from    *mail.Address
	to      []string
	subject naming.Template
	client  *smtp.Client
}

func newMailer(t *target, address *url.URL) (_ courier, err error) {
	m, settings := &mailer{target: t}, t.settings.Mail
	m.from, _ = mail.ParseAddress(settings.From) // the configuration has been checked
	m.subject, _ = naming.Parse(cmp.Or(settings.Subject, "{publication}: {name}"))
	if m.to, err = config.Recipients(address.String()); err == nil {
		m.server, err = t.settings.MailServer()
	}
	return m, err
}

func (m *mailer) close() {
	if m.client != nil {
		_ = m.client.Quit() // every mail has had its answer
		m.drop()
	}
}

func (m *mailer) drop() {
	_ = m.client.Close()
	m.client = nil
}

func (m *mailer) connect(ctx context.Context) error {
	secure, err := remote.TLS(m.server, m.settings.Trust)
	if err != nil {
		return err
	}
	implicit := m.server.Scheme == "smtps"
	conn, err := remote.Dial(ctx, remote.HostPort(m.server, map[bool]string{false: "587", true: "465"}[implicit]))
	if err != nil {
		return err
	}
	if implicit {
		conn = tls.Client(conn, secure)
	}
	if m.client, err = smtp.NewClient(conn, m.server.Hostname()); err != nil {
		return err
	}
	host, _ := os.Hostname()
	if err := m.client.Hello(cmp.Or(host, "localhost")); err != nil {
		return err
	}
	if plain := m.settings.Plain || config.OnThisMachine(m.server) && m.settings.CA == ""; !implicit && !plain {
		if offered, _ := m.client.Extension("STARTTLS"); !offered {
			return errors.New("the mail server offers no TLS: use another port, or add plain: true if the network is trusted")
		}
		if err := m.client.StartTLS(secure); err != nil {
			return err
		}
	}
	if password, given := m.server.User.Password(); given {
		if err := m.client.Auth(&login{user: m.server.User.Username(), password: password}); err != nil {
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

func (m *mailer) deliver(ctx context.Context, parcels []*parcel) error {
	for _, p := range parcels {
		failure := m.checkSize(ctx, p)
		if failure == nil {
			var outage error
			if failure, outage = m.send(ctx, p); outage != nil {
				return outage
			}
		}
		if err := ctx.Err(); failure != nil && err != nil {
			return err
		}
		// A mail cannot be taken back, so no second one is sent before the first is noted.
		m.settle(p, failure)
		if err := m.consumer.Flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkSize also finds a body that cannot be read, before any of it is sent.
func (m *mailer) checkSize(ctx context.Context, p *parcel) error {
	limit := m.settings.Mail.Limit()
	err := m.compose(&meter{ctx: ctx, to: io.Discard, limit: limit}, p)
	if errors.Is(err, errPastLimit) {
		return hopeless{fmt.Errorf("the mail would be larger than %v: raise mail.max_size if the server allows, and run 'dxp dead retry'", config.Size(limit))}
	}
	return err
}

// send returns the server's refusal of this mail, or else why it takes none for now.
func (m *mailer) send(ctx context.Context, p *parcel) (failure, outage error) {
	if m.client == nil {
		if err := m.connect(ctx); err != nil {
			return nil, err
		}
	}
	if err := m.client.Mail(m.from.Address); err != nil {
		return nil, fmt.Errorf("the sender %s: %w", m.from.Address, err)
	}
	for _, to := range m.to {
		if err := m.client.Rcpt(to); lasting(err) {
			m.close()
			return fmt.Errorf("the recipient %s: %w", to, err), nil
		} else if err != nil {
			return nil, fmt.Errorf("the recipient %s: %w", to, err)
		}
	}
	data, err := m.client.Data()
	if err != nil {
		return nil, err
	}
	if err := m.compose(data, p); err != nil {
		m.drop() // any command would end the data, and a part of the mail would go out
		return nil, err
	}
	if err = data.Close(); lasting(err) {
		m.close()
		return hopeless{err}, nil
	}
	return nil, err
}

// lasting reports whether err is a refusal that SMTP calls permanent.
func lasting(err error) bool {
	answer, ok := errors.AsType[*textproto.Error](err)
	return ok && answer.Code/100 == 5
}

func (m *mailer) domain() string { return m.from.Address[strings.LastIndex(m.from.Address, "@")+1:] }
