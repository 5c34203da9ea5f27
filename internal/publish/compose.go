package publish

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"mime"
	"strings"
	"time"

	"dxp/internal/supervise"
	"dxp/message"
)

const (
	// A line of base64 has 76 characters and CR LF, and stands for 57 bytes.
	lineLength, lineBytes = 76, 57
	// boundary occurs in no part, as base64 has no dash.
	boundary = "dxp-part"
	// mailOverhead is more than the headers take.
	mailOverhead = 8 << 10
)

// mailCapacity returns how large an attachment is sure to fit in a mail of the given size.
func mailCapacity(limit int64) int64 { return (limit - mailOverhead) / (lineLength + 2) * lineBytes }

// compose streams a mail. A text message is its body, and anything else is attached.
func (m *mailer) compose(to io.Writer, p *parcel) error {
	w := bufio.NewWriter(to) // which keeps its first error for Flush
	line := func(format string, args ...any) { _, _ = fmt.Fprintf(w, format+"\r\n", args...) }
	id := sha256.Sum256([]byte(m.place.Queue + "/" + p.key()))
	subject := mime.BEncoding.Encode("utf-8", supervise.OneLine(strings.ToValidUTF8(m.subject.Text(&p.values), "?")))
	line("From: %s", m.from)
	line("To: %s", strings.Join(m.to, ",\r\n "))
	line("Subject: %s", strings.ReplaceAll(subject, "?= =?", "?=\r\n =?"))
	line("Date: %s", time.Now().In(m.packer.zone).Format(time.RFC1123Z))
	line("Message-ID: <%x@%s>", id[:16], m.domain())
	line("Auto-Submitted: auto-generated")
	line("MIME-Version: 1.0")

	part := func(headers string, write func(io.Writer) error) error {
		line("%s\r\nContent-Transfer-Encoding: base64\r\n", headers)
		encoder := base64.NewEncoder(base64.StdEncoding, &lineBreaker{to: w})
		err := cmp.Or(write(encoder), encoder.Close())
		line("")
		return err
	}
	const plainText = "Content-Type: text/plain; charset=utf-8"
	if p.head != nil && p.head.File == nil && p.head.Kind == message.Text {
		return cmp.Or(part(plainText, p.write), w.Flush())
	}
	line("Content-Type: multipart/mixed; boundary=%s\r\n", boundary)
	line("--%s", boundary)
	err := part(plainText, func(text io.Writer) error {
		_, err := fmt.Fprintf(text, "%s is attached.\r\n", p.name)
		return err
	})
	line("--%s", boundary)
	err = cmp.Or(err, part("Content-Type: "+p.contentType()+"\r\nContent-Disposition: "+p.disposition(), p.write))
	line("--%s--", boundary)
	return cmp.Or(err, w.Flush())
}

// lineBreaker cuts base64 into lines.
type lineBreaker struct {
	to     *bufio.Writer
	column int
}

func (b *lineBreaker) Write(p []byte) (written int, err error) {
	for n := 0; written < len(p) && err == nil; written, b.column = written+n, b.column+n {
		if b.column == lineLength {
			_, _ = b.to.WriteString("\r\n") // the next write reports a failure too
			b.column = 0
		}
		n, err = b.to.Write(p[written:min(len(p), written+lineLength-b.column)])
	}
	return written, err
}
