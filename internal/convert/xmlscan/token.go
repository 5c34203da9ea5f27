package xmlscan

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode/utf8"

	"dxp/internal/convert/rows"
)

const (
	space    = 1 << iota
	endsName // space too
	escaped  // in text
	spaced   // in an attribute, it stands for a space
)

var classes = [256]uint8{
	' ': space | endsName, '\t': space | endsName | spaced, '\n': space | endsName | spaced, '\r': space | endsName | spaced | escaped,
	'<': endsName, '>': endsName, '/': endsName, '=': endsName, '"': endsName, '\'': endsName, '&': endsName | escaped,
}

func skipSpace(b []byte, i int) int {
	for i < len(b) && classes[b[i]]&space != 0 {
		i++
	}
	return i
}

func skipName(b []byte, i int) int {
	for i < len(b) && classes[b[i]]&endsName == 0 {
		i++
	}
	return i
}

// until returns the index of the first stop from i on, and the classes of the bytes before it.
func until(b []byte, i int, stop byte) (int, uint8) {
	var seen uint8
	for ; i < len(b) && b[i] != stop; i++ {
		seen |= classes[b[i]]
	}
	return i, seen
}

// IsSpace reports whether text is nothing but XML's white space.
func IsSpace(text []byte) bool { return skipSpace(text, 0) == len(text) }

// token reads what b starts with. It returns no kind for what means nothing, such as a comment.
func (s *Scanner) token(b []byte) (Kind, error) {
	switch {
	case len(b) > 0 && b[0] != '<':
		return s.text(b)
	case len(b) < 2:
		return 0, errShort
	case b[1] == '/':
		return s.endTag(b)
	case b[1] == '?':
		return 0, s.pass(b, 2, "?>")
	case b[1] == '!':
		return s.declaration(b)
	}
	return s.startTag(b)
}

func (s *Scanner) text(b []byte) (Kind, error) {
	n, seen := until(b, 0, '<')
	if s.Depth() == 0 {
		// Joined files have byte order marks inside, and DOS ends a file with Ctrl-Z.
		rest := bytes.TrimLeft(b[:n], " \t\r\n\x00\x1a\ufeff")
		if len(rest) > 0 && (n < len(b) || s.err != nil || utf8.FullRune(rest)) {
			s.start += n - len(rest)
			return 0, s.bad("this is not XML: %.20q stands outside any element", rest)
		}
		if s.pos += n - len(rest); len(rest) > 0 {
			s.start = s.pos
			return 0, errShort
		}
		return 0, nil
	}
	if n == len(b) {
		return 0, errShort
	}
	if s.Text, s.pos = b[:n], s.pos+n; seen&escaped != 0 {
		s.Text = s.decode(s.Text, escaped)
	}
	return Text, nil
}

func (s *Scanner) pass(b []byte, from int, end string) error {
	n := bytes.Index(b[from:], []byte(end))
	if n < 0 {
		return errShort
	}
	s.pos += from + n + len(end)
	return nil
}

