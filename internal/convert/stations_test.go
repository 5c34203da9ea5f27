//go:build peers

package convert_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"dxp/internal/config"
	"dxp/internal/convert"
	"dxp/test/stations"
)

const root = "../.."

// sample is a real file, and what a format made of it.
type sample struct {
	result
	columns []convert.Column
}

func readSample(t *testing.T, format, file string) sample {
	t.Helper()
	doc, err := config.Parse(config.Source{Path: stations.Formats, Text: []byte(readFile(t, stations.Formats))})
	if err != nil {
		t.Fatal(err)
	}
	c, err := doc.Converter(format)
	if err != nil {
		t.Fatal(err)
	}
	text := readFile(t, filepath.Join(stations.Data, file))
	origin := convert.Origin{Name: file, Accepted: time.Date(2026, 2, 1, 0, 5, 0, 0, time.UTC)}
	got := readSent(c, strings.NewReader(text), origin)
	if got.err != nil || len(got.rejects) > 0 {
		t.Fatalf("%s: %d rows; rejects %v; error %v", file, len(got.rows), got.rejects[:min(len(got.rejects), 3)], got.err)
	}
	if c.Follows() && !strings.HasSuffix(file, ".gz") {
		if pieces := readSentPieces(c, origin, strings.SplitAfter(text, "\n")...); pieces.String() != got.String() {
			t.Errorf("%s: line by line, the file gives other rows: %.300s", file, pieces)
		}
	}
	return sample{got, c.Columns()}
}

// column returns a field of the rows that hold the given value, or of all rows.
func (s sample) column(name string, holding ...string) (cells []string) {
	i := slices.IndexFunc(s.columns, func(c convert.Column) bool { return c.Name == name })
	for _, row := range s.rows {
		if all := strings.Split(row, "|"); len(holding) == 0 || slices.Contains(all, holding[0]) {
			cells = append(cells, all[i])
		}
	}
	return cells
}

type columnFacts struct {
	Name           string
	Count, Missing int
	Sum            float64
}

func (want columnFacts) check(t *testing.T, cells []string) {
	t.Helper()
	got := columnFacts{Name: want.Name}
	for _, cell := range cells {
		if v, err := strconv.ParseFloat(cell, 64); err == nil {
			got.Count, got.Sum = got.Count+1, got.Sum+v
		} else {
			got.Missing++
		}
	}
	if got.Count != want.Count || got.Missing != want.Missing || math.Abs(got.Sum-want.Sum) > 1e-5 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestEveryRealStationFileGivesItsFacts(t *testing.T) {
	facts, err := stations.Facts(root)
	if err != nil {
		t.Fatal(err)
	}
	tables, err := stations.Load(root)
	if err != nil {
		t.Fatal(err)
	}
	for file, known := range facts {
		t.Run(file, func(t *testing.T) {
			switch i := slices.IndexFunc(tables, func(s stations.Station) bool { return s.File == file }); {
			case i >= 0:
				checkTable(t, tables[i])
			case strings.HasPrefix(file, "binary/"):
				checkCatalogue(t, file, known)
			case strings.HasPrefix(file, "ghcn-daily/"):
				checkMonths(t, file, known)
			default:
				t.Error("test/stations gives this file no format")
			}
		})
	}
}

func checkTable(t *testing.T, want stations.Station) {
	got := readSample(t, want.Format, want.File)
	if len(got.rows) != want.Records {
		t.Fatalf("%d rows, want %d", len(got.rows), want.Records)
	}
	times, last := got.column(want.Time), want.Records-1
	for row, at := range map[int]string{0: want.First.ISO, last: want.Last.ISO} {
		if at != "" && times[row] != at && times[row] != readOne(t, "{type: time, zone: UTC}", at) {
			t.Errorf("row %d is at %s, want %s", row, times[row], at)
		}
	}
	if ids := got.column("station"); slices.Contains(ids, "∅") || want.FirstStation != "" && (ids[0] != want.FirstStation || ids[last] != want.LastStation) {
		t.Errorf("the stations run from %s to %s, or one is missing", ids[0], ids[last])
	}
	for i, fact := range want.Columns {
		columnFacts{want.Fields[i], fact.Count, fact.Missing, fact.Sum}.check(t, got.column(want.Fields[i]))
	}
}

func checkCatalogue(t *testing.T, file string, known json.RawMessage) {
	want := decodeFacts[struct {
		Bytes  int
		SHA256 string
	}](t, known)
	got := readSample(t, "catalogue", file)
	if row := fmt.Sprintf("%s|∅|2026-02-01T00:05:00Z|%d|%s|∅", file, want.Bytes, want.SHA256); !slices.Equal(got.rows, []string{row}) {
		t.Errorf("got %v, want %s", got.rows, row)
	}
}

// checkMonths is for a file whose facts count its lines, each of which gives many records.
func checkMonths(t *testing.T, file string, known json.RawMessage) {
	want := decodeFacts[struct {
		Records     int
		First, Last struct{ ISO string }
		Columns     []columnFacts
		Unpivoted   struct {
			Days     int    `json:"real_calendar_days"`
			Values   int    `json:"non_missing_values"`
			Earliest string `json:"earliest_day_with_value"`
			Latest   string `json:"latest_day_with_value"`
		}
	}](t, known)
	days, values := readSample(t, "ghcn-calendar", file), readSample(t, "ghcn-daily", file).column("date")
	dates := days.column("date")
	got := fmt.Sprintln(len(slices.Compact(days.places)), dates[0][:7], dates[len(dates)-1][:7], len(dates), len(values), slices.Min(values), slices.Max(values))
	if u := want.Unpivoted; got != fmt.Sprintln(want.Records, want.First.ISO, want.Last.ISO, u.Days, u.Values, u.Earliest, u.Latest) {
		t.Errorf("got %s, want %+v", got, want)
	}
	for _, column := range want.Columns {
		column.check(t, days.column("value", column.Name))
	}
}

func TestBuiltInFormatsNeedNoListOfColumns(t *testing.T) {
	facts, err := stations.Facts(root)
	if err != nil {
		t.Fatal(err)
	}
	for file, known := range facts {
		family, _, _ := strings.Cut(file, "/")
		if format, ok := map[string]string{"dwd-cdc": "dwd-cdc", "dwd-poi": "dwd-poi", "toa5": "toa5-any"}[family]; ok {
			got := readSample(t, format, file)
			for _, column := range decodeFacts[struct{ Columns []columnFacts }](t, known).Columns {
				column.check(t, got.column("value", column.Name))
			}
		}
	}
}

func decodeFacts[T any](t *testing.T, known json.RawMessage) (facts T) {
	t.Helper()
	if err := json.Unmarshal(known, &facts); err != nil {
		t.Fatal(err)
	}
	return facts
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
