package metar

import (
	"math"
	"strings"

	"dxp/internal/convert/bulletin"
)

// Units, in metres, millimetres and hectopascals.
const (
	foot          = 0.3048
	mile          = 1609.344
	inch          = 25.4
	inchOfMercury = 33.8639
)

// observation reads the groups between the time and the trend, which are known by their shape.
type observation struct {
	*bulletin.Report
	hasWind, hasVisibility, hasTemperature bool
	american                               bool // the pressure is in inches, so the remarks are North America's
	qnh, base, ceiling                     float64
}

// read reports whether any group was understood.
func (o *observation) read(groups []string) (understood bool) {
	o.Flag("auto", false)
	o.Flag("cavok", false)
	for i := 0; i < len(groups); i++ {
		g, miles := groups[i], 0.0
		if bulletin.Fits(g, "9") && i+1 < len(groups) && strings.HasSuffix(groups[i+1], "SM") { // 1 1/2SM
			g, miles, i = groups[i+1], bulletin.Digits(g), i+1
		}
		if o.word(g) || o.wind(g) || o.visibility(g, miles) || o.cloud(g) || o.temperatures(g) || o.pressure(g) || o.weather(g) {
			understood = true
		} else {
			o.Add("unread", g)
		}
	}
	if !math.IsInf(o.base, 1) {
		o.Number("cloud_base", math.Round(o.base))
	}
	if !math.IsInf(o.ceiling, 1) {
		o.Number("ceiling", math.Round(o.ceiling))
	}
	o.Number("qnh", math.Round(o.qnh*10)/10)
	return understood
}

func (o *observation) word(g string) bool {
	switch {
	case g == "AUTO":
		o.Flag("auto", true)
	case isCorrection(g):
		o.Flag("corrected", true)
	case g == "CAVOK":
		o.Flag("cavok", true)
		o.visibility("9999", 0)
	case g == "CLR" || g == "SKC" || g == "NSC" || g == "NCD":
		o.Add("clouds", g)
	case len(g) > 4 && bulletin.Fits(g[:3], "R99") && strings.Contains(g, "/") && !o.hasTemperature: // later, it is the runway's state
		o.Add("runway_range", g)
	default:
		return strings.Trim(g, "/") == ""
	}
	return true
}

func (o *observation) wind(g string) bool {
	if bulletin.Fits(g, "999V999") {
		o.Number("wind_from", bulletin.Digits(g[:3]))
		o.Number("wind_to", bulletin.Digits(g[4:]))
		return true
	}
	var unit float64
	switch {
	case strings.HasSuffix(g, "KT"):
		g, unit = g[:len(g)-2], bulletin.Knot
	case strings.HasSuffix(g, "MPS"):
		g, unit = g[:len(g)-3], 1
	case strings.HasSuffix(g, "KMH"):
		g, unit = g[:len(g)-3], 1/3.6
	}
	if unit == 0 || o.hasWind || len(g) < 5 || g[:3] != "VRB" && !bulletin.Fits(g[:3], "nnn") || bulletin.Digits(g[:3]) > 360 {
		return false
	}
	speed, gust, gusty := strings.Cut(strings.ReplaceAll(g[3:], "P", ""), "G")
	isSpeed := func(s string) bool {
		return bulletin.Fits(s, "nn") || bulletin.Fits(s, "199") || bulletin.Fits(s, "299")
	}
	if !isSpeed(speed) || gusty && !isSpeed(gust) {
		return false
	}
	o.hasWind = true
	o.Flag("wind_variable", g[:3] == "VRB")
	o.Number("wind_direction", bulletin.Digits(g[:3]))
	o.Number("wind_speed", bulletin.Digits(speed)*unit)
	o.Number("wind_gust", bulletin.Digits(gust)*unit)
	return true
}

func (o *observation) visibility(g string, miles float64) bool {
	var metres float64
	switch {
	case o.hasVisibility || o.hasTemperature:
		return false
	case g == "9999" || g == "9999NDV":
		metres = 10_000
	case len(g) >= 4 && bulletin.Fits(g[:4], "9999") && (g[4:] == "NDV" || len(g) <= 6 && strings.Trim(g[4:], "NESW") == ""):
		metres = bulletin.Digits(g[:4])
	case bulletin.Fits(g, "9KM") || bulletin.Fits(g, "99KM"):
		metres = bulletin.Digits(g[:len(g)-2]) * 1000
	case strings.HasSuffix(g, "SM") && len(g) <= len("M1/16SM"):
		above, below, fraction := strings.Cut(strings.TrimLeft(g[:len(g)-2], "MP"), "/")
		part := bulletin.Digits(above)
		if fraction && len(above) == 2 { // 11/2SM has lost its space
			miles, part = bulletin.Digits(above[:1]), bulletin.Digits(above[1:])
		}
		if fraction {
			part /= bulletin.Digits(below)
		}
		if metres = (miles + part) * mile; math.IsNaN(metres) || math.IsInf(metres, 0) {
			return false
		}
	default:
		return false
	}
	o.hasVisibility = true
	o.Number("visibility", math.Round(metres))
	return true
}

