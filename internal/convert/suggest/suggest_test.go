package suggest_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"dxp/internal/config"
	"dxp/internal/convert"
	"dxp/internal/convert/suggest"
	"dxp/internal/expect"
)

func draft(t *testing.T, name, content string, options suggest.Options) (*suggest.Suggestion, error) {
	return suggest.File(t.Context(), io.NewSectionReader(strings.NewReader(content), 0, int64(len(content))), originOf(name, content), options)
}

func originOf(name, content string) convert.Origin {
	return convert.Origin{Name: name, Size: int64(len(content)), Modified: time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC)}
}

// records reads a file with a suggestion, as dxp convert does, into JSON Lines.
func records(t *testing.T, s *suggest.Suggestion, name, content string) []string {
	t.Helper()
	if !utf8.ValidString(s.YAML) {
		t.Errorf("the draft is not UTF-8:\n%q", s.YAML)
	}
	doc, err := config.Parse(config.Source{Text: []byte(s.YAML)})
	must(t, err)
	format, err := doc.Format(s.Name)
	must(t, err)
	converter, err := convert.Compile(format)
	must(t, err)
	var text strings.Builder
	out, err := convert.NewWriter(&text, "jsonl", converter.Columns())
	must(t, err)
	in := converter.Open(strings.NewReader(content), originOf(name, content))
	defer in.Close()
	for batch, err := in.Next(); !errors.Is(err, io.EOF); batch, err = in.Next() {
		must(t, err)
		must(t, out.Write(batch.Records))
	}
	must(t, out.Close())
	lines := strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	if len(doc.Formats) != 1 || text.Len() == 0 || !s.Partial && len(lines) != s.Records {
		t.Errorf("%d records, not %d, with\n%s", len(lines), s.Records, s.YAML)
	}
	return lines
}

// example is a file, its last record without the quotes, and a word from each doubt.
type example struct {
	name, content string
	count         int
	last, doubts  string
}

func check(t *testing.T, options suggest.Options, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			s, err := draft(t, e.name, e.content, options)
			must(t, err)
			lines := records(t, s, e.name, e.content)
			last := strings.Trim(strings.NewReplacer(`\"`, `"`, `"`, "").Replace(lines[len(lines)-1]), "{}")
			words, doubted := strings.Fields(e.doubts), strings.Join(s.Doubts, "\n")
			fits := len(s.Doubts) == len(words) && strings.Count(s.YAML, "# CHECK: ") == len(words)
			for _, word := range words {
				fits = fits && strings.Contains(doubted, word)
			}
			if prefix, open := strings.CutSuffix(e.last, "..."); open && strings.HasPrefix(last, prefix) {
				last = e.last
			}
			if len(lines) != e.count || last != e.last || !fits {
				t.Errorf("%d records, ending in\n%s\nwant %d, the doubts %q, and\n%s\nfrom\n%s", len(lines), last, e.count, words, e.last, s.YAML)
			}
		})
	}
}

var must = expect.NoError

