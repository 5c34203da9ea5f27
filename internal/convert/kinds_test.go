package convert_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"dxp/internal/convert"
)

func TestWhitespace(t *testing.T) {
	const named, wrapped = "type: whitespace\nfields: {id: {}, v: {type: int}}", "type: whitespace\nheader: none\ncells: [3, 4]\nfields: {v: {column: [1, 2, 3, 4]}}"
	check(t, sent, []example{
		{"any white space", named, "A title\n# ID \t v\n  A   1 \n\n \nB\u3000\u00a02\r\nid v\n\"New York\" 3\n", rows("A|1", "B|2", "New York|3")},
		{"slipped cells", named, "id v\nA 1\nNew York 3\nB\n\"C 2\nD 4\n", rows("A|1", "D|4", "! 3: holds a space", "! 4: only 1", "! 5: stray quote")},
		{"commas", named, "id,v\nA,1\n", rows("!! `type`")},
		{"wrapped", wrapped, "a b\n\nc\nd e f g\nh\ni\nj k\n", rows("a b c", "d e f g", "h i j k")},
		{"a short row takes no other", wrapped, "a\nb c d\ne f g h i\nj", rows("b c d", "! 1: has 1 cells, and does not make the 3 or 4", "! 3: ", "! 4: ")},
	})
}

func TestFixedWidth(t *testing.T) {
	const format = "type: fixed\nfields: {id: {chars: 1-4}, v: {chars: 5-8, type: int}, flag: {chars: 9}}"
	check(t, sent, []example{
		{"fields touch", format, "ABCD-123x\nB      1\nC\n    \n", rows("ABCD|-123|x", "B|1|∅", "C|∅|∅")},
		{"characters", format, "北京站   12x\n", rows("北京站|12|x")},
		{"wide characters", "wide: 2\n" + format, "北京  12x\nA北京 12\n", rows("北京|12|x", "! 2: inside a wide character")},
		{"cut short", format, "ABCD-12\nA\t12\n", rows("! 1: ends inside the number", "! 2: tab")},
		{"ragged", "ragged: true\n" + format, "ABCD1\n", rows("ABCD|1|∅")},
		{"repeated header", "skip: 1\n" + format, "ID     V\nA      1\nID     V\nB      2\n", rows("A|1|∅", "B|2|∅")},
	})
}

func TestRegularExpressions(t *testing.T) {
	const format = `
type: regex
pattern: '^(?P<id>[A-Z])\s+T=(\d+)(?:\s+(?P<note>[a-z]+))?'
fields: {id: {}, t: {column: 2, type: int}, note: {}}
`
	check(t, sent, []example{
		{"lines", format + "ignore: ^boot", "A T=1 ok\nboot\n \nB T=2\n?\n", rows("A|1|ok", "B|2|∅", "! 5: `pattern`")},
		{"padding", format + "end: ';$'", " A T=1; \nB T=2;\n", rows("A|1|∅", "B|2|∅")},
		{"begin", format + "begin: '^[A-Z]$'", "A\r\n\r\n T=1\r\nB\r\n T=2\r\n", rows("A|1|∅", "B|2|∅")},
		{"end", format + "end: ;", "A\nT=1\nok;\nB T=2;\n", rows("A|1|ok", "B|2|∅")},
		{"broken off", format + "end: ;\nbegin: '^[A-Z] '", "x\nA T=1\nB T=2;\nC T=3\n", rows("B|2|∅", "! 1: `begin`", "! 2: `end`", "! 4: `end`")},
		{"too long", format + "end: ;", strings.Repeat("x\n", 1000) + "A T=1;", rows("A|1|∅", "! 1: limit of 1000 lines")},
	})
}

