package xmlrows_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"dxp/internal/convert"
)

// awkward has every type, and text that XML must escape or cannot hold.
const awkward = "text,int,float,decimal,bool,date,time\n" +
	"007,-9223372036854775808,1e-9,1.50,yes,2026-01-31,2026-01-31T16:00:00.000001+08:00\n" +
	"\"<a & 'b'>\n\t\"\"北京\"\" ]]>\",,1e300,,no,,\n" +
	"a\x01b,0,-0.1,-0.000,,0001-01-01,9999-12-31T23:59:59Z\n"

// rewrite reads text as a type of format, and writes its records in a form.
func rewrite(t *testing.T, kind, text, form string) string {
	t.Helper()
	format := convert.Format{Type: kind}
	for name := range strings.SplitSeq("text,int,float,decimal,bool,date,time", ",") {
		format.Fields = append(format.Fields, convert.Field{Name: name, Type: name})
	}
	c, err := convert.Compile(format)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	w, err := convert.NewWriter(&out, form, c.Columns())
	r := c.Open(strings.NewReader(text), convert.Origin{})
	defer r.Close()
	for err == nil {
		var batch *convert.Batch
		if batch, err = r.Next(); err == nil {
			if len(batch.Rejects) > 0 {
				t.Fatal(batch.Rejects)
			}
			err = w.Write(batch.Records)
		}
	}
	if !errors.Is(err, io.EOF) || w.Close() != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestRecordsSurviveTheStandardDocument(t *testing.T) {
	want := rewrite(t, "csv", awkward, "jsonl")
	if got := rewrite(t, "records", rewrite(t, "csv", awkward, "xml"), "jsonl"); got != want || strings.Count(got, "\n") != 3 {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
