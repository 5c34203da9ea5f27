package jsonrows_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"dxp/internal/convert/jsonrows"
	"dxp/internal/convert/rows"
	"dxp/internal/convert/rowstest"
)

func spec(records string, wanted ...string) rows.Spec {
	return rows.Spec{Records: records, Wanted: wanted}
}

func TestJSON(t *testing.T) {
	long := `"` + strings.Repeat("x", 1<<19) + `"`
	for name, c := range map[string]struct {
		spec rows.Spec
		text string
		want []string
	}{
		"array":      {spec("", "a", "b.c[1]"), "\ufeff[\n{\"a\": 1.50, \"b\": {\"c\": [1, \"\\u00e9\"]}},\n null,\n {\"a\": null}]", []string{"2: 1.50|é", "4: |"}},
		"objects":    {spec("", "$.a"), "{\"a\":1}\n{\"a\":true}", []string{"1: 1", "2: true"}},
		"empty":      {spec("", "a"), " \n", nil},
		"no records": {spec("data", "a"), `{"data":[]}`, nil},
		"keys":       {spec("$.*.*", "$1", "$2", "t"), `{"06":{"A":{"t":1},"B":null},"07":{"C":{"t":2}}}`, []string{"1: 06|A|1", "1: 07|C|2"}},
		"scalars":    {spec("t[*]", "$1", "."), `{"t":[5,6]}`, []string{"1: 0|5", "1: 1|6"}},
		"positions":  {spec("", "[1]", "[0]"), `[[1,2],[3,4]]`, []string{"1: 2|1", "1: 4|3"}},
		"enclosing": {spec("s[*].obs", "../id", "$.s[*].at.z", "../../unit", "$.s[*].obs[*].t"),
			`{"s":[{"id":"A","obs":[{"t":1}],"at":{"z":9}},{"obs":[{"t":2}]},{"obs":{"t":3},"id":"C"}],"unit":"K"}`,
			[]string{"1: A|9|K|1", "1: ||K|2", "1: C||K|3"}},
		"far ahead": {spec("d", "t", "$.id"), `{"d":[{"t":1}],"x":[` + long + "," + long + "," + long + `],"id":7}`, []string{"1: 1|7"}},
		"parallel": {spec("hourly", "time[*]", "t[*]", "gone[*]", "$.lat"), `{"hourly":{"time":["a","b"],"t":[null,2]},"lat":5}`,
			[]string{"1: a|||5", "1: b|2||5"}},
		"gaps":      {spec("", "o[*].t", "o[0].u"), `{"o":[{"u":1},{"t":2},{}]}`, []string{"1: |1", "1: 2|1", "1: |1"}},
		"uneven":    {spec("", "a[*]", "b[*]"), `{"a":[1],"b":[1,2]}`, []string{"1! one array has 1 elements and another 2…"}},
		"by value":  {spec("", "v[name=t].value", "v[name='p'].value"), `{"v":[{"value":9,"name":"p"},7,{"name":"t","value":1}]}`, []string{"1: 1|9"}},
		"whole":     {spec("", "a", "a.b", `["x.y"]`), `{"a":{"b":1},"x.y":2}`, []string{`1: {"b":1}|1|2`}},
		"case":      {spec("Data", "mm", "t"), `{"data":[{"MM":1,"mm":2,"T":3},{"mm":2,"MM":1}]}`, []string{"1: 2|3", "1: 2|"}},
		"twice":     {spec("", "a"), `[{"a":1,"a":2},{"a":1,"a":1}]`, []string{"1! a is there twice…", "1: 1"}},
		"unwanted":  {spec("", "a"), `[{"b":1},3]`, []string{"1! the record has none…", "1! the record has none…"}},
		"elsewhere": {spec("data", "a"), `{"error":"busy"}`, []string{"error: nothing in the JSON fits…"}},
		"cut":       {spec("", "a"), "[{\"a\":1},\n{\"a\":2}", []string{"1: 1", "2: 2", "error: line 2: the JSON breaks off…"}},
		"invalid":   {spec("", "a"), "[{\"a\":1},\n\n{\"a\":NaN}]", []string{"1: 1", "error: line 3: this is not valid JSON: invalid character 'N' at start of value; JSON has no NaN…"}},
		"deep":      {spec("", "a"), `{"b":` + strings.Repeat("[", 200), []string{"error: line 1: values are nested deeper…"}},
		"large":     {spec("", "a"), `[{"b":[` + long + "," + long + "," + long + "," + long + "]},\n{\"a\":1}]", []string{"1! the record is longer…", "2: 1"}},
		"endless":   {spec("", "a"), `{"a":"` + strings.Repeat("x", 2<<20), []string{"error: line 1: a value is longer…"}},
	} {
		t.Run(name, func(t *testing.T) { rowstest.Expect(t, jsonrows.JSON, c.spec, c.text, c.want...) })
	}
}