var utc = suggest.Options{Zone: "UTC"}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	const want = "id:001,time:2026-01-31T13:00:00Z,temp:-2.5"
	const clean = "id,time,temp\n002,2026-01-31 12:00,1.5\n001,2026-01-31 13:00,-2.5\n"
	european := strings.NewReplacer(",", ";", ".", ",").Replace(clean)
	header, rows, _ := strings.Cut(clean, "\n")
	check(t, utc, []example{
		{"clean", clean, 2, want, ""},
		{"one row", header + "\n001,2026-01-31 13:00,-2.5", 1, want, ""},
		{"european", european, 2, want, ""},
		{"tabs and BOM", "\ufeff" + strings.NewReplacer(",", "\t", "\n", "\r\n").Replace(clean), 2, want, ""},
		{"bars and CR", strings.NewReplacer(",", " | ", "\n", "\r").Replace(clean), 2, want, ""},
		{"quoted", `"` + strings.NewReplacer(";", `","`, "\n", "\"\n\"").Replace(strings.TrimSpace(european)) + `"`, 2, want, ""},
		{"preamble", "Report, of January\nheight,31,m\n\n,,\n" + clean, 2, want, ""},
		{"padded title", "Report,,\n,,\n" + clean, 2, want, ""},
		{"units", header + "\n-,UTC,°C\n" + rows, 2, want, ""},
		{"comments", "# " + header + "\n" + strings.Replace(rows, "\n", "\n# restarted\n", 1), 2, want, ""},
		{"trailing separator", strings.ReplaceAll(clean, "\n", ",\n"), 2, want, ""},
		{"repeated header", clean + clean, 4, want, ""},
		{"totals", clean + "Total,,-1\n", 2, want, "rejected"},
		{"spaces", "Station log of today\n#id  time  temp\n002 2026-01-31T12:00  1.5\n001 2026-01-31T13:00 -2.5\n", 2, want, ""},
		{"spaces and commas", "id time temp\n002 2026-01-31T12:00 1,5\n001 2026-01-31T13:00 -2,5\n", 2, want, ""},
		{"no header", rows, 2, "column_1:001,time:2026-01-31T13:00:00Z,column_3:-2.5", "header"},
		{"one column", "temp\n1,5\n2,5\n", 2, "temp:2.5", "time"},
		{"only text", "name;city\nA;Oslo\nB;New York\n", 2, "name:B,city:New York", "time"},
		{"odd names", ",T,t,T,\"a\nb\",null,$x ${y}\n0,1,2,3,4,5,6\n", 1, "column_1:0,T:1,t_2:2,T_3:3,a_b:4,null:5,x_y:6", "time"},
		{"short rows", "a,b,c\n1,2,3\n4,5\n6,7\n8,9,10\n11,12,13\n", 5, "a:11,b:12,c:13", "time ragged"},
	})
}

func TestTypesAndMarkers(t *testing.T) {
	column := func(name string, cells ...string) string {
		return "day;" + name + "\n2026-01-31;" + strings.Join(cells, "\n2026-01-31;") + "\n"
	}
	const day = "day:2026-01-31,"
	check(t, utc, []example{
		{"word", column("v", "1.5", "NaN", "---"), 3, day + "v:null", ""},
		{"word in text", column("country", "NO", "NA"), 2, day + "country:NA", ""},
		{"nines", column("v", "1.5", "-9999"), 2, day + "v:null", "-9999"},
		{"real 99", column("humidity", "60", "99"), 2, day + "humidity:99", ""},
		{"real 999", column("pressure", "1003.1", "999.0"), 2, day + "pressure:999", ""},
		{"real -99", column("tenths", "-80", "-99"), 2, day + "tenths:-99", ""},
		{"flag", column("rain", "0.1", "0.2", "T"), 3, day + "rain:T", "suffix"},
		{"thousands", column("v", "2,5", "1.234,5"), 2, day + "v:1234.5", ""},
		{"comma either way", column("v", "1,234", "2,500"), 2, day + "v:2.5", "thousands"},
		{"point either way", column("v", "1.234", "2.500"), 2, day + "v:2.5", "thousands"},
		{"other signs", column("v", "１．５", "−1\u00a0002.5"), 2, day + "v:-1002.5", ""},
		{"bad first row", column("v", "about 1", "2", "3"), 3, day + "v:3", "about"},
		{"truth", column("ok", "TRUE", "False"), 2, day + "ok:false", ""},
		{"late fraction", column("v", append(strings.Fields(strings.Repeat("1 ", 3000)), "1.5")...), 3001, day + "v:1.5", ""},
	})
	s, err := draft(t, "a", "station,code2,n\n54511,007,7\n", utc)
	must(t, err)
	if got := records(t, s, "a", "station,code2,n\n54511,007,7\n")[0]; got != `{"station":"54511","code2":"007","n":7}` {
		t.Error(got)
	}
}

