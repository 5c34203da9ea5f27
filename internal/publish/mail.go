package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/mail"
	"net/smtp"
	"net/url"

	"dxp/internal/config"
	"dxp/internal/publish/naming"
	"dxp/internal/remote/email"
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
		if m.client, outage = email.Connect(ctx, m.server, m.settings.Trust); outage != nil {
			return nil, outage
		}
	}
	if err := m.client.Mail(m.from.Address); err != nil {
		return nil, fmt.Errorf("the sender %s: %w", m.from.Address, err)
	}
	for _, to := range m.to {
		if err := m.client.Rcpt(to); email.Lasting(err) {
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
	if err = data.Close(); email.Lasting(err) {
		m.close()
		return hopeless{err}, nil
	}
	return nil, err
}
