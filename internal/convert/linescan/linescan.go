// Package linescan splits text into numbered lines that end in LF, CRLF, CR or CR CR LF.
package linescan

import (
	"bufio"
	"bytes"
	"io"

	"dxp/internal/convert/rows"
)

// Scanner yields the lines that are not empty.
type Scanner struct {
	Text    []byte // valid until the next Next
	Line    int64
	Offset  int64
	TooLong bool // the line is longer than rows.MaxRowBytes, and Text is only its start

	src     *bufio.Reader
	joined  []byte
	read    int64
	returns int64 // carriage returns just read, which a line feed would make one line end
	ended   int64
	bareCR  bool // the last line ended in CR, so that a search for LF may go far in vain
}

// New returns a scanner of src.
func New(src io.Reader) *Scanner { return &Scanner{src: bufio.NewReaderSize(src, 32<<10)} }

// Next moves to the next line. Its error is io.EOF or the source's.
func (s *Scanner) Next() error {
	s.joined, s.TooLong = s.joined[:0], false
	for {
		if _, err := s.src.Peek(1); err != nil {
			if s.Text = s.joined; err == io.EOF && len(s.joined) > 0 { //nolint:errorlint // a wrapped EOF is a broken source
				return nil
			}
			return err
		}
		ahead, _ := s.src.Peek(s.src.Buffered())
		n := s.lineEnd(ahead)
		if n == 0 {
			if len(s.joined) > 0 {
				s.Text = s.joined
				return nil
			}
			if s.returns++; ahead[0] == '\n' {
				s.ended, s.returns = s.ended+1, 0
			}
			s.advance(1)
			continue
		}
		if len(s.joined) == 0 {
			s.bareCR = s.returns > 0
			s.ended, s.returns = s.ended+s.returns, 0
			s.Line, s.Offset = s.ended+1, s.read
		}
		if s.advance(n); len(s.joined) == 0 && n < len(ahead) {
			s.Text = ahead[:n]
			return nil
		}
		room := rows.MaxRowBytes - len(s.joined)
		s.joined, s.TooLong = append(s.joined, ahead[:min(n, room)]...), s.TooLong || n > room
	}
}

func (s *Scanner) advance(n int) {
	_, _ = s.src.Discard(n) // they are buffered
	s.read += int64(n)
}

func (s *Scanner) lineEnd(text []byte) int {
	ends := "\n\r"
	if s.bareCR {
		ends = "\r\n"
	}
	for i := range len(ends) {
		if at := bytes.IndexByte(text, ends[i]); at >= 0 {
			text = text[:at]
		}
	}
	return len(text)
}
