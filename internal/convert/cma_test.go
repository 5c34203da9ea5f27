package convert_test

import (
	"strings"
	"testing"

	"dxp/internal/convert"
)

var minutesOfRain = strings.Repeat("00", 59) + "12"

func regionalStation(id, wind, rain, temperature string) string {
	return id + " 393030 1162800 00313 ///// 4\r\n" +
		"20260131060000 " + wind + " 012 020 013 030 034 0512 040 015 050 076 0544 " + rain + " " + temperature + " -020 0559 -061 0501 045 040 0558 021 -140 " +
		"10231 10240 0501 10229 0557" + strings.Repeat(" ////", 10) + " 0005 0010 0015 0020 0040 0080 0160 0320 //// 10271 08200 07900 0503\r\n" + minutesOfRain
}

const nationalStation = `54511 20260131060000 394800 1162800 00313 00325 4 099 000
PP 10231 10271 1012 0975 10240 0501 10229 0557
TH 1035 0990 0559 1061 0501 1020 0950 1110 1140 045 040 0558 021
RE 0012 00034 00034 00034 00034 // ///// ////
WI PPC 000 020 013 030 034 0512 040 015 050 076 0544 081 060 092 070
DT 0960 0950 0558 1010 0501 1090 0995 0990 0985 0980 0960 0920 0900 0880 0970 0955 0559 1020 0502
VV 08200 08100 07900 0503
CW 0082 /// /// /// ///// //////////////////////// /// 00 // / / //
SP //// /// /// /// /// /// / / /// ///
MR `

func TestChinasAutomaticStationFiles(t *testing.T) {
	const (
		regional = "{extends: cma-aws, pick: [station, time, latitude, longitude, elevation, wind_direction_2min, gust, gust_at, precipitation_1h, " +
			"temperature, dew_point, pressure, ground_temperature, soil_temperature_320cm, sea_level_pressure, visibility_min]}"
		national = "{extends: cma-national, pick: [station, time, latitude, pressure_change_3h, temperature, temperature_max, humidity, precipitation_3h, " +
			"wind_direction_2min, gust_12h, soil_temperature_5cm, grass_temperature_min, visibility]}"
		place, rest = "|2026-01-31T06:00:00Z|39.5083|116.4667|31.3|", "|-14|1023.1|∅|32|1027.1|7900"
		manual      = "\r\n/// /// /// /// ////\r\nQC 000000 000000=\r\n"
	)
	first, second := "A1001"+place+"10|7.6|0544|1.2|-3.5"+rest, "A1002"+place+"∅|7.6|0544|0|21.5"+rest
	one := nationalStation + minutesOfRain + "\nMW .\nQC\nQ1 0 0\nQ2 9 9\nQ3 9 9=\n"
	row := "54511|2026-01-31T06:00:00Z|39.8|-1.2|-3.5|1|45|3.4|∅|9.2|0.5|-2|8200"
	check(t, convert.Origin{}, []example{
		{"one station", regional, regionalStation("A1001", "010", "0012", "-035") + "=\r\nNNNN\r\n", rows(first)},
		{"packed, with quality codes", regional,
			regionalStation("A1001", "010", "0012", "-035") + manual + regionalStation("A1002", "PPC", ",,,,", "0215") + manual + "\r\nNNNN", rows(first, second)},
		{"national", national, one + one + "NNNN\n", rows(row, row)},
	})
}

func TestADamagedZRecordCostsOnlyItself(t *testing.T) {
	good := regionalStation("A1001", "010", "0012", "-035")
	for name, bad := range map[string]string{"a value short": strings.Replace(good, " 0012", "", 1) + "=\r\n", "cut": good[:200] + "\r\n"} {
		check(t, convert.Origin{}, []example{{name, "{extends: cma-aws, pick: station}", bad + good + "=\r\nNNNN", rows("A1001", "! 1: ")}})
	}
}
