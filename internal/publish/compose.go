package publish

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"dxp/internal/remote/email"
	"dxp/message"
)

// boundary occurs in no part, as base64 has no dash.
const boundary = "dxp-part"

// compose streams a mail. A text message is its body, and anything else is attached.
func (m *mailer) compose(to io.Writer, p *parcel) error {
	w := email.NewWriter(to, email.Header{
		From: m.from, To: m.to, Subject: m.subject.Text(&p.values), Date: time.Now().In(m.packer.zone), Key: m.place.Queue + "/" + p.key(),
	})
	if p.head != nil && p.head.File == nil && p.head.Kind == message.Text {
		return cmp.Or(w.Part(email.PlainText, p.write), w.Flush())
	}
	w.Line("Content-Type: multipart/mixed; boundary=%s\r\n", boundary)
	w.Line("--%s", boundary)
	err := w.Part(email.PlainText, func(text io.Writer) error {
		_, err := fmt.Fprintf(text, "%s is attached.\r\n", p.name)
		return err
	})
	w.Line("--%s", boundary)
	err = cmp.Or(err, w.Part("Content-Type: "+p.contentType()+"\r\nContent-Disposition: "+p.disposition(), p.write))
	w.Line("--%s--", boundary)
	return cmp.Or(err, w.Flush())
}
