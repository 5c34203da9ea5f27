package xmlrows_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"dxp/internal/convert/rows"
	"dxp/internal/convert/rowstest"
	"dxp/internal/convert/xmlrows"
)

func spec(records string, wanted ...string) rows.Spec {
	return rows.Spec{Records: records, Wanted: wanted, Namespaces: map[string]string{"m": "urn:m"}}
}

const stations = `<data unit="K" xmlns:x="urn:m"><issued>now</issued>
<station id="none"><name>Empty</name></station>
<station id="A"><name>Alpha</name>
  <obs h="1"><e n="t" v="5"/><e n="p" v="9"/><x:q>good</x:q></obs>
  <obs h="2"><e n="t" v="6"/><q xmlns="urn:other">other</q></obs></station>
<station id="B"><obs h="3"><e n="p" v="8"/></obs></station></data>`

func TestXML(t *testing.T) {
	for name, c := range map[string]struct {
		spec rows.Spec
		text string
		want []string
	}{
		"root":               {spec("", "a", "b/@c", "d"), "<?xml-stylesheet x?>\n<r><a>1&lt;<![CDATA[&]]><i>2</i></a><b c='3'/></r>", []string{"2: 1<&2|3|"}},
		"plain":              {spec("obs", "@h", "e[@n='t']/@v", "e[2]/@v", "q", "m:q"), stations, []string{"4: 1|5|9|good|good", "5: 2|6||other|", "6: 3||||"}},
		"outside":            {spec("/data//obs", "../@id", "../name", "/data/issued", "/data/station/@id"), stations, []string{"4: A|Alpha|now|A", "5: A|Alpha|now|A", "6: B||now|B"}},
		"chosen":             {spec("station[@id='B']/*", ".//e/@v"), stations, []string{"6: 8"}},
		"XPath":              {spec("obs", "ancestor::data/@unit", "count(e) * 0.1", "concat(@h, m:q)", "e[@v>8]/@n"), stations, []string{"4: K|0.2|1good|p", "5: K|0.1|2|", "6: K|0.1|3|"}},
		"siblings":           {spec("v", "preceding-sibling::t[1]", "."), "<r><t>a</t><v>1</v><t>b</t><v>2</v></r>", []string{"1: a|1", "1: b|2"}},
		"several":            {spec("", "a"), "<r><a>1</a><a>2</a></r>", []string{"1! a finds several values…"}},
		"unwanted":           {spec("", "a"), "<r><b/></r>", []string{"1! the record has none…"}},
		"late":               {spec("v", ".", "../../id"), "<r><s><v>1</v></s><id>A</id></r>", []string{"1: 1|", "error: line 1: ../../id comes after…"}},
		"late in a function": {spec("v", "concat(., ../id)"), "<r><v>1</v><id>A</id></r>", []string{"1: 1", "error: line 1: concat(., ../id) comes after…"}},
		"late on an axis":    {spec("v", ".", "ancestor::r/id"), "<r><a/><s><v>1</v></s><id>A</id></r>", []string{"1: 1|", "error: line 1: ancestor::r/id comes after…"}},
		"between":            {spec("v", ".", "../id"), "<r><v>1</v><id>A</id><v>2</v></r>", []string{"1: 1|", "error: line 1: ../id comes after…"}},
		"between groups":     {spec("v", ".", "string(/r/id)"), "<r><s><v>1</v></s><id>A</id><s><v>2</v></s></r>", []string{"1: 1|", "error: line 1: string(/r/id) comes after…"}},
		"in a later group":   {spec("v", ".", "../id"), "<r><s><v>1</v></s><x/><s><id>A</id><v>2</v></s></r>", []string{"1: 1|", "1: 2|A"}},
		"latest":             {spec("v", "../t[last()]", "../no", "preceding-sibling::u[1]"), "<r><t>a</t><v/><t>b</t><u>c</u><v/></r>", []string{"1: a||", "1: b||c"}},
		"late but unread":    {spec("v", "string(../id)", "preceding-sibling::t[1]"), "<r><s><id>A</id><t>a</t><v/><t>b</t></s><s><id>B</id></s></r>", []string{"1: A|a"}},
		"next within":        {spec("", "k[.='t']/following-sibling::v[1]"), "<r><k>t</k><v>1</v></r>", []string{"1: 1"}},
		"Latin-1":            {spec("", "."), "<?xml version='1.0' encoding='ISO-8859-1'?><r>\xb0C</r>", []string{"1: °C"}},
		"GBK":                {spec("", "."), "<?xml version='1.0' encoding='GB2312'?><r>\xb1\xb1</r>", []string{"1: 北"}},
		"UTF-16":             {spec("", "."), "\xff\xfe<\x00r\x00>\x001\x00<\x00/\x00r\x00>\x00", []string{"1: 1"}},
		"unknown":            {spec("", "."), "<?xml version='1.0' encoding='x'?><r/>", []string{"error: line 1: the XML declares…"}},
		"entity":             {spec("v", "."), "<!DOCTYPE r [<!ENTITY e SYSTEM 'other.xml'>]><r><v>&e;</v><v>2</v></r>", []string{`1! "&e;" is not…`, "1: 2"}},
		"empty":              {spec("v", "."), "\n", nil},
		"no rows":            {spec("/r/s/v", "."), "<r><s/></r>", nil},
		"no fit":             {spec("v", "."), "<html><body/></html>", []string{"error: no element fits the path in `records`; the document has /html/body"}},
		"cut":                {spec("v", "."), "<r><v>1</v>\n<v>2", []string{"1: 1", "error: line 2: the XML breaks off…"}},
		"crossed":            {spec("v", "."), "<r>\n<v></r>", []string{"error: line 2: this is not valid XML: <v> is closed by </r>"}},
		"not XML":            {spec("v", "."), "a,b", []string{"error: line 1: this is not XML…"}},
		"deep":               {spec("v", "."), strings.Repeat("<a>", 101), []string{"error: line 1: elements are nested deeper…"}},
		"large":              {spec("v", "."), "<r><v>" + strings.Repeat("<a>0123456789</a>", 150_000) + "</v>\n<v>1</v></r>", []string{"1! the record is longer…", "2: 1"}},
		"endless":            {spec("v", "."), "<r>" + strings.Repeat("x", 3<<20), []string{"error: line 1: a tag, text or comment is longer…"}},
		"crowded":            {spec("v", "../a"), "<r>" + strings.Repeat("<a/>", 60_000), []string{"error: line 1: what precedes a record…"}},
	} {
		t.Run(name, func(t *testing.T) { rowstest.Expect(t, xmlrows.XML, c.spec, c.text, c.want...) })
	}
	rowstest.Refused(t, xmlrows.XML, spec("a/@b"), "not a path of elements")
	rowstest.Refused(t, xmlrows.XML, spec("", "x:a"), "`namespaces`")
	for _, path := range []string{"following-sibling::a", "string(../following::a)", "ancestor::s[1]/following-sibling::a"} {
		rowstest.Refused(t, xmlrows.XML, spec("v", path), "looks past the end of the record")
	}
	rowstest.Refused(t, xmlrows.XML, spec("", "a["), "not an XPath")
}

