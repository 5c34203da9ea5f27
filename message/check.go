package message

import (
	"cmp"
	"strings"
	"time"
	"unicode/utf8"

	"dxp/fault"
)

// maxFileName is the longest file name, folders included, in bytes.
const maxFileName = 4096

// ErrNotText refuses a Text body that is not text.
var ErrNotText = fault.New(fault.Invalid, "a text body must be UTF-8; send other bytes as a bytes body")

// Check says why a node would refuse m, whatever its destination.
func (m *Message) Check() error {
	if err := cmp.Or(m.checkBody(), m.checkHeader()); err != nil {
		return err
	}
	for name, value := range m.Properties {
		if err := checkProperty(name, value); err != nil {
			return err
		}
	}
	if size := m.HeaderSize(); size > MaxHeader {
		return fault.New(fault.TooLarge, "a header of %d bytes is past the limit of %d; move data from the properties into the body", size, MaxHeader)
	}
	if m.File != nil {
		return m.File.check()
	}
	return nil
}

// CheckSize refuses a body of the given size if it is too large for m.
func (m *Message) CheckSize(size int64) error {
	if m.File == nil && size > MaxBody {
		return fault.New(fault.TooLarge, "the body is past the limit of %d MiB for a message; send it as a file", MaxBody>>20)
	}
	return nil
}

// maxWait bounds a lifetime and a delay.
const maxWait = 100 * 365 * 24 * time.Hour

// maxNative leaves room for a second copy of a structured body and of the header.
const maxNative = MaxStructured + 1<<20

func (m *Message) checkHeader() error {
	switch {
	case m.Level() < 0 || m.Level() > MaxPriority:
		return fault.New(fault.Invalid, "a priority is from 0 to %d, unlike %d", MaxPriority, m.Level())
	case m.TTL < 0 || m.Delay < 0 || m.TTL > maxWait || m.Delay > maxWait:
		return fault.New(fault.Invalid, "a lifetime or a delay is from zero to 100 years")
	case len(m.Native) > maxNative:
		return fault.New(fault.TooLarge, "the message's header and structured body are past the limit of %d MiB", maxNative>>20)
	}
	if _, err := m.Feedback(); err != nil {
		return err
	}
	for _, text := range m.headerTexts() {
		if !utf8.ValidString(text) {
			return fault.New(fault.Invalid, "the header holds %.100q, which is not UTF-8", text)
		}
	}
	if m.ReplyTo != "" {
		_, err := ParseDestination(m.ReplyTo)
		return err
	}
	return nil
}

func (m *Message) headerTexts() [7]string {
	return [...]string{m.Group, m.Key, m.MessageID, m.CorrelationID, m.Type, m.ReplyTo, m.ContentType}
}

func (m *Message) checkBody() error {
	switch {
	case m.Kind > Empty:
		return fault.New(fault.Invalid, "%d is not a kind of body", m.Kind)
	case m.Kind == Text && !utf8.Valid(m.Body):
		return ErrNotText
	case len(m.Map) > 0 && m.Kind != Map, len(m.Stream) > 0 && m.Kind != Stream, m.Size() > 0 && (m.Structured() || m.Kind == Empty):
		return fault.New(fault.Invalid, "the message has a body that is not of its kind")
	case m.File != nil && m.Kind > Text:
		return fault.New(fault.Invalid, "a file's body is bytes or text")
	case !m.Structured():
		return m.CheckSize(m.Size())
	}
	size, err := measure(m.structure(), MaxNesting)
	if err == nil && size > MaxStructured {
		return fault.New(fault.TooLarge, "a map or stream body is limited to %d MiB; send more as bytes or text", MaxStructured>>20)
	}
	return err
}

// HeaderSize returns the bytes that count toward MaxHeader.
func (m *Message) HeaderSize() int {
	size := perValue
	for name, value := range m.Properties {
		size += 2*perValue + len(name)
		switch v := value.(type) {
		case string:
			size += len(v)
		case []byte:
			size += len(v)
		}
	}
	for _, text := range m.headerTexts() {
		size += len(text)
	}
	if m.File != nil {
		size += len(m.File.Name) + len(m.File.Identity)
	}
	return size
}

// InlineSize returns about how many bytes m takes, without a body that is in a blob.
func (m *Message) InlineSize() int {
	size := m.HeaderSize() + len(m.Body) + len(m.Native)
	if m.Structured() {
		structured, _ := measure(m.structure(), MaxNesting)
		size += structured
	}
	return size
}

func checkProperty(name string, value any) error {
	if name == "" || !utf8.ValidString(name) {
		return fault.New(fault.Invalid, "the name of a property must be UTF-8 text and not empty, unlike %q", name)
	}
	if _, err := measure(value, 0); err != nil {
		return fault.New(fault.Invalid, "property %q: %v", name, err)
	}
	return nil
}

func (f *File) check() error {
	if len(f.Name) > maxFileName {
		return fault.New(fault.TooLarge, "a file name of %d bytes is past the limit of %d", len(f.Name), maxFileName)
	}
	for element := range strings.SplitSeq(f.Name, "/") {
		if element == "" || element == "." || element == ".." || strings.ContainsRune(element, 0) {
			return fault.New(fault.Invalid, `the file name %q must be a relative path without "." or ".." in it`, f.Name)
		}
	}
	if f.Offset < 0 || !utf8.ValidString(f.Identity) {
		return fault.New(fault.Invalid, "a piece of %q has a negative offset or an identity that is not text", f.Name)
	}
	return nil
}
