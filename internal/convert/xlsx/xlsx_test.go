package xlsx_test

import (
	"archive/zip"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"dxp/internal/convert/rows"
	"dxp/internal/convert/rowstest"
	"dxp/internal/convert/xlsx"
)

const (
	styles = `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="yyyy\-mm\-dd\ hh:mm"/><numFmt numFmtId="165" formatCode="[Red]0.0&quot; days&quot;"/>
		<numFmt numFmtId="166" formatCode="00000"/></numFmts><cellStyleXfs><xf numFmtId="14"/></cellStyleXfs>
		<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/><xf numFmtId="20"/><xf numFmtId="165"/><xf numFmtId="166"/><xf numFmtId="46"/></cellXfs></styleSheet>`
	shared = `<sst><si><t>name</t></si><si><r><t>旭</t></r><r><t>川_x0021_</t></r><rPh><t>アサヒ</t></rPh></si><si><t/></si></sst>`
)

// book returns a workbook with a hidden sheet and two others, of which the first has the given rows.
func book(properties, styles, data string) string {
	var out strings.Builder
	w := zip.NewWriter(&out)
	for name, text := range map[string]string{
		"_rels/.rels": `<Relationships><Relationship Id="1" Type="x/officeDocument" Target="xl/workbook.xml"/></Relationships>`,
		"xl/workbook.xml": `<workbook xmlns:r="r"><workbookPr ` + properties + `/><sheets><sheet name="Notes" state="hidden" sheetId="1" r:id="b"/>
			<sheet name="Data" sheetId="2" r:id="a"/><sheet name="2" sheetId="3" r:id="b"/></sheets></workbook>`,
		"xl/_rels/workbook.xml.rels": `<Relationships><Relationship Id="a" Type="x/worksheet" Target="/xl/a.xml"/><Relationship Id="b" Type="x/worksheet" Target="b.xml"/>
			<Relationship Id="c" Type="x/styles" Target="styles.xml"/><Relationship Id="d" Type="x/sharedStrings" Target="sharedStrings.xml"/></Relationships>`,
		"xl/styles.xml":        styles,
		"xl/SharedStrings.xml": shared,
		"xl/a.xml":             "<worksheet><sheetData>" + data + "</sheetData></worksheet>",
		"xl/b.xml":             `<x:worksheet xmlns:x="x"><x:sheetData><x:row><x:c><x:v>2</x:v></x:c></x:row></x:sheetData></x:worksheet>`,
	} {
		part, _ := w.Create(name)
		_, _ = io.WriteString(part, text)
	}
	_ = w.Close()
	return out.String()
}

func TestCells(t *testing.T) {
	for cell, want := range map[string]string{
		`><v>1.1000000000000001</v>`:            "1.1",
		`><v>0.30000000000000004</v>`:           "0.3",
		`><v>7.0000000000000007E-2</v>`:         "0.07",
		`><v>1234567890123456789</v>`:           "1234567890123456789",
		`t="s"><v>1</v>`:                        "旭川!",
		`t="inlineStr"><is><t>a&amp;b</t></is>`: "a&b",
		`t="b"><v>1</v>`:                        "true",
		`t="e"><f>1/0</f><v>#DIV/0!</v>`:        "#DIV/0!",
		`t="str"><f>A2</f><v>007</v>`:           "007",
		`><f>1+1</f><v>2</v>`:                   "2",
		`><f>1+1</f><v/>`:                       "#UNCALCULATED",
		`s="1"><v>37987</v>`:                    "2004-01-01",
		`s="1"><v>37987.5</v>`:                  "2004-01-01T12:00:00",
		`s="1"><v>59</v>`:                       "1900-02-28",
		`s="1"><v>60</v>`:                       "1900-02-29",
		`s="1"><v>-999</v>`:                     "-999",
		`s="2"><v>37987.999999999993</v>`:       "2004-01-02T00:00:00",
		`s="3"><v>4.1666666666666664E-2</v>`:    "01:00:00",
		`s="3"><v>1</v>`:                        "24:00:00",
		`s="4"><v>3.25</v>`:                     "3.25",
		`s="5"><v>1766</v>`:                     "01766",
		`s="6"><v>1.5</v>`:                      "36:00:00",
	} {
		rowstest.Same(t, rowstest.Read(t, xlsx.Sheet, rows.Spec{}, rowstest.File(book("", styles, "<row><c "+cell+"</c></row>"))), "1: "+want)
	}
	rowstest.Expect(t, xlsx.Sheet, rows.Spec{}, book(`date1904="1"`, styles, `<row><c s="1"><v>36525</v></c></row>`), "1: 2004-01-01")
}

