package convert_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"dxp/internal/convert"
)

const (
	weather = `
zone: UTC
fields: {id: {}, time: {type: time}, temp: {type: float}, note: {}}
`
	head  = "id,time,temp,note\n"
	rowA  = "A,2026-01-01 01:00,1.5,上海\n"
	rowB  = "B,2026-01-01 02:00,2.5,\n"
	clean = head + rowA + rowB
	gotA  = "A|2026-01-01T01:00:00Z|1.5|上海"
	gotB  = "B|2026-01-01T02:00:00Z|2.5|∅"
)

func encode(t testing.TB, enc encoding.Encoding, text string) string {
	t.Helper()
	out, err := enc.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestFilesAsPeopleSaveThemGiveTheSameRows(t *testing.T) {
	swap := strings.ReplaceAll
	for name, text := range map[string]string{
		"clean":                clean,
		"no last line end":     strings.TrimSuffix(clean, "\n"),
		"CRLF":                 swap(clean, "\n", "\r\n"),
		"CR":                   swap(clean, "\n", "\r"),
		"CR CR LF":             swap(clean, "\n", "\r\r\n"),
		"semicolons":           swap(clean, ",", ";"),
		"tabs":                 swap(clean, ",", "\t"),
		"bars":                 swap(clean, ",", "|"),
		"padding":              swap(clean, ",", " \u00a0, "),
		"quoted":               `"` + strings.TrimSuffix(swap(swap(clean, ",", `", "`), "\n", "\"\n\""), `"`),
		"BOM":                  "\ufeff" + clean,
		"UTF-16 LE":            encode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), swap(clean, "\n", "\r\n")),
		"UTF-16 BE":            encode(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), clean),
		"Ctrl-Z":               clean + "\x1a",
		"letter case":          "ID,Time,TEMP,Note\n" + rowA + rowB,
		"commented header":     "# " + clean,
		"title":                "sep=,\nReport, \"draft\n\xb0C\n,,,\n" + clean,
		"empty rows":           "\n" + head + "\n,,,\n" + rowA + " \n,\n\"\",\"\"\n" + rowB + ",,,\n\n",
		"trailing separators":  swap(clean, "\n", ",\n"),
		"on the rows only":     head + swap(rowA+rowB, "\n", ",\n"),
		"on the header only":   "id,time,temp,note,\n" + rowA + rowB,
		"repeated header":      head + rowA + head + rowB,
		"joined files":         "\ufeffTitle\n" + head + rowA + "\ufeffTitle\n" + head + rowB,
		"columns change order": head + rowA + "note;Temp;time;id\n;2.5;2026-01-01 02:00;B\n",
		"wrapped name":         "id,time,\"temp\n\",note\n" + rowA + rowB,
	} {
		c := mustCompile(t, weather)
		got := readWhole(c, text)
		if !slices.Equal(got.rows, []string{gotA, gotB}) || len(got.rejects) > 0 || got.err != nil {
			t.Errorf("%s: %v", name, got)
		}
		if slow := readFrom(c, iotest.OneByteReader(strings.NewReader(text))); slow.String() != got.String() {
			t.Errorf("%s, a byte at a time: %v", name, slow)
		}
	}
}

func TestBadRowsAreSetAsideAndTheRestLoad(t *testing.T) {
	for bad, reason := range map[string]string{
		`"X,2026-01-01 03:00,1,n`:      "never closed",
		`X,2026-01-01 03:00,1,"n`:      "never closed",
		`X",2026-01-01 03:00,1,n`:      "stray quote",
		`"X"Y,2026-01-01 03:00,1,n`:    "stray quote",
		"X,2026-01-01 03:00,1,5,n":     "5 cells but the header has 4",
		"X,2026-01-01 03:00,1,5,":      "5 cells but the header has 4",
		"X,2026-01-01 03:00,1":         "ragged",
		"X,2026-01-01 03:00,warm,n":    `temp: "warm" is not a number`,
		"X,2026-02-30 03:00,1,n":       "not a date",
		"X,2026-01-01 03:00,1,caf\xe9": "`encoding`",
		"\x00X,2026-01-01 03:00,1,n":   "NUL",
	} {
		got := readWhole(mustCompile(t, weather), head+rowA+bad+"\n"+rowB+`"A",2026-01-01 01:00,1.5,"上海"`)
		want := convert.Reject{Line: 3, Offset: int64(len(head + rowA)), Text: convert.Storable(bad)}
		if len(got.rejects) == 1 && strings.Contains(got.rejects[0].Reason, reason) {
			want.Reason = got.rejects[0].Reason
		}
		if !slices.Equal(got.rows, []string{gotA, gotB, gotA}) || !slices.Equal(got.rejects, []convert.Reject{want}) {
			t.Errorf("%q: %v", bad, got)
		}
	}
}

