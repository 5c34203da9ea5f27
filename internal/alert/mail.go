package alert

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/mail"
	"net/url"
	"strings"

	"dxp/internal/config"
	"dxp/internal/remote/email"
)

const (
	maxMail    = 1 << 20
	maxSubject = 200 // characters
)

func sendMail(ctx context.Context, settings config.Channel, to *url.URL, n *notice, log *slog.Logger) error {
	from, badSender := mail.ParseAddress(settings.Mail.From)
	recipients, badRecipient := config.Recipients(to.String())
	server, badServer := settings.MailServer()
	if err := cmp.Or(badSender, badRecipient, badServer); err != nil {
		return err
	}
	client, err := email.Connect(ctx, server, settings.Trust())
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	if err := client.Mail(from.Address); err != nil {
		return fmt.Errorf("the sender %s: %w", from.Address, err)
	}
	// A mailbox that has been closed must not keep alerts from the others. A test is there to find it.
	refused := 0
	for _, recipient := range recipients {
		if err := client.Rcpt(recipient); err != nil {
			if refused++; n.Test || !email.Lasting(err) || refused == len(recipients) {
				return fmt.Errorf("the recipient %s: %w", recipient, err)
			}
			log.Warn("the mail server refuses a recipient of alerts", "recipient", recipient)
		}
	}
	data, err := client.Data()
	if err != nil {
		return err
	}
	w := email.NewWriter(data, email.Header{From: from, To: recipients, Subject: fmt.Sprintf("%.*s", maxSubject, n.Title), Date: n.Time, Key: n.ID})
	err = w.Part(email.PlainText, func(text io.Writer) error {
		_, err := io.WriteString(text, n.text(maxListed, maxMail, strings.NewReplacer("\n", "\r\n"))+"\r\n")
		return err
	})
	if err := cmp.Or(err, w.Flush()); err != nil {
		return err
	} else if err := data.Close(); err != nil {
		return err
	}
	_ = client.Quit() // the mail has had its answer
	return nil
}