func TestTimes(t *testing.T) {
	const want = "time:2026-01-31T05:05:00Z,v:2"
	var examples []example
	for _, cell := range []string{
		"2026-01-31T13:05", "2026/1/31 13:05:00", "31.01.2026 13:05", "01/31/2026 1:05 PM", "31-Jan-26 13:05", "Jan 31 2026 13:05", "202601311305",
		"20260131T130500", "2026年1月31日 13时05分", "Sat 31 Jan 2026 00:05:00 -0500", "2026-01-31T05:05:00.000Z", "1769835900", "1769835900000",
	} {
		examples = append(examples, example{strings.ReplaceAll(cell, "/", "-"), "time,v\n" + cell + ",2\n", 1, want, ""})
	}
	check(t, suggest.Options{Zone: "Asia/Shanghai"}, append(examples, []example{
		{"two columns", "Date,Time,v\n31.01.2026,13:05,2\n", 1, want, ""},
		{"packed clock", "date,hhmm,v\n20260131,5,1\n20260131,1305,2\n", 2, want, ""},
		{"five columns", "YY MM DD hh mm v\n26 01 31 13 05 2\n", 1, want, ""},
		{"day of year", "year,doy,hour,minute,v\n2026,31,13,5,2\n", 1, want, ""},
		{"hour 24", "年,月,日,时,v\n2026,1,31,24,2\n", 1, "time:2026-01-31T16:00:00Z,v:2", ""},
		{"unnamed", "2026 1 31 13 0 1\n2026 1 31 13 5 2\n", 2, "time:2026-01-31T05:05:00Z,column_6:2", "header ranges"},
		{"zone in header", "date,time (GMT-03:00),v\n2026-01-31,02:05,2\n", 1, want, ""},
		{"a clock of something else", "date,v,sunrise\n2026-01-31,2,07:24\n", 1, "date:2026-01-31,v:2,sunrise:07:24", ""},
		{"serial", "date,v\n46053,2\n", 1, "date:2026-01-31,v:2", "spreadsheet"},
		{"order shown late", "date,v\n01/02/2026,1\n01/13/2026,2\n", 2, "date:2026-01-13,v:2", ""},
		{"order open", "date,v\n01/02/2026,1\n01/03/2026,2\n", 2, "date:2026-01-03,v:2", "%d/%m/%Y"},
	}...))
	check(t, suggest.Options{}, []example{
		{"no zone", "time,v\n2026-01-31 05:05,2\n", 1, want, "--zone"},
		{"own zone", "time,v\n2026-01-31 06:05+01:00,2\n", 1, want, ""},
	})
}

func TestAnEncodingIsAskedForAndNeverGuessed(t *testing.T) {
	const inHeader, inRows = "day,\xc6\xf8\xce\xc2\n2026-01-31,1.5\n", "day,name,v\n2026-01-31,\xb1\xb1\xbe\xa9,1.5\n"
	check(t, utc, []example{
		{"header", inHeader, 1, "day:2026-01-31,column_2:1.5", "--encoding"},
		{"rows", inRows, 1, "day:2026-01-31,v:1.5", "stands name"},
		{"json", `[{"day":"2026-01-31","name":"` + "\xb1\xb1" + `"}]`, 1, "day:2026-01-31", "stands name"},
		{"declared", `<?xml version="1.0" encoding="GBK"?><a><day>2026-01-31</day><name>` + "\xb1\xb1</name></a>", 1, "day:2026-01-31,name:北", ""},
		{"marked", "\xff\xfe" + strings.Join(strings.Split("day,v\n2026-01-31,1\n", ""), "\x00") + "\x00", 1, "day:2026-01-31,v:1", ""},
	})
	check(t, suggest.Options{Encoding: "gbk"}, []example{
		{"header", inHeader, 1, "day:2026-01-31,气温:1.5", ""},
		{"rows", inRows, 1, "day:2026-01-31,name:北京,v:1.5", ""},
	})
	if _, err := draft(t, "a", inRows, suggest.Options{Encoding: "chinese!"}); err == nil || !strings.Contains(err.Error(), "encoding") {
		t.Error(err)
	}
}