func TestShapesOfFile(t *testing.T) {
	const (
		toa5   = "skip: 2\n" + weather
		units  = "ID,TS,C,text\n,,Avg,Smp\n"
		byText = "fields: {a: {}, b: {}, c: {}}"
		byPos  = "fields: {a: {column: 1}, b: {column: 2, type: float}}"
	)
	for _, tt := range []struct {
		name, format, text string
		rows               []string
		rejected           []int64
	}{
		{"quoted cells", byText, "a,b,c\n\"x,y\",\"say \"\"hi\"\"\",\"one\r\n\r\ntwo, too\"\n1,2,3\n", []string{"x,y|say \"hi\"|one\n\ntwo, too", "1|2|3"}, nil},
		{"two stray quotes", weather, head + "X,2026-01-01 03:00,1,\"n\n" + rowA + "X,2026-01-01 04:00,1,n\"\n" + rowB, []string{gotA, gotB}, []int64{2, 4}},
		{"no quoting", "quote: none\n" + byText, "a,b,c\n\"x,5\",z\n", []string{`"x|5"|z`}, nil},
		{"logger restarts", toa5, "TOA5,v1\n" + head + units + rowA + "TOA5,v2\n" + head + units + rowB, []string{gotA, gotB}, nil},
		{"cut off before a restart", toa5, "TOA5,v1\n" + head + units + rowA + "B,2026-\nTOA5,v1\n" + head + units + rowB, []string{gotA, gotB}, []int64{6}},
		{"units removed", toa5, clean, []string{gotA, gotB}, nil},
		{"units double-spaced", toa5, strings.ReplaceAll(head+units+rowA, "\n", "\n\n"), []string{gotA}, nil},
		{"spaces among the units", toa5, head + strings.Replace(units, "\n", "\n  \n", 1) + rowA, []string{gotA}, nil},
		{"empty units, then a bad row", toa5, head + "ID,TS,C,text\n,,,\nX,never,1,n\n" + rowA, []string{gotA}, []int64{4}},
		{"skip with no time", "skip: 2\n" + byText, "a,b,c\nx,y,z\n\n1,2,3\n", []string{"1|2|3"}, nil},
		{"a column goes", weather, head + rowA + "id,time,wind,note\n" + rowA + head + rowB, []string{gotA, gotB}, []int64{3, 4}},
		{"a row above the header", weather, rowA + head + rowB, []string{gotB}, []int64{1}},
		{"text columns change order", byText, "a,b,c\n1,2,3\nC,B,A\n3,2,1\n", []string{"1|2|3", "1|2|3"}, nil},
		{"a text column goes", byText, "a,b,c\n1,2,3\nx,b,c\n4,5,6\n", []string{"1|2|3"}, []int64{3, 4}},
		{"totals", weather, clean + "Total,,4.0,\n", []string{gotA, gotB}, []int64{4}},
		{"numbers as names", "fields: {2026: {type: int}}", "2026\n1\n2026\n2\n", []string{"1", "2"}, nil},
		{"case tells names apart", "fields: {month: {from: MM}, minute: {from: mm}}", "mm, MM\n1,2\n", []string{"2|1"}, nil},
		{"a name twice", "fields: {a: {occurrence: 2}, b: {from: a, occurrence: 1}}", "a,a\n1,2\n", []string{"2|1"}, nil},
		{"ragged", "ragged: true\n" + byText, "a,b,c\n1\n1,2,3,,\n1,2,3,4\n", []string{"1|∅|∅", "1|2|3"}, []int64{4}},
		{"comments", "comment: '#'\n" + byText, "# hi\n#a,b,c\n1,2,3\n# \"x,y,z\n4,5,\"6\"\n", []string{"1|2|3", "4|5|6"}, nil},
		{"header by line", "header: 2\n" + byPos, "T\nx;y\nA;1\nx;y\nB;2\n", []string{"A|1", "B|2"}, nil},
		{"no header", "header: none\nskip: 1\ndecimal: ','\n" + byPos, "T\nA;1\nB;1,5;x\nC;2;x\nD;3;x\n", []string{"B|1.5", "C|2", "D|3"}, []int64{2}},
		{"constant and list", "fields: {k: {value: 001}, ab: {from: [a, b]}}", "a,b\nx,y\n,y\n", []string{"001|x y", "001|y"}, nil},
		{"half a time", "zone: UTC\nfields: {t: {from: [d, h], type: time}}", "d,h\n2026-01-01,\n2026-01-01,24\n", []string{"2026-01-02T00:00:00Z"}, []int64{2}},
		{"one time lacks its zone", "fields: {t: {type: time}}", "t\n2026-01-01 01:00\n2026-01-01 01:00Z\n", []string{"2026-01-01T01:00:00Z"}, []int64{2}},
		{"empty file", weather, "\ufeff\n,,\n", nil, nil},
		{"header alone", weather, head, nil, nil},
	} {
		got := readWhole(mustCompile(t, tt.format), tt.text)
		var rejected []int64
		for _, reject := range got.rejects {
			rejected = append(rejected, reject.Line)
		}
		if !slices.Equal(got.rows, tt.rows) || !slices.Equal(rejected, tt.rejected) || got.err != nil {
			t.Errorf("%s: %v", tt.name, got)
		}
	}
}

