package convert_test

import (
	"strings"
	"testing"

	"dxp/internal/config"
	"dxp/internal/convert"
	"dxp/internal/convert/builtin"
)

const (
	toa5File = `"TOA5","North","CR1000"
"TIMESTAMP","RECORD","T","Note"
"TS","RN","Deg C",""
"","","Avg","Smp"
"2026-01-01 08:00:00",7,"NAN","ok"
`
	ndbcFile = `#YY  MM DD hh mm WDIR WSPD GST  WVHT   DPD   APD MWD   PRES  ATMP  WTMP  DEWP  VIS PTDY  TIDE
#yr  mo dy hr mn degT m/s  m/s     m   sec   sec degT   hPa  degC  degC  degC  nmi  hPa    ft
2026 01 02 03 40  99  5.0  6.0    MM    MM    MM  MM  999.0  10.5    MM    MM   MM +1.2    MM
`
	micaps1File = `diamond 1 surface plot
99 06 15 08 1
 50468 127.45 50.25 166 16 7 340 6 975 4 8 0.1 38 7 600
 9.1 25.0 0 14.7 9999 9999 1 2 1 -3 5
`
	micaps3File = "diamond 3 rain\n2026 1 2 8 -2\n3 10 25 50 1 25\n2 100 30\n110 40\n1 2\n1 116 39 0 5\n54511 116.4 39.9 31 9999\n"
)

var ghcnFile = "XX000000001202602TMAX  222  6" + strings.Repeat("-9999   ", 28) + "  100   -9999\n" +
	"XX000000001202602SNOW-9999      15T" + strings.Repeat("  -9999 ", 29) + "\n"

func TestBuiltInFormatsCompileAndCanBeLoaded(t *testing.T) {
	for _, name := range builtin.Names() {
		text, _ := builtin.Definition(name)
		printed, err := config.Parse(config.Source{Path: name, Text: text})
		if err != nil || len(printed.Formats) != 1 || len(printed.Formats[name].Fields) == 0 {
			t.Errorf("%s: %v", name, err)
		}
	}
	const load = "queues: {q: {}}\ndatabases: {d: 'sqlite:/d.db'}\nloads: {l: {queue: q, database: d, table: t, format: ndbc, key: [station, %s]}}"
	for key, valid := range map[string]bool{"time": true, "minute": false} {
		if _, err := config.Parse(config.Source{Text: []byte(strings.Replace(load, "%s", key, 1))}); (err == nil) != valid {
			t.Errorf("the key %s: %v", key, err)
		}
	}
}

