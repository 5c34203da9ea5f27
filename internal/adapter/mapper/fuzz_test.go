package mapper

import (
	"encoding/json"
	"testing"
)

// FuzzMapping reads a body in each format, and writes it by an expression and by a template.
func FuzzMapping(f *testing.F) {
	f.Add(`{"n": body.a + 1, "list": map(body.b, # * 2)}`, `{"a": 1, "b": [1, 2.5]}`)
	f.Add(`<r a="{{ body.a }}">{{ each body.b }}<i>{{ item }}</i>{{ end }}</r>`, `{"a": "<", "b": [1, null]}`)
	f.Add(`body`, "a,b\n1,\"2\"\n")
	f.Add(`{{ body }}`, `<x:a xmlns:x="urn:x" b="1"><c>2</c></x:a>`)
	f.Fuzz(func(t *testing.T, source, body string) {
		for _, format := range []Format{Text, JSON, CSV, XML} {
			value, err := format.Read([]byte(body))
			if err != nil {
				continue
			}
			for _, mapping := range []Body{{JSON: source}, {XML: source}, {Text: source}, {CSV: source, Columns: []string{"a", "b"}}} {
				writer, err := mapping.Compile()
				if err != nil || source == "" {
					continue
				}
				if written, err := writer.Write(Scope{Body: value}); err == nil && mapping.JSON != "" && !json.Valid(written) {
					t.Errorf("%q is not JSON", written)
				}
			}
		}
	})
}