func TestUnreadableFilesNameTheCauseAndTheSetting(t *testing.T) {
	gbk := func(text string) string { return encode(t, simplifiedchinese.GBK, text) }
	for _, tt := range []struct{ format, text, want string }{
		{weather, "Title\nid,time,TT,note\n" + rowA, `line 2 comes nearest, but has no column "temp"`},
		{weather, "id:time:temp:note\n", "`separator`"},
		{weather, "id,time,temp,note,temp\n", "`occurrence: 1`"},
		{weather, "id,time,Temp,note,TEMP\n", "`occurrence: 1`"},
		{weather, gbk(clean + rowA), "line 4: the bytes are not utf-8 text; set `encoding`"},
		{"fields: {气温: {}}", gbk("气温\n1\n"), "`encoding`"},
		{weather, encode(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), head), "`encoding`"},
		{"header: 1\n" + weather, "Title\n" + clean, "check `header`"},
		{"fields: {time: {type: time}}", clean, "set `zone`"},
		{"header: none\nfields: {a: {column: 2}}", "a;1,5\n", "set `separator`"},
		{weather, strings.Repeat("x\n", 1001) + clean, "limit of 1000 lines"},
		{weather, head + strings.Repeat("x", 1<<20+1), "line 2: the line is longer than the limit"},
		{weather, "id,time,temp,note" + strings.Repeat(",x", 4096), "limit of 4096 columns"},
	} {
		err := readWhole(mustCompile(t, tt.format), tt.text).err
		if _, ok := errors.AsType[*convert.FileError](err); !ok || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%.40q: got %v, want %s", tt.text, err, tt.want)
		}
	}
}

func TestABrokenSourceIsNotABadFileAndGivesNoHalfRow(t *testing.T) {
	for _, text := range []string{"id,ti", clean + "C,2026-01-01 03:00,1,hal"} {
		got := readFrom(mustCompile(t, weather), io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrUnexpectedEOF)))
		if _, bad := errors.AsType[*convert.FileError](got.err); bad || !errors.Is(got.err, io.ErrUnexpectedEOF) || len(got.rows) > 2 {
			t.Errorf("%q: %v", text, got)
		}
	}
}

func TestLinesAndOffsetsAreThoseOfTheStoredFile(t *testing.T) {
	for label, enc := range map[string]encoding.Encoding{
		"utf-8":    unicode.UTF8,
		"gb18030":  simplifiedchinese.GB18030,
		"utf-16le": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	} {
		for _, end := range []string{"\n", "\r\n", "\r", "\r\r\n"} {
			stored := func(text string) string { return encode(t, enc, strings.ReplaceAll(text, "\n", end)) }
			before := head + rowA + "\n"
			got := readWhole(mustCompile(t, "encoding: "+label+weather), stored(before+rowB))
			want := []string{fmt.Sprint("2@", len(stored(head))), fmt.Sprint("4@", len(stored(before)))}
			if !slices.Equal(got.places, want) || got.rows[0] != gotA {
				t.Errorf("%s %q: %v, want %v", label, end, got, want)
			}
		}
	}
}

func TestPiecesGiveWhatTheWholeFileGives(t *testing.T) {
	// The byte order mark overrules the declared encoding, in later pieces too.
	c := mustCompile(t, "skip: 1\nencoding: gbk"+weather)
	opening := "Title\n\n" + head + "ID,TS,C,text\n"
	text := "\ufeff" + strings.ReplaceAll(opening+rowA+"bad\n"+opening+rowB+rowA, "\n", "\r\n")
	want := readWhole(c, text)
	if !slices.Equal(want.rows, []string{gotA, gotB, gotA}) || len(want.rejects) != 1 {
		t.Fatal(want)
	}
	for i := range text {
		for j := i; j < len(text); j++ {
			if strings.Trim(text[i:i+1]+text[j:j+1], "\r\n") != "" {
				continue
			}
			if got := readPieces(c, "", text[:i+1], text[i+1:j+1], text[j+1:]); got.String() != want.String() {
				t.Fatalf("cut after %d and %d: %v, want %v", i, j, got, want)
			}
		}
	}
}

