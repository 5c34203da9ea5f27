package mapper

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// Template is fixed text with {{ EXPRESSION }} for a value, and {{ each LIST }} … {{ end }} around
// what is repeated for every item.
type Template struct {
	parts  []part
	escape func(string) (string, error)
}

type part struct {
	text     string
	value    *Expression // nil for fixed text
	repeats  bool
	repeated []part
}

// parseParts reads up to the end of source, or of the each that it is inside.
func parseParts(source string, inside bool) (parts []part, rest string, err error) {
	for {
		text, after, found := strings.Cut(source, "{{")
		if parts = append(parts, part{text: text}); !found && inside {
			return nil, "", errors.New("an {{ each }} lacks its {{ end }}")
		} else if !found {
			return parts, "", nil
		}
		var code string
		if code, source, found = strings.Cut(after, "}}"); !found {
			return nil, "", errors.New("a {{ lacks its }}")
		}
		if code = strings.TrimSpace(code); code == "end" && inside {
			return parts, source, nil
		}
		var p part
		code, p.repeats = strings.CutPrefix(code, "each ")
		if p.value, err = Compile(code); err == nil && p.repeats {
			p.repeated, source, err = parseParts(source, true)
		}
		if err != nil {
			return nil, "", err
		}
		parts = append(parts, p)
	}
}

// compileText compiles a template whose values are written as they are.
func compileText(source string) (*Template, error) {
	parts, _, err := parseParts(source, false)
	return &Template{parts, func(text string) (string, error) { return text, nil }}, err
}

// CompileXML compiles a template of well-formed XML, whose values can only be text in it.
func CompileXML(source string) (*Template, error) {
	parts, _, err := parseParts(source, false)
	if err != nil {
		return nil, err
	}
	for repeats := range 3 {
		if err := checkXML(sample(parts, repeats)); err != nil {
			return nil, err
		}
	}
	return &Template{parts, EscapeXML}, nil
}

// A character reference stands for each value in a sample, since it is decoded only where an
// escaped value is: not in a name, a comment or a CDATA section.
const standIn, standInDecoded = "&#xF8FF;", "\uf8ff"

func sample(parts []part, repeats int) string {
	var text strings.Builder
	for _, p := range parts {
		switch {
		case p.repeats:
			text.WriteString(strings.Repeat(sample(p.repeated, min(repeats, 1)), repeats))
		case p.value != nil:
			text.WriteString(standIn)
		default:
			text.WriteString(p.text)
		}
	}
	return text.String()
}

func checkXML(text string) error {
	unseen := strings.Count(text, standIn)
	for decoder := xml.NewDecoder(strings.NewReader(text)); ; {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && unseen > 0:
			return errors.New("a value can only be an element's text or an attribute's value")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the template is not well-formed, or has a value in place of a name: %w", err)
		}
		switch token := token.(type) {
		case xml.CharData:
			unseen -= bytes.Count(token, []byte(standInDecoded))
		case xml.StartElement:
			for _, a := range token.Attr {
				if a.Name.Space != "xmlns" && a.Name.Local != "xmlns" {
					unseen -= strings.Count(a.Value, standInDecoded)
				}
			}
		}
	}
}

// EscapeXML returns text as it is written in an element or an attribute.
func EscapeXML(text string) (string, error) {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
	}) {
		return "", errors.New("it holds a character that XML cannot carry")
	}
	var escaped strings.Builder
	err := xml.EscapeText(&escaped, []byte(text))
	return escaped.String(), err
}

// Render fills the template in.
func (t *Template) Render(scope Scope) ([]byte, error) { return t.render(nil, t.parts, scope) }

func (t *Template) render(out []byte, parts []part, scope Scope) (_ []byte, err error) {
	for _, p := range parts {
		switch {
		case p.repeats:
			out, err = t.repeat(out, p, scope)
		case p.value != nil:
			var text string
			text, err = p.value.escaped(scope, t.escape)
			out = append(out, text...)
		default:
			out = append(out, p.text...)
		}
		if err != nil {
			return nil, err
		} else if len(out) > MaxSize {
			return nil, ErrTooLarge
		}
	}
	return out, nil
}

func (t *Template) repeat(out []byte, p part, scope Scope) ([]byte, error) {
	items, err := p.value.list(scope)
	for i := 0; err == nil && i < len(items); i++ {
		scope.Item = items[i]
		out, err = t.render(out, p.repeated, scope)
	}
	return out, err
}

func (e *Expression) escaped(scope Scope, escape func(string) (string, error)) (string, error) {
	value, err := e.Value(scope)
	if err != nil {
		return "", err
	} else if value == nil {
		return "", e.program.Blame(errors.New(`there is no such value: add ?? "" if it may be absent`))
	}
	text, err := AsText(value)
	if err == nil {
		text, err = escape(text)
	}
	if err != nil {
		return "", e.program.Blame(err)
	}
	return text, nil
}
