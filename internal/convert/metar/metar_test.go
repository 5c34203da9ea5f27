package metar_test

import (
	"strings"
	"testing"
	"time"

	"dxp/internal/convert/metar"
	"dxp/internal/convert/rows"
	"dxp/internal/convert/rowstest"
)

const american = "KXYZ 312354Z AUTO 18013G21KT 150V220 1 1/2SM R15/2400FT -SN BR FEW008 BKN041 M05/M13 A2986 RMK AO2 PK WND 18028/2322 SLP119 4/002 P0001 60010 70100 T10501133 11044 21067 400111100 56034="

func TestValues(t *testing.T) {
	for report, want := range map[string]string{
		american: `station=KXYZ, kind=METAR, day=31, hour=23, minute=54, auto=true, corrected=false, nil=false, wind_direction=180, wind_speed=6.69,
			wind_gust=10.8, wind_from=150, wind_to=220, visibility=2414, runway_range=R15/2400FT, weather=-SN BR, clouds=FEW008 BKN041, cloud_base=244,
			ceiling=1250, temperature=-5, dew_point=-13, precise_temperature=-5, precise_dew_point=-13.3, qnh=1011.2, sea_level_pressure=1011.9,
			snow_depth=5.08, precipitation_1h=0.25, precipitation_3h_or_6h=2.54, precipitation_24h=25.4, max_temperature_6h=-4.4,
			min_temperature_6h=-6.7, max_temperature_24h=1.1, min_temperature_24h=-10, unread=`,
		"SPECI COR ZBAA 010030Z VRB02MPS CAVOK M00/M10 Q1031 BECMG 32008G14MPS 3000 SN OVC010": `kind=SPECI, corrected=true, wind_direction=, wind_variable=true,
			wind_speed=2, wind_gust=, cavok=true, visibility=10000, weather=, clouds=, temperature=0, precise_dew_point=-10, qnh=1031, trend=BECMG 32008G14MPS 3000 SN OVC010`,
		"uuee 010030z 27036kmh 1200 0600ne +tsra vv002 12/// q0998 rera r24/290050 nosig rmk qfe733 10012": `wind_speed=10, visibility=1200, weather=+TSRA, ceiling=61,
			temperature=12, dew_point=, qnh=998, recent_weather=RA, runway_range=, unread=0600NE R24/290050, max_temperature_6h=, remarks=QFE733 10012`,
		"LFXX 010030Z AUTO /////KT //// // //////CB ///// Q////": "wind_speed=, visibility=, temperature=, qnh=, clouds=//////CB, unread=",
		"CYXX 010030Z CCA 00000KT M1/4SM 05/ A2850 RMK SLP655":   "corrected=true, wind_speed=0, visibility=402, temperature=5, sea_level_pressure=965.5",
		"EGXX 010030Z NIL=": "nil=true, temperature=, report=EGXX 010030Z NIL",
	} {
		rowstest.Values(t, metar.Reports, report, want)
	}
}

func TestBulletinsAndLines(t *testing.T) {
	spec := rows.Spec{Wanted: []string{"station", "kind", "day", "temperature", "corrected"}}
	rowstest.Expect(t, metar.Reports, spec, "\x01\r\r\n123 \r\r\nSAXX31 ABCD 020000 CCA\r\r\nSPECI\r\r\nAAAA 012350Z 00000KT\r\r\n10/05=\r\r\nBBBB NIL= what?=\r\r\n"+
		"CCCC 012350Z 11/05\r\r\nDDDD 322350Z 12/05=\r\r\n\x03\x01\r\r\n124\r\r\nSAXX31 ABCD 030000\r\r\nNIL=\r\r\nNNNN\r\r\nSAXX31 ABCD 040000\nMETAR 040000Z\nEEEE 13/05=",
		"5: AAAA|SPECI|1|10|true", "7: BBBB|SPECI|2||true", `7! "WHAT?" is not a station's…`, "8: CCCC|SPECI|1|11|true", `9! "322350" is not a day…`, "17: EEEE|METAR|4|13|false")
	rowstest.Expect(t, metar.Reports, spec, "AAAA 012350Z 10/05\nnot a report\nBBBB 012350Z\n  11/05\nCCCC 012350Z what ever\nDDDD 012350Z 0200/0306 9999",
		"1: AAAA|METAR|1|10|false", "2! …", "3: BBBB|METAR|1|11|false", "5! no group after the time…", "6! a second time follows…")
	rowstest.Refused(t, metar.Reports, rows.Spec{Wanted: []string{"temp"}}, "it has station, time")
}

func TestMonthAndYear(t *testing.T) {
	written := time.Date(2024, 3, 1, 0, 5, 0, 0, time.UTC)
	for _, c := range []struct {
		name     string
		modified time.Time
		text     string
		want     string
	}{
		{"a.txt", written, "AAAA 292350Z", "1: 2024-02-29T23:50:00Z"},
		{"a.txt", written, "AAAA 010030Z", "1: 2024-03-01T00:30:00Z"},
		{"SAXX31ABCD201205.txt", written, "AAAA 201205Z", "1: 2024-02-20T12:05:00Z"},
		{"A_SAXX31ABCD010000_C_ABCD_20230101000502_51362175.txt", written, "AAAA 312350Z", "1: 2022-12-31T23:50:00Z"},
		{"metar_2021-06.txt", written, "AAAA 010000Z", "1: 2021-06-01T00:00:00Z"},
		{"202106.txt", written, "AAAA 302400Z", "1: 2021-07-01T00:00:00Z"},
		{"2023-03-02.txt", written, "AAAA 300000Z", "1! the month up to…"},
		{"a.txt", written, "2020/05/01 00:02\nAAAA 302355Z", "2: 2020-04-30T23:55:00Z"},
		{"a.txt", written, "201905010000 METAR AAAA 010000Z=", "1: 2019-05-01T00:00:00Z"},
		{"a.txt", written, "AAAA,2018,05,01,00,00,METAR AAAA 010000Z=", "1: 2018-05-01T00:00:00Z"},
		{"a.txt", time.Time{}, "AAAA 010000Z", "error: the reports have no month or year…"},
	} {
		f := rowstest.File(c.text)
		f.Name, f.Modified = c.name, c.modified
		rowstest.Same(t, rowstest.Read(t, metar.Reports, rows.Spec{Wanted: []string{"time"}}, f), c.want)
	}
}

var some = rows.Spec{Wanted: []string{"station", "time", "wind_direction", "wind_speed", "visibility", "temperature", "dew_point", "qnh"}}

func FuzzReports(f *testing.F) {
	f.Add("\x01123\nSAXX31 ABCD 020000\nMETAR\n2020/05/01 00:02\n" + american)
	f.Fuzz(func(t *testing.T, text string) { rowstest.Read(t, metar.Reports, some, rowstest.File(text)) })
}

func BenchmarkReports(b *testing.B) {
	rowstest.Benchmark(b, metar.Reports, some, "2020/06/01 00:02\n"+strings.Repeat(american+"\n", 5000), 5000)
}
