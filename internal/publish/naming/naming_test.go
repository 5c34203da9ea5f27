package naming

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"
)

var hostile = map[string]string{
	"data/气温 1.csv":       "data/气温 1.csv",
	"../../etc/passwd":    "%2E%2E/%2E%2E/etc/passwd",
	"/etc//passwd/":       "etc/passwd",
	`..\..\boot.ini`:      "%2E.%5C..%5Cboot.ini",
	`C:\a.txt:stream`:     "C%3A%5Ca.txt%3Astream",
	"a/nul.txt":           "a/%6Eul.txt",
	"COM1 .log":           "%43OM1 .log",
	"console.txt":         "console.txt",
	"a. /b.":              "a.%20/b%2E",
	".ssh/keys":           "%2Essh/keys",
	"a\r\nDELE b":         "a%0D%0ADELE b",
	"a\xff\xf4\u0085.csv": "a%FF%F4%C2%85.csv",
}

func TestSafe(t *testing.T) {
	for name, want := range hostile {
		if got := Safe(name); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
	long := strings.Repeat("温", 100)
	if a, b := Safe(long+"a.csv"), Safe(long+"b.csv"); a == b || len(a) > maxElement || !strings.HasSuffix(a, ".csv") {
		t.Errorf("long names became %q and %q", a, b)
	}
}

func FuzzPath(f *testing.F) {
	for name := range hostile {
		f.Add("{property:p}/{stem}{ext}", name)
	}
	f.Fuzz(func(t *testing.T, text, name string) {
		template, err := Parse(text)
		if err != nil {
			return
		}
		got := Marked(template.Path(&Values{Name: name, ID: "id", Properties: map[string]any{"p": name}}), "mark")
		if !filepath.IsLocal(got) || !utf8.ValidString(got) || strings.ContainsAny(got, `\:`) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("%q is not safe", got)
		}
		for element := range strings.SplitSeq(got, "/") {
			if element == "" || element[0] == '.' || len(element) > 255 || device().MatchString(element) {
				t.Errorf("%q is not safe", got)
			}
		}
	})
}

func TestTemplates(t *testing.T) {
	values := &Values{
		Name: "east/a.b.csv", ID: "id-1", Sender: "station", Publication: "morning",
		Time: time.Date(2027, 3, 4, 5, 6, 7, 0, time.UTC), Properties: map[string]any{"n": int32(7), "up": "../x"},
	}
	for text, want := range map[string]string{
		"{sender}/{time:%Y/%m}/{name}":   "station/2027/03/east/a.b.csv",
		"{stem}-{property:n}-{id}{ext}":  "a.b-7-id-1.csv",
		"{publication}-{time}-{base}":    "morning-20270304-050607-a.b.csv",
		"{property:up}{property:absent}": "%2E._x",
		"{property:absent}":              "id-1",
	} {
		if template, err := Parse(text); err != nil || template.Path(values) != want {
			t.Errorf("%s: got %q, %v", text, template.Path(values), err)
		}
	}
	for _, text := range []string{"{file}", "{name", "name}", "{property}", "{}"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
