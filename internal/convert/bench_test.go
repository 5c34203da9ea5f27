package convert_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"dxp/internal/convert"
)

const eightColumns = `
missing: [-999]
fields:
  station: {}
  time: {type: time, zone: Asia/Shanghai, layout: "%s"}
  temp: {type: float, scale: 0.1}
  dew: {type: float}
  pressure: {type: float}
  humidity: {type: int}
  wind: {type: float}
  rain: {type: decimal}
`

func observations(rows int) []byte {
	text := []byte("station,time,temp,dew,pressure,humidity,wind,rain\r\n")
	for i := range rows {
		at := time.Unix(1767225600+int64(i)*600, 0).UTC().Format(time.DateTime)
		text = fmt.Appendf(text, "54511,%s,%d,%.1f,%.1f,%d,%.1f,%.2f\r\n", at, i*7%400-100, float64(i*3%300)/10, 980+float64(i%500)/10, i%100, float64(i*11%200)/10, float64(i%37)/4)
	}
	return text
}

func countRecords(c *convert.Converter, text []byte) (n int) {
	in := c.Open(bytes.NewReader(text), sent)
	defer in.Close()
	for batch, err := in.Next(); err == nil; batch, err = in.Next() {
		n += len(batch.Records)
	}
	return n
}

func TestRowsCostNoAllocations(t *testing.T) {
	const rows = 20_000
	c, text := mustCompile(t, fmt.Sprintf(eightColumns, "")), observations(rows)
	if n := testing.AllocsPerRun(3, func() { countRecords(c, text) }); n > rows/100 || countRecords(c, text) != rows {
		t.Errorf("%v allocations for %d rows", n, countRecords(c, text))
	}
}

func BenchmarkRead(b *testing.B) {
	for _, bb := range []struct {
		name, layout string
		rows         int
	}{{"iso", "", 100_000}, {"layout", "%F %T", 100_000}, {"small", "", 100}} {
		b.Run(bb.name, func(b *testing.B) {
			c, text := mustCompile(b, fmt.Sprintf(eightColumns, bb.layout)), observations(bb.rows)
			b.ReportAllocs()
			for b.Loop() {
				if n := countRecords(c, text); n != bb.rows {
					b.Fatal(n, "rows")
				}
			}
			b.ReportMetric(float64(b.N*bb.rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

// BenchmarkReaders reads the same eight values in each type of format, and then the costlier mappings.
func BenchmarkReaders(b *testing.B) {
	const rows = 20_000
	fields := func(settings ...any) string {
		return fmt.Sprintf(`
zone: Asia/Shanghai
missing: -999
fields:
  station: {%s}
  time: {type: time, %s}
  temp: {type: float, scale: 0.1, %s}
  dew: {type: float, %s}
  pressure: {type: float, %s}
  humidity: {type: int, %s}
  wind: {type: float, %s}
  rain: {type: decimal, %s}
`, append(settings, "", "", "", "", "", "", "", "")[:8]...)
	}
	table := string(observations(rows))
	lines := strings.Split(strings.TrimSpace(table), "\r\n")
	written := func(head, row, tail string) string {
		text := []byte(head)
		for _, line := range lines[1:] {
			var cells []any
			for cell := range strings.SplitSeq(strings.Replace(line, " ", "T", 1), ",") {
				cells = append(cells, cell)
			}
			text = fmt.Appendf(text, row+"\n", cells...)
		}
		return string(text) + tail
	}
	const object = `{"station":"%s","time":"%s","temp":%s,"dew":%s,"pressure":%s,"humidity":%s,"wind":%s,"rain":%s}`
	const element = "<one><station>%s</station><time>%s</time><temp>%s</temp><dew>%s</dew><pressure>%s</pressure>" +
		"<humidity>%s</humidity><wind>%s</wind><rain>%s</rain></one>"
	spaced := written("", "%5s %19s %5s %5s %7s %3s %5s %5s", "")
	pattern := `pattern: '^(?P<station>\S+) +(?P<time>\S+) +(?P<temp>\S+) +(?P<dew>\S+) +(?P<pressure>\S+) +(?P<humidity>\S+) +(?P<wind>\S+) +(?P<rain>\S+)$'`
	for _, bb := range []struct{ name, format, text string }{
		{"csv", fields(), table},
		{"csv in gzip", fields(), pack(b, "gzip", "", table)},
		{"whitespace", "type: whitespace" + fields(), strings.ReplaceAll(lines[0], ",", " ") + "\n" + spaced},
		{"fixed", "type: fixed" + fields("chars: 1-5", "chars: 7-25", "chars: 26-31", "chars: 32-37", "chars: 38-45", "chars: 46-49", "chars: 50-55", "chars: 56-61"), spaced},
		{"regex", "type: regex\n" + pattern + fields(), spaced},
		{"jsonl", "type: jsonl" + fields(), written("", object, "")},
		{"json", "type: json\nrecords: $[*]" + fields(), strings.TrimSuffix(written("[", object+",", ""), ",\n") + "]"},
		{"xml", "type: xml\nrecords: /all/one" + fields(), written("<all>", element, "</all>")},
		{"xlsx", "type: xlsx" + fields(), workbook(b, strings.Split(strings.ReplaceAll(strings.Join(lines, "\n"), ",", "|"), "\n")...)},
		{"sender and ranges", fields("sender: 'station-(.*)'", "required: true", "min: -90, max: 60"), table},
		{"filter and expression", "where: humidity >= 0" + fields("", "", "", "expr: temp * 1.8 + 32"), table},
		{"unpivot", "extends: ghcn-daily", strings.Repeat("XX000000001202601TMAX"+strings.Repeat("  222  6", 20)+strings.Repeat("-9999   ", 11)+"\n", rows/20)},
	} {
		b.Run(bb.name, func(b *testing.B) {
			c, text := mustCompile(b, bb.format), []byte(bb.text)
			b.ReportAllocs()
			for b.Loop() {
				if n := countRecords(c, text); n != rows {
					b.Fatal(n, "rows")
				}
			}
			b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
