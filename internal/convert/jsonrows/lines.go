package jsonrows

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"dxp/internal/convert/linescan"
	"dxp/internal/convert/rows"
)

// Lines reads JSON Lines. A line depends on no other, so any piece of a file that ends with a line is a file.
var Lines = rows.Kind{Settings: []string{"records", "encoding"}, Compile: func(spec rows.Spec) (rows.Open, error) {
	p, err := compile(spec)
	if err != nil {
		return nil, err
	}
	return func(f *rows.File) (rows.Reader, error) {
		return &lines{document: document{record: newRecord(p)}, scanner: linescan.New(f.Text())}, nil
	}, nil
}}

var errLongLine = fmt.Errorf("the line is longer than the limit of %d MiB", rows.MaxRowBytes>>20)

type lines struct {
	document
	scanner *linescan.Scanner
	decoder memory
	text    bytes.Reader
	within  bool // the document is reading a line along `records`
}

func (l *lines) Next() (*rows.Row, error) {
	for {
		if l.within {
			row, err := l.document.Next()
			if err == nil {
				row.Offset = l.scanner.Offset
				return row, nil
			}
			l.within = false
			if bad, ok := errors.AsType[*rows.FileError](err); ok {
				l.finish(l.scanner.Line, l.scanner.Offset, l.scanner.Text, errors.New(bad.Message))
			}
		}
		if row := l.pending(); row != nil {
			return row, nil
		}
		if err := l.scanner.Next(); err != nil {
			return nil, err
		}
		l.readLine()
	}
}

func (l *lines) readLine() {
	s := l.scanner
	// Joined files have byte order marks inside, RFC 7464 starts a line with RS, and DOS ends a file with Ctrl-Z.
	text := s.Text
	if text[0] != '{' || text[len(text)-1] != '}' {
		text = bytes.Trim(text, " \t\ufeff\x1e\x1a")
	}
	if s.TooLong {
		l.finish(s.Line, s.Offset, s.Text, errLongLine)
		return
	}
	if len(text) == 0 || string(text) == "null" {
		return
	}
	var err error
	d := l.decoder.open(text)
	if len(l.records) == 0 {
		err = l.read(d)
	} else {
		err = skip(d)
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = fmt.Errorf("%w; if a value takes several lines, use `type: json`", explain(err))
	case err != nil:
		err = explain(err)
	case d.InputOffset() < int64(len(text)):
		err = errors.New("the line goes on after its JSON value")
	case len(l.records) > 0:
		l.text.Reset(text)
		l.open(&l.text, &l.text, s.Line)
		l.within = true
		return
	}
	l.finish(s.Line, s.Offset, s.Text, err)
}