func TestACatalogueDescribesTheFileAsSent(t *testing.T) {
	known := convert.Origin{Name: "radar/RV2305081330.gz", Sender: "dwd", Size: 9, SHA256: "ab", Location: "there", Accepted: sent.Accepted}
	check(t, known, []example{
		{"built in", "type: catalogue", "\x1f\x8b", rows("radar/RV2305081330.gz|dwd|2026-02-01T00:10:00Z|9|ab|there")},
		{"time in the name", `{extends: catalogue, pick: time, zone: UTC, fields: {time: {take: file.name, pattern: '\d{10}', layout: '%y%m%d%H%M'}}}`, "", rows("2023-05-08T13:30:00Z")},
	})
	check(t, convert.Origin{}, []example{
		{"measured", "{extends: catalogue, pick: [size, sha256]}", "abc", rows("3|ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad")},
	})
}

func TestOnlyLinesAreReadInPieces(t *testing.T) {
	for _, format := range []string{"type: catalogue", "type: json\nfields: {a: {}}"} {
		if err := readPieces(mustCompile(t, format), "{}").err; err == nil || !strings.Contains(err.Error(), "send it whole") {
			t.Errorf("%s: %v", format, err)
		}
	}
	c, text := mustCompile(t, "type: jsonl\nfields: {a: {type: int}}"), "{\"a\":1}\n\n{\"a\":\"x\"}\n{\"a\":3}\n"
	if whole, pieces := readWhole(c, text), readPieces(c, strings.SplitAfter(text, "\n")...); whole.String() != pieces.String() || len(whole.rows) != 2 {
		t.Errorf("whole %v, in pieces %v", whole, pieces)
	}
}

func TestStoredNumbersIgnoreTheStyleOfText(t *testing.T) {
	check(t, sent, []example{{"json", "{type: json, decimal: ',', thousands: ., fields: {a: {type: float}, b: {type: float}}}", `{"a":1.234,"b":"1.234"}`, rows("1.234|1234")}})
}

