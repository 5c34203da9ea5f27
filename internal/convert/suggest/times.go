package suggest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"dxp/internal/convert"
)

// iso stands for the times that need no layout.
const iso = "ISO 8601"

// serial is the layout of a spreadsheet's count of days.
const serial = "serial"

var (
	timeName    = lazy(`(?i)time|date|datum|zeit|epoch|^(?:ts|dt|day|t)$|_at$|时间|日期|日時`)
	epochShape  = lazy(`^[12]\d{9}(\d{3})?(?:\.\d+)?$`)
	dateName    = lazy(`(?i)^(?:date|datum|day|date_?time|time|timestamp|日期|时间)$`)
	serialShape = lazy(`^[345]\d{4}(?:\.\d+)?$`)
	isoStart    = lazy(`^%Y-%m-%d(?:$|[T ]%H:%M)`)
	statedZone  = lazy(`(?i)(?:^|[^a-z])(?:UTC|GMT) ?(?:([+-])(\d\d?)(?::?(\d\d))?|$|[^a-z+\d -]| [a-z])`)
)

// reading is a layout, and what it makes of a column.
type reading struct {
	layout string
	good   []bool
	misses int // among the cells that have something
	span   int64
}

// read lets package convert judge a layout.
func (j *job) read(cells []string, layout string) reading {
	f := field{name: "cell", settings: []setting{set("column", "2"), set("type", "time"), set("zone", "UTC")}}
	if layout != iso {
		f.settings = append(f.settings, set("layout", layout))
	}
	d := &draft{name: "trial", settings: []setting{set("header", "none"), set("separator", "tab"), set("quote", "none")}, fields: []field{f}}
	r := reading{layout: layout, good: make([]bool, len(cells))}
	var text strings.Builder
	for i, cell := range cells {
		if r.good[i] = cell == ""; !r.good[i] {
			r.misses++
		}
		text.WriteString("-\t" + printable(cell) + "\n")
	}
	var times []int64
	_, _ = j.try(d, strings.NewReader(text.String()), func(record *convert.Record) { // it fails if all are misses
		if !record.Values[0].Null {
			r.good[record.Line-1], r.misses, times = true, r.misses-1, append(times, record.Values[0].Int)
		}
	})
	if len(times) > 0 {
		r.span = slices.Max(times) - slices.Min(times)
	}
	return r
}

// fit returns the layouts that read a column equally well, with the likeliest first. A few rows,
// such as totals, may hold something else.
func (j *job) fit(c *column, layouts []string) (best []reading) {
	cells := slices.DeleteFunc(slices.Clone(c.cells), func(text string) bool { return text == "" || markerWord().MatchString(text) })
	cells = spread(cells, 5000)
	for _, layout := range layouts {
		r := j.read(cells, layout)
		switch {
		case len(cells) == 0 || r.misses > max(min(3, len(cells)/3), len(cells)/50):
		case len(best) == 0 || r.misses < best[0].misses:
			best = []reading{r}
		case r.misses == best[0].misses:
			best = append(best, r)
		}
	}
	if len(best) > 0 && best[0].layout == iso {
		return best[:1]
	}
	// With day and month mixed up, a run of days is spread over a year.
	slices.SortStableFunc(best, func(a, b reading) int { return cmp.Compare(a.span, b.span) })
	return best
}

// candidates returns the layouts that the shapes of a column's cells call for.
func candidates(c *column) (layouts []string) {
	cells := spread(slices.Sorted(maps.Keys(c.distinct())), 12)
	shaped := 0
	for _, text := range cells {
		found := layoutsOf(text)
		if m := epochShape().FindStringSubmatch(text); m != nil && timeName().MatchString(c.name) && (found == nil || text[:2] == "18") {
			found = append(found, map[bool]string{true: "epoch", false: "epoch_ms"}[m[1] == ""])
		}
		if serialShape().MatchString(text) && dateName().MatchString(c.name) {
			found = append(found, serial)
		}
		if len(found) > 0 {
			shaped++
		}
		for _, layout := range found {
			if isoStart().MatchString(layout) && !slices.Contains(layouts, iso) {
				layouts = slices.Insert(layouts, 0, iso)
			}
			if !slices.Contains(layouts, layout) {
				layouts = append(layouts, layout)
			}
		}
	}
	if 2*shaped < len(cells) || shaped > 0 && isNumber(cells[0]) && identifier().MatchString(c.name) && len(c.heading) > 0 {
		return nil
	}
	return layouts
}

// moment is a time or a date, and the columns that make it.
type moment struct {
	parts    []*column
	readings []reading
	clock    bool
	doubt    string
}