func TestAStateSurvivesAChangedFormat(t *testing.T) {
	mended := mustCompile(t, "fields: {t: {from: temp, type: decimal}}")
	for _, first := range []string{"fields: {id: {}}", "fields: {misspelt: {}}"} {
		var before, after result
		state := before.piece(mustCompile(t, first), head, nil)
		if after.piece(mended, rowB, state); before.err != nil || after.String() != fmt.Sprintf("[2.5] [2@%d] [] <nil>", len(head)) {
			t.Errorf("%s: %v then %v", first, before, after)
		}
	}
	var got result
	state := got.piece(mended, head, nil)
	if got.piece(mustCompile(t, "fields: {wind: {}}"), rowB, state); !matches(fmt.Sprint("! ", got.err), `! no column "wind"`) {
		t.Error(got)
	}
	got = result{}
	state = got.piece(mustCompile(t, weather), clean+"id,time,wind,note\n", nil)
	state = got.piece(mustCompile(t, weather), rowA, state)
	if got.piece(mustCompile(t, "fields: {wind: {}}"), rowB, state); !slices.Equal(got.rows, []string{gotA, gotB, "2.5"}) || len(got.rejects) != 2 {
		t.Errorf("after a new header: %v", got)
	}
	if _, err := mended.OpenPiece(strings.NewReader(""), convert.Origin{}, []byte("{")); err == nil {
		t.Error("a damaged state was taken")
	}
}

func TestOneConverterServesManyReadersOfManyBatches(t *testing.T) {
	c := mustCompile(t, "fields: {n: {type: decimal}, s: {}}")
	var readers sync.WaitGroup
	for reader := range 4 {
		readers.Go(func() {
			text, want := []byte("n,s\n"), []string(nil)
			for i := range 10_000 {
				text = fmt.Appendf(text, "%d.0,\"%d\"\"\n%d\"\n", i, reader, i)
				want = append(want, fmt.Sprintf("%d.0|%d\"\n%d", i, reader, i))
			}
			if got := readWhole(c, string(text)); !slices.Equal(got.rows, want) {
				t.Errorf("reader %d: %d rows, %d rejects, %v", reader, len(got.rows), len(got.rejects), got.err)
			}
		})
	}
	readers.Wait()
}

func FuzzReader(f *testing.F) {
	var converters []*convert.Converter
	for _, format := range []string{
		weather, "skip: 2\ncomment: '#'\nencoding: gb18030" + weather, "ragged: true\nencoding: utf-16\nfields: {id: {}}",
		"header: none\nfields: {a: {column: 1}, b: {column: [2, 3], type: decimal}}", "header: 2\nfields: {a: {column: 2}}",
		"extends: toa5\nzone: UTC", "extends: ndbc", "extends: ghcn-daily", "extends: micaps-1", "extends: micaps-3",
		"{type: fixed, wide: 2, skip: 1, comment: '#', fields: {a: {chars: 2-4}, b: {chars: 5-7, type: int}, c: {line: any, pattern: T}}}",
		"{type: regex, begin: '^A', pattern: '(.),(x)?', preamble: 'x*', fields: {a: {column: [1, 2]}}}",
		"{type: regex, end: ',$', pattern: '(?s)(.+)', fields: {a: {column: 1}}}",
		"{type: jsonl, fields: {a: {}}}",
	} {
		converters = append(converters, mustCompile(f, format))
	}
	for i := range converters {
		f.Add(i, "T\n"+clean+"\"x\r\ny\",,1e3,\"\"\"\"\r\r\n\x81\x30\rT\n"+clean)
	}
	for i, text := range []string{toa5File, ndbcFile, ghcnFile, micaps1File + micaps1File, micaps3File} {
		f.Add(5+i, text)
	}
	f.Fuzz(func(t *testing.T, format int, text string) {
		c := converters[uint(format)%uint(len(converters))]
		got := readWhole(c, text)
		if _, ok := errors.AsType[*convert.FileError](got.err); got.err != nil && !ok {
			t.Fatal(got.err)
		}
		if rows := strings.Join(got.rows, ""); strings.ContainsAny(rows, "\x00\ufffd") {
			t.Fatalf("garbled text: %q", rows)
		}
		if slow := readFrom(c, iotest.OneByteReader(strings.NewReader(text))); !slices.Equal(slow.rows, got.rows) {
			t.Fatalf("at once %v, but a byte at a time %v", got, slow)
		}
		readPieces(c, strings.SplitAfter(text, "\n")...)
		state, err := c.PassOver(strings.NewReader(text), convert.Origin{}, int64(len(text)), nil)
		if err != nil {
			t.Fatal(err)
		}
		new(result).piece(c, text, state)
	})
}
