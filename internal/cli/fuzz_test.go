package cli

import (
	"path/filepath"
	"testing"

	"dxp/fault"
	"dxp/message"
)

func FuzzStationList(f *testing.F) {
	for _, text := range []string{"a\r\nb", "sep=;\nID;Place\na;\"x; y\"\n;;\n", "# all\napp\tgateway\tfrom\na\teast\t10.0.0.0/8\n"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		apps, _ := (&roster{}).parse(text)
		for _, app := range apps {
			if name := app.GetName(); message.CheckName(name) != nil || !filepath.IsLocal(name+".json") {
				t.Errorf("%q is no name for an app and its file", name)
			}
		}
	})
}

func FuzzJSONBody(f *testing.F) {
	f.Add([]byte("\ufeff" + `{"a": [1, 2.5, 1e400, null, "x"], "b": {"c": 9223372036854775808}}`))
	f.Add([]byte(`[1, 2.5, true, {"a": []}]`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if value, err := readJSON(text); err == nil {
			if err := (&message.Message{Kind: message.Stream, Stream: []any{value}}).Check(); err != nil && fault.CodeOf(err) != fault.TooLarge {
				t.Errorf("%v is no body: %v", value, err)
			}
		}
	})
}