func TestBuiltInFormatsReadTheirWholeFamilies(t *testing.T) {
	const (
		buoy   = "{extends: ndbc, pick: [station, time, wind_direction, pressure, tide]}"
		older  = " MM DD hh WD WSPD GST WVHT DPD APD MWD BAR ATMP WTMP DEWP VIS\n"
		rest   = " 12 01 03 999 06.2 99.0 04.10 99.00 09.00 999 9999.0 01.1 999.0 999.0 99.0\n"
		values = "{extends: micaps-3, pick: [station, value]}"
		plot   = "{extends: micaps-1, pick: [station, time, dew_point]}"
	)
	check(t, convert.Origin{Name: "41002h1976.txt"}, []example{
		{"TOA5", "{extends: toa5, zone: +08:00}", toa5File, rows("North|2026-01-01T00:00:00Z|7|T|∅|∅|Deg C", "North|2026-01-01T00:00:00Z|7|Note|∅|ok|∅")},
		{"TOA5 side by side", "{type: toa5, zone: UTC, fields: {Note: {}}}", toa5File, rows("North|2026-01-01T08:00:00Z|7|ok")},
		{"TOA5 with a note", "{extends: toa5, zone: UTC, pick: station, fields: {Note: {}}}", strings.Replace(toa5File, "\n", "\nchecked\n", 1), rows("North|ok")},
		{"TOA5 with decimal commas", "{extends: toa5, zone: UTC, pick: value}", strings.Replace(toa5File, "NAN", "1,5", 1), rows("∅", "! 5: set `decimal")},
		{"TOA5 with no zone", "extends: toa5", toa5File, rows("!! set `zone`")},
		{"TOA5 with a constant", "{extends: toa5, zone: UTC, pick: [variable, text], fields: {station: {value: S}}}", toa5File, rows("S|T|∅", "S|Note|ok")},
		{"NDBC in real time", buoy, ndbcFile, rows("41002|2026-01-02T03:40:00Z|99|999|∅")},
		{"NDBC before 1999", buoy, "YY" + older + "76" + rest, rows("41002|1976-12-01T03:00:00Z|∅|∅|∅")},
		{"NDBC in 1999", buoy, "YYYY" + older + "1999" + rest, rows("41002|1999-12-01T03:00:00Z|∅|∅|∅")},
		{"GHCN", "{extends: ghcn-daily, pick: [date, element, measurement_flag, value]}", ghcnFile,
			rows("2026-02-01|TMAX|∅|22.2", "2026-02-02|SNOW|T|15", "! 1: group 30: date: ")},
		{"DWD hourly", "extends: dwd-cdc", "STATIONS_ID;MESS_DATUM;QN_9;TT_TU;I;eor\n 44;2026010123; 3;-999.0;P;eor\n",
			rows("44|2026-01-01T23:00:00Z|QN_9|3|∅", "44|2026-01-01T23:00:00Z|TT_TU|∅|∅", "44|2026-01-01T23:00:00Z|I|∅|P")},
		{"DWD monthly", "{extends: dwd-cdc, fields: {MO_TT: {type: float}}}", "STATIONS_ID;MESS_DATUM_BEGINN;MESS_DATUM_ENDE;MO_TT\n44;20260101;20260131;1.5\n", rows("44|2026-01-01T00:00:00Z|1.5")},
		{"MICAPS 1, wrapped and joined", plot, micaps1File + strings.Replace(micaps1File, "15 08", "15 11", 1), rows("50468|1999-06-15T00:00:00Z|25", "50468|1999-06-15T03:00:00Z|25")},
		{"MICAPS 3 with contours", "extends: micaps-3", micaps3File, rows("1|2026-01-02T00:00:00Z|-2|116|39|0|5", "54511|2026-01-02T00:00:00Z|-2|116.4|39.9|31|∅")},
		{"MICAPS 3, several on a line and wrapped", values, "diamond 3 t\n2026 1 2 8 0 0 0 0 0 1 4\nA 1 1 0 5  B 1 1 0 x  C 1 1 0 7\nD 1 1\n0 8\n",
			rows("A|5", "C|7", "D|8", "! 3: value: ")},
		{"MICAPS 3, joined with two values", values, "diamond 3 t\n2026 1 2 8 0 0 0 0 0 1 1\nA 1 1 0 5\ndiamond 3 t\n2026 1 2 9 0 0 0 0 0 2 2\nB 1 1 0 6 0 C 1 1 0 7 0\n",
			rows("A|5", "B|6", "C|7")},
		{"MICAPS 3 with a value too many", values, "diamond 3 t\n2026 1 2 8 0 0 0 0 0 1 2\nA 1 1 0 5 6\nB 1 1 0 7\n", rows("B|7", "! 3: does not make the 5")},
		{"MICAPS 1, two on a line", plot, "diamond 1 t\n99 06 15 08 2\n" + strings.Repeat("7 ", 24) + strings.Repeat("8 ", 24) + "\n",
			rows("7|1999-06-15T00:00:00Z|7", "8|1999-06-15T00:00:00Z|8")},
		{"MICAPS of another kind", plot, micaps3File, rows("!! does not start as `preamble` says")},
	})
}

func TestABuoyHasOneNameInAllItsFiles(t *testing.T) {
	for name, want := range map[string]string{
		"tplm2h2019.txt": "TPLM2|999", "TPLM2.txt": "TPLM2|999", "4609712026.txt": "46097|999", "46097_5day.txt": "46097|999", "download.txt": "!! does not match",
	} {
		check(t, convert.Origin{Name: name}, []example{{name, "{extends: ndbc, pick: [station, pressure]}", ndbcFile, rows(want)}})
	}
}
