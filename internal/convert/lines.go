package convert

import (
	"bytes"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"dxp/internal/convert/rows"
)

// line is a line of a file in UTF-8, without its end.
type line struct {
	Text   []byte    `json:"text"`
	Number int64     `json:"number"`
	Offset int64     `json:"offset"`
	sheet  *sheetRow // set if it stands for a row of a grid
}

// position is how far a file has been read.
type position struct {
	Line    int64  `json:"line"`
	Offset  int64  `json:"offset"`
	Returns int    `json:"returns,omitempty"` // carriage returns just read, which a line feed would make one line end
	Lead    []byte `json:"lead,omitempty"`    // the file's first bytes, where a byte order mark would be
}

// lineReader yields the lines of a file that are not empty. It decodes a line at a time, and so
// knows where each one lies in the file as stored.
type lineReader struct {
	position
	src     io.Reader
	grid    rows.Reader // in place of src
	decoder transform.Transformer
	primed  bool
	err     error // from src, or the limit on a line

	buffer []byte
	raw    []byte // the part of buffer that is not decoded yet
	short  int    // bytes at the front of raw that were too few for the decoder
	text   []byte // decoded; lines point into it until release
	taken  int    // how much of text has been yielded
	ahead  []line // peeked at; these own their text
}

func (l *lineReader) open(src io.Reader, enc encoding.Encoding, at position) {
	*l = lineReader{position: at, src: src, decoder: unicode.BOMOverride(enc.NewDecoder()), buffer: l.buffer, text: l.text[:0]}
}

// release lets go of the lines that next has yielded.
func (l *lineReader) release() {
	l.text, l.taken = l.text[:copy(l.text, l.text[l.taken:])], 0
}

// next returns the next line, or false at the end or after an error; see failure.
func (l *lineReader) next() (line, bool) {
	if len(l.ahead) == 0 {
		return l.read()
	}
	ln := l.ahead[0]
	l.ahead = l.ahead[1:]
	return ln, true
}

// peek returns the line that next would give after i others.
func (l *lineReader) peek(i int) (line, bool) {
	for len(l.ahead) <= i {
		ln, ok := l.read()
		if !ok {
			return ln, false
		}
		ln.Text = bytes.Clone(ln.Text)
		l.ahead = append(l.ahead, ln)
	}
	return l.ahead[i], true
}

// unread puts back the line that next gave.
func (l *lineReader) unread(ln line) {
	ln.Text = bytes.Clone(ln.Text)
	l.ahead = slices.Insert(slices.Clip(l.ahead), 0, ln)
}

// drop passes over n lines that were peeked at.
func (l *lineReader) drop(n int) { l.ahead = l.ahead[n:] }

// failure returns what stopped the reading, other than the end of the input.
func (l *lineReader) failure() error {
	if l.err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken source, not the end
		return nil
	}
	return l.err
}

func (l *lineReader) read() (line, bool) {
	if !l.primed {
		if l.grid != nil {
			return l.readGrid()
		}
		l.prime()
	}
	for start := l.taken; ; {
		if l.taken > start { // empty lines must not pile up
			l.text, l.taken = append(l.text[:start], l.text[l.taken:]...), start
		}
		offset := l.Offset - int64(len(l.text)-l.taken)
		text, end := l.untilLineEnd()
		switch {
		case len(text) == 0 && end == 0:
			return line{}, false
		case len(text) == 0 && l.Returns > 0 && end == '\r':
			l.Returns++
			continue
		case len(text) == 0 && l.Returns > 0:
			l.Returns = 0
			continue
		}
		l.Line += int64(max(l.Returns, 1))
		if l.Returns = 0; end == '\r' {
			l.Returns = 1
		}
		// Joined files have byte order marks inside, and DOS ends a file with Ctrl-Z.
		if text = bytes.TrimPrefix(text, []byte("\ufeff")); len(text) > 0 && string(text) != "\x1a" {
			return line{Text: text, Number: l.Line, Offset: offset}, true
		}
	}
}

// prime shows the decoder the start of the file, which a later piece no longer holds.
func (l *lineReader) prime() {
	const longestMark = 3
	l.primed = true
	if l.Offset > 0 {
		_, _, _ = l.decoder.Transform(nil, append(slices.Clip(l.Lead), "   "...), false)
		return
	}
	for len(l.raw) < longestMark && l.err == nil {
		l.fill()
	}
	l.Lead = bytes.Clone(l.raw[:min(len(l.raw), longestMark)])
	_, mark, _ := l.decoder.Transform(nil, l.Lead, true)
	l.raw, l.Offset = l.raw[mark:], int64(mark)
}

// untilLineEnd returns the text before the next CR or LF, and which it was: 0 at the end.
func (l *lineReader) untilLineEnd() (text []byte, end byte) {
	for scanned := l.taken; ; {
		i := lineEnd(l.text[scanned:])
		stop := len(l.text)
		if i >= 0 {
			stop = scanned + i
		}
		if stop-l.taken > maxRowBytes {
			l.err = badFile(l.Line+1, "the line is longer than the limit of %d MiB; is this a text file in the format's `encoding`?", maxRowBytes>>20)
			l.raw, l.text = nil, l.text[:l.taken]
			return nil, 0
		}
		if text = l.text[l.taken:stop:stop]; i >= 0 {
			l.taken = stop + 1
			return text, l.text[stop]
		}
		if scanned = stop; !l.decode() {
			if l.taken = stop; l.failure() != nil {
				return nil, 0 // a line that broke off is not a line
			}
			return text, 0
		}
	}
}

// decode adds to text, going no further than the next line end.
func (l *lineReader) decode() bool {
	for len(l.raw) <= l.short && l.err == nil {
		l.fill()
	}
	if len(l.raw) == 0 || l.failure() != nil {
		return false
	}
	n := min(len(l.raw), 1024)
	if l.short > 0 {
		n = min(n, l.short+1)
	} else if i := lineEnd(l.raw[:n]); i >= 0 {
		n = i + 1
	}
	last := l.err != nil && n == len(l.raw)
	l.text = slices.Grow(l.text, 4*n+8)
	// Decoders mark what they cannot read; their only error here asks for more bytes.
	made, used, _ := l.decoder.Transform(l.text[len(l.text):cap(l.text)], l.raw[:n], last)
	l.text = l.text[:len(l.text)+made]
	if last && used < n {
		l.text, used = utf8.AppendRune(l.text, utf8.RuneError), n
	}
	l.raw, l.short = l.raw[used:], n-used
	l.Offset += int64(used)
	return true
}

func (l *lineReader) fill() {
	kept := copy(l.buffer, l.raw)
	var n int
	n, l.err = l.src.Read(l.buffer[kept:])
	l.raw = l.buffer[:kept+n]
}

// lineEnd returns the index of the first CR or LF, or -1.
func lineEnd(b []byte) int {
	if len(b) == 0 {
		return -1
	}
	lf := bytes.IndexByte(b, '\n')
	if lf >= 0 {
		b = b[:lf]
	}
	if cr := bytes.IndexByte(b, '\r'); cr >= 0 {
		return cr
	}
	return lf
}
