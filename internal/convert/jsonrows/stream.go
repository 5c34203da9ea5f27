package jsonrows

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"dxp/internal/convert/rows"
)

const (
	chunk = 32 << 10
	// maxArrays is the size limit of a record that holds parallel arrays, which are many rows.
	maxArrays = 32 << 20
)

// stream feeds a decoder. It counts lines, keeps the text of the record that is being read, and
// stops the decoder from gathering a value of any size.
type stream struct {
	jsontext.Decoder
	src    io.Reader
	err    error
	limit  int64
	buffer []byte
	window []byte // the end of buffer: what was read from base on
	base   int64
	line   int64 // at base
	held   bool  // a record starts at base
	head   []byte
	full   *bool // set when that record passes the limit; head is then its start
}

func (s *stream) open(src io.Reader, line, limit int64, full *bool) {
	s.src, s.err, s.limit, s.window, s.base, s.line, s.held, s.full = src, nil, limit, nil, 0, line, false, full
	s.Reset(feed{s}, lenient...)
}

type feed struct{ *stream }

func (s feed) Read(p []byte) (int, error) {
	if s.held && s.InputOffset()-s.base > s.limit {
		s.head, s.held, *s.full = bytes.Clone(s.window[:min(len(s.window), rows.MaxRowBytes)]), false, true
	}
	if !s.held {
		s.release(s.InputOffset())
	}
	if s.err == nil && s.base+int64(len(s.window))-s.InputOffset() > s.limit+chunk {
		s.err = rows.BadFile(s.line, "a value is longer than the limit of %d MiB", s.limit>>20)
	}
	if s.err != nil {
		return 0, s.err
	}
	n, err := s.src.Read(p[:min(len(p), chunk)])
	s.buffer = append(append(s.buffer[:0], s.window...), p[:n]...)
	s.window, s.err = s.buffer, err
	return n, err
}

// release lets go of the text before an offset.
func (s *stream) release(offset int64) {
	n := min(max(offset-s.base, 0), int64(len(s.window)))
	s.line += int64(bytes.Count(s.window[:n], []byte{'\n'}))
	s.window, s.base = s.window[n:], s.base+n
}

// toValue moves base to the value that has just been peeked at.
func (s *stream) toValue() {
	s.release(s.InputOffset())
	n := 0
	for n < len(s.window) && (s.window[n] <= ' ' || s.window[n] == ',' || s.window[n] == ':') {
		n++
	}
	s.release(s.base + int64(n))
}

// failure returns a decoder's error as the source's or the file's.
func (s *stream) failure(err error) error {
	if s.err != nil && s.err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken source, not the end
		return s.err
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		s.release(syntax.ByteOffset)
	}
	return rows.BadFile(s.line, "%v", explain(err))
}

func explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errors.New("the JSON breaks off before its end")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		cause := syntax.Err.Error()
		if strings.Contains(cause, "'N' at start") || strings.Contains(cause, "'I' at start") {
			cause += "; JSON has no NaN or Infinity, so have its writer put null"
		}
		return fmt.Errorf("this is not valid JSON: %s", cause)
	}
	return err
}
