package synop

import (
	"fmt"
	"math"
	"strings"

	"dxp/internal/convert/bulletin"
)

var missing = math.NaN()

// lookUp returns the entry of a code table for a digit.
func lookUp(digit byte, table ...float64) float64 {
	if i := int(digit) - '0'; i >= 0 && i < len(table) {
		return table[i]
	}
	return missing
}

// readGlobal reads section 1: two groups known by their place, and then groups in the order of their first digit.
func (o *observation) readGlobal(groups []string) error {
	first, wind := groups[0], groups[1]
	direction := bulletin.Digits(wind[1:3])
	if first[0] == '5' || first[0] == '9' || first[1] > '7' || direction > 36 && direction != 99 {
		return fmt.Errorf("%s %s are not the groups of visibility and wind", first, wind)
	}
	// Russia's 6, 7 and 8 are 0, 1 and 2 from an automatic gauge.
	o.rainIn333, o.automatic = strings.Contains("0268", first[:1]), first[1] == '7'
	if first[0] == '3' {
		o.Number("precipitation", 0)
	}
	if first[1] > '0' {
		o.Flag("auto", first[1] >= '4')
	}
	o.Number("cloud_base", lookUp(first[2], 0, 50, 100, 200, 300, 600, 1000, 1500, 2000, 2500))
	o.Number("visibility", visibility(first[3:]))
	o.Number("cloud_cover", bulletin.Digits(wind[:1]))
	if !math.IsNaN(direction) {
		o.Flag("wind_variable", direction == 99)
	}
	if direction != 99 {
		o.Number("wind_direction", direction*10)
	}
	groups = o.speed("wind_speed", wind[3:], groups[2:])
	last := byte('0')
	for _, g := range groups {
		if g[0] == '/' {
			continue
		}
		if g[0] <= last {
			return fmt.Errorf("the group %s is out of order in section 1; is a 333 or an = missing?", g)
		}
		last = g[0]
		o.readNumbered(g)
	}
	return nil
}

// speed sets a wind speed. At 99 units or more it is in the next group, which is then left out of the result.
func (o *observation) speed(name, digits string, next []string) []string {
	if digits == "99" && len(next) > 0 && strings.HasPrefix(next[0], "00") {
		digits, next = next[0][2:], next[1:]
	}
	o.Number(name, bulletin.Digits(digits)*o.windUnit)
	return next
}

func (o *observation) readNumbered(g string) {
	switch g[0] {
	case '1':
		o.Number("temperature", bulletin.Tenths(g[1:]))
	case '2':
		if o.Number("dew_point", bulletin.Tenths(g[1:])); g[1] == '9' {
			o.Number("humidity", bulletin.Digits(g[2:]))
		}
	case '3':
		o.Number("station_pressure", pressure(g[1:]))
	case '4':
		o.readLevel(g)
	case '5':
		o.Number("pressure_tendency", bulletin.Digits(g[1:2]))
		o.Number("pressure_change_3h", bulletin.Digits(g[2:])/10*lookUp(g[1], 1, 1, 1, 1, 1, -1, -1, -1, -1))
	case '6':
		o.readRain("precipitation", "precipitation_hours", g)
	case '7':
		name := "weather"
		if o.automatic {
			name = "automatic_weather"
		}
		o.Number(name, bulletin.Digits(g[1:3]))
		o.Number("past_weather_1", bulletin.Digits(g[3:4]))
		o.Number("past_weather_2", bulletin.Digits(g[4:]))
	case '8':
		for i, name := range [...]string{"low_cloud_cover", "low_cloud", "middle_cloud", "high_cloud"} {
			o.Number(name, bulletin.Digits(g[i+1:i+2]))
		}
	}
}

// readLevel reads the pressure at sea level or, from a high station, the height of a standard level without its thousands.
func (o *observation) readLevel(g string) {
	if g[1] == '0' || g[1] == '9' {
		o.Number("sea_level_pressure", pressure(g[1:]))
		return
	}
	o.Number("standard_level", lookUp(g[1], missing, 1000, 925, missing, missing, 500, missing, 700, 850))
	usual, height := lookUp(g[1], missing, 500, 750, missing, missing, 5500, missing, 3000, 1450), bulletin.Digits(g[2:])
	o.Number("geopotential", height+1000*math.Ceil((usual-height)/1000-0.5))
}

func (o *observation) readRain(amount, hours, g string) {
	mm := bulletin.Digits(g[1:4])
	if mm >= 990 { // a trace, and then tenths
		mm = (mm - 990) / 10
	}
	o.Number(amount, mm)
	o.Number(hours, lookUp(g[4], missing, 6, 12, 18, 24, 1, 2, 3, 9, 15))
}

func pressure(digits string) float64 {
	hPa := bulletin.Digits(digits) / 10
	if digits[0] == '0' {
		hPa += 1000
	}
	return hPa
}

func visibility(code string) float64 {
	switch n := bulletin.Digits(code); {
	case n <= 50:
		return n * 100
	case n >= 90:
		return lookUp(code[1], 0, 50, 200, 500, 1000, 2000, 4000, 10_000, 20_000, 50_000)
	case n > 80:
		return min(30+(n-80)*5, 70) * 1000
	case n >= 56:
		return (n - 50) * 1000
	}
	return missing
}

// readMaritime reads section 2.
func (o *observation) readMaritime(groups []string) {
	if len(groups) > 0 && groups[0][0] == '0' {
		o.Number("sea_temperature", bulletin.Digits(groups[0][2:])/10*lookUp(groups[0][1], 1, -1, 1, -1, 1, -1, 1, -1))
	}
}

// readRegional reads section 3.
func (o *observation) readRegional(groups []string) {
	last := byte('0')
	for len(groups) > 0 && groups[0] != "80000" { // after which each region has groups of its own
		g := groups[0]
		if groups = groups[1:]; g[0] < last { // the radiation that follows sunshine is numbered from 0 again
			continue
		}
		switch last = g[0]; g[0] {
		case '1':
			o.Number("max_temperature", bulletin.Tenths(g[1:]))
		case '2':
			o.Number("min_temperature", bulletin.Tenths(g[1:]))
		case '3':
			o.Number("ground_state", bulletin.Digits(g[1:2]))
		case '4':
			if cm := bulletin.Digits(g[2:]); cm <= 997 {
				o.Number("snow_depth", math.Mod(cm, 997)) // which is less than half a centimetre
			}
		case '5':
			o.readSupplement(g)
		case '6':
			// Radiation too may start with 6, and then comes first.
			if o.rainIn333 && (len(groups) == 0 || groups[0][0] != '6') {
				o.readRain("precipitation_333", "precipitation_333_hours", g)
			}
		case '7':
			o.Number("precipitation_24h", math.Mod(bulletin.Digits(g[1:]), 9999)/10) // which is a trace
		case '8':
			o.Add("clouds", g)
		case '9':
			switch g[:3] {
			case "910":
				groups = o.speed("wind_gust_10min", g[3:], groups)
			case "911":
				groups = o.speed("wind_gust", g[3:], groups)
			}
		}
	}
}

func (o *observation) readSupplement(g string) {
	switch n := bulletin.Digits(g[2:]); {
	case g[1] == '5' && n <= 240:
		o.Number("sunshine_24h", n/10)
	case g[1] == '5' && n >= 300 && n <= 310:
		o.Number("sunshine_1h", (n-300)/10)
	case g[1] == '8':
		o.Number("pressure_change_24h", n/10)
	case g[1] == '9':
		o.Number("pressure_change_24h", -n/10)
	}
}