func TestJSONAndXML(t *testing.T) {
	const a, b = `{"day":"2026-01-30","wind":{"speed":1}}`, `{"day":"2026-01-31","wind":{"speed":2.5}}`
	const want = "day:2026-01-31,wind_speed:2.5"
	const x, y = `<o day="2026-01-30"><wind><speed>1</speed></wind></o>`, `<o day="2026-01-31"><wind><speed unit="m/s">2.5</speed></wind></o>`
	check(t, utc, []example{
		{"array", "[" + a + ",\n" + b + "]", 2, want, ""},
		{"lines", a + "\n" + b + "\n", 2, want, ""},
		{"a broken line", a + "\n{\"day\n" + a + "\n" + b + "\n", 3, want, "rejected"},
		{"wrapped", `{"data":{"rows":[` + a + "," + b + `]},"id":"001"}`, 2, "id:001," + want, ""},
		{"nested", `{"stations":[{"id":"001","obs":[` + a + `]},{"id":"002","obs":[` + a + "," + b + `]}]}`, 3, "id:002," + want, ""},
		{"keyed", `{"2026-01-31":{"54511":{"t":1},"01001":{"t":2}}}`, 2, "date:2026-01-31,key:01001,t:2", ""},
		{"side by side", `{"lat":1.5,"daily":{"day":["2026-01-30","2026-01-31"],"t":[1,2]}}`, 2, "lat:1.5,day:2026-01-31,t:2", ""},
		{"arrays", `[["2026-01-30",1],["2026-01-31",2]]`, 2, "value_1:2026-01-31,value_2:2", ""},
		{"odd keys", `{"day":"2026-01-31","pm2.5":7,"at":[1,2]}`, 1, "day:2026-01-31,pm2_5:7,at_1:1,at_2:2", ""},
		{"elements", `<n:a xmlns:n="urn:x"><s id="001">` + x + `</s><s id="002">` + x + y + `</s></n:a>`, 3, "id:002," + want, ""},
		{"one element", "<a>" + y + "</a>", 1, want, ""},
		{"labelled", `<a><e name="day" value="2026-01-31"/><e name="t" value="2"/></a>`, 1, "day:2026-01-31,t:2", ""},
		{"standard", `<records xmlns="urn:dxp:records:1"><fields><field name="n" type="int"/></fields><record><value name="n">7</value></record></records>`, 1, "n:7", ""},
	})
}

func zipOf(members ...string) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for i := 0; i < len(members); i += 2 {
		member, _ := archive.Create(members[i])
		_, _ = io.WriteString(member, members[i+1])
	}
	_ = archive.Close()
	return packed.String()
}