func TestTypedNumbersComeBackAsTyped(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	data := "<row><c><v>-99.999999999999986</v></c></row><row><c><v>0.99999999999999989</v></c></row>"
	want := []string{"1: -100", "2: 1"}
	for line := 3; line < 1000; line++ {
		n := float64(random.Int64N(2e9)-1e9) / math.Pow10(random.IntN(16))
		data += fmt.Sprintf("<row><c><v>%.17G</v></c></row>", n)
		want = append(want, fmt.Sprintf("%d: %s", line, strconv.FormatFloat(n, 'f', -1, 64)))
	}
	rowstest.Expect(t, xlsx.Sheet, rows.Spec{}, book("", "", data), want...)
}

const grid = `<row r="2"><c r="B2" t="s"><v>0</v></c><c r="D2"><v>4</v></c><c r="XFD2" s="1"/></row><row r="3"><c t="s"><v>2</v></c></row>
	<row r="7"><c r="XFD7"><v>1</v></c></row><row><c><v>8</v></c></row>`

func TestGridAndSheets(t *testing.T) {
	file := book("", styles, grid)
	for _, sheet := range []string{"", "data"} {
		rowstest.Expect(t, xlsx.Sheet, rows.Spec{Sheet: sheet}, file, "2: |name||4", "7! the row has more than…", "8: 8")
	}
	for _, sheet := range []string{"1", "2", "3"} {
		rowstest.Expect(t, xlsx.Sheet, rows.Spec{Sheet: sheet}, file, "1: 2")
	}
	rowstest.Expect(t, xlsx.Sheet, rows.Spec{Sheet: "4"}, file, "error: the workbook has no sheet \"4\"; set `sheet` to one of [\"Notes\" \"Data\" \"2\"]")
}

func TestOtherFiles(t *testing.T) {
	rowstest.Expect(t, xlsx.Sheet, rows.Spec{}, "")
	for file, want := range map[string]string{
		"a,b":                     "this is not an xlsx workbook…",
		"\xd0\xcf\x11\xe0":        "this is an old .xls…",
		book("", "", grid)[:600]:  "the zip has no directory…",
		book("", "", "<row></c>"): "the workbook is damaged…",
		book("", "", `<row><c t="s"><v>3</v></c></row>`): "the workbook is damaged: row 1…",
	} {
		rowstest.Expect(t, xlsx.Sheet, rows.Spec{}, file, "error: "+want)
	}
}

func FuzzSheet(f *testing.F) {
	f.Add(styles, grid+`<row><c s="2"><v>1.5</v></c><c><is><t>_x0041_</t></is></c></row>`)
	f.Fuzz(func(t *testing.T, styles, data string) {
		rowstest.Read(t, xlsx.Sheet, rows.Spec{}, rowstest.File(book("", styles, data)))
	})
}

func BenchmarkSheet(b *testing.B) {
	const count = 10_000
	var data strings.Builder
	for i := 1; i <= count; i++ {
		fmt.Fprintf(&data, `<row r="%d" spans="1:8"><c r="A%[1]d" t="s"><v>0</v></c><c r="B%[1]d" s="2"><v>%.17g</v></c>`, i, 45000+float64(i)/24)
		for column := 'C'; column <= 'H'; column++ {
			fmt.Fprintf(&data, `<c r="%c%d"><v>%.17g</v></c>`, column, i, float64(i*int(column)%400)/10)
		}
		data.WriteString("</row>")
	}
	rowstest.Benchmark(b, xlsx.Sheet, rows.Spec{}, book("", styles, data.String()), count)
}