func TestPlainPathsAgreeWithXPath(t *testing.T) {
	for _, path := range []string{".", "@h", "e/@v", "e[1]/@*", "*[3]", "m:q", `e[@n="p"][1]/@v`, ".//q", "../name", "../../@unit", "//issued"} {
		plain := rowstest.Read(t, xmlrows.XML, spec("obs", "@h", path), rowstest.File(stations))
		full := rowstest.Read(t, xmlrows.XML, spec("obs", "@h", "("+path+")"), rowstest.File(stations))
		for i := range full {
			full[i] = strings.Replace(full[i], "("+path+")", path, 1)
		}
		rowstest.Same(t, plain, full...)
	}
}

const (
	head = `<records xmlns="urn:dxp:records:1"><fields><field name="a" type="text"/><field name="b" type="int"/></fields>`
	// foreign is a standard document as another program might write it.
	foreign = `<?xml version="1.0" encoding="ISO-8859-1"?><!-- export -->
<d:records xmlns:d="urn:dxp:records:1"><d:fields><d:field type='int' name='b'></d:field><d:field name="a" type="text"/></d:fields>
<d:record> <d:value name="a"><![CDATA[x<]]>&#233;</d:value> <d:value name="b">1</d:value> </d:record>
<d:record><d:value encoding="base64" name="a"> eA
E= </d:value></d:record><d:record/></d:records>`
)

