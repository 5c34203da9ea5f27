package xmlscan_test

import (
	"encoding/xml"
	"errors"
	"io"
	"strings"
	"testing"

	"dxp/internal/convert/rows"
	"dxp/internal/convert/xmlscan"
)

var spaces = strings.NewReplacer("\t", " ", "\n", " ", "\r", " ")

func ours(text string) (string, error) {
	var out strings.Builder
	for s := xmlscan.New(strings.NewReader(text)); ; {
		kind, err := s.Next()
		switch {
		case err != nil:
			return out.String(), err
		case kind == xmlscan.Text:
			out.Write(s.Text)
		case kind == xmlscan.End:
			out.WriteString(">")
		default:
			out.WriteString("<")
			for _, a := range s.Attrs {
				out.WriteString(spaces.Replace(string(a.Value)) + ";")
			}
		}
	}
}

// standard gives the same from encoding/xml, or false if that refuses the text or is more lenient than XML.
func standard(text string) (string, bool) {
	var out strings.Builder
	for d, depth := xml.NewDecoder(strings.NewReader(text)), 0; depth < rows.MaxDepth; {
		from := d.InputOffset()
		token, err := d.Token()
		switch token := token.(type) {
		case nil:
			return out.String(), errors.Is(err, io.EOF)
		case xml.Directive:
			return "", false
		case xml.CharData:
			if depth > 0 {
				out.Write(token)
			} else if !xmlscan.IsSpace([]byte(text[from:d.InputOffset()])) {
				return "", false
			}
		case xml.EndElement:
			depth--
			out.WriteString(">")
		case xml.StartElement:
			depth++
			out.WriteString("<")
			for _, a := range token.Attr {
				out.WriteString(spaces.Replace(a.Value) + ";")
			}
		}
	}
	return "", false
}

func FuzzAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add("<?xml version='1.0'?>\n<a x='1&#10;' p:y = \"&lt;\r\n\">t&amp;&#x4E2D;\r\n<!-- c --><b/><![CDATA[<&\r]]></a >")
	f.Add("<!DOCTYPE a [<!ENTITY e '>'><!-- ' -->]><a>&e;</a>")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ours(text)
		if want, ok := standard(text); ok && (got != want || !errors.Is(err, io.EOF)) && !strings.Contains(text, "&#000") && !strings.Contains(text, "&#x000") {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
		// The same must come of a token that the buffer's end cuts in two.
		if moved, _ := ours(strings.Repeat(" ", max(16<<10-len(text)/2, 0)) + text); moved != got {
			t.Fatalf("got %q, and further on %q", got, moved)
		}
	})
}
