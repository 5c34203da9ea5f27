package synop_test

import (
	"strings"
	"testing"

	"dxp/internal/convert/rows"
	"dxp/internal/convert/rowstest"
	"dxp/internal/convert/synop"
)

const full = "01234 01565 72205 11057 21102 39890 40028 57013 69931 76162 87530 222// 01012 20503 333 10012 21088 31/// 41015 55304 0//// 20643 3//// 59021 60125 70254 83820 91008 91112 555 10155="

func TestValues(t *testing.T) {
	for report, want := range map[string]string{
		"AAXX 17121 " + full: `station=01234, day=17, hour=12, auto=false, cloud_base=600, visibility=15000, cloud_cover=7, wind_direction=220, wind_speed=5,
			temperature=-5.7, dew_point=-10.2, station_pressure=989, sea_level_pressure=1002.8, pressure_tendency=7, pressure_change_3h=-1.3, precipitation=0.3,
			precipitation_hours=6, weather=61, past_weather_1=6, past_weather_2=2, low_cloud_cover=7, low_cloud=5, middle_cloud=3, high_cloud=0, sea_temperature=-1.2,
			max_temperature=1.2, min_temperature=-8.8, ground_state=1, snow_depth=15, sunshine_1h=0.4, pressure_change_24h=-2.1, precipitation_333=12,
			precipitation_333_hours=1, precipitation_24h=25.4, clouds=83820, wind_gust_10min=8, wind_gust=12, national=10155`,
		"AAXX 01004 54511 37/96 /9999 00120 1//// 29085 30012 48315 76100 333 55120 21500 60400 79999 91199 00140": `auto=true, visibility=4000, wind_direction=,
			wind_variable=true, wind_speed=61.73, temperature=, dew_point=, humidity=85, station_pressure=1001.2, sea_level_pressure=, standard_level=850,
			geopotential=1315, precipitation=0, weather=, automatic_weather=61, sunshine_24h=12, min_temperature=, precipitation_333=, precipitation_24h=0, wind_gust=72.02`,
		"AAXX 01001 54511 42589 22203 10100 47872": "visibility=70000, wind_direction=220, wind_speed=3, temperature=10, geopotential=2872, precipitation=",
		"AAXX 0100/ 54511 42500 22203":             "wind_speed=, visibility=0",
		"AAXX 01001 54511 nil=":                    "nil=true, station=54511",
	} {
		rowstest.Values(t, synop.Reports, report, want)
	}
}

func TestBulletinsAndLines(t *testing.T) {
	spec := rows.Spec{Wanted: []string{"station", "hour", "temperature"}}
	rowstest.Expect(t, synop.Reports, spec, "ZCZC 001\nSMXX01 ABCD 171200\nAAXX 17121\n11111 42500 00000\n\n10011=\n22222 42500 00000 1001=\n33333 42500 00000 20011 10011=\n"+
		"AAXX 17151\n44444 42500 00000 10044=\nBBXX\nSHIP 17151=\nNNNN\nSMXX01 ABCD 171800\n55555 42500 00000=",
		"4: 11111|12|1.1", `7! "1001" is not a group…`, "8! the group 10011 is out of order…", "10: 44444|15|4.4", "12! a BBXX report…", "15! no AAXX…")
	rowstest.Expect(t, synop.Reports, spec, "AAXX 17121\n11111 42500 00000 10011\n22222 42500 00000 10022\nAAXX 17151 33333 42500 00000 10033",
		"2: 11111|12|1.1", "3: 22222|12|2.2", "4: 33333|15|3.3")
	rowstest.Expect(t, synop.Reports, spec, "AAXX\n17121\n11111 42500 00000 10011=\n22222 42500 00000 10022=", "3: 11111|12|1.1", "4: 22222|12|2.2")
}

var some = rows.Spec{Wanted: []string{"station", "time", "wind_direction", "wind_speed", "visibility", "temperature", "dew_point", "station_pressure"}}

func FuzzReports(f *testing.F) {
	f.Add("SMXX01 ABCD 171200\n202301171200 AAXX 17121\n" + full)
	f.Fuzz(func(t *testing.T, text string) { rowstest.Read(t, synop.Reports, some, rowstest.File(text)) })
}

func BenchmarkReports(b *testing.B) {
	rowstest.Benchmark(b, synop.Reports, some, "202301171200 AAXX 17121\n"+strings.Repeat(full+"\n", 5000), 5000)
}