func TestStandard(t *testing.T) {
	s := rows.Spec{Wanted: []string{"a", "B"}}
	rowstest.Expect(t, xmlrows.Standard, s, foreign, "3: x<é|1", "4: x\x01|", "5: |")
	rowstest.Expect(t, xmlrows.Standard, s, "")
	for record, want := range map[string]string{
		`<value name="c"/>`:                           "1! the document's <fields> do not include…",
		`<value name="a"/><value name="a"/>`:          "1! the record has two values…",
		`<value name="a"><b/></value>`:                "1! <b> has no place here…",
		`<value name="a" encoding="base64">?</value>`: "1! a: the value is not Base64",
		`7`: `1! "7" stands outside…`,
	} {
		rowstest.Expect(t, xmlrows.Standard, s, head+"<record>"+record+`</record><record><value name="b">2</value></record></records>`, want, "1: |2")
	}
	rowstest.Expect(t, xmlrows.Standard, s, "<records/>", "error: line 1: this is not a standard record document…")
	rowstest.Expect(t, xmlrows.Standard, s, head+"<row/>", "error: line 1: <record> was expected…")
	rowstest.Expect(t, xmlrows.Standard, rows.Spec{Wanted: []string{"c"}}, head, `error: line 1: the document's <fields> do not include "c"`)
	if fields, err := xmlrows.Fields(rowstest.File(foreign)); err != nil || !slices.Equal(fields, []xmlrows.Field{{"b", "int"}, {"a", "text"}}) {
		t.Errorf("got %v, %v", fields, err)
	}
}

func FuzzXML(f *testing.F) {
	f.Add(stations)
	f.Add(foreign)
	f.Fuzz(func(t *testing.T, text string) {
		rowstest.Read(t, xmlrows.XML, spec("obs", "../name", "//e[1]/@v", "m:q", "sum(e/@v)", "/data/late"), rowstest.File(text))
		rowstest.Read(t, xmlrows.Standard, rows.Spec{Wanted: []string{"a"}}, rowstest.File(text))
	})
}

func BenchmarkXML(b *testing.B) {
	const count = 10_000
	names := []string{"station", "time", "t", "td", "p", "rh", "dd", "ff"}
	var fields, elements, values string
	var full []string
	for i, text := range []string{"54511", "2026-01-31T16:00:00Z", "4.5", "-1.2", "1013.2", "80", "270", "3.4"} {
		fields += fmt.Sprintf(`<field name=%q type="text"/>`, names[i])
		elements += fmt.Sprintf("<%s>%s</%[1]s>", names[i], text)
		values += fmt.Sprintf("    <value name=%q>%s</value>\n", names[i], text)
		full = append(full, "string("+names[i]+")")
	}
	text := "<r>" + strings.Repeat("<obs>"+elements+"</obs>\n", count) + "</r>"
	b.Run("plain", func(b *testing.B) { rowstest.Benchmark(b, xmlrows.XML, spec("obs", names...), text, count) })
	b.Run("xpath", func(b *testing.B) { rowstest.Benchmark(b, xmlrows.XML, spec("obs", full...), text, count) })
	b.Run("standard", func(b *testing.B) {
		rowstest.Benchmark(b, xmlrows.Standard, rows.Spec{Wanted: names}, `<records xmlns="urn:dxp:records:1"><fields>`+fields+"</fields>"+
			strings.Repeat("  <record>\n"+values+"  </record>\n", count)+"</records>", count)
	})
}