func (o *observation) cloud(g string) bool {
	if strings.HasPrefix(g, "VV") && bulletin.Fits(g[2:], "nnn") {
		if height := bulletin.Digits(g[2:]) * 100 * foot; height < o.ceiling {
			o.ceiling = height
		}
		o.Add("clouds", g)
		return true
	}
	if len(g) < 6 || !bulletin.Fits(g[3:6], "nnn") || g[6:] != "" && g[6:] != "CB" && g[6:] != "TCU" && g[6:] != "///" {
		return false
	}
	height := bulletin.Digits(g[3:6]) * 100 * foot
	switch g[:3] {
	case "BKN", "OVC":
		if height < o.ceiling {
			o.ceiling = height
		}
	case "FEW", "SCT", "///":
	default:
		return false
	}
	if height < o.base {
		o.base = height
	}
	o.Add("clouds", g)
	return true
}

func (o *observation) temperatures(g string) bool {
	if rest, ok := strings.CutPrefix(g, "///"); ok {
		g = "XX/" + rest
	}
	air, dew, ok := strings.Cut(g, "/")
	temperature, isAir := degrees(air)
	dewPoint, isDew := degrees(dew)
	if !ok || o.hasTemperature || !isAir || !isDew && dew != "" {
		return false
	}
	o.hasTemperature = true
	o.Number("temperature", temperature)
	o.Number("dew_point", dewPoint)
	o.Number("precise_temperature", temperature)
	o.Number("precise_dew_point", dewPoint)
	return true
}

func degrees(text string) (float64, bool) {
	if bulletin.Fits(text, "M99") || bulletin.Fits(text, "-99") {
		return -bulletin.Digits(text[1:]), true
	}
	return bulletin.Digits(text), bulletin.Fits(text, "99") || text == "//" || text == "XX" || text == "M"
}

func (o *observation) pressure(g string) bool {
	switch {
	case bulletin.Fits(g, "Qnnnn"):
		if hPa := bulletin.Digits(g[1:]); !math.IsNaN(hPa) {
			o.qnh = hPa
		}
	case bulletin.Fits(g, "Annnn"):
		if o.american = true; math.IsNaN(o.qnh) {
			o.qnh = bulletin.Digits(g[1:]) / 100 * inchOfMercury
		}
	default:
		return false
	}
	return true
}

func (o *observation) weather(g string) bool {
	const codes = "VC MI BC PR DR BL SH TS FZ DZ RA SN SG IC PL PE GR GS UP BR FG FU VA DU SA HZ PY PO SQ FC SS DS"
	name := "weather"
	rest, recent := strings.CutPrefix(g, "RE")
	if recent {
		name = "recent_weather"
	}
	if rest = strings.TrimLeft(rest, "+-"); rest == "" || len(rest)%2 != 0 {
		return false
	}
	for ; rest != ""; rest = rest[2:] {
		if !strings.Contains(codes, rest[:2]) {
			return false
		}
	}
	o.Add(name, strings.TrimPrefix(g, "RE"))
	return true
}

func (o *observation) readRemarks(groups []string) {
	o.Add("remarks", groups...)
	for i, g := range groups {
		switch fits := bulletin.Fits; {
		case fits(g, "T9999") || fits(g, "T9999nnnn"):
			o.Number("precise_temperature", bulletin.Tenths(g[1:5]))
			if len(g) > 5 {
				o.Number("precise_dew_point", bulletin.Tenths(g[5:]))
			}
		case fits(g, "SLP999"):
			// It has lost its hundreds, which are those that bring it nearest to the QNH.
			near, hPa := o.qnh, bulletin.Digits(g[3:])/10
			if math.IsNaN(near) {
				near = 1000
			}
			o.Number("sea_level_pressure", hPa+100*math.Round((near-hPa)/100))
		case !o.american || i > 0 && groups[i-1] == "WND":
		case fits(g, "P9999"):
			o.Number("precipitation_1h", bulletin.Digits(g[1:])/100*inch)
		case fits(g, "69999"):
			o.Number("precipitation_3h_or_6h", bulletin.Digits(g[1:])/100*inch)
		case fits(g, "79999"):
			o.Number("precipitation_24h", bulletin.Digits(g[1:])/100*inch)
		case fits(g, "19999"):
			o.Number("max_temperature_6h", bulletin.Tenths(g[1:]))
		case fits(g, "29999"):
			o.Number("min_temperature_6h", bulletin.Tenths(g[1:]))
		case fits(g, "499999999"):
			o.Number("max_temperature_24h", bulletin.Tenths(g[1:5]))
			o.Number("min_temperature_24h", bulletin.Tenths(g[5:]))
		case fits(g, "4/999"):
			o.Number("snow_depth", bulletin.Digits(g[2:])*inch/10)
		}
	}
}