func TestFamiliesContainersAndOtherFiles(t *testing.T) {
	const table = "day,v\n2026-01-31,2\n"
	var gzipped bytes.Buffer
	packer := gzip.NewWriter(&gzipped)
	_, _ = io.WriteString(packer, table)
	must(t, packer.Close())
	cell := func(at, text string) string {
		return fmt.Sprintf(`<c r="%s" t="inlineStr"><is><t>%s</t></is></c>`, at, text)
	}
	link := func(kind, target string) string {
		return fmt.Sprintf(`<Relationships><Relationship Id="r" Type="x/%s" Target="%s"/></Relationships>`, kind, target)
	}
	workbook := zipOf("[Content_Types].xml", "<Types/>", "_rels/.rels", link("officeDocument", "xl/workbook.xml"),
		"xl/workbook.xml", `<workbook><sheets><sheet name="a" id="r"/></sheets></workbook>`, "xl/_rels/workbook.xml.rels", link("worksheet", "s.xml"),
		"xl/s.xml", `<worksheet><sheetData><row r="1">`+cell("A1", "Title")+`</row><row r="3">`+cell("A3", "day")+cell("B3", "v")+
			`</row><row r="4">`+cell("A4", "31.01.2026")+`<c r="B4"><v>2.5</v></c></row></sheetData></worksheet>`)
	const isd = "2026 01 31 00   -44   -83 10256   260    67     4 -9999 -9999\n"
	check(t, utc, []example{
		{"a.csv.gz", gzipped.String(), 1, "day:2026-01-31,v:2", ""},
		{"a.zip", zipOf("README.txt", "Read this first.", "d/001.csv", table, "d/002.csv", table), 2, "day:2026-01-31,v:2", "README"},
		{"a.xlsx", workbook, 1, "day:2026-01-31,v:2.5", ""},
		{"toa5.dat", "\"TOA5\",\"North\",\"CR1000\"\nTIMESTAMP,RECORD,T,Value\nTS,RN,Deg C,\n,,Avg,Smp\n2026-01-31 08:00:00,7,NAN,1\n", 1,
			"station:North,time:2026-01-31T08:00:00Z,record:7,T:null,Value_2:1", ""},
		{"725300-2026", isd, 1, "station:725300,time:2026-01-31T00:00:00Z,temperature:-4.4,...", ""},
		{"renamed", isd, 1, "station:unknown,time:2026-01-31T00:00:00Z,temperature:-4.4,...", "renamed"},
		{"Z_SURF.txt", "A1001 393030 1162800 00313 ///// 4\n20260131060000" + strings.Repeat(" ///", 51) + "\n" + strings.Repeat("0", 120) + "=\nNNNN\n", 1,
			"station:A1001,time:2026-01-31T06:00:00Z,latitude:39.5083,...", ""},
		{"metar", "METAR ZBAA 311200Z 36004MPS CAVOK M02/M15 Q1030 NOSIG=\n", 1, "station:ZBAA,time:2026-01-31T12:00:00Z,...", "month"},
		{"synop", "AAXX 31121\n54511 32970 03604 11020 21150 30260 40300=\n", 1, "station:54511,time:2026-01-31T12:00:00Z,...", "month"},
		{"radar.bin", strings.Repeat("\x00\x01\xfe\x02", 50), 1, "name:radar.bin,...", "text"},
		{"letter.txt", "Dear all,\nthe mast is down since the storm.\nWe will mend it.\n", 1, "name:letter.txt,...", "records"},
	})
	for content, want := range map[string]string{" \n": "no rows", "a,b\n": "no rows", `[{"a":1},]`: "JSON", "<a><b>1</a>": "line 1"} {
		if _, err := draft(t, "a", content, utc); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", content, err)
		}
	}
}

// Whatever is suggested reads its file.
func FuzzSuggest(f *testing.F) {
	for _, seed := range []string{"a;b\n1,5;01.02.26\n", `{"a":[{"b":[1,2]},{"b":{}}]}`, `<a><b c="1">x</b><b/></a>`, "2026 1 2 3\n", "a,\xb0", "TOA5,a\nTIMESTAMP,b\n\xb0,\n,\n2026-01-01,1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		if s, err := draft(t, "a", content, suggest.Options{}); err == nil {
			records(t, s, "a", content)
		}
	})
}

func TestWhateverIsSuggestedForJumbledTextReadsIt(t *testing.T) {
	pieces := strings.Split("\n~\n~\n~,~,~;~ ~\t~\"~#~a~date~hour~1~2.5~-999~NA~2026~31.01.26~12:00~2026-01-31~\xb0~{\"a\":~[~]~}~<a>~</a>", "~")
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var line, content string
		for range 2 + random.IntN(20) {
			if line += pieces[random.IntN(len(pieces))]; strings.HasSuffix(line, "\n") {
				content, line = content+strings.Repeat(line, 1+random.IntN(3)), ""
			}
		}
		t.Run(fmt.Sprintf("%q", content+line), func(t *testing.T) {
			if s, err := draft(t, "a", content+line, suggest.Options{}); err == nil {
				records(t, s, "a", content+line)
			}
		})
	}
}
