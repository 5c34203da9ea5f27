// Package metar decodes METAR and SPECI reports. docs/readers.md lists the values and their units.
package metar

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
	Names: []string{"kind", "auto", "wind_direction", "wind_variable", "wind_speed", "wind_gust", "wind_from", "wind_to",
		"visibility", "cavok", "runway_range", "weather", "recent_weather", "clouds", "cloud_base", "ceiling",
		"temperature", "dew_point", "qnh", "trend", "remarks", "unread",
		"precise_temperature", "precise_dew_point", "sea_level_pressure", "precipitation_1h", "precipitation_3h_or_6h",
		"precipitation_24h", "max_temperature_6h", "min_temperature_6h", "max_temperature_24h", "min_temperature_24h", "snow_depth"},
	Preface: preface,
	Starts:  starts,
	Decode:  decode,
}.Kind()

func isKind(group string) bool { return group == "METAR" || group == "SPECI" }

// preface takes a line that has only the kind of the reports below, and perhaps their time.
func preface(groups []string) int {
	if isKind(groups[0]) && (len(groups) == 1 || len(groups) == 2 && isTime(groups[1])) {
		return len(groups)
	}
	return 0
}

func starts(groups []string) bool {
	return isKind(groups[0]) || len(groups) > 1 && bulletin.Fits(groups[0], "a???") && (bulletin.Fits(groups[1], "999999Z") || groups[1] == "NIL")
}

func isTime(group string) bool { return bulletin.Fits(strings.TrimSuffix(group, "Z"), "999999") }

func isCorrection(group string) bool { return group == "COR" || bulletin.Fits(group, "CCa") }

func startsTrend(group string) bool {
	return group == "NOSIG" || group == "BECMG" || group == "TEMPO" || group == "INTER" || bulletin.Fits(group, "FM9999") ||
		bulletin.Fits(group, "FM999999") || bulletin.Fits(group, "PROB99")
}

func decode(r *bulletin.Report) error {
	groups, err := identify(r)
	if err != nil {
		return err
	}
	if slices.Contains(groups[:min(len(groups), 2)], "NIL") {
		r.Flag("nil", true)
		return nil
	}
	var remarks []string
	if i := slices.IndexFunc(groups, func(g string) bool { return g == "RMK" || g == "RMKS" }); i >= 0 {
		groups, remarks = groups[:i], groups[i+1:]
	}
	if i := slices.IndexFunc(groups, startsTrend); i >= 0 {
		r.Add("trend", groups[i:]...)
		groups = groups[:i]
	}
	if slices.ContainsFunc(groups, func(g string) bool { return bulletin.Fits(g, "999999Z") || bulletin.Fits(g, "9999/9999") }) {
		return errors.New("a second time follows, so this is a forecast or two reports in one; end each report with =")
	}
	o := observation{Report: r, qnh: math.NaN(), base: math.Inf(1), ceiling: math.Inf(1)}
	if !o.read(groups) && len(groups) > 0 {
		return errors.New("no group after the time is one of a METAR")
	}
	o.readRemarks(remarks)
	return nil
}

// identify reads the kind, station and time, and returns the groups after them.
func identify(r *bulletin.Report) ([]string, error) {
	groups, kind, when := r.Groups, "METAR", ""
	if len(r.Preface) > 0 {
		kind = r.Preface[0]
	}
	for ; len(groups) > 1 && (isKind(groups[0]) || isCorrection(groups[0])); groups = groups[1:] {
		if isKind(groups[0]) {
			kind = groups[0]
		} else {
			r.Flag("corrected", true)
		}
	}
	if !bulletin.Fits(groups[0], "a???") {
		return nil, fmt.Errorf("%.20q is not a station's four-letter indicator, with which a METAR starts", groups[0])
	}
	r.Add("kind", kind)
	r.Add("station", groups[0])
	if groups = groups[1:]; len(groups) > 0 && isCorrection(groups[0]) {
		r.Flag("corrected", true)
		groups = groups[1:]
	}
	switch {
	case len(groups) > 0 && isTime(groups[0]):
		when, groups = groups[0], groups[1:]
	case len(groups) > 0 && strings.HasSuffix(groups[0], "Z"): // a garbled time, which the bulletin's must not replace
		when = groups[0]
	case len(r.Preface) == 2:
		when = r.Preface[1]
	case len(groups) > 0 && groups[0] == "NIL":
		when = r.HeadingTime()
	}
	if when == "" {
		return nil, errors.New("no time such as 311200Z follows the station")
	}
	return groups, r.Time(strings.TrimSuffix(when, "Z"))
}
