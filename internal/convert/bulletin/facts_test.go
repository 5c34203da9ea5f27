//go:build peers

package bulletin_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"dxp/internal/convert/metar"
	"dxp/internal/convert/rows"
	"dxp/internal/convert/rowstest"
	"dxp/internal/convert/synop"
	"dxp/test/stations"
)

func TestRealBulletinsGiveTheirFacts(t *testing.T) {
	const root = "../../.."
	facts, err := stations.Facts(root)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		kind         rows.Kind
		second, time string
	}{
		"metar/collective2.txt": {metar.Reports, "dew_point", "2019-12-31T23:54:00Z"},
		"synop/A_SMRO01YRBK171200_C_EDZW_20230117120502_51362175.txt": {synop.Reports, "station_pressure", "2023-01-17T12:00:00Z"},
	} {
		var want stations.Station
		text, err := os.ReadFile(filepath.Join(root, stations.Data, name))
		if err != nil || json.Unmarshal(facts[name], &want) != nil {
			t.Fatal(name, err)
		}
		f := rowstest.File(string(text))
		f.Name, f.Modified = name, time.Date(2020, 1, 1, 0, 5, 0, 0, time.UTC)
		got := rowstest.Read(t, c.kind, rows.Spec{Wanted: []string{"station", "time", "temperature", c.second}}, f)
		if len(got) != want.Records || !strings.Contains(got[0], want.FirstStation+"|"+c.time) || !strings.Contains(got[len(got)-1], want.LastStation+"|"+c.time) {
			t.Fatalf("%s: got %q", name, got)
		}
		for i, column := range want.Columns {
			sum := 0.0
			for _, row := range got {
				n, err := strconv.ParseFloat(strings.Split(row+"|||", "|")[2+i], 64)
				if sum += n; err != nil {
					t.Errorf("%s: %s", name, row)
				}
			}
			if math.Abs(sum-column.Sum) > 1e-6 {
				t.Errorf("%s: column %d sums to %v, want %v", name, i+1, sum, column.Sum)
			}
		}
	}
}
