package suggest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// The names of the columns that hold one part of a time.
var (
	yearName   = partName(`y|yr|yy|yyyy|year|jahr|année|año|ano|年|年份`)
	monthPart  = partName(`m|mo|mm|mon|month|monat|mois|mes|月|月份`)
	dayPart    = partName(`d|dd|dy|da|day|dayofmonth|tag|jour|día|dia|日`)
	dayOfYear  = partName(`doy|jday|yday|dayofyear|day_of_year|julian_?day`)
	hourName   = partName(`hh|hr|hour|hourofday|stunde|heure|hora|uur|时|時|小时|时次`)
	minuteName = partName(`mm|mi|mn|min|minutes?|分|分钟`)
	secondName = partName(`ss|sec|seconds?|秒`)
	clockName  = partName(`time|hhmm|hhmmss|hrmn|hr_?min|uhrzeit|zeit|hour|hora|时间|時刻`)
)

func partName(words string) pattern {
	return lazy(`(?i)^(?:(?:obs|m|utc|local)_)?(?:` + words + `)(?:_(?:utc|gmt|lst|local))?$`)
}

func named(columns []*column, name pattern) *column {
	if i := slices.IndexFunc(columns, func(c *column) bool { return name().MatchString(c.name) }); i >= 0 {
		return columns[i]
	}
	return nil
}

// after returns the next column, or nil.
func after(columns []*column, c *column) *column {
	if i := slices.Index(columns, c); i >= 0 && i+1 < len(columns) {
		return columns[i+1]
	}
	return nil
}

// within reports whether nearly all of a column is whole numbers in a range.
func within(c *column, low, high int) bool {
	if c == nil {
		return false
	}
	good, bad := 0, 0
	for text, count := range c.distinct() {
		if n, err := strconv.Atoi(text); err == nil && low <= n && n <= high {
			good += count
		} else {
			bad += count
		}
	}
	return good > 0 && bad <= good/20
}

// dateOfParts finds a date in columns of year, month and day: by their names, or else by their ranges.
func (j *job) dateOfParts(columns []*column) *moment {
	year, month, day := named(columns, yearName), named(columns, monthPart), named(columns, dayPart)
	m, layout := &moment{parts: []*column{year, month, day}}, " %m %d"
	switch yday := named(columns, dayOfYear); {
	case year != nil && month != nil && day != nil:
	case year != nil && yday != nil:
		m.parts, layout = []*column{year, yday}, " %j"
	default:
		i := slices.IndexFunc(columns, func(c *column) bool {
			month := after(columns, c)
			return len(c.from) == 0 && within(c, 1800, 2100) && within(month, 1, 12) && within(after(columns, month), 1, 31)
		})
		if i < 0 {
			return nil
		}
		m.parts = slices.Clone(columns[i : i+3])
		m.doubt = fmt.Sprintf("the columns from %d on are taken for a time because of their ranges; check `column` and `layout`", columns[i].position[0])
	}
	if m.readings = j.fit(joined(m.parts), []string{"%Y" + layout, "%y" + layout}); m.readings == nil {
		return nil
	}
	return m
}

// addClock joins a date to the free columns that hold its time of day, if there are any.
func (j *job) addClock(m *moment, columns, free []*column) {
	for _, clock := range clocks(m, columns, free) {
		var layouts []string
		for _, r := range m.readings {
			date := r.layout
			if date == iso {
				date = "%Y-%m-%d"
			}
			for _, layout := range clock.layouts {
				layouts = append(layouts, date+" "+layout)
			}
		}
		parts := slices.Concat(m.parts, clock.parts)
		if readings := j.fit(joined(parts), layouts); readings != nil {
			m.parts, m.readings, m.clock = parts, readings, true
			return
		}
	}
}

// clock is a way to find the time of day.
type clock struct {
	parts   []*column
	layouts []string
}

// clocks lists the ways, with the likeliest first.
func clocks(date *moment, columns, free []*column) (found []clock) {
	next := after(columns, date.parts[len(date.parts)-1])
	for _, c := range free {
		// Another column of times of day may be that of a gust or of sunrise.
		if c != next && after(columns, c) != date.parts[0] && !clockName().MatchString(c.name) {
			continue
		}
		var layouts []string
		for _, text := range spread(slices.Sorted(maps.Keys(c.distinct())), 12) {
			if layout := clockLayout(text); layout != "" && !slices.Contains(layouts, layout) {
				layouts = append(layouts, layout)
			}
		}
		if layouts != nil {
			found = append(found, clock{[]*column{c}, layouts})
		}
	}
	if hour := named(free, hourName); within(hour, 0, 24) {
		parts, layout := []*column{hour}, "%H"
		if minute := after(columns, hour); within(minute, 0, 59) && minuteName().MatchString(minute.name) {
			parts, layout = append(parts, minute), "%H %M"
			if second := after(columns, minute); within(second, 0, 60) && secondName().MatchString(second.name) {
				parts, layout = append(parts, second), "%H %M %S"
			}
		}
		found = append(found, clock{parts, []string{layout}})
	}
	if c := named(free, clockName); within(c, 0, 2400) && !within(c, 0, 24) {
		found = append(found, clock{[]*column{c}, []string{"%H%M"}})
	} else if within(c, 0, 240000) && !within(c, 0, 24) {
		found = append(found, clock{[]*column{c}, []string{"%H%M%S"}})
	}
	if date.doubt != "" && within(next, 0, 24) {
		found = append(found, unnamedClock(date, next, after(columns, next))...)
	}
	return found
}

// unnamedClock takes a column for hours, or for minutes, only if without it rows would share a time.
func unnamedClock(date *moment, hour, minute *column) []clock {
	times := func(clock ...*column) int { return len(joined(slices.Concat(date.parts, clock)).distinct()) }
	switch {
	case within(minute, 0, 59) && times(hour, minute) > times(hour):
		return []clock{{[]*column{hour, minute}, []string{"%H %M"}}}
	case times(hour) > times():
		return []clock{{[]*column{hour}, []string{"%H"}}}
	}
	return nil
}
