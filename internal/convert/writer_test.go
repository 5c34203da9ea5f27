package convert_test

import (
	"strings"
	"testing"

	"dxp/internal/convert"
)

func TestWrittenForms(t *testing.T) {
	c := mustCompile(t, "fields: {s: {}, '@n': {type: decimal}, t: {type: time}}")
	const file = "s,@n,t\n\"=1+\"\"<2>\"\"\",-1.50,2026-01-01T08:00+08\na\x01,,\n"
	for form, want := range map[string]string{
		"jsonl": `{"s":"=1+\"\u003c2\u003e\"","@n":-1.50,"t":"2026-01-01T00:00:00Z"}` + "\n" + `{"s":"a\u0001","@n":null,"t":null}` + "\n",
		"csv":   "s,'@n,t\n\"'=1+\"\"<2>\"\"\",-1.50,2026-01-01T00:00:00Z\na\x01,,\n",
		"xml": `<?xml version="1.0" encoding="UTF-8"?>
<records xmlns="urn:dxp:records:1">
  <fields>
    <field name="s" type="text"/>
    <field name="@n" type="decimal"/>
    <field name="t" type="time"/>
  </fields>
  <record>
    <value name="s">=1+&#34;&lt;2&gt;&#34;</value>
    <value name="@n">-1.50</value>
    <value name="t">2026-01-01T00:00:00Z</value>
  </record>
  <record>
    <value name="s" encoding="base64">YQE=</value>
  </record>
</records>
`,
	} {
		in := c.Open(strings.NewReader(file), convert.Origin{})
		batch, err := in.Next()
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		out, err := convert.NewWriter(&got, form, c.Columns())
		if err != nil || out.Write(batch.Records) != nil || out.Close() != nil || got.String() != want {
			t.Errorf("%s: %v\n%s", form, err, got.String())
		}
		in.Close()
	}
}