func pack(t testing.TB, how string, namesAndTexts ...string) string {
	t.Helper()
	var out bytes.Buffer
	var w io.Closer
	var add func(name, text string) (io.Writer, error)
	switch how {
	case "zip":
		z := zip.NewWriter(&out)
		w, add = z, func(name, _ string) (io.Writer, error) { return z.Create(name) }
	case "tar":
		a := tar.NewWriter(&out)
		w, add = a, func(name, text string) (io.Writer, error) {
			return a, a.WriteHeader(&tar.Header{Name: name, Size: int64(len(text))})
		}
	default:
		g := gzip.NewWriter(&out)
		w, add = g, func(string, string) (io.Writer, error) { return g, nil }
	}
	for pair := range slices.Chunk(namesAndTexts, 2) {
		to, err := add(pair[0], pair[1])
		if err == nil {
			_, err = io.WriteString(to, pair[1])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestEachMemberIsAFileOfItsOwn(t *testing.T) {
	const fields = "\nfields: {name: {take: file.name}, v: {type: int}}"
	inner := pack(t, "zip", "d/b.csv", "w;v\n0;2\n0;x\n", "readme", "hello")
	nested := pack(t, "gzip", "", pack(t, "tar", "a.csv.gz", pack(t, "gzip", "", "v\n1\n"), "empty.csv", "", "more.zip", inner))
	for _, e := range []example{
		{"nested", "members: '*.csv'" + fields, nested, rows("a.csv|1", "b.csv|2", "! 3: d/b.csv: v: ")},
		{"a member of another kind", fields, nested, rows("!! readme: no header")},
		{"cut off", fields, nested[:len(nested)/2], rows("!! ")},
		{"JSON", "type: jsonl" + fields, pack(t, "zip", "a", `{"v":1}`, "b", `{"v":2}`), rows("a|1", "b|2")},
	} {
		got := readSent(mustCompile(t, e.format), strings.NewReader(e.text), convert.Origin{Name: "x.tgz"})
		if _, ok := errors.AsType[*convert.FileError](got.err); got.err != nil && !ok {
			t.Errorf("%s: the file is not blamed for %v", e.name, got.err)
		}
		e.gives(t, "", got)
	}
}

func TestTheStandardDocumentGivesTheRowsOfItsFile(t *testing.T) {
	formats, err := parseFormats(`
formats:
  file:
    decimal: ","
    zone: Asia/Shanghai
    fields:
      id: {from: ID, sender: 'station-(.*)'}
      hidden: {from: ID, hidden: true}
      time: {type: time, layout: "%d.%m.%Y", min: 2000-01-01}
      v: {type: decimal, scale: 0.1, missing: 0.15}
  document: {extends: file, type: records}`)
	if err != nil {
		t.Fatal(err)
	}
	file, fileErr := convert.Compile(formats["file"])
	document, documentErr := convert.Compile(formats["document"])
	var written strings.Builder
	out, writerErr := convert.NewWriter(&written, "xml", file.Columns())
	if err := errors.Join(fileErr, documentErr, writerErr); err != nil {
		t.Fatal(err)
	}
	in := file.Open(strings.NewReader("ID;time;v\n54511;2.1.2026;1,5\n54511;;\n"), sent)
	defer in.Close()
	batch, err := in.Next()
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(out.Write(batch.Records), out.Close()); err != nil {
		t.Fatal(err)
	}
	read := func(from convert.Origin) result { return readSent(document, strings.NewReader(written.String()), from) }
	example{want: rows("54511|2026-01-01T16:00:00Z|0.15", "54511|∅|∅")}.gives(t, "its own", read(sent))
	example{want: rows("! may send only", "! may send only")}.gives(t, "another's", read(convert.Origin{Sender: "station-1"}))
}

// workbook returns an xlsx file of one sheet, whose cells are numbers or else text.
func workbook(t testing.TB, sheetRows ...string) string {
	const main, relations = "http://schemas.openxmlformats.org/spreadsheetml/2006/main", "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	var sheet strings.Builder
	for _, row := range sheetRows {
		sheet.WriteString("<row>")
		for cell := range strings.SplitSeq(row, "|") {
			if _, err := strconv.ParseFloat(cell, 64); err == nil {
				sheet.WriteString("<c><v>" + cell + "</v></c>")
			} else {
				sheet.WriteString(`<c t="inlineStr"><is><t>` + cell + "</t></is></c>")
			}
		}
		sheet.WriteString("</row>")
	}
	related := func(kind, target string) string {
		return `<Relationships><Relationship Id="a" Type="` + relations + "/" + kind + `" Target="` + target + `"/></Relationships>`
	}
	return pack(t, "zip", "[Content_Types].xml", "<Types/>", "_rels/.rels", related("officeDocument", "xl/workbook.xml"),
		"xl/workbook.xml", `<workbook xmlns="`+main+`" xmlns:r="`+relations+`"><sheets><sheet name="S" r:id="a"/></sheets></workbook>`,
		"xl/_rels/workbook.xml.rels", related("worksheet", "s.xml"),
		"xl/s.xml", `<worksheet xmlns="`+main+`"><sheetData>`+sheet.String()+"</sheetData></worksheet>")
}

func TestASheetIsReadLikeAnyTable(t *testing.T) {
	const format = "{type: xlsx, skip: 1, decimal: ',', fields: {site: {cell: B1}, day: {type: date, layout: serial}, v: {type: float}, note: {}}}"
	book := workbook(t, `Site|A, "B"`, "", "DAY|v|note", "date|mm", "46023|1.5|x&#10;y|aside", "46024|2,5", "DAY|v|note", "46025|z", "Total|4")
	want := rows("A, \"B\"|2026-01-01|1.5|x\ny", `A, "B"|2026-01-02|2.5|∅`, "! 8: v: ", "! 9: ")
	check(t, sent, []example{{"sheet", format, book, want}, {"in a zip", format, pack(t, "zip", "a.xlsx", book), want}})
}