func TestABadLineCostsOneRow(t *testing.T) {
	rowstest.Expect(t, jsonrows.Lines, spec("", "a"), "{\"a\":1}\r\n{\"a\":\n \n{\"a\":2} x\n{a}\r\ufeff {\"a\":3} ",
		"1: 1", "2! the JSON breaks off…", "4! the line goes on…", "5! this is not valid JSON…", "6: 3")
	rowstest.Expect(t, jsonrows.Lines, spec("", "a"), strings.Repeat("x", 2<<20)+"\n{\"a\":1}", "1! the line is longer…", "2: 1")
	rowstest.Expect(t, jsonrows.Lines, spec("o", "t", "../id"), "{\"o\":[{\"t\":1},{\"t\":2}],\"id\":5}\n{\"o\":[{\"t\":1},\n{}\n{\"o\":[{\"t\":3}]}",
		"1: 1|5", "1: 2|5", "2! the JSON breaks off…", "3! nothing in the JSON fits…", "4: 3|")
}

func TestBadPaths(t *testing.T) {
	rowstest.Refused(t, jsonrows.JSON, spec("a..b"), "is not a path")
	rowstest.Refused(t, jsonrows.JSON, spec("", "Temp [C]"), `["name"]`)
	rowstest.Refused(t, jsonrows.JSON, spec("*", "$2"), "counts a *")
	rowstest.Refused(t, jsonrows.JSON, spec("", "../a"), "goes up past")
	rowstest.Refused(t, jsonrows.JSON, spec("", "a[*][*]"), "one [*]")
}

func FuzzJSON(f *testing.F) {
	f.Add("s[*].o", "../id", "v[n=1].x[*]", `{"s":[{"o":[{"v":[{"n":1,"x":[1,2]}]}],"id":"\n"}]}`)
	f.Add("*.*", "$2", ".", `{"a":{"b":[1]},"c":null} [[2]]`)
	f.Add("", "a[*].b", "A[0]", `{"A":[{"B":1,"b":2}],"a":[{"b":3}]}`)
	f.Fuzz(func(t *testing.T, records, first, second, text string) {
		s := spec(records, first, second)
		if _, err := jsonrows.JSON.Compile(s); err != nil {
			return
		}
		rowstest.Read(t, jsonrows.Lines, s, rowstest.File(text))
		got := rowstest.Read(t, jsonrows.JSON, s, rowstest.File(text))
		if last := len(got) - 1; last >= 0 && json.Valid([]byte(text)) && strings.Contains(got[last], "this is not valid JSON: ") && strings.HasPrefix(got[last], "error") {
			t.Fatal(got[last])
		}
	})
}

func BenchmarkJSON(b *testing.B) {
	const count = 20_000
	lines := make([]string, count)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"station":"%05d","time":"2026-01-31T16:00:00Z","t":%d.5,"td":-1.2,"p":1013.2,"rh":%d,"dd":270,"ff":3.4}`, i, i%40, i%100)
	}
	s := spec("", "station", "time", "t", "td", "p", "rh", "dd", "ff")
	b.Run("array", func(b *testing.B) { rowstest.Benchmark(b, jsonrows.JSON, s, "["+strings.Join(lines, ",\n")+"]", count) })
	b.Run("lines", func(b *testing.B) { rowstest.Benchmark(b, jsonrows.Lines, s, strings.Join(lines, "\n"), count) })
}
