package email

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"mime"
	"net/mail"
	"strings"
	"time"

	"dxp/internal/supervise"
)

const (
	// A line of base64 has 76 characters and CR LF, and stands for 57 bytes.
	lineLength, lineBytes = 76, 57
	// overhead is more than the headers take.
	overhead = 8 << 10

	// PlainText is the header of a part that is text.
	PlainText = "Content-Type: text/plain; charset=utf-8"
)

// Capacity returns how large an attachment is sure to fit in a mail of the given size.
func Capacity(limit int64) int64 { return (limit - overhead) / (lineLength + 2) * lineBytes }

// Header is what a mail says of itself.
type Header struct {
	From *mail.Address
	To   []string
	// Subject may be any text.
	Subject string
	Date    time.Time
	// Key is the same for a mail that is sent again, and so then is its Message-ID.
	Key string
}

// Writer streams a mail. It keeps its first failure to write for Flush.
type Writer struct{ *bufio.Writer }

// NewWriter writes the header, up to that of the content.
func NewWriter(to io.Writer, h Header) Writer {
	w, id := Writer{bufio.NewWriter(to)}, sha256.Sum256([]byte(h.Key))
	// A reader would decode a name that only looks like an encoded word.
	subject := mime.BEncoding.Encode("utf-8", strings.ReplaceAll(supervise.OneLine(strings.ToValidUTF8(h.Subject, "?")), "=?", "= ?"))
	w.Line("From: %s", h.From)
	w.Line("To: %s", strings.Join(h.To, ",\r\n "))
	w.Line("Subject: %s", strings.ReplaceAll(subject, "?= =?", "?=\r\n =?"))
	w.Line("Date: %s", h.Date.Format(time.RFC1123Z))
	w.Line("Message-ID: <%x%s>", id[:16], h.From.Address[strings.LastIndex(h.From.Address, "@"):])
	w.Line("Auto-Submitted: auto-generated")
	w.Line("MIME-Version: 1.0")
	return w
}

// Line writes one.
func (w Writer) Line(format string, args ...any) { _, _ = fmt.Fprintf(w, format+"\r\n", args...) }

// Part writes content under its own headers, as base64.
func (w Writer) Part(headers string, write func(io.Writer) error) error {
	w.Line("%s\r\nContent-Transfer-Encoding: base64\r\n", headers)
	encoder := base64.NewEncoder(base64.StdEncoding, &lineBreaker{to: w.Writer})
	err := cmp.Or(write(encoder), encoder.Close())
	w.Line("")
	return err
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
