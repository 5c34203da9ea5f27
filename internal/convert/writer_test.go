package convert_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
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

func TestAFloatIsWrittenInItsShortestForm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	floats := []float64{0, math.Copysign(0, -1), 0.01, 0.005, 0.1 + 0.2, 1e12, 1e12 + 0.01, 999999999999.99, 1e20}
	for range 100_000 {
		near := float64(random.Int64N(1<<random.IntN(50))+1) / math.Pow10(random.IntN(5))
		floats = append(floats, near, -near, math.Nextafter(near, 0))
	}
	for _, f := range floats {
		v := convert.Value{Float: f}
		if got, want := string(v.Append(nil, convert.Float)), strconv.FormatFloat(f, 'f', -1, 64); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestWritingBehindTheReaderChangesNothing(t *testing.T) {
	c, file := mustCompile(t, "fields: {s: {}, n: {type: int}}"), []byte("s,n\n")
	for i := range 30_000 {
		file = fmt.Appendf(file, "text %d,%d\n", i, i)
	}
	write := func(to io.Writer) error {
		out, err := convert.NewWriter(to, "csv", c.Columns())
		if err != nil {
			return err
		}
		in, behind := c.Open(strings.NewReader(string(file)), convert.Origin{}), out.Behind()
		defer in.Close()
		for batch, end := in.Next(); end == nil && err == nil; batch, end = in.Next() {
			err = behind.Write(batch.Records)
		}
		return errors.Join(err, behind.Wait())
	}
	var got strings.Builder
	if err := write(&got); err != nil || got.String() != string(file) {
		t.Errorf("%d bytes came out for %d, %v", got.Len(), len(file), err)
	}
	_, closed := io.Pipe()
	if err := errors.Join(closed.Close(), write(closed)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a closed output gave %v", err)
	}
}
