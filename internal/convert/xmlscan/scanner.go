// Package xmlscan splits XML into tags and text, in bounded memory and without allocating, which
// makes it several times faster than encoding/xml. It reads no DTD, so it expands and fetches nothing.
package xmlscan

import (
	"bytes"
	"errors"
	"io"

	"dxp/internal/convert/rows"
)

// Kind is a kind of token.
type Kind uint8

// The kinds. An empty element gives a Start and an End, and text may come in several parts.
const (
	Start Kind = iota + 1
	End
	Text
)

// Attr is an attribute, or a declaration of a namespace.
type Attr struct{ Name, Value []byte }

// Scanner yields the tokens of a document. Its fields are valid until the next Next.
type Scanner struct {
	Name  []byte // of a Start or an End, with its prefix
	Attrs []Attr // of a Start
	Text  []byte
	// Flaw is set by a reference that cannot be read, which is given as U+FFFD. The caller clears it.
	Flaw error

	src     io.Reader
	err     error
	buffer  []byte
	base    int64 // the offset of buffer
	start   int   // of the current token
	pos     int
	line    int64 // at counted
	counted int
	held    int    // where the held text starts, or -1
	head    []byte // the start of held text that grew too long
	scratch []byte
	names   []byte // of the open elements
	starts  []int  // in names
	empty   bool   // the End of an empty element is due
}

// errShort says that the buffer ends inside a token.
var errShort = errors.New("more input is needed")

// New returns a scanner of UTF-8.
func New(src io.Reader) *Scanner {
	return &Scanner{src: src, buffer: make([]byte, 0, 16<<10), line: 1, held: -1}
}

// Next moves to the next token. Its error is io.EOF, a *rows.FileError or the source's.
func (s *Scanner) Next() (Kind, error) {
	if s.empty {
		s.empty = false
		s.pop()
		return End, nil
	}
	for {
		s.start, s.scratch = s.pos, s.scratch[:0]
		kind, err := s.token(s.buffer[s.pos:])
		if err == errShort { //nolint:errorlint // it is never wrapped
			err = s.fill()
		}
		if kind != 0 || err != nil {
			return kind, err
		}
	}
}

// Depth returns the number of open elements.
func (s *Scanner) Depth() int { return len(s.starts) }

// Line returns the line on which the current token starts.
func (s *Scanner) Line() int64 {
	s.line += int64(bytes.Count(s.buffer[s.counted:s.start], []byte{'\n'}))
	s.counted = s.start
	return s.line
}

// Offset returns where the current token starts.
func (s *Scanner) Offset() int64 { return s.base + int64(s.start) }

// Attr returns the value of the current Start's attribute with a name, whatever its prefix.
func (s *Scanner) Attr(name string) []byte {
	for i := range s.Attrs {
		written := s.Attrs[i].Name
		if n := len(written) - len(name); n >= 0 && string(written[n:]) == name && (n == 0 || written[n-1] == ':' && string(written[:n]) != "xmlns:") {
			return s.Attrs[i].Value
		}
	}
	return nil
}

// Is reports whether the current tag has a name, whatever its prefix.
func (s *Scanner) Is(name string) bool {
	n := len(s.Name) - len(name)
	return n >= 0 && string(s.Name[n:]) == name && (n == 0 || s.Name[n-1] == ':')
}

// Hold keeps the text from the current token on, for Release.
func (s *Scanner) Hold() { s.held, s.head = s.start, nil }

// Overflowed reports whether more than rows.MaxRowBytes have been read since Hold.
func (s *Scanner) Overflowed() bool {
	return s.head != nil || s.held >= 0 && s.pos-s.held > rows.MaxRowBytes
}

// Release returns the text from Hold to the end of the current token, or only its start if it overflowed.
func (s *Scanner) Release() []byte {
	text := s.head
	if text == nil {
		text = s.buffer[s.held:min(s.pos, s.held+rows.MaxRowBytes)]
	}
	s.held, s.head = -1, nil
	return text
}

// Skip reads to the End of the current Start.
func (s *Scanner) Skip() error {
	for depth := s.Depth(); s.Depth() >= depth; {
		if _, err := s.Next(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scanner) fill() error {
	switch {
	case s.err == io.EOF && (s.Depth() > 0 || s.pos < len(s.buffer)): //nolint:errorlint // a wrapped EOF is a broken source
		return s.bad("the XML breaks off before its end")
	case s.err != nil:
		return s.err
	case len(s.buffer)-s.pos > rows.MaxRowBytes:
		return s.bad("a tag, text or comment is longer than the limit of %d MiB", rows.MaxRowBytes>>20)
	}
	if s.held >= 0 && s.Overflowed() {
		s.head = bytes.Clone(s.Release())
	}
	s.Line()
	drop := s.pos
	if s.held >= 0 {
		drop, s.held = s.held, 0
	}
	kept := s.buffer[drop:]
	if len(kept) > cap(s.buffer)/2 {
		s.buffer = make([]byte, 0, 2*cap(s.buffer))
	}
	s.buffer = append(s.buffer[:0], kept...)
	s.base, s.pos = s.base+int64(drop), s.pos-drop
	s.start, s.counted = s.pos, s.pos
	// Filling the buffer keeps a slow source from having a long token scanned again and again.
	for len(s.buffer) < cap(s.buffer) && s.err == nil {
		var n int
		n, s.err = s.src.Read(s.buffer[len(s.buffer):cap(s.buffer)])
		s.buffer = s.buffer[:len(s.buffer)+n]
	}
	return nil
}

func (s *Scanner) bad(format string, args ...any) error {
	return rows.BadFile(s.Line(), format, args...)
}

func (s *Scanner) pop() {
	last := len(s.starts) - 1
	s.names, s.starts = s.names[:s.starts[last]], s.starts[:last]
}
