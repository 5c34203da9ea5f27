package cli

import (
	"fmt"
	"strings"
	"testing"
)

func TestAListIsReadAsPeopleSaveIt(t *testing.T) {
	for text, want := range map[string]string{
		"a\nb":                               "a//[] b//[]",
		"# stations\r\n a \r\n\r\nb\r\n":     "a//[] b//[]",
		"a\rb\r":                             "a//[] b//[]",
		"Name\na\nb\n":                       "a//[] b//[]",
		"sep=;\nID;Place\na;\"x; y\"\n;;\n":  "a//[]",
		"app\tgateway\na\teast\n":            "a/east/[]",
		"app,from\na,\"10.0.0.1, 10.0.0.2\"": "a//[10.0.0.1 10.0.0.2]",
		"id,name\n1,a\n":                     "--column",
		"a,east\nb,west\n":                   "headings",
		"a\nb\nA\n":                          "line 3: A is on line 1",
		"a\n../b\n":                          "line 2",
		"app\na,b\n":                         "2 cells",
		"M\xfcnchen\n":                       "UTF-8",
		"app\n":                              "lists no app",
	} {
		apps, err := (&roster{}).parse(text)
		var got []string
		for _, app := range apps {
			got = append(got, fmt.Sprintf("%s/%s/%v", app.GetName(), app.GetGateway(), app.GetFrom()))
		}
		if err == nil && strings.Join(got, " ") != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %q and %v, want %s", text, got, err, want)
		}
	}
}