func (j *job) momentIn(c *column) *moment {
	layouts := candidates(c)
	if readings := j.fit(c, layouts); readings != nil {
		clock := slices.ContainsFunc(layouts, func(layout string) bool { return hasClock(layout) || strings.HasPrefix(layout, "epoch") })
		m := &moment{parts: []*column{c}, readings: readings, clock: clock}
		if readings[0].layout == serial {
			m.clock = slices.ContainsFunc(c.cells, func(text string) bool { return strings.Contains(text, ".") })
			m.doubt = "these numbers are taken for a spreadsheet's days; check `layout` against a date that you know"
		}
		return m
	}
	return nil
}

// findTimes returns the columns with those of each time made into one.
func (j *job) findTimes(d *draft, columns []*column) []*column {
	var moments []*moment
	free := slices.Clone(columns)
	claim := func(m *moment) {
		free = slices.DeleteFunc(free, func(c *column) bool { return slices.Contains(m.parts, c) })
	}
	for _, c := range columns {
		if m := j.momentIn(c); m != nil {
			moments = append(moments, m)
			claim(m)
		}
	}
	if len(moments) == 0 {
		if m := j.dateOfParts(columns); m != nil {
			moments = append(moments, m)
			claim(m)
		}
	}
	if len(moments) == 0 {
		d.doubt("no time was found; if the rows have one, give its field `type: time`, a `layout` and a `zone`")
		return columns
	}
	if !slices.ContainsFunc(moments, func(m *moment) bool { return m.clock }) {
		j.addClock(moments[0], columns, free)
	}
	zoneless := false
	for i, m := range moments {
		c := joined(m.parts)
		if i == 0 {
			// A row whose time cannot be read is rejected, so its other cells say nothing of types.
			keepRows(append(slices.Clone(columns), c), j.read(withoutMarkers(c.cells), m.readings[0].layout).good)
		}
		zoneless = m.describe(c) || zoneless
		columns[slices.IndexFunc(columns, func(c *column) bool { return slices.Contains(m.parts, c) })] = c
		columns = slices.DeleteFunc(columns, func(c *column) bool { return slices.Contains(m.parts, c) })
	}
	if zoneless {
		d.add(j.zone())
		if i := slices.IndexFunc(columns, holdsZones); i >= 0 {
			columns[i].doubt = "if this is the zone of a time, list it before that field, and name it there in `zone_from`"
		}
	}
	return columns
}

func holdsZones(c *column) bool {
	return len(c.cells) > 0 && strings.Contains(c.cells[0], "/") && Options{Zone: c.cells[0]}.Check() == nil
}

func withoutMarkers(cells []string) []string {
	cells = slices.Clone(cells)
	for i, text := range cells {
		if markerWord().MatchString(text) {
			cells[i] = ""
		}
	}
	return cells
}

func (j *job) zone() setting {
	if j.Zone != "" {
		return set("zone", j.Zone)
	}
	return set("zone", "UTC").doubting("the file does not say in which zone its times are, and UTC only stands in; write one such as Asia/Shanghai or \"+08:00\", or run this again with --zone")
}

// describe makes c the field of a moment, and reports whether that needs the format's zone.
func (m *moment) describe(c *column) (zoneless bool) {
	kind, layout := "date", m.readings[0].layout
	if m.clock {
		kind = "time"
	}
	c.name, c.timed, c.reading, c.doubt = cmp.Or(c.name, kind), true, []setting{set("type", kind)}, m.doubt
	if len(c.heading) == 0 { // it has no name of its own
		c.name = kind
	}
	if layout != iso {
		c.reading = append(c.reading, set("layout", layout))
	}
	var markers []string
	for _, text := range slices.Sorted(maps.Keys(c.distinct())) {
		if markerWord().MatchString(text) {
			markers = append(markers, text)
		} else if m.clock && !zoneless && !strings.HasPrefix(layout, "epoch") {
			zoneless = !strings.Contains(strings.Join(layoutsOf(text), "")+layout, "%z")
		}
	}
	if len(markers) > 0 {
		c.reading = append(c.reading, list("missing", markers))
	}
	if len(m.readings) > 1 {
		var others []string
		for _, r := range m.readings[1:] {
			others = append(others, r.layout)
		}
		c.doubt = fmt.Sprintf("the order of day, month and year in %q is not certain; `layout` could also be %s", c.cells[0], quoteSome(others))
	}
	if zone := zoneIn(c.heading); zoneless && zone != "" {
		c.reading, c.unit = append(c.reading, set("zone", zone)), "the zone is the header's"
		return false
	}
	return zoneless
}

// zoneIn finds a zone such as UTC or GMT-08:00 above a column.
func zoneIn(heading []string) string {
	for _, text := range heading {
		if m := statedZone().FindStringSubmatch(text); m != nil && m[1] == "" {
			return "UTC"
		} else if m != nil {
			if hours, _ := strconv.Atoi(m[2]); hours <= 14 && m[3] < "60" {
				return fmt.Sprintf("%s%02d:%s", m[1], hours, cmp.Or(m[3], "00"))
			}
		}
	}
	return ""
}
