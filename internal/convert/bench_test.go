package convert_test

import (
	"bytes"
	"fmt"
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
	in := c.Open(bytes.NewReader(text), convert.Origin{})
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
