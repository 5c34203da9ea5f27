// Package stations describes the real station files that tests with the tag peers read.
package stations

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
)

// Where the files and their formats are, from the module's root.
const (
	Data    = "../shared/station-data"
	Formats = "internal/convert/testdata/stations.yaml"
)

// Station is one file, and the facts that were worked out for it without dxp.
type Station struct {
	Format, File string
	// Fields are the format's names for the first Columns.
	Fields [2]string
	Key    string // by default station and time
	Time   string // the field that First and Last are about; by default time

	Records     int
	First, Last struct{ ISO string }
	Columns     []struct {
		Count, Missing int
		Sum            float64
	}
	FirstStation string `json:"first_station"`
	LastStation  string `json:"last_station"`
}

// tables are the files in which each record of the facts is a record of the format. A format is a
// built-in one or is in Formats.
var tables = []Station{
	{Format: "dwd-solar", File: "dwd-cdc/produkt_zehn_min_sd_20211209_20230611_01766.txt", Fields: [2]string{"global_radiation", "longwave_radiation"}},
	{Format: "dwd-reports", File: "dwd-poi/10315-BEOB.csv", Fields: [2]string{"temp", "precipitation_6h"}},
	{Format: "hobo", File: "hobo/U23-001_HOBOware.csv", Fields: [2]string{"temp", "humidity"}},
	{Format: "isd-lite", File: "isd-lite/725300-2016.gz", Fields: [2]string{"temperature", "sea_level_pressure"}},
	{Format: "jma", File: "jma/split-date.csv", Fields: [2]string{"temp", "snow_depth"}},
	{Format: "ipma", File: "json/observations.json", Fields: [2]string{"temp", "pressure"}},
	{Format: "weather-log", File: "jsonl/weather.jsonl", Fields: [2]string{"temp", "wind"}},
	{Format: "knmi", File: "knmi/uurgeg_260_1991-2000.txt", Fields: [2]string{"temp", "precipitation"}},
	{Format: "metar", File: "metar/collective2.txt", Fields: [2]string{"temperature", "dew_point"}},
	{Format: "synop", File: "synop/A_SMRO01YRBK171200_C_EDZW_20230117120502_51362175.txt", Fields: [2]string{"temperature", "station_pressure"}},
	{Format: "micaps-1", File: "micaps/PLOT_NATIONAL_1H_20230601000000.000", Fields: [2]string{"temperature", "sea_level_pressure"}},
	{Format: "micaps-3", File: "micaps/TMP_MAX_ALL_20230601000000.000", Fields: [2]string{"value"}},
	{Format: "ndbc", File: "ndbc/46097h201908qc.txt", Fields: [2]string{"wave_height", "wind_direction"}},
	{Format: "noaa-lcd", File: "noaa-lcd/3876540.csv", Fields: [2]string{"temp", "precipitation"}, Key: "station, time, report_type"},
	{Format: "nws-current", File: "nws-current-obs/current_KBAF.xml", Fields: [2]string{"temp", "pressure"}},
	{Format: "swob", File: "swob-ml/2020-07-14-0418-CAVA-AUTO-minute-swob.xml", Fields: [2]string{"temp", "precipitation"}},
	{Format: "toa5-joyce", File: "toa5/20250127_JOYCE_WST_01m.dat", Fields: [2]string{"temp", "pressure"}},
	{Format: "toa5-namitambo", File: "toa5/WIGOS_0-454-2-AWSNAMITAMBO_2021-07-07.csv", Fields: [2]string{"temp", "pressure_change"}},
	{Format: "wageningen", File: "xlsx/nl1.xlsx", Fields: [2]string{"max_temp", "radiation"}, Time: "date"},
}

// Facts returns the facts of every file by its name, given the way to the module's root.
func Facts(root string) (map[string]json.RawMessage, error) {
	text, err := os.ReadFile(filepath.Join(root, Data, "facts.json"))
	if err != nil {
		return nil, err
	}
	var facts struct{ Files map[string]json.RawMessage }
	err = json.Unmarshal(text, &facts)
	return facts.Files, err
}

// Load returns the files that are tables, with their facts.
func Load(root string) ([]Station, error) {
	facts, err := Facts(root)
	if err != nil {
		return nil, err
	}
	all := slices.Clone(tables)
	for i := range all {
		s := &all[i]
		s.Time = cmp.Or(s.Time, "time")
		s.Key = cmp.Or(s.Key, "station, "+s.Time)
		if err := json.Unmarshal(facts[s.File], s); err != nil {
			return nil, err
		}
	}
	return all, nil
}
