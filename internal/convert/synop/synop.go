// Package synop decodes SYNOP (FM 12) reports. docs/readers.md lists the values and their units.
package synop

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"dxp/internal/convert/bulletin"
)

// Reports reads bulletins, and files with a report on each line.
var Reports = bulletin.Code{
	Names: []string{"auto", "cloud_base", "visibility", "cloud_cover", "wind_direction", "wind_variable", "wind_speed",
		"temperature", "dew_point", "humidity", "station_pressure", "sea_level_pressure", "standard_level", "geopotential",
		"pressure_tendency", "pressure_change_3h", "precipitation", "precipitation_hours", "weather", "automatic_weather",
		"past_weather_1", "past_weather_2", "low_cloud_cover", "low_cloud", "middle_cloud", "high_cloud", "sea_temperature",
		"max_temperature", "min_temperature", "ground_state", "snow_depth", "sunshine_24h", "sunshine_1h", "pressure_change_24h",
		"precipitation_333", "precipitation_333_hours", "precipitation_24h", "clouds", "wind_gust_10min", "wind_gust", "national"},
	Preface: preface,
	Starts:  func([]string) bool { return false },
	Decode:  decode,
}.Kind()

func preface(groups []string) (length int) {
	switch groups[0] {
	case "AAXX":
		return 2
	case "BBXX", "OOXX":
		return 1
	}
	return 0
}

// observation is a report, with what its first groups say of the others.
type observation struct {
	*bulletin.Report
	windUnit  float64 // in metres a second
	rainIn333 bool
	automatic bool // the weather is in the code for automatic stations
}

func decode(r *bulletin.Report) error {
	groups, when := r.Groups, ""
	switch {
	case len(r.Preface) == 0:
		return errors.New("no AAXX with the day and hour comes before this report")
	case r.Preface[0] != "AAXX":
		return fmt.Errorf("a %s report is from a ship or a mobile station; only AAXX is read", r.Preface[0])
	case len(r.Preface) == 2:
		when = r.Preface[1]
	}
	if !bulletin.Fits(when, "9999n") {
		return fmt.Errorf("%.20q after AAXX is not a day, an hour and a unit of wind", when)
	}
	if !bulletin.Fits(groups[0], "99999") {
		return fmt.Errorf("%.20q is not a station's five-digit number, with which a SYNOP starts", groups[0])
	}
	r.Add("station", groups[0])
	if err := r.Time(when[:4] + "00"); err != nil {
		return err
	}
	if groups = groups[1:]; slices.Contains(groups[:min(len(groups), 2)], "NIL") {
		r.Flag("nil", true)
		return nil
	}
	o := observation{Report: r, windUnit: math.NaN()}
	switch when[4] {
	case '0', '1':
		o.windUnit = 1
	case '3', '4':
		o.windUnit = bulletin.Knot
	}
	return o.readSections(groups)
}

func (o *observation) readSections(groups []string) error {
	groups, national := cut(groups, "555")
	o.Add("national", national...)
	groups, _ = cut(groups, "444")
	groups, regional := cut(groups, "333")
	groups, _ = cut(groups, "ICE") // plain words may follow
	for _, g := range slices.Concat(groups, regional) {
		if !bulletin.Fits(g, "nnnnn") {
			return fmt.Errorf("%.20q is not a group of five digits or slashes", g)
		}
	}
	if len(groups) < 2 {
		return errors.New("the report lacks its groups of visibility and wind")
	}
	// The wind group may start with 222, but no later one of section 1 can.
	if i := slices.IndexFunc(groups[2:], func(g string) bool { return strings.HasPrefix(g, "222") }); i >= 0 {
		o.readMaritime(groups[2+i+1:])
		groups = groups[:2+i]
	}
	if err := o.readGlobal(groups); err != nil {
		return err
	}
	o.readRegional(regional)
	return nil
}

func cut(groups []string, mark string) (before, after []string) {
	if i := slices.Index(groups, mark); i >= 0 {
		return groups[:i], groups[i+1:]
	}
	return groups, nil
}