func (s *Scanner) declaration(b []byte) (Kind, error) {
	const cdata = "<![CDATA["
	switch {
	case bytes.HasPrefix(b, []byte("<!--")):
		return 0, s.pass(b, len("<!--"), "-->")
	case len(b) < len(cdata):
		return 0, errShort
	case bytes.HasPrefix(b, []byte(cdata)) && s.Depth() > 0:
		if err := s.pass(b, len(cdata), "]]>"); err != nil {
			return 0, err
		}
		if s.Text = b[len(cdata) : s.pos-s.start-len("]]>")]; bytes.IndexByte(s.Text, '\r') >= 0 {
			s.Text = bytes.ReplaceAll(bytes.ReplaceAll(s.Text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
		}
		return Text, nil
	case bytes.EqualFold(b[:len(cdata)], []byte("<!DOCTYPE")) && s.Depth() == 0:
		return 0, s.doctype(b)
	}
	return 0, s.bad("this is not valid XML: %.20q", b)
}

func (s *Scanner) doctype(b []byte) error {
	for i, depth := 0, 0; i < len(b); i++ {
		switch c := b[i]; {
		case c == '"' || c == '\'':
			i, _ = until(b, i+1, c)
		case bytes.HasPrefix(b[i:], []byte("<!--")):
			n := bytes.Index(b[i:], []byte("-->"))
			if n < 0 {
				return errShort
			}
			i += n + 2
		case c == '<':
			depth++
		case c == '>':
			if depth--; depth == 0 {
				s.pos += i + 1
				return nil
			}
		}
	}
	return errShort
}

func (s *Scanner) endTag(b []byte) (Kind, error) {
	var open []byte
	if s.Depth() > 0 {
		open = s.names[s.starts[len(s.starts)-1]:]
	}
	if n := 2 + len(open); open != nil && n < len(b) && b[n] == '>' && string(b[2:n]) == string(open) {
		s.Name, s.pos = b[2:n], s.pos+n+1
		s.pop()
		return End, nil
	}
	n := skipName(b, 2)
	end := skipSpace(b, n)
	switch s.Name = b[2:n]; {
	case end == len(b):
		return 0, errShort
	case open == nil:
		return 0, s.bad("this is not valid XML: </%.40s> closes nothing", s.Name)
	case b[end] != '>' || string(s.Name) != string(open):
		return 0, s.bad("this is not valid XML: <%.40s> is closed by </%.40s>", open, s.Name)
	}
	s.pos += end + 1
	s.pop()
	return End, nil
}

func (s *Scanner) startTag(b []byte) (Kind, error) {
	i := skipName(b, 1)
	s.Name, s.Attrs = b[1:i], s.Attrs[:0]
	for len(s.Name) > 0 {
		if i = skipSpace(b, i); i == len(b) || b[i] == '/' && i+1 == len(b) {
			return 0, errShort
		}
		if b[i] == '>' || b[i] == '/' && b[i+1] == '>' {
			if s.Depth() == rows.MaxDepth || len(s.names) > rows.MaxRowBytes {
				return 0, s.bad("elements are nested deeper than the limit of %d", rows.MaxDepth)
			}
			if s.empty = b[i] == '/'; s.empty {
				i++
			}
			s.pos, s.starts, s.names = s.pos+i+1, append(s.starts, len(s.names)), append(s.names, s.Name...)
			return Start, nil
		}
		nameEnd := skipName(b, i)
		equals := skipSpace(b, nameEnd)
		quote := skipSpace(b, equals+1)
		if quote >= len(b) {
			return 0, errShort
		}
		if nameEnd == i || b[equals] != '=' || b[quote] != '"' && b[quote] != '\'' {
			break
		}
		end, seen := until(b, quote+1, b[quote])
		if end == len(b) {
			return 0, errShort
		}
		value := b[quote+1 : end]
		if seen&(escaped|spaced) != 0 {
			value = s.decode(value, escaped|spaced)
		}
		if len(s.Attrs) == rows.MaxColumns {
			return 0, s.bad("an element has more than the limit of %d attributes", rows.MaxColumns)
		}
		s.Attrs, i = append(s.Attrs, Attr{b[i:nameEnd], value}), end+1
	}
	return 0, s.bad("this is not valid XML: %.40q is no tag; in text, write < as &lt;", b)
}

// decode replaces references, and line ends as XML prescribes.
func (s *Scanner) decode(text []byte, special uint8) []byte {
	from := len(s.scratch)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case classes[c]&special == 0:
			s.scratch = append(s.scratch, c)
		case c == '&':
			r, size := reference(text[i:])
			if size == 0 {
				if r, size = utf8.RuneError, 1; s.Flaw == nil {
					s.Flaw = fmt.Errorf("%.12q is not a character reference, and a DTD's entities are not expanded; write & as &amp;", text[i:])
				}
			}
			s.scratch, i = utf8.AppendRune(s.scratch, r), i+size-1
		case c == '\r' && i+1 < len(text) && text[i+1] == '\n':
		case special&spaced != 0:
			s.scratch = append(s.scratch, ' ')
		default:
			s.scratch = append(s.scratch, '\n')
		}
	}
	return s.scratch[from:]
}

func reference(text []byte) (r rune, size int) {
	end := bytes.IndexByte(text[:min(len(text), 32)], ';')
	if end < 2 {
		return 0, 0
	}
	switch name := text[1:end]; string(name) {
	case "lt":
		r = '<'
	case "gt":
		r = '>'
	case "amp":
		r = '&'
	case "quot":
		r = '"'
	case "apos":
		r = '\''
	default:
		digits, base := name[1:], 10
		if len(digits) > 0 && digits[0] == 'x' {
			digits, base = digits[1:], 16
		}
		n, err := strconv.ParseUint(string(digits), base, 21)
		if name[0] != '#' || err != nil || n > utf8.MaxRune {
			return 0, 0
		}
		r = rune(n)
	}
	return r, end + 1
}
